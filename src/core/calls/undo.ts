// Reversing a call that took effect. An undo runs only because someone has asked for it.
import { Refusal } from "../../protocol/errors.ts";
import type { Change } from "../change.ts";
import type { CommandOf } from "../inputs.ts";
import type { StepResult } from "../outcomes.ts";
import { afterFailure, newRetry } from "../retry.ts";
import { callsOf, roundsOf } from "../runs/read.ts";
import type { RunRecord } from "../runs/records.ts";
import {
  actionOf,
  isCutShort,
  isUnresolved,
  isUndoDue,
  namedCall,
  outputOf,
  settlementOf,
  unfinishedCalls,
} from "./read.ts";
import type { CallRecord, CallState, UndoRequest } from "./records.ts";
import { moveTo, saveCall, setAction, storeError } from "./save.ts";

export function undoCall(change: Change, { callId, by }: CommandOf<"undo">): void {
  const call = namedCall(change, callId);
  if (!call.traits.undoes) throw new Refusal("call_closed", "This call's tool has no undo.");
  if (!outputOf(call)) {
    throw new Refusal("call_closed", `This call has no known output to undo: it is ${call.state.status}.`);
  }
  if (!call.undo || call.undo.state === "failed") saveCall(change, { ...call, undo: { state: "pending", by } });
}

/** Asks for the undo of all the calls of a run that has ended. One that has no output yet is undone if it gains one. */
export function undoRun(change: Change, run: RunRecord, request: UndoRequest): void {
  for (const call of roundsOf(change, run).flatMap((round) => callsOf(change, round))) {
    if (isReachedBy(request, call))
      saveCall(change, { ...call, undo: { ...request, state: "pending", inOrder: true } });
  }
}

function isReachedBy(request: UndoRequest, call: CallRecord): boolean {
  const { undo, traits } = call;
  // A sub-agent's call only passes the request on, and this caller may be allowed to undo more than the last one.
  if (call.subAgent) return undo?.state !== "pending" || (!!request.vouched && !undo.vouched);
  const mayUndo = !!traits.undoes && !!(request.vouched || traits.userUndoes);
  const mayHaveOutput = !!outputOf(call) || isCutShort(call);
  return mayUndo && mayHaveOutput && (!undo || undo.state === "failed");
}

/** Begins each undo whose turn has come. */
export function advanceUndos(change: Change): void {
  for (const { id } of unfinishedCalls(change)) {
    const call = change.get(`call/${id}`);
    if (!call || !isUndoDue(call) || actionOf(call)) continue;
    if (call.undo?.inOrder && unfinishedCalls(change).some((other) => holdsUp(other, call))) continue;
    setAction(change, call, { kind: "undo", retry: newRetry() });
  }
}

/** A run's calls are undone one at a time, latest first, and only once it is known what the later ones did. */
function holdsUp(other: CallRecord, call: CallRecord): boolean {
  if (other.id === call.id || other.runId !== call.runId || other.erased !== call.erased) return false;
  // An undo that was asked for by itself waits for no other, so it goes first even if it has yet to begin.
  if (actionOf(other)?.kind === "undo" || (isUndoDue(other) && !other.undo?.inOrder)) return true;
  const isLater = (other.seq ?? 0) > (call.seq ?? 0);
  const isInDoubt = isUnresolved(other) || settlementOf(other) === "pending";
  return isLater && (isInDoubt || isUndoDue(other) || !!other.subAgent?.undoing);
}

/** The undo has returned. That counts however late it comes, so that it is not run again. */
export function undone(change: Change, call: CallRecord): void {
  if (call.undo && call.undo.state !== "done") finish(change, call, { state: "done", error: undefined });
}

/** An attempt has thrown, or a restart has cut it. */
export function undoFailed(change: Change, call: CallRecord, step: Extract<StepResult, { error: string }>): void {
  const action = actionOf(call);
  if (action?.kind !== "undo") return;
  const retry = step.status !== "toolGone" && afterFailure(action.retry, change.now);
  if (retry) return setAction(change, call, { kind: "undo", retry });
  finish(change, call, { state: "failed", error: storeError(change, call, step.error) });
}

function finish(change: Change, call: CallRecord, end: Pick<NonNullable<CallRecord["undo"]>, "state" | "error">): void {
  const undo = call.undo && { ...call.undo, ...end };
  moveTo(change, { ...call, undo }, { ...call.state, action: undefined } as CallState);
}
