// Notes each span in the event that ends it, for the outbox's `traces` consumer to export. These run inside
// decisions, so they are as pure as src/core.
import { clip } from "../protocol/json.ts";
import type { Trigger } from "../protocol/shapes/run.ts";
import { actionOf, isUnresolved, settlementOf, snapshotOf } from "../core/calls/read.ts";
import type { CallRecord } from "../core/calls/records.ts";
import type { Change, TracingRules } from "../core/change.ts";
import { newConsumer } from "../core/outbox/outbox.ts";
import { allEventsAfter, deref } from "../core/read.ts";
import { findRun, roundOf } from "../core/runs/read.ts";
import type { ModelRequest, RunEnding, RunRecord } from "../core/runs/records.ts";
import type { State } from "../core/state.ts";
import type {
  CallFacts,
  CallTrace,
  KnownOfRequest,
  RunFacts,
  RunTrace,
  SpanFacts,
  SpanRecord,
  TracedCall,
} from "../core/traces/records.ts";

/** The most spans that wait for the collector after an erasure. */
const MAX_ERASED_SPANS = 1000;
/** A model can make up a tool's name, and a provider a call's id. */
const MAX_NAME_CHARS = 200;

export const RULES: TracingRules = {
  beginTrace,
  traceCall,
  endSpan,
  endRequestSpan,
  endRunSpan,
  spansKeptAfterErasure,
};

function endSpan(change: Change, run: RunRecord | undefined, start: number | undefined, facts: SpanFacts): void {
  const { head, now, events } = change;
  const event = events.at(-1);
  if (!run?.trace || !event) return;
  const { seq } = event;
  (event.spans ??= []).push({ ...facts, seq, runId: run.id, run: run.trace, start: start ?? now, end: now });
  // The consumer exists only while spans wait for it.
  head.outbox.traces ??= newConsumer(seq - 1);
}

function beginTrace(change: Change, parent: string | undefined, trigger?: Trigger): RunTrace {
  const callId = trigger?.type === "call" ? trigger.callId : undefined;
  return { seq: change.head.seq, at: change.now, parent, trigger: trigger && { type: trigger.type, callId } };
}

function endRunSpan(change: Change, run: RunRecord, ending: RunEnding): void {
  if (!run.trace) return;
  const { stopReason, usage, gateCost, handedOff, cancel, error, joined } = ending;
  endSpan(change, run, run.trace.at, {
    kind: "run",
    stopReason,
    usage,
    gateCost,
    handedOff,
    rounds: run.rounds,
    cancel: cancel && { by: cancel.by, when: cancel.when },
    errorCode: error?.code,
    link: linkOf(change, joined?.runId, run.trace),
  });
}

function endRequestSpan(
  change: Change,
  runId: string,
  { id, purpose, provider, model, startedAt }: ModelRequest,
  { usage, generationId, responseModel, finishReason, timeToFirstChunkMs, failure }: KnownOfRequest,
): void {
  const run = findRun(change, runId);
  endSpan(change, run, startedAt, {
    kind: "request",
    id,
    purpose: purpose.kind,
    round: (run?.rounds ?? 0) + 1,
    provider,
    model,
    generationId,
    responseModel,
    usage,
    finishReason,
    timeToFirstChunkMs,
    failure: failure && { kind: failure.kind, status: failure.status },
  });
}

function linkOf(state: State, joinedId: string | undefined, { trigger }: RunTrace): RunFacts["link"] {
  const callId = joinedId === undefined ? trigger?.callId : undefined;
  const run = findRun(state, callId ? state.get(`call/${callId}`)?.runId : joinedId)?.trace;
  return run && { run, callId };
}

function traceCall(change: Change, before: CallRecord | undefined, call: CallRecord): TracedCall {
  const { now } = change;
  const known = before ? before.trace : openTrace(change, call);
  if (!known) return { ended: [] };
  const { since, providerId, startedAt = call.starts ? now : undefined } = known;
  const ended = spansEndedBy(before, call).map((kind) => ({
    start: since,
    facts: { ...callFacts(before, call), kind, providerId, startedAt },
  }));
  const undoBegins = actionOf(call)?.kind === "undo" && before && actionOf(before)?.kind !== "undo";
  return { trace: { since: ended.length || undoBegins ? now : since, providerId, startedAt }, ended };
}

function openTrace(change: Change, call: CallRecord): CallTrace | undefined {
  const run = findRun(change, call.runId);
  if (!run?.trace) return undefined;
  const { parts } = deref(change, roundOf(change, run, call.round).reply);
  const asked = parts.filter((part) => part.type === "call").find((part) => part.callId === call.id);
  return { since: change.now, providerId: asked && clip(asked.providerId, MAX_NAME_CHARS) };
}

function spansEndedBy(before: CallRecord | undefined, call: CallRecord): CallFacts["kind"][] {
  if (!before || isUnresolved(before)) return isUnresolved(call) ? [] : ["call"];
  const [was, is] = [snapshotOf(before), snapshotOf(call)];
  const settled = settlementOf(call) !== "pending" && (was.settlement !== is.settlement || was.effect !== is.effect);
  const undoEnded = call.undo?.state !== "pending" && call.undo?.state !== before.undo?.state;
  return [...(settled ? ["settlement" as const] : []), ...(undoEnded ? ["undo" as const] : [])];
}

function callFacts(before: CallRecord | undefined, call: CallRecord): Omit<CallFacts, "kind"> {
  const { id, tool, status, verdict, approval, background, settlement, effect, settledBy } = snapshotOf(call);
  const isKnown = status === "completed" || settlement === "completed" || !!effect;
  const wasVerified = isKnown && before && actionOf(before)?.kind === "verify";
  return {
    id,
    tool: clip(tool, MAX_NAME_CHARS),
    round: call.round,
    starts: call.starts,
    status,
    verdict,
    approved: approval?.approved,
    background: background && true,
    settlement,
    effect,
    foundBy: settledBy ? "person" : wasVerified ? "verify" : undefined,
    undo: call.undo?.state,
  };
}

/** The spans that the collector has yet to take, oldest first. */
export function* unsentSpans(state: State, delivered: number): Generator<SpanRecord> {
  const { erasedSeq } = state.head;
  if (delivered < erasedSeq) yield* state.get("spans")?.filter((span) => span.seq > delivered) ?? [];
  for (const event of allEventsAfter(state, Math.max(delivered, erasedSeq))) yield* event.spans ?? [];
}

function spansKeptAfterErasure(state: State): SpanRecord[] | undefined {
  const { traces } = state.head.outbox;
  return traces && [...unsentSpans(state, traces.delivered)].slice(-MAX_ERASED_SPANS);
}
