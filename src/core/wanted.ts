// What should be happening, as a function of the state alone.
import { isFinishing } from "./calls/lifecycle.ts";
import { errandKey, errandsInTurn } from "./outbox/jobs.ts";
import { isOpen } from "../protocol/calls.ts";
import { unfinishedCalls } from "./read.ts";
import type { ActiveRun, CallRecord, Duty, Errand, Head, ModelRequest, State } from "./records.ts";

/** While work is out an alarm stands this far ahead: it keeps the object alive, and wakes it after a crash. */
export const HEARTBEAT_MS = 10_000;

/** A piece of work. Two with the same key are the same piece. */
export type Work = { key: string } & (
  | { kind: "prepare" | "line"; run: ActiveRun }
  | { kind: "request"; run: ActiveRun; request: ModelRequest }
  | { kind: Duty["kind"]; call: CallRecord; since: number }
  | { kind: "feed"; feed: keyof Head["feeds"] }
  | { kind: "errand"; errand: Errand }
);

export function stepKey(run: ActiveRun): string {
  // A run's id can be used again after an erasure, and its seq cannot.
  return `${run.step.kind}/${run.seq}/${run.steps}`;
}

export function dutyKey({ id, duty, starts }: CallRecord): string | undefined {
  if (!duty) return undefined;
  const attempt = duty.kind === "cancel" ? duty.attempts.count : starts;
  return `${duty.kind}/${id}/${attempt}`;
}

export function wanted(state: State, now: number): Work[] {
  const { head } = state;
  const work: Work[] = [];
  const run = head.active;
  if (run?.step.kind === "prepare" || run?.step.kind === "line")
    work.push({ key: stepKey(run), kind: run.step.kind, run });
  if (run?.step.kind === "request") work.push({ key: stepKey(run), kind: "request", run, request: run.step.request });
  for (const call of unfinishedCalls(state)) {
    const key = dutyKey(call);
    if (key && call.duty && isWanted(call, call.duty, now)) work.push({ key, kind: call.duty.kind, call, since: now });
  }
  for (const feed of ["hook", "parent"] as const) {
    const { delivered = Infinity, nextAt = 0 } = head.feeds[feed] ?? {};
    if (delivered < head.seq && nextAt <= now) work.push({ key: `feed/${feed}`, kind: "feed", feed });
  }
  for (const errand of errandsInTurn(head)) {
    if (errand.attempts.nextAt === null) work.push({ key: errandKey(errand), kind: "errand", errand });
  }
  return work;
}

function isWanted(call: CallRecord, duty: Duty, now: number): boolean {
  switch (duty.kind) {
    case "check":
    case "again":
      return true;
    case "execute":
      return isOpen(call) || isFinishing(call);
    case "start":
      // A start that was signalled might never tell us its handle.
      return !call.traits.signalStart || !call.settlement || isFinishing(call);
    case "poll":
      return duty.at <= now;
    case "cancel":
      return duty.attempts.nextAt === null;
  }
}

export interface Wake {
  /** When the session must next be woken, at the latest. */
  at: number;
  /** Work is out, so an earlier alarm will do as well. */
  busy: boolean;
}

/** Nothing, for a session with nothing to do. */
export function wakeAt(state: State, now: number): Wake | undefined {
  const { head } = state;
  const wake = { at: Infinity, busy: false };
  // Null, or a time that has come, means that the work is out.
  const note = (time: number | null | undefined, beat = HEARTBEAT_MS): void => {
    if (time === undefined) return;
    const out = time === null || time <= now;
    wake.busy ||= out;
    wake.at = Math.min(wake.at, out ? now + Math.min(beat, HEARTBEAT_MS) : time);
  };

  const step = head.active?.step;
  if (step?.kind === "backoff") note(step.until);
  else if (step && step.kind !== "calls") note(null);
  for (const { duty, deadline } of unfinishedCalls(state)) {
    note(deadline);
    // A poll that is out sets the alarm for the next one, which a quick answer then leaves standing.
    if (duty?.kind === "poll") note(duty.at, Math.max(duty.everyMs, now - duty.at));
    else if (duty) note(duty.kind === "cancel" ? duty.attempts.nextAt : null);
  }
  for (const feed of Object.values(head.feeds)) if (feed.delivered < head.seq) note(feed.nextAt);
  for (const errand of errandsInTurn(head)) note(errand.attempts.nextAt);
  note(expiresAt(head));
  return wake.at === Infinity ? undefined : wake;
}

/** When `retention` erases the session. One with a run in progress is in use. */
export function expiresAt({ traits, usedAt, active, queue }: Head): number | undefined {
  if (traits?.retentionMs === undefined || usedAt === undefined || active || queue.length) return undefined;
  return usedAt + traits.retentionMs;
}
