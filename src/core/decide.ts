import type { Limits } from "../protocol/limits.ts";
import { checked, recordApproval, retryDecided } from "./calls/approvals.ts";
import { failInBackground, moveToBackgroundIfDue, stopBackgroundCalls } from "./calls/background.ts";
import { cutShort, expireCalls } from "./calls/lifecycle.ts";
import { answerQuestion, postResult, settleByPerson } from "./calls/posted.ts";
import { actionKey, unfinishedCalls } from "./calls/read.ts";
import { assignSlots, releaseSlot } from "./calls/slots.ts";
import { stepEnded } from "./calls/steps.ts";
import { advanceUndos, undoCall } from "./calls/undo.ts";
import { Change, type Changes, type OptionalParts } from "./change.ts";
import { agentLoaded, cacheSource, setContext } from "./context.ts";
import { erase, eraseIfExpired, finishErasures } from "./erase.ts";
import { handOffAfterRound, handOffNow } from "./handoff/request.ts";
import { endHandoff } from "./handoff/handoff.ts";
import { append } from "./history/append.ts";
import { addUpdateNotes } from "./history/call-updates.ts";
import { select } from "./history/rewind.ts";
import type { SessionInput } from "./inputs.ts";
import { advanceJobs, endJob } from "./jobs.ts";
import { advanceOutbox, delivered } from "./outbox/outbox.ts";
import type { OutcomeOf } from "./outcomes.ts";
import { advanceRemoteSessions, remoteSessionOpened } from "./remote-sessions.ts";
import { restarted } from "./restart.ts";
import { endRun } from "./runs/end.ts";
import { setFeedback } from "./runs/feedback.ts";
import { stopIfMovedOn } from "./runs/moving-on.ts";
import { advanceQueue } from "./runs/queue.ts";
import { findRun, stepKey } from "./runs/read.ts";
import { prepared, replied, requestFailed } from "./runs/requests.ts";
import { advanceRun, takeStep } from "./runs/rounds.ts";
import { send } from "./runs/send.ts";
import { abort, stopRun } from "./runs/stop.ts";
import { sendFollowUps } from "./runs/triggered.ts";
import { addTypedText, endIfAbandoned, hangUp, onVoiceEvent, setPresence, startVoice } from "./runs/voice.ts";
import { advanceSchedules, removeSchedule, setSchedule } from "./schedules/schedules.ts";
import type { State } from "./state.ts";
import { adopt, undoOwnRun } from "./sub-agents/child.ts";
import { reported } from "./sub-agents/parent.ts";
import { settleCharge } from "./usage/ledger.ts";

/** What is true after these inputs. Throws a `Refusal` for a command that cannot be taken. */
export function decide(
  state: State,
  inputs: readonly SessionInput[],
  now: number,
  limits: Limits,
  parts?: OptionalParts,
): Changes {
  const change = new Change(state, now, limits, parts);
  for (const input of inputs) apply(change, input);
  advance(change, state);
  return change;
}

/** No command marks work as in flight here, so a restart can be decided after the command that woke the object. */
function apply(change: Change, input: SessionInput): void {
  switch (input.type) {
    case "send":
      return send(change, input);
    case "startVoice":
      return startVoice(change, input);
    case "voicePresence":
      return setPresence(change, input);
    case "voiceText":
      return addTypedText(change, input);
    case "hangUp":
      return hangUp(change, input.runId);
    case "abort":
      return abort(change, input.runId, input.cancel, input);
    case "cancelRun": {
      const { runId, by, reason, round } = input;
      const run = findRun(change, runId);
      stopBackgroundCalls(change, runId);
      return run && stopRun(change, run, { by, when: "after_round", reason }, round);
    }
    case "cancelCall": {
      const call = change.get(`call/${input.callId}`);
      return call && cutShort(change, call, "cancelled");
    }
    case "releaseSlot": {
      const call = change.get(`call/${input.callId}`);
      return call && releaseSlot(change, call);
    }
    case "approval":
      return recordApproval(change, input);
    case "postResult":
      return postResult(change, input);
    case "answer":
      return answerQuestion(change, input);
    case "undo":
      return undoCall(change, input);
    case "settle":
      return settleByPerson(change, input);
    case "setSchedule":
      return setSchedule(change, input);
    case "removeSchedule":
      return removeSchedule(change, input.id);
    case "append":
      return append(change, input);
    case "select":
      return select(change, input.entryId);
    case "feedback":
      return setFeedback(change, input);
    case "handOff":
      return handOffNow(change, input.by, input.reason);
    case "handOffAfterRound":
      return handOffAfterRound(change, input.reason, input.round);
    case "endHandoff":
      return endHandoff(change);
    case "setContext":
      return setContext(change, input.context);
    case "agentLoaded":
      return agentLoaded(change, input.traits);
    case "cacheSource":
      return cacheSource(change, input);
    case "remoteSessionOpened":
      return remoteSessionOpened(change, input);
    case "destroy":
      if (input.forever) change.head.closed = true;
      return erase(change);
    case "filing":
      return change.filing?.apply(change, input);
    case "adopt":
      return adopt(change, input);
    case "undoRun":
      return undoOwnRun(change, input.request);
    case "reported":
      return reported(change, input.callId, input.report);
    case "prepared":
    case "replied":
    case "requestFailed":
    case "voice":
      return applyToRun(change, input);
    case "agentFailed":
      return agentFailed(change, input);
    case "checked":
    case "retryDecided":
      // These start work. If the alarm is late, that work's call may be overdue, and must close before it can start.
      closeOverdue(change);
      return input.type === "checked" ? checked(change, input) : retryDecided(change, input);
    case "stepEnded":
      return stepEnded(change, input);
    case "delivered":
      return delivered(change, input);
    case "jobEnded": {
      const job = endJob(change, input.key, input.done);
      if (job?.kind === "load") eraseIfExpired(change, true);
      return job && input.usage && settleCharge(change, job.id, input.usage);
    }
    case "restarted":
      return restarted(change);
    case "tick":
      return;
  }
}

/** Only the outcome of the run's current step can move it. */
function applyToRun(change: Change, outcome: OutcomeOf<"prepared" | "replied" | "requestFailed" | "voice">): void {
  const run = change.head.active;
  if (!run || stepKey(run) !== outcome.key) return;
  const { step } = run;
  if (outcome.type === "prepared") prepared(change, run, outcome.next);
  if (outcome.type === "voice" && step.kind === "voice") onVoiceEvent(change, run, step, outcome.event);
  if (outcome.type === "replied" && step.kind === "request") replied(change, run, step.request, outcome.reply);
  if (outcome.type === "requestFailed" && step.kind === "request") {
    requestFailed(change, run, step.request, outcome.failure);
  }
}

/** A failure ends the active run if the work that failed is still wanted by it. A background call only ends itself. */
function agentFailed(change: Change, { key, error }: OutcomeOf<"agentFailed">): void {
  const run = change.head.active;
  const call = unfinishedCalls(change).find((each) => actionKey(each) === key);
  if (call?.background) failInBackground(change, call, error.code);
  else if (run && (stepKey(run) === key || call?.runId === run.id)) endRun(change, run, { stopReason: "error", error });
}

/**
 * Does all that is due. Every decision ends here, so whatever comes next makes up for a missed alarm. The order matters:
 * closing calls can end the run, which frees the queue. Slots, jobs and deliveries come last, to see all that was added.
 */
function advance(change: Change, before: State): void {
  const { head } = change;
  closeOverdue(change);
  moveToBackgroundIfDue(change);
  if (head.active) advanceRun(change, head.active);
  stopIfMovedOn(change);
  sendFollowUps(change);
  advanceQueue(change);
  advanceSchedules(change);
  // A prompt that is being prepared lacks the updates, and so is prepared again.
  if (head.active?.step.kind === "prepare" && addUpdateNotes(change, head.active))
    takeStep(head.active, { kind: "prepare" });
  eraseIfExpired(change);
  advanceUndos(change);
  assignSlots(change);
  advanceRemoteSessions(change);
  change.filing?.decided(change, before);
  advanceJobs(change);
  advanceOutbox(change);
  finishErasures(change);
}

function closeOverdue(change: Change): void {
  expireCalls(change);
  endIfAbandoned(change);
}
