// Which changes to a call the model must be told of. They form a log, and each branch of the history reads it once.
import { sameJson } from "../../protocol/json.ts";
import type { Change } from "../change.ts";
import type { State } from "../state.ts";
import { isCutShort, isUnresolved, snapshotOf } from "./read.ts";
import type { CallRecord } from "./records.ts";

export function logUpdate(change: Change, callId: string): void {
  const { head } = change;
  head.updates = { told: 0, ...head.updates, count: (head.updates?.count ?? 0) + 1 };
  change.put(`update/${head.updates.count}`, callId);
}

/** Logs the change if the model must be told of it. A background call that has closed by itself is also due a follow-up. */
export function logUpdateIfAny(change: Change, before: CallRecord, after: CallRecord): void {
  const hasClosed = !!after.background && isUnresolved(before) && !isUnresolved(after);
  if (hasClosed && !after.background?.stopped) change.followUpsDue.push(after.id);
  if (hasClosed || isNewlyUndone(before, after) || isNewlySettled(change, before, after)) logUpdate(change, after.id);
}

function isNewlyUndone(before: CallRecord, after: CallRecord): boolean {
  return !!after.traits.undoes && after.undo?.state === "done" && before.undo?.state !== "done";
}

/** A call that no model has read yet needs no note, since its answer will say the same. */
function isNewlySettled(state: State, before: CallRecord, after: CallRecord): boolean {
  if (!isCutShort(before)) return false;
  const [was, is] = [snapshotOf(before), snapshotOf(after)];
  const hasGained = (["output", "error", "effect"] as const).some((fact) => is[fact] && !sameJson(is[fact], was[fact]));
  if (after.background) return hasGained || (was.settlement === "pending" && is.settlement !== "pending");
  return hasGained && wasRead(state, after);
}

/** Whether a model has been asked since the call opened. A voice model is given answers before it begins a reply. */
export function wasRead({ head }: State, call: CallRecord): boolean {
  return head.active?.kind === "voice" || (head.askedAt ?? -1) >= (call.seq ?? 0);
}
