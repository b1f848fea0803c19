// What a tool's `verify` has found out from the service that did, or did not do, a call's work.
import type { Change } from "../change.ts";
import type { StepResult } from "../outcomes.ts";
import { afterFailure } from "../retry.ts";
import { giveUp, mayStartAgain, newRetryCheck, settleCall } from "./lifecycle.ts";
import { actionOf, isCutShort } from "./read.ts";
import type { CallRecord } from "./records.ts";
import { moveTo, setAction } from "./save.ts";

const NO_EFFECT = { state: "stopped", effect: "none" } as const;

/** An attempt has ended with no output. */
export function verifyEnded(change: Change, call: CallRecord, step: StepResult): void {
  const action = actionOf(call);
  if (action?.kind !== "verify") return;
  if (step.status === "absent") return foundAbsent(change, call);
  const whyGone = step.status === "toolGone" ? step.error : undefined;
  const retry = whyGone === undefined && afterFailure(action.retry, change.now);
  if (retry) setAction(change, call, { kind: "verify", retry });
  else if (isCutShort(call)) settleCall(change, { ...call, unverifiable: true }, { state: "unknown" });
  else giveUp(change, { ...call, unverifiable: true }, whyGone);
}

/** No start has had an effect, and none still can, so an open call may safely start again. */
function foundAbsent(change: Change, call: CallRecord): void {
  if (isCutShort(call)) settleCall(change, call, NO_EFFECT);
  else if (mayStartAgain(change, call)) setAction(change, call, { ...newRetryCheck(change), absent: true });
  else moveTo(change, call, { status: "interrupted", settlement: NO_EFFECT });
}
