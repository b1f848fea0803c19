// Questions about calls. Each of these sets holds the next: the unfinished calls, the unresolved, and the awaited.
import type { Retry } from "../retry.ts";
import { isOpen } from "../../protocol/calls.ts";
import { Refusal } from "../../protocol/errors.ts";
import type { Json } from "../../protocol/json.ts";
import { need } from "../read.ts";
import type { Ref } from "../ref.ts";
import type { State } from "../state.ts";
import type {
  CallRecord,
  CallSnapshot,
  CallState,
  CutShortState,
  OpenState,
  PendingAction,
  StoredOutput,
  UndoRequest,
} from "./records.ts";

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

/** The calls whose outcome is still to come, those in the background too. */
export function unresolvedCalls(state: State): CallRecord[] {
  return unfinishedCalls(state).filter(isUnresolved);
}

/** The calls that the active run is waiting for. */
export function awaitedCalls(state: State): CallRecord[] {
  return unresolvedCalls(state).filter((call) => !call.background);
}

/** Whether the call is open, or has failed and may still be retried. */
export function isUnresolved(call: CallRecord): boolean {
  return isOpenCall(call) || actionOf(call)?.kind === "retry";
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

/** The call's own output, or its settlement's. */
export function outputOf({ state }: CallRecord): StoredOutput | undefined {
  const outcome = "settlement" in state ? state.settlement : state;
  return "output" in outcome ? outcome.output : undefined;
}

/** The request for an undo that has neither succeeded nor failed yet. */
export function pendingUndoOf({ undo }: CallRecord): UndoRequest | undefined {
  return undo?.state === "pending" ? { by: undo.by, vouched: undo.vouched } : undefined;
}

/** Whether an undo has been asked for, and there is something to undo. A sub-agent may have acted and given no output. */
export function isUndoDue(call: CallRecord): boolean {
  if (call.undo?.state !== "pending") return false;
  return call.subAgent ? !isUnresolved(call) && settlementOf(call) !== "pending" : !!outputOf(call);
}

/** Whether the call was stopped and its work is being left to finish. */
export function isFinishing(call: CallRecord): boolean {
  return !!call.traits.finishOnStop && settlementOf(call) === "pending" && deadlineOf(call) !== undefined;
}

/** Whether the call has closed, and its work is to stop. */
export function isStopped(call: CallRecord): boolean {
  return isCutShort(call) && !isFinishing(call);
}

/** Whether the call waits for a login, and has never started. */
export function waitsToBegin(call: CallRecord): boolean {
  return call.state.status === "waiting" && call.starts === 0;
}

/** Whether the call is ready to start, and waits for a slot. */
export function isWaitingForSlot(call: CallRecord): boolean {
  const action = actionOf(call);
  return !!action && "queuedAt" in action && action.queuedAt !== undefined;
}

/** Whether the call has passed its check under the current context, and now has the slot that it waited for. */
export function wasGivenSlot(call: CallRecord): boolean {
  const action = actionOf(call);
  return !!action && "hasSlot" in action && !call.review?.outdated;
}

export function wasFoundAbsent(call: CallRecord): boolean {
  const action = actionOf(call);
  return action?.kind === "retry" && !!action.absent;
}

export function actionOf(call: CallRecord): PendingAction | undefined {
  return fieldOf(call, "action");
}

/** The attempts of a cancel, a verify or an undo. */
export function attemptsOf(action: PendingAction | undefined): Retry | undefined {
  return action && "retry" in action ? action.retry : undefined;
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

/** The key of the call's pending action. A new start, a new attempt or a new context makes a new key. */
export function actionKey(call: CallRecord): string | undefined {
  const action = actionOf(call);
  if (!action) return undefined;
  const attempt = attemptsOf(action)?.count ?? ("contextId" in action ? action.contextId : 0);
  return `${action.kind}/${call.id}/${call.starts}/${attempt}`;
}

export function snapshotOf(call: CallRecord): CallSnapshot {
  const { id, tool, input, progress, state } = call;
  const { verdict, verdictReason, approver, approval, originalInput } = call.review ?? {};
  const settlement: { effect?: "none"; by?: string; state?: string } = "settlement" in state ? state.settlement : {};
  const output = outputOf(call);
  const { state: undoState = "available", by, error } = call.undo ?? {};
  return {
    id,
    tool,
    input,
    status: state.status,
    started: call.starts > 0 || undefined,
    unstarted: call.unstarted,
    client: (state.status === "waiting" && call.traits.kind === "posted") || undefined,
    private: call.private,
    readOnly: call.traits.readOnly || undefined,
    output,
    error: fieldOf(call, "error"),
    progress,
    question: fieldOf(call, "question"),
    verdict,
    verdictReason,
    approver,
    approval,
    originalInput,
    settlement: settlementOf(call),
    effect: settlement.effect,
    settledBy: settlement.by,
    background: call.background?.was,
    undo: output && call.traits.undoes ? { state: undoState, by, error } : undefined,
    userMayUndo: (output && call.traits.undoes && call.traits.userUndoes) || undefined,
    children: call.subAgent?.calls,
  };
}
