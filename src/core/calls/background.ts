// A background call is one that its round has gone on without.
import type { Change } from "../change.ts";
import type { State } from "../state.ts";
import { cutShort, giveUp } from "./lifecycle.ts";
import { awaitedCalls, unresolvedCalls } from "./read.ts";
import type { CallRecord } from "./records.ts";
import { moveTo, saveCall } from "./save.ts";

/** When the active run's round goes on without its open calls. It never does if one of them must be waited for. */
export function roundGoesOnAt(state: State): number | undefined {
  const { active } = state.head;
  if (active?.step.kind !== "calls" || active.stop) return undefined;
  const latest = Math.max(...awaitedCalls(state).map((call) => call.backgroundAt ?? Infinity));
  return Number.isFinite(latest) ? latest : undefined;
}

export function moveToBackgroundIfDue(change: Change): void {
  if ((roundGoesOnAt(change) ?? Infinity) > change.now) return;
  for (const call of awaitedCalls(change)) {
    const { status } = call.state;
    const was = status === "checking" || status === "awaiting_approval" ? status : "running";
    saveCall(change, { ...call, backgroundAt: undefined, background: { was } });
  }
}

/** Stops the background calls of one run, or with no id those of every run. */
export function stopBackgroundCalls(change: Change, runId: string | undefined): void {
  for (const call of unresolvedCalls(change)) {
    if (call.background && (runId ?? call.runId) === call.runId) cutShort(change, call, "cancelled");
  }
}

/** The agent's code has failed for a call that no run waits for. */
export function failInBackground(change: Change, call: CallRecord, code: string): void {
  const why = ownCodeFailed(code);
  if (call.state.status === "checking") moveTo(change, call, { status: "failed", error: change.store(why) });
  else giveUp(change, call, why);
}

/** A call's error is shown without `inspect`. The cause needs that scope, so only its code is kept. */
export function ownCodeFailed(code: string): string {
  return `The agent's own code failed (${code}).`;
}
