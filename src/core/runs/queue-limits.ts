import { Refusal } from "../../protocol/errors.ts";
import type { Change } from "../change.ts";
import { need } from "../read.ts";

/** The queue may hold this much text even where `requestBytes` is lower. */
export const MIN_QUEUE_CHARS: number = 8 * 1024 * 1024;

/** Refuses a run or a batch of messages with this much text, if the queue has no room for it. */
export function checkRoom(change: Change, chars: number): void {
  const why = whyNoRoom(change, chars);
  if (why) throw new Refusal("rate_limited", why);
}

export function whyNoRoom(change: Change, chars: number): string | undefined {
  const { queue } = change.head;
  const { queuedRuns, requestBytes } = change.limits;
  if (queue.length >= queuedRuns) return `${queue.length} runs are already queued (limits.queuedRuns).`;
  // One answer or one commit can hold the whole queue, so all of its text must fit in memory.
  const sizes = queue.map((item) => (typeof item === "string" ? need(change, `run/${item}`).inputChars : item.chars));
  const fits = sizes.reduce((sum, size) => sum + size, chars) <= Math.max(requestBytes, MIN_QUEUE_CHARS);
  return fits || !queue.length ? undefined : "The queued inputs hold too much text. Wait for some of them to run.";
}
