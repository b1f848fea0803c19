// One attempt to deliver a consumer's next events.
import type { EventRecord } from "../core/events.ts";
import type { Consumer, ConsumerName } from "../core/outbox/records.ts";
import type { Delivery, WorkResult } from "../core/outcomes.ts";
import { callerOf } from "../core/runs/read.ts";
import { eventView } from "../core/event-view.ts";
import type { StoredEvent } from "../protocol/frames.ts";
import type { WorkContext } from "./context.ts";
import { hookContext } from "./hooks.ts";
import { PEER_TIMEOUT_MS, reportToParent } from "./sub-agents.ts";
import { withTimeout } from "./timeout.ts";

/** An event that is this old is skipped once it has failed. */
const MAX_AGE_MS = 86_400_000;
/** The cursor is stored after this many events, so a restart repeats no more than that. */
const BATCH_SIZE = 100;

const DELIVERERS: Record<
  ConsumerName,
  (ctx: WorkContext, consumer: Consumer, signal: AbortSignal) => Promise<Delivery>
> = {
  onEvent: deliverToHook,
  parent: deliverToParent,
  traces: deliverToTracer,
  directory: async (ctx, consumer, signal) => ctx.directory?.deliver(consumer, signal) ?? { through: 0, failed: true },
};

export async function deliver(
  ctx: WorkContext,
  name: ConsumerName,
  consumer: Consumer,
  signal: AbortSignal,
): Promise<WorkResult> {
  return { type: "delivered", consumer: name, ...(await DELIVERERS[name](ctx, consumer, signal)) };
}

/** Hands the next events to `onEvent` in order, up to the first that it fails on. */
async function deliverToHook(ctx: WorkContext, consumer: Consumer, signal: AbortSignal): Promise<Delivery> {
  const { state } = ctx;
  let through = consumer.delivered;
  for (let handed = 0; handed < BATCH_SIZE;) {
    const page = state.eventsAfter(through);
    // An erasure takes a seq and stores no event.
    if (!page.length) return { through: state.head.seq, failed: false };
    for (const event of page) {
      const ids = { runId: event.runId, seq: event.seq };
      try {
        if (!handed++ && shouldSkip(ctx, consumer, event)) ctx.warn("event.skipped", ids);
        else await callHook(ctx, event, signal);
      } catch (error) {
        ctx.warn("event.failed", ids, error);
        return { through, failed: true };
      }
      through = event.seq;
    }
  }
  return { through, failed: false };
}

async function callHook(ctx: WorkContext, record: EventRecord, signal: AbortSignal): Promise<void> {
  const { state } = ctx;
  const { runId, seq } = record;
  const erased = state.head.erasures.find((at) => seq <= at);
  const who = { runId, seq, erased, caller: callerOf(state, runId, erased) };
  const agent = await ctx.loadAgent(erased);
  // Going through JSON gives the hook its own copy, exactly as a reader would get it.
  const event = JSON.parse(JSON.stringify(eventView(state, record))) as StoredEvent;
  await withTimeout(ctx.clock, agent.timeouts.stepMs, signal, (inner) =>
    agent.onEvent?.(event, hookContext(ctx, agent, who, inner)),
  );
}

/** One report covers all the events so far. */
async function deliverToParent(ctx: WorkContext, consumer: Consumer, signal: AbortSignal): Promise<Delivery> {
  const { seq } = ctx.state.head;
  const [oldest] = ctx.state.eventsAfter(consumer.delivered);
  try {
    if (oldest && shouldSkip(ctx, consumer, oldest)) ctx.warn("report.skipped", { seq });
    else await withTimeout(ctx.clock, PEER_TIMEOUT_MS, signal, () => reportToParent(ctx));
    return { through: seq, failed: false };
  } catch (error) {
    ctx.warn("report.failed", { seq }, error);
    return { through: consumer.delivered, failed: true };
  }
}

/** If a deploy has removed the `tracing` setting, the spans that wait are dropped. */
async function deliverToTracer(ctx: WorkContext, consumer: Consumer, signal: AbortSignal): Promise<Delivery> {
  return ctx.tracer?.deliver(ctx, consumer, signal) ?? { through: ctx.state.head.seq, failed: false };
}

function shouldSkip(ctx: WorkContext, { retry }: Consumer, next: EventRecord): boolean {
  return retry.count > 1 && ctx.clock.now() - Date.parse(next.at) > MAX_AGE_MS;
}
