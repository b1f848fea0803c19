// What should be happening, as a function of the state alone.
import { roundGoesOnAt } from "./calls/background.ts";
import { actionKey, actionOf, deadlineOf, isWaitingForSlot, isStopped, unfinishedCalls } from "./calls/read.ts";
import type { CallRecord, PendingAction } from "./calls/records.ts";
import { expiresAt } from "./erase.ts";
import { currentJobs, jobKey } from "./jobs.ts";
import { consumersBehind } from "./outbox/outbox.ts";
import type { Consumer, ConsumerName } from "./outbox/records.ts";
import { isInFlight } from "./retry.ts";
import { stepKey } from "./runs/read.ts";
import type { ActiveRun, ModelRequest } from "./runs/records.ts";
import { abandonedAt } from "./runs/voice.ts";
import { nextScheduleAt } from "./schedules/read.ts";
import type { Job, State } from "./state.ts";

/** While work is in flight an alarm stands this far ahead. It keeps the object alive, and wakes it after a crash. */
export const HEARTBEAT_MS = 10_000;

/** A piece of work. Two with the same key are the same piece. */
export type Work = { key: string } & (
  | { kind: "prepare" | "voice"; run: ActiveRun }
  | { kind: "request"; run: ActiveRun; request: ModelRequest }
  | { kind: PendingAction["kind"]; call: CallRecord; since: number }
  | { kind: "deliver"; name: ConsumerName; consumer: Consumer }
  | { kind: "job"; job: Job }
);

export function wanted(state: State, now: number): Work[] {
  const { head } = state;
  const work = head.active ? workOfRun(head.active) : [];
  for (const call of unfinishedCalls(state)) {
    const [action, key] = [actionOf(call), actionKey(call)];
    if (action && key && isWanted(call, action, now)) work.push({ key, kind: action.kind, call, since: now });
  }
  for (const [name, consumer] of consumersBehind(head)) {
    if (isInFlight(consumer.retry)) work.push({ key: `deliver/${name}`, kind: "deliver", name, consumer });
  }
  for (const job of currentJobs(head)) if (isInFlight(job.retry)) work.push({ key: jobKey(job), kind: "job", job });
  return work;
}

function workOfRun(run: ActiveRun): Work[] {
  const { step } = run;
  const key = stepKey(run);
  if (step.kind === "request") return [{ key, kind: step.kind, run, request: step.request }];
  return step.kind === "prepare" || step.kind === "voice" ? [{ key, kind: step.kind, run }] : [];
}

function isWanted(call: CallRecord, action: PendingAction, now: number): boolean {
  switch (action.kind) {
    case "check":
    case "retry":
      return !isWaitingForSlot(call);
    case "execute":
      return !isStopped(call);
    case "start":
      // A `start` that is signalled might never return its handle, so it is signalled only if its tool asks for that.
      return !isStopped(call) || !call.traits.signalStart;
    case "poll":
      return !action.queued && action.at <= now;
    case "cancel":
    case "verify":
    case "undo":
      return isInFlight(action.retry);
  }
}

export interface Wake {
  /** When the session must next be woken, at the latest. */
  at: number;
  /** Work is in flight, so an earlier alarm will do as well. */
  busy: boolean;
}

/** When to set the alarm for. A session with nothing to do has none. */
export function wakeAt(state: State, now: number): Wake | undefined {
  const { head } = state;
  const wake = { at: Infinity, busy: false };
  // Null, or a time that has come, means that the work is in flight.
  const wakeBy = (time: number | null | undefined, heartbeatMs = HEARTBEAT_MS): void => {
    if (time === undefined) return;
    const inFlight = time === null || time <= now;
    wake.busy ||= inFlight;
    wake.at = Math.min(wake.at, inFlight ? now + Math.min(heartbeatMs, HEARTBEAT_MS) : time);
  };

  const step = head.active?.step;
  if (step?.kind === "backoff") wakeBy(step.until);
  else if (step && step.kind !== "calls") wakeBy(null);
  const calls = unfinishedCalls(state);
  const slotIsAwaited = calls.some(isWaitingForSlot);
  for (const call of calls) {
    const action = actionOf(call);
    wakeBy(deadlineOf(call));
    if (slotIsAwaited && action && "slotUntil" in action) wakeBy(action.slotUntil);
    // A poll in flight sets the alarm for the next poll, so a quick answer can leave the alarm as it is.
    if (action?.kind === "poll") wakeBy(action.at, Math.max(action.everyMs, now - action.at));
    else if (action) wakeBy("retry" in action ? action.retry.nextAt : null);
  }
  for (const [, { retry }] of consumersBehind(head)) wakeBy(retry.nextAt);
  for (const { retry } of currentJobs(head)) wakeBy(retry.nextAt);
  wakeBy(abandonedAt(head));
  wakeBy(roundGoesOnAt(state));
  wakeBy(nextScheduleAt(state, now));
  wakeBy(expiresAt(state));
  return wake.at === Infinity ? undefined : wake;
}
