// A chat's user may send a new message instead of answering a call.
import { awaitedOperation, blockingCalls, MOVED_ON } from "../../protocol/calls.ts";
import type { Scope } from "../../protocol/tokens.ts";
import { awaitedCalls } from "../calls/read.ts";
import { currentView } from "../calls/view.ts";
import type { Change } from "../change.ts";
import { findRun, queuedRunIds } from "./read.ts";
import { stopRun } from "./stop.ts";

/** A run that waits for the very user who has moved on would keep their message queued until its calls expire. */
export function stopIfWaitingFor(change: Change, scopes: Scope[]): void {
  const { active } = change.head;
  const awaited = awaitedCalls(change);
  // Such a round will go on by itself, and a stop would take its calls with it.
  if (awaited.every((call) => call.backgroundAt !== undefined)) return;
  const calls = awaited.map((call) => currentView(change, call));
  if (!active || !blockingCalls(calls, (call) => awaitedOperation(scopes, call)).length) return;
  stopRun(change, active, { by: "client", when: "now", reason: MOVED_ON });
}

/** The active run may begin to wait only after the user's message was queued. */
export function stopIfMovedOn(change: Change): void {
  const queued = queuedRunIds(change.head);
  if (!queued.length || !awaitedCalls(change).length) return;
  for (const id of queued) {
    const scopes = findRun(change, id)?.movesOn;
    if (scopes) stopIfWaitingFor(change, scopes);
  }
}
