// Notes each span in the event that ends it, for the outbox's `traces` consumer to export.
import { clip } from "../../protocol/json.ts";
import type { Trigger } from "../../protocol/shapes/run.ts";
import { actionOf, isUnresolved, settlementOf, snapshotOf } from "../calls/read.ts";
import type { CallRecord } from "../calls/records.ts";
import type { Change } from "../change.ts";
import { newConsumer } from "../outbox/outbox.ts";
import { allEventsAfter, deref } from "../read.ts";
import { findRun, roundOf } from "../runs/read.ts";
import type { ModelRequest, RunEnding, RunRecord } from "../runs/records.ts";
import type { State } from "../state.ts";
import type {
  CallFacts,
  CallTrace,
  RequestEnding,
  RequestFacts,
  RunFacts,
  RunTrace,
  SpanFacts,
  SpanRecord,
} from "./records.ts";

/** The most spans that wait for the collector after an erasure. */
const MAX_ERASED_SPANS = 1000;
/** A model can make up a tool's name, and a provider a call's id. */
const MAX_NAME_CHARS = 200;

/** Adds a span to the event that was just emitted. The consumer exists only while spans wait for it. */
export function endSpan(change: Change, run: RunRecord | undefined, start: number | undefined, facts: SpanFacts): void {
  const { head, now, events } = change;
  const event = events.at(-1);
  if (!change.traced || !run?.trace || !event) return;
  const { seq } = event;
  (event.spans ??= []).push({ ...facts, seq, runId: run.id, run: run.trace, start: start ?? now, end: now });
  head.outbox.traces ??= newConsumer(seq - 1);
}

/** Begins the trace of a run whose `run.queued` was just emitted. */
export function beginTrace(change: Change, parent: string | undefined, trigger?: Trigger): RunTrace | undefined {
  if (!change.traced) return undefined;
  const callId = trigger?.type === "call" ? trigger.callId : undefined;
  return { seq: change.head.seq, at: change.now, parent, trigger: trigger && { type: trigger.type, callId } };
}

export function endRunSpan(change: Change, run: RunRecord, ending: RunEnding): void {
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

export function withStart(change: Change, request: ModelRequest): ModelRequest {
  return change.traced ? { ...request, startedAt: change.now } : request;
}

/** Ends the span of a request whose `usage.recorded` was just emitted. */
export function endRequestSpan(
  change: Change,
  runId: string,
  { id, purpose, provider, model, startedAt }: ModelRequest,
  {
    usage,
    generationId,
    responseModel,
    finishReason,
    timeToFirstChunkMs,
    failure,
  }: RequestEnding & Pick<RequestFacts, "usage" | "generationId">,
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

/** What a change to a call means for its trace: the call's `trace` from now on, and the spans that end. */
export function traceCall(
  change: Change,
  before: CallRecord | undefined,
  call: CallRecord,
): { trace?: CallTrace; ended: { start: number; facts: CallFacts }[] } {
  const { now } = change;
  const known = before ? before.trace : openTrace(change, call);
  if (!known || !change.traced) return { ended: [] };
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

/** An erasure takes the unsent spans out of their events, so that no content waits for a collector that is down. */
export function spansKeptAfterErasure(state: State): SpanRecord[] | undefined {
  const { traces } = state.head.outbox;
  return traces && [...unsentSpans(state, traces.delivered)].slice(-MAX_ERASED_SPANS);
}
