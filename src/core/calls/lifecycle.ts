// How a call opens, starts and closes, and how one that was cut short is settled.
import type { Change } from "../change.ts";
import type { NewCall } from "../outcomes.ts";
import type { Ref } from "../ref.ts";
import { afterFailure, newRetry } from "../retry.ts";
import { isWindingDown } from "../runs/read.ts";
import type { ActiveRun } from "../runs/records.ts";
import { totalsOf } from "../usage/ledger.ts";
import {
  actionOf,
  deadlineOf,
  fieldOf,
  isCutShort,
  isFinishing,
  isOpenCall,
  attemptsOf,
  unfinishedCalls,
  waitsToBegin,
} from "./read.ts";
import type {
  CallRecord,
  CheckAction,
  CutShortState,
  HandlerAction,
  RetryAction,
  StoredSettlement,
  ToolTraits,
  VerifyAction,
} from "./records.ts";
import { moveTo, saveCall, setAction, storeError } from "./save.ts";
import { slotExpiry, waitForSlot } from "./slots.ts";

type CutShortCall = CallRecord<CutShortState>;

const MAX_STARTS = 3;
const PENDING = { state: "pending" } as const;

export function openCall(change: Change, run: ActiveRun, { traits, input, ...names }: NewCall): void {
  const call = {
    ...names,
    runId: run.id,
    round: run.rounds,
    seq: change.head.seq + 1,
    caller: run.caller,
    input: change.store(input),
    starts: 0,
  };
  if ("error" in traits) {
    const state = { status: "failed", error: change.store(traits.error) } as const;
    saveCall(change, { ...call, traits: { kind: "handler", timeoutMs: 0 }, state });
  } else {
    // A voice conversation goes on during any call, and a sub-agent's object has no later run to tell.
    const afterMs = run.kind === "run" && !change.head.lineage ? traits.backgroundMs : undefined;
    const backgroundAt = afterMs === undefined ? undefined : change.now + afterMs;
    saveCall(change, { ...call, traits, backgroundAt, state: { status: "checking", action: newCheck(change) } });
  }
}

export function newCheck({ head }: Change): CheckAction {
  return { kind: "check", contextId: head.contextId, restartCount: 0 };
}

/**
 * Starts a call's work, unless it must wait for a slot. It is stored as started first, so a restart never finds work
 * that it does not know of.
 */
export function startCall(change: Change, before: CallRecord, traits: ToolTraits): void {
  if (waitForSlot(change, before, traits)) return;
  const call = { ...before, traits, starts: before.starts + 1, answer: undefined };
  // Work that was lost and starts again has only the time that is left.
  const deadline = deadlineOf(before) ?? change.now + traits.timeoutMs;
  if (traits.kind === "agent" && !call.subAgent) {
    call.subAgent = { seq: 0, spending: true, gateCost: 0 };
    change.put(`child/${call.id}`, true);
    for (const totals of totalsOf(change, call.runId)) totals.unknown++;
  }
  const kind = traits.kind === "handler" ? "execute" : "start";
  const slotUntil = slotExpiry(change, call, deadline);
  if (traits.kind === "posted") moveTo(change, call, { status: "waiting", deadline });
  else moveTo(change, call, { status: "running", deadline, action: { kind, slotUntil } });
}

/** A `start` that has yet to return. It is left to finish when a posted result closes its call. */
export function startInFlight(call: CallRecord): HandlerAction | undefined {
  const action = actionOf(call);
  return action?.kind === "start" ? action : undefined;
}

/** The work has failed. An open call fails, and may be retried. One that was cut short is known to have stopped. */
export function workFailed(change: Change, call: CallRecord, error: Ref<string>): void {
  if (isCutShort(call)) return workStopped(change, { ...call, state: { ...call.state, error } });
  if (!isOpenCall(call)) return;
  // A sub-agent's object holds one run, so another start would only read the same failure. A posted error stands,
  // since a second delivery of it would be taken for the next start's.
  const isFinal = call.traits.kind === "agent" || call.posted;
  const retries = change.head.traits?.retryCall && !isFinal && mayStartAgain(change, call);
  moveTo(change, call, { status: "failed", error, action: retries ? newRetryCheck(change) : startInFlight(call) });
}

/** The work of a call that was cut short no longer runs. */
export function workStopped(change: Change, call: CallRecord): void {
  if (!isCutShort(call) || call.state.settlement.state === "completed") return;
  const isVerified = "effect" in call.state.settlement || call.state.action?.kind === "verify";
  if (isVerified) saveCall(change, call);
  else settleOrVerify(change, call, "stopped");
}

/** A restart has cut a handler or a `start`. If the tool can verify it, the call stays open until that is done. */
export function workCutByRestart(change: Change, call: CallRecord): void {
  if (call.state.status === "running" && call.traits.verifies) setAction(change, call, newVerify());
  else workLost(change, call);
}

/** The work has vanished: a restart cut it, or the remote side lost it. Only an idempotent call starts again. */
export function workLost(change: Change, call: CallRecord): void {
  const { state } = call;
  const isAtWork = state.status === "running" || state.status === "waiting";
  if (!isAtWork || !call.traits.idempotent || !mayStartAgain(change, call)) return giveUp(change, call);
  const { deadline, handle } = state;
  moveTo(change, call, { status: "running", deadline, handle, action: newRetryCheck(change) });
}

/** Ends the call's pending action, from which nothing more will come. An open call is interrupted. */
export function giveUp(change: Change, call: CallRecord, why?: string): void {
  const { state } = call;
  if (state.status === "completed" || state.status === "failed") {
    moveTo(change, call, { ...state, action: undefined });
    return;
  }
  const error = why === undefined ? fieldOf(call, "error") : storeError(change, call, why);
  if (waitsToBegin(call)) {
    moveTo(change, call, { status: "not_started", error });
    return;
  }
  const closed = "settlement" in state ? state : ({ status: "interrupted", settlement: PENDING } as const);
  const ended = { ...closed, error, handle: fieldOf(call, "handle"), action: undefined, deadline: undefined };
  // Readers first learn that an open call has closed, and then how it is settled.
  resolveSettlement(change, isOpenCall(call) ? moveTo(change, call, ended) : { ...(call as CallRecord), state: ended });
}

/** Closes a call before its work has ended. */
export function cutShort(change: Change, before: CallRecord, status: "cancelled" | "timed_out"): void {
  const { background } = before;
  const isStopped = background && status === "cancelled";
  const call: CallRecord = isStopped ? { ...before, background: { ...background, stopped: true } } : before;
  const { state } = call;
  if (state.status === "checking" || state.status === "awaiting_approval" || waitsToBegin(call)) {
    const why = waitsToBegin(call) ? "Nobody logged in in time." : "Nobody decided in time.";
    const error = status === "timed_out" ? change.store(why) : undefined;
    moveTo(change, call, { status: "not_started", error });
  } else if (state.status === "running" || state.status === "waiting") {
    // The work may still finish, so what became of it is settled later.
    const { handle } = state;
    // A cancel must not wait for `verify`, which is asked again after it.
    const isDropped = state.action?.kind === "retry" || (state.action?.kind === "verify" && call.traits.cancels);
    const action = isDropped ? undefined : (state.action as CutShortState["action"]);
    const isAtWork = !isDropped && action?.kind !== "verify";
    const deadline = status === "cancelled" && isAtWork ? state.deadline : undefined;
    resolveSettlement(change, moveTo(change, call, { status, settlement: PENDING, action, deadline, handle }));
  } else if (actionOf(call)?.kind === "retry") {
    giveUp(change, call);
  }
}

/** Stores a call that was cut short, and takes the next step towards knowing what became of its work. */
export function resolveSettlement(change: Change, call: CutShortCall): void {
  const { action, deadline } = call.state;
  // A `start` is waited for because of its handle, and a handler until its timeout.
  const isAwaited =
    action?.kind === "start" || !!attemptsOf(action) || (action?.kind === "execute" && deadline !== undefined);
  if (isAwaited || isFinishing(call)) saveCall(change, call);
  else if (call.traits.cancels) requestCancel(change, call);
  else settleOrVerify(change, call, "unknown");
}

/** The cancel is sent as soon as it has a slot, and retried until it is delivered. */
export function requestCancel(change: Change, call: CutShortCall): void {
  const { action } = call.state;
  const retry = { ...newRetry(), count: action?.kind === "cancel" ? action.retry.count : 0 };
  moveTo(change, call, { ...call.state, deadline: undefined, action: { kind: "cancel", retry } });
}

/** A cancel threw, or a restart cut it. */
export function cancelFailed(change: Change, call: CallRecord): void {
  if (!isCutShort(call) || call.state.action?.kind !== "cancel") return;
  const retry = afterFailure(call.state.action.retry, change.now);
  if (retry) setAction(change, call, { kind: "cancel", retry });
  else settleOrVerify(change, call, "unknown");
}

/** The work itself will tell no more. The service is asked what became of it, if the tool can and no person has said. */
export function settleOrVerify(change: Change, call: CutShortCall, state: "stopped" | "unknown"): void {
  const { settlement } = call.state;
  if ("by" in settlement) settleCall(change, call, settlement);
  else if (call.unverifiable) settleCall(change, call, { state: "unknown" });
  else if (!call.traits.verifies) settleCall(change, call, { state });
  else moveTo(change, call, { ...call.state, settlement: PENDING, action: newVerify(), deadline: undefined });
}

export function settleCall(change: Change, call: CutShortCall, settlement: StoredSettlement): void {
  moveTo(change, call, { ...call.state, settlement, action: undefined, deadline: undefined });
}

/** Ends the waits whose deadline has passed. */
export function expireCalls(change: Change): void {
  for (const call of unfinishedCalls(change)) {
    if ((deadlineOf(call) ?? Infinity) > change.now) continue;
    if (isCutShort(call)) resolveSettlement(change, { ...call, state: { ...call.state, deadline: undefined } });
    else cutShort(change, call, "timed_out");
  }
}

function newVerify(): VerifyAction {
  return { kind: "verify", retry: newRetry() };
}

export function newRetryCheck(change: Change): RetryAction {
  return { ...newCheck(change), kind: "retry" };
}

export function mayStartAgain(change: Change, call: CallRecord): boolean {
  return call.starts < MAX_STARTS && !isWindingDown(change.head, call);
}
