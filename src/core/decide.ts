import type { Limits } from "../protocol/limits.ts";
import { checked, decideCall, reconsidered } from "./calls/approvals.ts";
import { isDue, nextAttempt } from "./retry.ts";
import { cutShort, expire, save } from "./calls/lifecycle.ts";
import { Change, type Changes } from "./change.ts";
import { adopt, reported } from "./sub-agents/parent.ts";
import { erase, finishErasures } from "./erase.ts";
import { advanceErrands, errandDone, loadAgent } from "./outbox/jobs.ts";
import { configured, fed } from "./outbox/consumers.ts";
import type { Input, Outcome } from "./inputs.ts";
import { goLive, hangUp, onLine } from "./runs/voice.ts";
import { answerQuestion, postResult } from "./calls/posted.ts";
import { findRun, unfinishedCalls } from "./read.ts";
import type { State } from "./records.ts";
import { restarted } from "./restart.ts";
import { endRun } from "./runs/end.ts";
import { advanceRun, prepared, replied, requestFailed } from "./runs/rounds.ts";
import { abort, send, startNext, stop } from "./runs/queue.ts";
import { dutyKey, expiresAt, stepKey } from "./wanted.ts";
import { stepped } from "./calls/steps.ts";

/** What is true after these inputs. Throws a `Refusal` for a command that cannot be taken. */
export function decide(state: State, inputs: readonly Input[], now: number, limits: Limits): Changes {
  const change = new Change(state, now, limits);
  for (const input of inputs) apply(change, input);
  advance(change);
  return change;
}

/** No command sends work out here. A restart can therefore follow the command that woke the object. */
function apply(change: Change, input: Input): void {
  const { head } = change;
  switch (input.type) {
    case "send":
      return send(change, input);
    case "goLive":
      return goLive(change, input);
    case "hangUp":
      return hangUp(change, input.runId);
    case "abort":
      return abort(change, input.runId, input.cancel);
    case "cancelRun": {
      const { runId, by, reason, round } = input;
      const run = findRun(change, runId);
      return run && stop(change, run, { by, when: "after_round", reason }, round);
    }
    case "cancelCall": {
      const call = change.get(`call/${input.callId}`);
      return call && cutShort(change, call, "cancelled");
    }
    case "decide":
      return decideCall(change, input);
    case "post":
      return postResult(change, input);
    case "answer":
      return answerQuestion(change, input);
    case "setContext":
      change.put("context", input.context);
      head.contextId++;
      head.usedAt = change.now;
      return loadAgent(change);
    case "destroy":
      return erase(change);
    case "configured":
      return configured(change, input.traits);
    case "remember":
      if (input.contextId !== head.contextId) return;
      return change.put(`source/${input.source}`, { contextId: input.contextId, value: input.value });
    case "adopt":
      return adopt(change, input);
    case "reported":
      return reported(change, input.callId, input.report);
    case "prepared":
    case "replied":
    case "requestFailed":
    case "line":
    case "broke":
      return applyToRun(change, input);
    case "checked":
      return checked(change, input);
    case "reconsidered":
      return reconsidered(change, input);
    case "stepped":
      return stepped(change, input);
    case "fed":
      return fed(change, input);
    case "errandDone":
      return errandDone(change, input);
    case "restarted":
      return restarted(change);
    case "tick":
      return;
  }
}

/** Only work that is still wanted can move a run. */
function applyToRun(change: Change, outcome: Outcome): void {
  const run = change.head.active;
  if (!run) return;
  const current = stepKey(run) === outcome.key;
  if (outcome.type === "broke") {
    const { key, error } = outcome;
    const ours = current || unfinishedCalls(change).some((call) => call.runId === run.id && dutyKey(call) === key);
    if (ours) endRun(change, run, { stopReason: "error", error });
  } else if (current && outcome.type === "prepared") {
    prepared(change, run, outcome.next);
  } else if (current && outcome.type === "line" && run.step.kind === "line") {
    onLine(change, run, run.step, outcome.news);
  } else if (current && run.step.kind === "request") {
    if (outcome.type === "replied") replied(change, run, run.step.request, outcome.reply);
    if (outcome.type === "requestFailed") requestFailed(change, run, run.step.request, outcome.failure);
  }
}

/** Does all that is due. Every decision ends here, so a missed alarm is made up for by whatever comes next. */
function advance(change: Change): void {
  const { head, now } = change;
  for (const call of unfinishedCalls(change)) if ((call.deadline ?? Infinity) <= now) expire(change, call);
  if (head.active) advanceRun(change, head.active);
  if (!head.active) startNext(change);
  if ((expiresAt(head) ?? Infinity) <= now) erase(change);
  for (const call of unfinishedCalls(change)) {
    if (call.duty?.kind !== "cancel" || !isDue(call.duty.attempts, now)) continue;
    save(change, { ...call, duty: { kind: "cancel", attempts: nextAttempt(call.duty.attempts) } });
  }
  advanceErrands(change);
  finishErasures(change);
}
