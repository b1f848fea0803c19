// Cloudflare lets six of an object's requests wait for their headers, and queues the rest where nothing can see them:
// their time runs there, and they still go out after a stop. So calls wait here, in the state, for one of a few slots.
import type { Change } from "../change.ts";
import { beginIfDue, isInFlight } from "../retry.ts";
import { actionOf, isStopped, unfinishedCalls } from "./read.ts";
import type { CallRecord, CheckAction, PendingAction, RetryAction, ToolTraits } from "./records.ts";
import { setAction } from "./save.ts";

/** A slot is freed after this long even if its code has not returned, so calls that wait for one another cannot deadlock. */
const LEASE_MS = 10_000;

/** A handler that a stop signals takes no slot: it may make no request at all, and its signal withdraws any that waits. */
function needsSlot({ kind, finishOnStop }: ToolTraits): boolean {
  return kind === "handler" ? !!finishOnStop : kind !== "posted";
}

/** Until when a handler or `start` that begins now holds its slot, if it has not returned. */
export function slotExpiry({ now }: Change, { traits, source }: CallRecord, deadline: number): number | undefined {
  if (!needsSlot(traits)) return undefined;
  // A tool source's call is a request to its server, however long that takes.
  const mayRunLong = traits.kind === "handler" || (traits.signalStart && source === undefined);
  return mayRunLong ? now + LEASE_MS : deadline;
}

/** Makes a call that may start wait for a slot, if it needs one and none is free. Returns whether it waits. */
export function waitForSlot(change: Change, call: CallRecord, traits: ToolTraits): boolean {
  const action = actionOf(call) as CheckAction | RetryAction;
  if (!needsSlot(traits) || action.hasSlot || new Slots(change).hasRoomFor(action)) return false;
  setAction(change, call, { ...action, queuedAt: change.now });
  return true;
}

/** The answer to a call's request has begun, so it no longer counts against the platform's limit. */
export function releaseSlot(change: Change, call: CallRecord): void {
  const action = actionOf(call);
  if (action?.kind === "start") setAction(change, call, { ...action, slotUntil: undefined });
  if (action?.kind === "poll" && action.at <= change.now) setAction(change, call, { ...action, released: true });
}

/** Gives the free slots to cancels first, and then to whatever has waited longest. */
export function assignSlots(change: Change): void {
  if (!change.head.calls.length) return;
  if (change.head.calls.length > change.limits.connections) queuePolls(change);
  const slots = new Slots(change);
  const waiting = unfinishedCalls(change).flatMap((call) => {
    const action = actionOf(call);
    const since = action && waitingSince(action, change.now);
    return action && since !== undefined ? { call, action, since } : [];
  });
  for (const { call, action } of waiting.toSorted((a, b) => a.since - b.since)) {
    if (!slots.hasRoomFor(action)) continue;
    slots.take(action);
    setAction(change, call, withSlot(action, change.now));
  }
}

/** While every call can have a slot, a poll takes its own when it is due. That saves a write for each poll. */
function queuePolls(change: Change): void {
  for (const call of unfinishedCalls(change)) {
    const action = actionOf(call);
    if (action?.kind === "poll" && action.at > change.now && !action.queued) {
      setAction(change, call, { ...action, queued: true });
    }
  }
}

function waitingSince(action: PendingAction, now: number): number | undefined {
  if ("retry" in action) {
    const isDue = (action.retry.nextAt ?? Infinity) <= now;
    return isDue ? (action.kind === "cancel" ? -1 : (action.retry.nextAt ?? 0)) : undefined;
  }
  if (action.kind === "poll") return action.queued && action.at <= now ? action.at : undefined;
  return "queuedAt" in action ? action.queuedAt : undefined;
}

function withSlot(action: PendingAction, now: number): PendingAction {
  if ("retry" in action) return { ...action, retry: beginIfDue(action.retry, now) };
  if (action.kind === "poll") return { ...action, queued: undefined };
  // The check runs once more, since a handler starts only in the step that decides its check.
  return { ...(action as CheckAction | RetryAction), queuedAt: undefined, hasSlot: true };
}

function holdsSlot(call: CallRecord, action: PendingAction, now: number): boolean {
  switch (action.kind) {
    case "check":
    case "retry":
      return !!action.hasSlot;
    case "execute":
    case "start":
      // A `start` that is not signalled keeps its connection after its call has timed out.
      if (action.kind === "start" && !call.traits.signalStart) return action.slotUntil !== undefined;
      // Code that has been signalled and does not return must not keep later calls waiting.
      return (action.slotUntil ?? 0) > now && !(call.traits.signalStart && isStopped(call));
    case "poll":
      return !action.queued && !action.released && action.at <= now;
    case "cancel":
    case "verify":
    case "undo":
      return isInFlight(action.retry);
  }
}

/** Counts the free slots. Starts leave one to polls and cancels, which slow starts would otherwise starve. */
class Slots {
  #free: number;
  #freeForStarts: number;

  constructor(change: Change) {
    this.#free = change.limits.connections;
    this.#freeForStarts = Math.max(this.#free - 1, 1);
    for (const call of unfinishedCalls(change)) {
      const action = actionOf(call);
      if (action && holdsSlot(call, action, change.now)) this.take(action);
    }
  }

  hasRoomFor(action: PendingAction): boolean {
    return this.#free > 0 && (!isStart(action) || this.#freeForStarts > 0);
  }

  take(action: PendingAction): void {
    this.#free--;
    if (isStart(action)) this.#freeForStarts--;
  }
}

function isStart(action: PendingAction): boolean {
  return action.kind !== "poll" && !("retry" in action);
}
