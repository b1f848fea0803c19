import type { Cancel } from "../../protocol/shapes/result.ts";
import { stopBackgroundCalls } from "../calls/background.ts";
import { cutShort, giveUp } from "../calls/lifecycle.ts";
import { actionOf, awaitedCalls, waitsToBegin } from "../calls/read.ts";
import type { UndoRequest } from "../calls/records.ts";
import { undoRun } from "../calls/undo.ts";
import type { Change } from "../change.ts";
import { addJob } from "../jobs.ts";
import { need } from "../read.ts";
import type { State } from "../state.ts";
import { endRun, endUnstarted } from "./end.ts";
import { findRun, queuedRunIds } from "./read.ts";
import type { ActiveRun, RunRecord } from "./records.ts";
import { retractedAfter } from "./retracted.ts";

const MAX_EARLY_ABORTS = 100;

/** Stops the run with this id, or with none, every run that has not ended. Their background calls stop at once. */
export function abort(
  change: Change,
  runId: string | undefined,
  cancel: Cancel,
  { undo, lastSeq }: { undo?: UndoRequest; lastSeq?: number } = {},
): void {
  const { active } = change.head;
  stopBackgroundCalls(change, runId);
  if (runId === undefined) {
    if (active) stopAsSeen(change, active, cancel, lastSeq);
    for (const id of queuedRunIds(change.head)) stopRun(change, need(change, `run/${id}`), cancel);
    return;
  }
  const run = findRun(change, runId);
  if (run && undo) askForUndo(change, run, undo);
  if (run) return stopAsSeen(change, run, cancel, lastSeq);
  // The stop has overtaken its send, so it is kept for when the send arrives.
  if (earlyAbortOf(change, runId)) return;
  change.put("overtaken", [...(change.get("overtaken") ?? []), { runId, cancel }].slice(-MAX_EARLY_ABORTS));
  change.head.usedAt = change.now;
}

/** Stops a run, and keeps the reply that the caller saw if that has been retracted meanwhile. */
function stopAsSeen(change: Change, run: RunRecord, cancel: Cancel, lastSeq: number | undefined): void {
  const { active } = change.head;
  const cutsReply = active?.id === run.id && cancel.when === "now";
  const seen = cutsReply && lastSeq !== undefined && retractedAfter(change, active, lastSeq);
  if (seen) endRun(change, active, { stopReason: "cancelled", cancel, ...seen });
  else stopRun(change, run, cancel);
}

/** The active run may still make calls before it ends, so its undo is asked for then. */
function askForUndo(change: Change, run: RunRecord, request: UndoRequest): void {
  const { active } = change.head;
  if (active?.id !== run.id) undoRun(change, run, request);
  else if (!active.undo?.vouched) active.undo = request;
}

/** The stop that named this run before it was sent, if one did. */
export function earlyAbortOf(state: State, runId: string): Cancel | undefined {
  return state.get("overtaken")?.find((early) => early.runId === runId)?.cancel;
}

/** `round` is that of the call that asks for the stop, if a call does. */
export function stopRun(change: Change, run: RunRecord, cancel: Cancel, round?: number): void {
  const { head } = change;
  if (run.ended) return;
  if (head.active?.id !== run.id) {
    head.queue = head.queue.filter((id) => id !== run.id);
    endUnstarted(change, run, { stopReason: "cancelled", cancel });
  } else if (cancel.when === "now") {
    endRun(change, head.active, { stopReason: "cancelled", cancel });
  } else {
    stopAfterRound(change, head.active, cancel, round);
  }
}

function stopAfterRound(change: Change, run: ActiveRun, cancel: Cancel, round?: number): void {
  if (run.stop) return;
  if (run.kind === "voice" && awaitedCalls(change).some((call) => call.round === round)) run.stopRound = round;
  run.stop = cancel;
  windDown(change);
}

/** Leaves running work to finish, and drops what only waits to begin, in sub-agents too. */
export function windDown(change: Change): void {
  for (const call of awaitedCalls(change)) {
    if (call.state.status === "awaiting_approval" || waitsToBegin(call)) cutShort(change, call, "cancelled");
    else if (actionOf(call)?.kind === "retry") giveUp(change, call);
    else if (call.subAgent) addJob(change, "windDownChild", call.id);
  }
}
