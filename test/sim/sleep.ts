// The rule for a session that only waits, for a schedule, an approval or a client's result.
import { isOpen } from "../../src/protocol/calls.ts";
import { isReporting } from "./directory/link.ts";
import type { Monitor } from "./monitor.ts";
import { must } from "./must.ts";
import type { SeenCall } from "./seen.ts";
import { APPROVAL_MS, TIMEOUT_MS } from "./tool-kinds.ts";
import { hasUnsentSpans } from "./traces.ts";

export function checkSleep({ object, active, background, timetable }: Monitor) {
  const { world, runtime, disk } = object;
  const { onEvent, settleUsage, retention, retryCall, tools } = world.setup;
  // These have work that cannot be seen from outside.
  if (onEvent || settleUsage || retention || retryCall || tools.includes("subAgent") || tools.includes("webhookTask"))
    return;
  // Loading the agent, as after a new context, stores no event. Nor does ending a remote session.
  if (runtime?.state.head.jobs.some(({ kind }) => kind === "load" || kind === "endRemoteSession")) return;
  if (hasUnsentSpans(object) || isReporting(object)) return;
  const calls = [...world.calls.values()];
  const isRoundHeld = calls.some(({ view }) => isOpen(view) && !view.background);
  if (!runtime || !world.hasLoaded || (active && !isRoundHeld) || calls.some(mayHaveWork)) return;
  const deadlines = calls.filter(({ view }) => isOpen(view)).map(deadlineOf);
  const wakeAt = Math.min(...deadlines, timetable.nextAt(), background.roundGoesOnAt(active));
  if (wakeAt === Infinity || wakeAt <= world.now || disk.alarm <= world.now) return;
  must(!runtime.engine.inFlight.size, "A session that only waits has no work in flight");
  must(disk.alarm === wakeAt, "A session that only waits wakes for nothing else");
  world.reached(`asleep until ${wakeAt === timetable.nextAt() ? "a schedule" : "a call's deadline"}`);
}

function mayHaveWork({ view, run, kind, undo }: SeenCall) {
  // A handle that comes late is cancelled with no event.
  if (view.settlement && kind.has.includes("cancel")) return true;
  if (run.erased) return !!view.settlement || !!undo;
  if (isOpen(view)) return view.status !== "awaiting_approval" && !view.client;
  return view.settlement?.state === "pending" || view.undo?.state === "pending";
}

function deadlineOf({ view, statusAt }: SeenCall) {
  return statusAt + (view.client ? TIMEOUT_MS : APPROVAL_MS);
}
