// Questions about calls.
import { isOpen } from "../../protocol/calls.ts";
import { Refusal } from "../../protocol/errors.ts";
import type { Json } from "../../protocol/json.ts";
import { need } from "../read.ts";
import type { Ref } from "../ref.ts";
import type { State } from "../state.ts";
import type { CallRecord, CallSnapshot, CallState, CutShortState, OpenState, PendingAction } from "./records.ts";

/** The call that a client has named. */
export function namedCall(state: State, id: string): CallRecord {
  const call = state.get(`call/${id}`);
  if (!call || call.erased !== undefined) throw new Refusal("not_found", "This session has no call with that id.");
  return call;
}

/** The calls that are open, or closed with something still to do or to learn. */
export function unfinishedCalls(state: State): CallRecord[] {
  return state.head.calls.map((id) => need(state, `call/${id}`));
}

/** The calls that the active run is waiting for. A failed one is among them while it may still be retried. */
export function awaitedCalls(state: State): CallRecord[] {
  return unfinishedCalls(state).filter((call) => isOpenCall(call) || actionOf(call)?.kind === "retry");
}

export function isOpenCall(call: CallRecord): call is CallRecord<OpenState> {
  return isOpen(call.state);
}

export function isCutShort(call: CallRecord): call is CallRecord<CutShortState> {
  return "settlement" in call.state;
}

export function settlementOf({ state }: CallRecord): CutShortState["settlement"]["state"] | undefined {
  return "settlement" in state ? state.settlement.state : undefined;
}

/** Whether the call was stopped and its work is being left to finish. */
export function isFinishing(call: CallRecord): boolean {
  return !!call.traits.finishOnStop && settlementOf(call) === "pending" && deadlineOf(call) !== undefined;
}

/** Whether the call has closed, and its work is to stop. */
export function isStopped(call: CallRecord): boolean {
  return isCutShort(call) && !isFinishing(call);
}

/** Whether the call is ready to start, and waits for a slot. */
export function isQueued(call: CallRecord): boolean {
  const action = actionOf(call);
  return !!action && "queuedAt" in action && action.queuedAt !== undefined;
}

/** Whether the call has passed its check under the current context, and now has the slot that it waited for. */
export function isAdmitted(call: CallRecord): boolean {
  const action = actionOf(call);
  return !!action && "hasSlot" in action && !call.review?.outdated;
}

export function actionOf(call: CallRecord): PendingAction | undefined {
  return fieldOf(call, "action");
}

export function deadlineOf(call: CallRecord): number | undefined {
  return fieldOf(call, "deadline");
}

/** Any state, seen as having the fields that only some states have. */
interface AnyState {
  status: CallState["status"];
  action?: PendingAction;
  deadline?: number;
  handle?: Json;
  error?: Ref<string>;
  question?: Ref<Json>;
}

/** A field of the call's state, if that state has it. */
export function fieldOf<Name extends keyof AnyState>({ state }: CallRecord, name: Name): AnyState[Name] {
  const fields: AnyState = state;
  return fields[name];
}

/** The key of the call's pending action. A new start, a new attempt to cancel or a new context makes a new key. */
export function actionKey(call: CallRecord): string | undefined {
  const action = actionOf(call);
  if (!action) return undefined;
  const attempt = action.kind === "cancel" ? action.retry.count : call.starts;
  return `${action.kind}/${call.id}/${attempt}${"contextId" in action ? `/${action.contextId}` : ""}`;
}

export function snapshotOf(call: CallRecord): CallSnapshot {
  const { id, tool, input, progress, state } = call;
  const { verdict, verdictReason, approver, approval, originalInput } = call.review ?? {};
  const outcome = "settlement" in state ? state.settlement : state;
  return {
    id,
    tool,
    input,
    status: state.status,
    started: call.starts > 0 || undefined,
    client: (state.status === "waiting" && call.traits.kind === "posted") || undefined,
    private: call.private,
    readOnly: call.traits.readOnly || undefined,
    output: "output" in outcome ? outcome.output : undefined,
    error: fieldOf(call, "error"),
    progress,
    question: fieldOf(call, "question"),
    verdict,
    verdictReason,
    approver,
    approval,
    originalInput,
    settlement: settlementOf(call),
    children: call.subAgent?.calls,
  };
}

/** An unfinished call with no more than its cancel needs, to outlive the erasure with this seq. */
export function withoutContent(call: CallRecord, seq: number): CallRecord {
  const { id, runId, round, caller, tool, source, traits, starts, erased = seq } = call;
  const kept = { id, runId, round, caller, tool, source, traits, starts, erased, input: { value: null } };
  if (isCutShort(call)) return { ...kept, state: { ...call.state, error: undefined } };
  // Its result was posted, and its `start` has yet to return.
  return { ...kept, state: { status: "completed", output: { shown: { value: null } }, action: { kind: "start" } } };
}
