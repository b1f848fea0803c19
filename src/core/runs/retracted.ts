// A stop can arrive after a restart has begun its reply again. The text that the user read is kept for that stop.
import type { AgentResult } from "../../protocol/shapes/result.ts";
import type { Change } from "../change.ts";
import type { State } from "../state.ts";
import { chargeRequest } from "../usage/ledger.ts";
import { draftOf, partialMessageOf } from "./end.ts";
import type { ActiveRun, DraftRecord, ModelRequest, RetractedReplies } from "./records.ts";

/** Charges for a request that was cut, and takes back what readers have of it. */
export function dropReply(
  change: Change,
  run: ActiveRun,
  request: ModelRequest,
  kind: "interrupted" | "transient" = "interrupted",
): void {
  chargeRequest(change, run.id, request, { ...draftOf(change, request), failure: { kind } });
  if (request.purpose.kind === "reply") retractReply(change, run, draftOf(change, request));
}

/** Tells readers to drop what they have of the reply in progress. */
export function retractReply(change: Change, run: ActiveRun, draft: DraftRecord | undefined): void {
  const round = run.rounds + 1;
  const seq = change.emit({ type: "round.retracted", runId: run.id, round });
  // A try with no text is kept too, or a stop that was pressed on it would get the text of a later one.
  const reply = { seq, text: draft?.text ?? "", reasoning: draft?.reasoning || undefined };
  change.put("retracted", { runSeq: run.seq, round, replies: [...retractedIn(change, run), reply] });
}

/** The reply that a reader at `lastSeq` had before them, if it has been retracted since. */
export function retractedAfter(
  state: State,
  run: ActiveRun,
  lastSeq: number,
): Pick<AgentResult, "partialMessage"> | undefined {
  const reply = retractedIn(state, run).find(({ seq }) => seq > lastSeq);
  return reply && { partialMessage: partialMessageOf(reply) };
}

function retractedIn(state: State, run: ActiveRun): RetractedReplies["replies"] {
  const known = state.get("retracted");
  return known?.runSeq === run.seq && known.round === run.rounds + 1 ? known.replies : [];
}
