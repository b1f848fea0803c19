// What a handler, or a task's start, poll or cancel, has come back with.
import { clip, sameJson } from "../../protocol/json.ts";
import { afterFailure } from "../retry.ts";
import { cutShort, fail, isFinishing, oweCancel, pursue, recover, save, settle } from "./lifecycle.ts";
import type { Change } from "../change.ts";
import type { CallStep, Outcome, Pending } from "../inputs.ts";
import { finish, finishUnkept } from "./outputs.ts";
import { isOpen } from "../../protocol/calls.ts";
import type { CallRecord } from "../records.ts";
import { dutyKey } from "../wanted.ts";

const LONGEST_BACKOFF_MS = 60_000;
/** An interval of zero would make the object spin. */
const SHORTEST_POLL_MS = 10;

export function stepped(change: Change, { key, callId, from, step }: Outcome & { type: "stepped" }): void {
  const found = change.get(`call/${callId}`);
  if (!found) return;
  const current = dutyKey(found) === key;
  // Whatever comes next replaces the duty that has just ended.
  const call = current ? save(change, { ...found, duty: undefined }) : found;

  if (step.status === "done") finish(change, call, step.output);
  else if (step.status === "unkept") finishUnkept(change, call, step.error);
  else if (!current) cameLate(change, call, from, step);
  else if (from === "cancel") cancelled(change, found, step);
  else if (isOpen(call) || call.settlement) cameBack(change, found, step);
}

/** The work has ended with an error: the call fails, or if it was cut short, is known to have stopped. */
export function failed(change: Change, call: CallRecord, why: string): void {
  const error = clip(why, change.limits.shownChars);
  if (isOpen(call)) fail(change, call, error);
  else stopped(change, { ...call, error });
}

/** The work of a call that was cut short no longer runs. */
export function stopped(change: Change, call: CallRecord): void {
  if (call.settlement && call.settlement.state !== "completed") settle(change, call, { state: "stopped" });
}

/** A cancel failed, or a restart cut it. */
export function cancelFailed(change: Change, call: CallRecord): void {
  const attempts = call.duty?.kind === "cancel" && afterFailure(call.duty.attempts, change.now);
  if (attempts) save(change, { ...call, duty: { kind: "cancel", attempts } });
  else settle(change, call, { state: "unknown" });
}

function cameBack(change: Change, { duty, ...call }: CallRecord, step: CallStep): void {
  switch (step.status) {
    case "pending":
      return wait(change, call, duty, step);
    case "failed":
      return failed(change, call, step.error);
    case "stopped":
      return stopped(change, call);
    case "threw":
      if (duty?.kind === "poll") {
        const delay = Math.min(duty.everyMs * 2 ** duty.failures, Math.max(LONGEST_BACKOFF_MS, duty.everyMs));
        save(change, { ...call, duty: { ...duty, at: change.now + delay, failures: duty.failures + 1 } });
        return;
      }
      // The job may exist, although its start threw.
      return lose(change, { ...call, error: clip(step.error, change.limits.shownChars) });
    case "gone":
      return lose(change, { ...call, error: step.error, traits: { ...call.traits, cancels: false } });
    default:
      return isOpen(call) ? recover(change, call) : lose(change, call);
  }
}

function lose(change: Change, call: CallRecord): void {
  if (isOpen(call)) cutShort(change, call, "interrupted");
  else pursue(change, { ...call, deadline: undefined });
}

function wait(change: Change, before: CallRecord, last: CallRecord["duty"], step: Pending): void {
  const call = { ...before, handle: step.handle === undefined ? before.handle : step.handle };
  if (!isOpen(call) && !isFinishing(call)) return pursue(change, call);

  if (sameJson(step.answer, call.answer)) call.answer = undefined;
  if (isOpen(call)) {
    call.status = "waiting";
    call.question = call.answer === undefined ? step.question : undefined;
    call.progress = step.progress ?? call.progress;
  }
  const interval = call.traits.pollIntervalMs;
  if (interval !== undefined) {
    const everyMs = Math.max(step.retryInMs ?? interval, SHORTEST_POLL_MS);
    // Counted from the poll's start, the next one falls on the alarm that already stands, which saves a write.
    const began = last?.kind === "poll" && last.everyMs === everyMs ? step.began : undefined;
    const at = Math.max((began ?? change.now) + everyMs, change.now + everyMs / 2);
    call.duty = { kind: "poll", at: call.answer === undefined ? Math.ceil(at) : change.now, everyMs, failures: 0 };
  }
  save(change, call);
  if (call.progress !== undefined && !sameJson(call.progress, before.progress)) {
    const { runId, id: callId, progress } = call;
    change.show({ type: "call.progress", runId, callId, progress, private: call.private });
  }
}

function cancelled(change: Change, call: CallRecord, step: CallStep): void {
  if (step.status === "threw") cancelFailed(change, call);
  else settle(change, call, { state: step.status === "stopped" ? "stopped" : "unknown" });
}

/** Work that was given up on has answered after all. */
function cameLate(change: Change, call: CallRecord, from: string, step: CallStep): void {
  if (!call.settlement || call.settlement.state === "completed" || call.posted) return;
  if (from === "execute") return step.status === "failed" ? failed(change, call, step.error) : stopped(change, call);
  // A cancel that went without this handle may have missed the job.
  const news = step.status === "pending" && step.handle !== undefined && !sameJson(step.handle, call.handle);
  if (news && call.traits.cancels) oweCancel(change, { ...call, handle: step.handle });
}
