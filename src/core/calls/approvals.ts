// What stands between a call and its start: its check, the gate's verdict, and a person's decision.
import { Refusal } from "../../protocol/errors.ts";
import { sameJson } from "../../protocol/json.ts";
import type { Change } from "../change.ts";
import type { CommandOf } from "../inputs.ts";
import type { GateVerdict, OutcomeOf } from "../outcomes.ts";
import { deref } from "../read.ts";
import { MAX_RESTARTS } from "../retry.ts";
import { isWindingDown } from "../runs/read.ts";
import { chargeGate } from "../usage/ledger.ts";
import { startCall, cutShort, giveUp, newCheck } from "./lifecycle.ts";
import { actionKey, actionOf, isWaitingForSlot, unresolvedCalls, namedCall } from "./read.ts";
import type { CallRecord, CheckAction, RetryAction, Review } from "./records.ts";
import { emitCall, moveTo, saveCall, setAction, storeError } from "./save.ts";

const YES = /^(true|y|yes|ok|okay|approved?|allow(ed)?)$/;
const NO = /^(|false|n|no|deny|denied|reject(ed)?|declined?|refused?)$/;

export function checked(change: Change, { key, callId, check }: OutcomeOf<"checked">): void {
  const call = withVerdict(change, callId, key, check.gate);
  if (!call) return;
  const { review } = call;
  if ("error" in check) {
    moveTo(change, call, { status: "failed", error: storeError(change, call, check.error) });
  } else if (review?.verdict === "deny") {
    moveTo(change, call, { status: "denied" });
  } else if (mayStart(review, check.needsApproval)) {
    startCall(change, call, check.traits);
  } else if (isWindingDown(change.head, call)) {
    cutShort(change, call, "cancelled");
  } else {
    const approver = check.traits.userApproves && review?.verdict !== "ask" ? "user" : undefined;
    const state = { status: "awaiting_approval", deadline: change.now + check.approvalMs } as const;
    saveCall(change, { ...call, review: { ...review, approver, approval: undefined }, state });
  }
}

/** A call that has started once never waits for approval again: it starts, or it stays as it ended. */
export function retryDecided(change: Change, { key, callId, check }: OutcomeOf<"retryDecided">): void {
  const call = withVerdict(change, callId, key, check?.gate);
  if (!call) return;
  if (check && "error" in check) giveUp(change, call, check.error);
  else if (check && mayStart(call.review, check.needsApproval)) startCall(change, call, check.traits);
  else giveUp(change, call);
}

/** Charges for the gate's verdict, and returns the call with that verdict if its check is still the current one. */
function withVerdict(change: Change, id: string, key: string, gate: GateVerdict | undefined): CallRecord | undefined {
  const call = change.get(`call/${id}`);
  // A verdict that comes too late decides nothing, but it was paid for.
  if (call && call.erased === undefined && gate?.cost) {
    chargeGate(change, call.runId, gate.cost);
    // A sub-agent reports to its parent only when it has a new event.
    if (change.head.lineage && actionKey(call) !== key) emitCall(change, call, call);
  }
  if (!call || actionKey(call) !== key) return undefined;
  if (!gate && !call.review?.outdated) return call;
  return {
    ...call,
    review: { ...call.review, verdict: gate?.verdict, verdictReason: gate?.reason, outdated: undefined },
  };
}

function mayStart({ verdict, approval, vouched }: Review = {}, needsApproval: boolean): boolean {
  if (verdict === "deny") return false;
  if (verdict === "ask") return !!approval?.approved && !!vouched;
  return !needsApproval || !!approval?.approved;
}

/** The context has changed. What the old gate allowed must not run under the new context, so the new one is asked. */
export function outdateChecks(change: Change): void {
  for (const before of unresolvedCalls(change)) {
    const call = saveCall(change, { ...before, review: { ...before.review, outdated: true } });
    const action = actionOf(call);
    if (action?.kind !== "check" && action?.kind !== "retry") continue;
    restartCheck(change, call, action, "The session's context kept changing while the call was checked.");
  }
}

/** Begins a check anew. One that is cut too often ends the call, which then fails with `why` if it never started. */
export function restartCheck(change: Change, call: CallRecord, action: CheckAction | RetryAction, why: string): void {
  if (isWaitingForSlot(call)) return;
  const again = { ...action, contextId: change.head.contextId, restartCount: action.restartCount + 1 };
  if (again.restartCount < MAX_RESTARTS) setAction(change, call, again);
  else if (action.kind === "retry") giveUp(change, call);
  else moveTo(change, call, { status: "failed", error: change.store(why) });
}

export function recordApproval(change: Change, command: CommandOf<"approval">): void {
  const call = namedCall(change, command.callId);
  const { review = {}, state } = call;
  const { approved, reason } = readDecision(command.decision);
  const input = approved ? command.input : undefined;
  const edited = input !== undefined && !sameJson(input, deref(change, call.input));

  if (review.approval) {
    const sameInput = input === undefined ? !review.edited : !edited;
    if (review.approval.approved === approved && review.approval.reason === reason && sameInput) return;
    throw new Refusal("call_closed", "This call was already decided, and the first decision stands.");
  }
  if (state.status !== "awaiting_approval") {
    throw new Refusal("call_closed", `This call is not waiting for a decision: it is ${state.status}.`);
  }
  // The alarm that would have closed the call can be late.
  if (state.deadline <= change.now) {
    throw new Refusal("call_closed", "The time to decide this call has passed (timeouts.approvalMs).");
  }

  const approval = { approved, by: command.by, at: new Date(change.now).toISOString(), reason };
  const decided = { ...call, review: { ...review, approval, edited, vouched: command.vouched } };
  if (edited) {
    // The gate can send a user's edit on to a manager, who may edit it again. The original stays the model's.
    decided.review.originalInput ??= call.input;
    decided.input = change.store(input);
    // To the gate, another input is another call.
    decided.review.verdict = decided.review.verdictReason = undefined;
  }
  moveTo(change, decided, approved ? { status: "checking", action: newCheck(change) } : { status: "denied" });
}

/** Only a plain yes approves. Any other text denies, and is the reason unless it is a plain no. */
export function readDecision(decision: boolean | string): { approved: boolean; reason?: string } {
  if (typeof decision === "boolean") return { approved: decision };
  const word = decision
    .trim()
    .toLowerCase()
    .replace(/[\s\p{Terminal_Punctuation}…]{1,40}$/u, "");
  if (YES.test(word)) return { approved: true };
  return NO.test(word) ? { approved: false } : { approved: false, reason: decision.trim() };
}
