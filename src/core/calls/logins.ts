// A `start` that was turned away for want of a login has had no effect, so it does not count. The call waits with a
// question and is polled, like any task, and then starts again.
import type { Change } from "../change.ts";
import type { StepResult } from "../outcomes.ts";
import { isWindingDown } from "../runs/read.ts";
import { cutShort, giveUp, newCheck, newRetryCheck, resolveSettlement, settleCall, workFailed } from "./lifecycle.ts";
import { isCutShort } from "./read.ts";
import type { CallRecord } from "./records.ts";
import { moveTo, storeError } from "./save.ts";

/** A first login, and one for more scope. */
const MAX_LOGINS = 2;

export function loginNeeded(
  change: Change,
  before: CallRecord,
  { handle, question, everyMs, timeoutMs }: Extract<StepResult, { status: "loginNeeded" }>,
): void {
  const call: CallRecord = { ...before, starts: before.starts - 1, logins: (before.logins ?? 0) + 1 };
  // If any starts are left, they were cut by a restart or failed, and may have had an effect.
  if (isCutShort(call)) {
    if (call.starts === 0) return settleCall(change, call, { state: "stopped", effect: "none" });
    return resolveSettlement(change, {
      ...call,
      state: { ...call.state, handle, action: undefined, deadline: undefined },
    });
  }
  if (call.state.status !== "running") return;
  if ((before.logins ?? 0) >= MAX_LOGINS) {
    const why = `The server still refused the call after ${MAX_LOGINS} logins.`;
    return call.starts > 0 ? giveUp(change, call, why) : workFailed(change, before, storeError(change, before, why));
  }
  const waiting = moveTo(change, call, {
    status: "waiting",
    deadline: call.starts > 0 ? call.state.deadline : change.now + timeoutMs,
    handle,
    question: change.store(question),
    action: { kind: "poll", at: change.now + everyMs, everyMs, failures: 0 },
  });
  if (isWindingDown(change.head, waiting)) cutShort(change, waiting, "cancelled");
}

export function loggedIn(change: Change, before: CallRecord): void {
  const call = { ...before, answer: undefined };
  const { state } = call;
  if (state.status !== "waiting") return giveUp(change, call);
  if (call.starts === 0) {
    moveTo(change, call, { status: "checking", action: newCheck(change) });
  } else if (isWindingDown(change.head, call)) {
    giveUp(change, call);
  } else {
    // A stop while it is `checking` would say that it never started.
    const action = { ...newRetryCheck(change), absent: true } as const;
    moveTo(change, call, { status: "running", deadline: state.deadline, handle: state.handle, action });
  }
}
