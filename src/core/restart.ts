import { restartCheck } from "./calls/approvals.ts";
import { cancelFailed, workCutByRestart } from "./calls/lifecycle.ts";
import { actionOf, awaitedCalls, unfinishedCalls } from "./calls/read.ts";
import type { CallRecord } from "./calls/records.ts";
import { undoFailed } from "./calls/undo.ts";
import { verifyEnded } from "./calls/verify.ts";
import type { Change } from "./change.ts";
import { endJob, jobKey } from "./jobs.ts";
import { outboxRestarted } from "./outbox/outbox.ts";
import { isInFlight, MAX_RESTARTS } from "./retry.ts";
import { chargeExpected, endRun } from "./runs/end.ts";
import { requestOf } from "./runs/read.ts";
import type { ActiveRun } from "./runs/records.ts";
import { dropReply } from "./runs/retracted.ts";
import { takeStep } from "./runs/rounds.ts";

const CUT = { status: "threw", error: "The session restarted." } as const;

/** The object has woken with nothing in flight, so the restart cut whatever the state says is in flight. */
export function restarted(change: Change): void {
  const { head } = change;
  for (const call of unfinishedCalls(change)) callRestarted(change, call);
  if (head.active) runRestarted(change, head.active);
  for (const job of head.jobs) if (isInFlight(job.retry)) endJob(change, jobKey(job), false);
  outboxRestarted(change);
}

function callRestarted(change: Change, call: CallRecord): void {
  const action = actionOf(call);
  switch (action?.kind) {
    case "check":
    case "retry":
      return restartCheck(change, call, action, "The session kept restarting while the call was checked.");
    case "execute":
    case "start":
      return workCutByRestart(change, call);
    case "cancel":
      if (isInFlight(action.retry)) cancelFailed(change, call);
      return;
    case "verify":
      if (isInFlight(action.retry)) verifyEnded(change, call, CUT);
      return;
    case "undo":
      if (isInFlight(action.retry)) undoFailed(change, call, CUT);
      return;
    // A poll is not stored as in flight. It is still due, and so is made again.
    case "poll":
    case undefined:
      return;
  }
}

function runRestarted(change: Change, run: ActiveRun): void {
  if (run.step.kind === "calls" || run.step.kind === "backoff") return;
  if (run.stop && !awaitedCalls(change).length) {
    return endRun(change, run, { stopReason: "cancelled", cancel: run.stop });
  }
  if (++run.attempt.restartCount >= MAX_RESTARTS) {
    const message = `The session restarted ${MAX_RESTARTS} times in one ${run.kind === "voice" ? "conversation" : "round"}.`;
    return endRun(change, run, { stopReason: "error", error: { code: "restarted", message } });
  }
  const request = requestOf(run);
  if (request) dropReply(change, run, request);
  chargeExpected(change, run, { kind: "interrupted" });
  takeStep(run, { kind: "prepare" });
}
