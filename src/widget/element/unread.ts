// What has arrived while a launcher was closed. The user's tabs share a record of what they have seen.
import { isOpen } from "../../protocol/calls.ts";
import type { ViewItem } from "../../client/index.ts";
import { replyIn } from "./appended.tsx";
import type { ChatState } from "./conversation.ts";
import type { Store } from "./store.ts";

interface Seen {
  sessionId: string;
  /** One key for each thing that had arrived. */
  keys: string[];
  at: number;
}

const KEY = "seen";
const LISTEN_MS = 2 * 86_400_000;

/** Whether the user has chatted so lately that something may still arrive. */
export function expectsNews(store: Store): boolean {
  return (store.get<Seen>(KEY)?.at ?? 0) > Date.now() - LISTEN_MS;
}

/** How many entries have something new. While they are on show, it records them as seen. */
export function countUnread(store: Store, { sessionId, items = [] }: ChatState, isOnShow: boolean): number {
  if (!sessionId || items.length === 0) return 0;
  const news = items.map(newsIn);
  const seen = store.get<Seen>(KEY);
  if (!isOnShow && seen?.sessionId === sessionId)
    return news.filter((keys) => keys.some((key) => !seen.keys.includes(key))).length;
  // An entry with no news yet is recorded too, as the sign that the user has written.
  const keys = [...news.flat(), items.at(-1)!.id];
  if (keys.join() !== seen?.keys.join()) store.set<Seen>(KEY, { sessionId, keys, at: Date.now() });
  return 0;
}

/** A person's reply, a run's end, and each call that has come to wait for someone or has ended in the background. */
function newsIn({ id, run, message }: ViewItem): string[] {
  if (!run) return replyIn(message).text ? [id] : [];
  const calls = run.rounds
    .flatMap((round) => round.calls)
    .flatMap((call) => [call, ...(call.children ?? [])])
    .filter((call) => call.status === "awaiting_approval" || call.question || (call.background && !isOpen(call)))
    .map((call) => `${call.id} ${call.status}`);
  return run.result && !run.unstarted && !run.result.handedOff && run.result.cancel?.by !== "client"
    ? [`${id} ended`, ...calls]
    : calls;
}
