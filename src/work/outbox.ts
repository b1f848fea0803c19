import type { Result } from "../core/inputs.ts";
import { callerOf } from "../core/read.ts";
import type { State } from "../core/records.ts";
import type { StoredEvent } from "../protocol/frames.ts";
import { PEER_MS, report } from "./sub-agents.ts";
import { withTimeout } from "./timeout.ts";
import { hookFor, type Principal, type WorkContext } from "./context.ts";

const PATIENCE_MS = 86_400_000;
/** Delivered events are noted this often, so a restart repeats no more than this. */
const BATCH = 100;

/** Hands the next events to `onEvent`, in order, up to the first that it fails on. */
export async function feedHook(ctx: WorkContext, signal: AbortSignal): Promise<Result> {
  const { state } = ctx;
  const { delivered = Infinity, failures = 0 } = state.head.feeds.hook ?? {};
  let through = delivered;
  for (let handed = 0; handed < BATCH;) {
    const page = state.eventsAfter(through);
    // An erasure takes a seq and stores no event.
    if (!page.length) return { type: "fed", feed: "hook", through: state.head.seq, failed: false };
    for (const event of page) {
      const ids = { runId: event.runId, seq: event.seq };
      try {
        if (!handed++ && failures && isHopeless(event)) ctx.warn("event.skipped", ids);
        else await deliver(ctx, event, signal);
      } catch (error) {
        ctx.warn("event.failed", ids, error);
        return { type: "fed", feed: "hook", through, failed: true };
      }
      through = event.seq;
    }
  }
  return { type: "fed", feed: "hook", through, failed: false };
}

export async function feedParent(ctx: WorkContext, signal: AbortSignal): Promise<Result> {
  const { seq, feeds } = ctx.state.head;
  const { delivered = seq, failures = 0 } = feeds.parent ?? {};
  const [oldest] = ctx.state.eventsAfter(delivered);
  try {
    if (failures && oldest && isHopeless(oldest)) ctx.warn("report.skipped", { seq });
    else await withTimeout(PEER_MS, signal, () => report(ctx));
    return { type: "fed", feed: "parent", through: seq, failed: false };
  } catch (error) {
    ctx.warn("report.failed", { seq }, error);
    return { type: "fed", feed: "parent", through: delivered, failed: true };
  }
}

async function deliver(ctx: WorkContext, event: StoredEvent, signal: AbortSignal): Promise<void> {
  const who = principalOf(ctx.state, event);
  const { onEvent, timeouts } = await ctx.agents.get(who.erased);
  // A copy, since the user's code may change it.
  const own = JSON.parse(JSON.stringify(event)) as StoredEvent;
  await withTimeout(timeouts.stepMs, signal, (inner) => onEvent?.(own, hookFor(ctx, who, inner)));
}

function isHopeless(event: StoredEvent): boolean {
  return Date.now() - Date.parse(event.at) > PATIENCE_MS;
}

function principalOf(state: State, { runId, seq }: StoredEvent): Principal {
  const erased = state.head.erasures.find((at) => seq <= at);
  return { runId, erased, caller: callerOf(state, runId, erased) };
}
