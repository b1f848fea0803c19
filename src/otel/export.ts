// One attempt of the outbox's `traces` consumer: takes the next batch of spans, and says how far that brings it.
import type { Consumer } from "../core/outbox/records.ts";
import type { Delivery } from "../core/outcomes.ts";
import { backoffMs } from "../core/retry.ts";
import type { State } from "../core/state.ts";
import { byteLength } from "../protocol/json.ts";
import type { TracerContext } from "../work/tracer.ts";
import { encodeRequest, encodeSpan } from "./encode.ts";
import { hash } from "./ids.ts";
import type { OtlpOptions } from "./options.ts";
import { post } from "./post.ts";
import { unsentSpans } from "./rules.ts";
import { spanOf } from "./spans.ts";

/** A batch ends once it has this many spans or bytes. */
const MAX_SPANS = 512;
const MAX_BYTES = 512 * 1024;
/** A span that ended this long ago is given up once an attempt fails. */
const MAX_AGE_MS = 3_600_000;
const MAX_BACKOFF_MS = 300_000;

/** `problem` says what is wrong with the options. */
export type Settings = { options: OtlpOptions } | { problem: string };

export async function exportSpans(
  ctx: TracerContext,
  settings: Settings,
  consumer: Consumer,
  signal: AbortSignal,
): Promise<Delivery> {
  if ("problem" in settings) {
    ctx.warn("trace.misconfigured", { problem: settings.problem });
    return tryLater(ctx, consumer);
  }
  try {
    return await exportBatch(ctx, settings.options, consumer, signal);
  } catch (error) {
    ctx.warn("trace.failed", {}, error);
    return tryLater(ctx, consumer);
  }
}

async function exportBatch(
  ctx: TracerContext,
  options: OtlpOptions,
  consumer: Consumer,
  signal: AbortSignal,
): Promise<Delivery> {
  const { spans, through } = nextBatch(ctx.state, consumer.delivered, options);
  if (!spans.length) return { through, failed: false };
  const { status, ...answer } = await post(options, encodeRequest(spans, options), ctx.clock, signal);
  if (answer.outcome === "retry") {
    ctx.warn("trace.failed", { status });
    return tryLater(ctx, consumer, answer.retryAfterMs);
  }
  const rejected = answer.outcome === "refused" ? spans.length : answer.rejected;
  if (rejected) ctx.warn("trace.rejected", { spans: rejected, status });
  return { through, failed: false };
}

/** Gives up the spans that are too old, and sets the time for another attempt at the rest. */
function tryLater(ctx: TracerContext, consumer: Consumer, retryAfterMs = 0): Delivery {
  const { state, clock } = ctx;
  let [through, expired] = [state.head.seq, 0];
  for (const { seq, end } of unsentSpans(state, consumer.delivered)) {
    if (clock.now() - end < MAX_AGE_MS) {
      through = seq - 1;
      break;
    }
    expired++;
  }
  if (expired) ctx.warn("trace.skipped", { spans: expired });
  if (through === state.head.seq) return { through, failed: false };
  const retryInMs = Math.max(Math.min(retryAfterMs, MAX_AGE_MS), jitteredBackoffMs(state, consumer));
  return { through, failed: true, retryInMs };
}

function nextBatch(state: State, after: number, options: OtlpOptions): { spans: string[]; through: number } {
  const spans: string[] = [];
  let [bytes, through] = [0, after];
  for (const record of unsentSpans(state, after)) {
    // The cursor counts events, so the spans of one event stay together.
    if ((spans.length >= MAX_SPANS || bytes >= MAX_BYTES) && record.seq > through) return { spans, through };
    through = record.seq;
    const span = spanOf(state, record, options);
    if (!span) continue;
    const json = encodeSpan(span);
    spans.push(json);
    bytes += byteLength(json);
  }
  return { spans, through: state.head.seq };
}

/** From half of the backoff to all of it, so that sessions do not return to a collector all at once. */
function jitteredBackoffMs({ head }: State, { retry }: Consumer): number {
  const fraction = Number.parseInt(hash(`${head.name}/${retry.count}`).slice(0, 4), 16) / 0xffff;
  return Math.ceil((backoffMs(retry.count, MAX_BACKOFF_MS) * (1 + fraction)) / 2);
}
