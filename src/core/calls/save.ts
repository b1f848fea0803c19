import { clip, sameJson } from "../../protocol/json.ts";
import type { Change } from "../change.ts";
import { deref } from "../read.ts";
import type { Ref } from "../ref.ts";
import { findRun } from "../runs/read.ts";
import { logUpdateIfAny } from "./updates.ts";
import { actionOf, fieldOf, isCutShort, isOpenCall, isUndoDue, settlementOf, snapshotOf } from "./read.ts";
import type { CallRecord, CallState, PendingAction } from "./records.ts";

/** How much of an output or an error is shown where there is little room. */
export const BRIEF_CHARS = 2000;
/** A result holds all of its run's errors and must fit in memory. Past this, errors are kept in brief. */
const MAX_ERROR_CHARS_PER_RUN = 1_000_000;

/** Stores a call, and emits an event if readers can see a difference. Every change to a call passes through here. */
export function saveCall<State extends CallState>(change: Change, given: CallRecord<State>): CallRecord<State> {
  const { head } = change;
  const before = change.get(`call/${given.id}`);
  const { trace, ended = [] } = change.tracing?.traceCall(change, before, given) ?? {};
  const call = { ...given, ...(trace && { trace }) };
  if (call.state.status === "failed" && !call.starts) call.unstarted = true;
  const unfinished = isUnfinished(call);
  if (!unfinished) head.calls = head.calls.filter((id) => id !== call.id);
  else if (!head.calls.includes(call.id)) head.calls.push(call.id);

  // An erased call has no readers, and its record goes as soon as nothing more is to be done.
  change.put(`call/${call.id}`, call.erased === undefined || unfinished ? call : undefined);
  if (call.erased !== undefined) return call;
  if (before) logUpdateIfAny(change, before, call);
  // A failure that is not retried after all looks the same, but its span needs an event.
  if (!before || !looksSame(before, call) || ended.length) emitCall(change, before, call);
  for (const { start, facts } of ended) change.tracing?.endSpan(change, findRun(change, call.runId), start, facts);
  return call;
}

/** `call.settled` is any change to a call that was already cut short, or whose run has ended. */
export function emitCall(change: Change, before: CallRecord | undefined, call: CallRecord): void {
  const type =
    (before && isCutShort(before)) || change.head.active?.id !== call.runId ? "call.settled" : "call.updated";
  change.emit({ type, runId: call.runId, round: call.round, snapshot: snapshotOf(call) });
}

/** Stores the call in a new state. */
export function moveTo<State extends CallState>(change: Change, call: CallRecord, state: State): CallRecord<State> {
  return saveCall(change, { ...call, state });
}

export function setAction(change: Change, call: CallRecord, action: PendingAction): void {
  moveTo(change, call, { ...call.state, action } as CallState);
}

/** Stores an error for the call's next state, within the limits. An erased call keeps no content. */
export function storeError(change: Change, call: CallRecord, error: string): Ref<string> {
  if (call.erased !== undefined) return { value: "" };
  const run = change.head.active?.id === call.runId ? change.head.active : undefined;
  const room = (run?.errorChars ?? 0) > MAX_ERROR_CHARS_PER_RUN ? BRIEF_CHARS : Infinity;
  const text = clip(error, Math.min(change.limits.shownChars, room));
  if (run) run.errorChars = (run.errorChars ?? 0) + text.length;
  return storeIfChanged(change, fieldOf(call, "error"), text);
}

/** The same content under a new reference would look like a change. */
export function storeIfChanged<Value>(change: Change, current: Ref<Value> | undefined, value: Value): Ref<Value> {
  return current && sameJson(deref(change, current), value) ? current : change.store(value);
}

function isUnfinished(call: CallRecord): boolean {
  const isUndoing = isUndoDue(call) || !!call.subAgent?.undoing;
  return actionOf(call) !== undefined || settlementOf(call) === "pending" || isOpenCall(call) || isUndoing;
}

function looksSame(before: CallRecord, after: CallRecord): boolean {
  // This object's own parent learns only of events, and must learn what a sub-agent below spends and undoes.
  const below = ({ subAgent, undo }: CallRecord): unknown =>
    subAgent && [subAgent.spending, subAgent.gateCost, subAgent.undoing, undo?.state];
  if (!sameJson(below(before), below(after))) return false;
  // Progress goes out as a live frame, and not as an event.
  return sameJson({ ...snapshotOf(before), progress: after.progress }, snapshotOf(after));
}
