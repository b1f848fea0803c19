// All that the runtime knows of tracing. The `tracing` setting brings the code, from src/otel/.
import type { TracingRules } from "../core/change.ts";
import type { Consumer } from "../core/outbox/records.ts";
import type { Delivery } from "../core/outcomes.ts";
import type { State } from "../core/state.ts";
import type { RunTrace } from "../core/traces/records.ts";
import type { Clock } from "../protocol/clock.ts";

export interface Tracer {
  rules: TracingRules;
  /** The `traceparent` that names a run's span, or with `callId` the span of one of its calls. */
  traceparent: (state: State, run: RunTrace, callId?: string) => string;
  /** One attempt to export the spans after the consumer's cursor. */
  deliver: (ctx: TracerContext, consumer: Consumer, signal: AbortSignal) => Promise<Delivery>;
}

/** The part of a `WorkContext` that a tracer needs. */
export interface TracerContext {
  readonly state: State;
  readonly clock: Clock;
  warn: (event: string, fields: Record<string, string | number | undefined>, error?: unknown) => void;
}
