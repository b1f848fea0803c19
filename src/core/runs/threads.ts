// A session is one conversation, so it serves one AG-UI thread, which may go by several ids.
import type { ThreadClaim } from "../../protocol/chat-ids.ts";
import { Refusal } from "../../protocol/errors.ts";
import { fingerprint } from "../../protocol/fingerprint.ts";
import type { Change } from "../change.ts";
import type { State } from "../state.ts";

const MAX_THREAD_IDS = 20;

export function refuseOtherThread(state: State, { id, isVerified }: ThreadClaim): void {
  if (isVerified || (state.get("threads")?.includes(fingerprint(id)) ?? true)) return;
  throw new Refusal(
    "thread_conflict",
    "threadId: This session holds another thread. Give each thread a session of its own, and use the session's id as its threadId.",
  );
}

/** Part of a send's decision, so that only one of two racing threads gets the session, and a refused send claims nothing. */
export function claimThread(change: Change, claim: ThreadClaim): void {
  refuseOtherThread(change, claim);
  const [known, id] = [change.get("threads") ?? [], fingerprint(claim.id)];
  if (!known.includes(id)) change.put("threads", [...known, id].slice(-MAX_THREAD_IDS));
}
