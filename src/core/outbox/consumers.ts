// Readers that must get every event: the `onEvent` hook, and a sub-agent's parent.
import { backoffMs } from "../retry.ts";
import type { Change } from "../change.ts";
import type { Outcome } from "../inputs.ts";
import type { AgentTraits, Feed } from "../records.ts";

const LONGEST_BACKOFF_MS = 15 * 60_000;

export function feedFrom(delivered: number): Feed {
  return { delivered, failures: 0, nextAt: 0 };
}

/** The agent has been loaded, and may differ from the one before. */
export function configured({ head }: Change, traits: AgentTraits): void {
  // With nothing to note, a session's first turn is spared a write.
  if (!head.traits && !Object.values(traits).some(Boolean)) return;
  if (traits.onEvent) {
    // A hook that a deploy adds starts with the run at hand, not with years of history.
    const now = head.active ? head.active.seq - 1 : head.seq;
    head.feeds.hook ??= feedFrom(head.traits ? now : head.erasedSeq);
  }
  head.traits = traits;
}

export function fed({ head, now }: Change, { feed: name, through, failed }: Outcome & { type: "fed" }): void {
  const feed = head.feeds[name];
  if (!feed) return;
  if (through > feed.delivered) Object.assign(feed, feedFrom(through));
  if (failed) feedFailed(feed, now);
  else if (name === "hook" && !head.traits?.onEvent && feed.delivered === head.seq) delete head.feeds.hook;
}

function feedFailed(feed: Feed, now: number): void {
  feed.nextAt = now + backoffMs(++feed.failures, LONGEST_BACKOFF_MS);
}
