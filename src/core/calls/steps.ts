// What a handler, or a task's start, poll or cancel, or a verify or an undo, has come back with.
import { sameJson } from "../../protocol/json.ts";
import type { Change } from "../change.ts";
import type { OutcomeOf, PendingStep, StepName, StepResult } from "../outcomes.ts";
import {
  cancelFailed,
  giveUp,
  requestCancel,
  resolveSettlement,
  settleOrVerify,
  workFailed,
  workLost,
  workStopped,
} from "./lifecycle.ts";
import { loggedIn, loginNeeded } from "./logins.ts";
import { acceptOutput, rejectOutput } from "./outputs.ts";
import { actionKey, actionOf, fieldOf, isCutShort, isFinishing, isOpenCall } from "./read.ts";
import type { CallRecord, PollAction } from "./records.ts";
import { moveTo, setAction, storeError, storeIfChanged } from "./save.ts";
import { undoFailed, undone } from "./undo.ts";
import { verifyEnded } from "./verify.ts";

const MAX_POLL_BACKOFF_MS = 60_000;
/** An interval of zero would make the object spin. */
const MIN_POLL_INTERVAL_MS = 10;

type StepWithoutOutput = Exclude<StepResult, { status: "done" | "outputRejected" | "undone" }>;

export function stepEnded(change: Change, { key, callId, from, step }: OutcomeOf<"stepEnded">): void {
  const call = change.get(`call/${callId}`);
  if (!call) return;
  // An output is the truth about the work, however late it comes.
  if (step.status === "done") acceptOutput(change, call, step.output);
  else if (step.status === "outputRejected") rejectOutput(change, call, step.error);
  else if (step.status === "undone") undone(change, call);
  else if (actionKey(call) !== key) lateStepEnded(change, call, from, step);
  else if (from === "verify") verifyEnded(change, call, step);
  else if (from === "undo" && "error" in step) undoFailed(change, call, step);
  else if (from === "cancel") cancelEnded(change, call, step);
  else if (isOpenCall(call) || isCutShort(call)) currentStepEnded(change, call, step);

  // A call that closes leaves its `start` to finish, and this was that `start`.
  const after = change.get(`call/${callId}`);
  if (from === "start" && after && actionKey(after) === key) giveUp(change, after);
}

function currentStepEnded(change: Change, call: CallRecord, step: StepWithoutOutput): void {
  const action = actionOf(call);
  switch (step.status) {
    case "pending":
      return stillPending(change, call, step);
    case "failed":
      return workFailed(change, call, storeError(change, call, step.error));
    case "stopped":
      return isCutShort(call) ? workStopped(change, call) : giveUp(change, call);
    case "threw":
      // The remote job may exist although its `start` threw, so the call cannot simply fail.
      return action?.kind === "poll" ? pollLater(change, call, action) : giveUp(change, call, step.error);
    case "toolGone":
      return giveUp(change, { ...call, traits: { ...call.traits, cancels: false } }, step.error);
    case "lost":
      return workLost(change, call);
    case "loginNeeded":
      return loginNeeded(change, call, step);
    case "loggedIn":
      return loggedIn(change, call);
    case "absent":
      return;
  }
}

function pollLater(change: Change, call: CallRecord, poll: PollAction): void {
  const delayMs = Math.min(poll.everyMs * 2 ** poll.failures, Math.max(MAX_POLL_BACKOFF_MS, poll.everyMs));
  const action = { ...poll, at: change.now + delayMs, failures: poll.failures + 1, released: undefined };
  setAction(change, call, action);
}

function stillPending(change: Change, before: CallRecord, step: PendingStep): void {
  const { state } = before;
  const handle = step.handle === undefined ? fieldOf(before, "handle") : step.handle;
  const call = { ...before, answer: sameJson(step.answer, before.answer) ? undefined : before.answer };
  if ("settlement" in state) {
    const action = isFinishing(call) ? nextPoll(change, call, step) : undefined;
    return resolveSettlement(change, { ...call, state: { ...state, handle, action } });
  }
  if (state.status !== "running" && state.status !== "waiting") return;

  const { progress = call.progress } = step;
  // While an answer waits for the next poll, the question that this poll repeats is no longer open.
  const asks = call.answer === undefined && step.question !== undefined;
  const question = asks ? storeIfChanged(change, fieldOf(call, "question"), step.question ?? null) : undefined;
  const action = nextPoll(change, call, step);
  moveTo(change, { ...call, progress }, { status: "waiting", deadline: state.deadline, handle, question, action });
  if (progress !== undefined && !sameJson(progress, before.progress)) {
    change.show({ type: "call.progress", runId: call.runId, callId: call.id, progress, private: call.private });
  }
}

function nextPoll({ now }: Change, call: CallRecord, step: PendingStep): PollAction | undefined {
  const { pollIntervalMs } = call.traits;
  if (pollIntervalMs === undefined) return undefined;
  const last = actionOf(call);
  const everyMs = Math.max(step.retryInMs ?? pollIntervalMs, MIN_POLL_INTERVAL_MS);
  // Counted from this poll's start, the next one falls on the alarm that is already set, which saves a write.
  const began = last?.kind === "poll" && last.everyMs === everyMs ? step.began : undefined;
  const at = Math.ceil(Math.max((began ?? now) + everyMs, now + everyMs / 2));
  return { kind: "poll", at: call.answer === undefined ? at : now, everyMs, failures: 0 };
}

function cancelEnded(change: Change, call: CallRecord, { status }: StepWithoutOutput): void {
  if (status === "threw") cancelFailed(change, call);
  else if (isCutShort(call)) settleOrVerify(change, call, status === "stopped" ? "stopped" : "unknown");
}

/** Work that was given up on has answered after all. */
function lateStepEnded(change: Change, call: CallRecord, from: StepName, step: StepWithoutOutput): void {
  if (!isCutShort(call) || call.state.settlement.state === "completed" || call.posted) return;
  if (from === "execute") {
    return step.status === "failed"
      ? workFailed(change, call, storeError(change, call, step.error))
      : workStopped(change, call);
  }
  // A cancel that was sent without this handle may have missed the remote job.
  const handle = step.status === "pending" ? step.handle : undefined;
  if (call.traits.cancels && handle !== undefined && !sameJson(handle, call.state.handle)) {
    requestCancel(change, { ...call, state: { ...call.state, handle } });
  }
}
