// A run's way in: sent, queued, started, or stopped.
import { Refusal } from "../../protocol/errors.ts";
import type { Cancel } from "../../protocol/shapes.ts";
import { cutShort, giveUp } from "../calls/lifecycle.ts";
import type { Change } from "../change.ts";
import { sameInput, storeInput } from "../history/files.ts";
import type { Command } from "../inputs.ts";
import { emptyTally } from "../usage/ledger.ts";
import { awaitedCalls, findRun, inputOf, need } from "../read.ts";
import type { ActiveRun, RunRecord } from "../records.ts";
import { endRun, endUnstarted } from "./end.ts";
import { freshAttempt } from "./rounds.ts";

const REMEMBERED_STOPS = 100;

export function send(change: Change, command: Command & { type: "send" }): void {
  const { runId, input, caller, budget, ifBusy, live } = command;
  const { head } = change;
  const known = findRun(change, runId);
  if (known) {
    if (sameInput(change, input, inputOf(change, known))) return;
    throw new Refusal("run_conflict", "This runId was already sent with another input. Use a new runId.");
  }

  const number = ++head.runs;
  const stored = storeInput(change, number, input);
  const inputChars = JSON.stringify(stored).length;
  const overtaken = change.get("overtaken")?.find((stop) => stop.runId === runId);
  if (head.active && !overtaken) {
    if (ifBusy === "interrupt") stop(change, head.active, { by: "newer_run", when: "now" });
    else checkRoom(change, ifBusy, inputChars);
  }

  const seq = change.emit({ type: "run.queued", runId, input: stored, live });
  const run = {
    id: runId,
    number,
    seq,
    inputChars,
    caller,
    budget,
    live,
    sentAfter: head.lastSent,
    rounds: 0,
    tally: emptyTally(),
  };
  head.lastSent = runId;
  if (overtaken) return endUnstarted(change, run, overtaken.cancel);
  change.put(`run/${runId}`, run);
  if (ifBusy === "interrupt") head.queue.unshift(runId);
  else head.queue.push(runId);
}

function checkRoom(change: Change, ifBusy: "queue" | "reject", chars: number): void {
  const { head, limits } = change;
  if (ifBusy === "reject") {
    throw new Refusal("busy", 'A run is active. Wait for it, stop it, or send with ifBusy "queue" or "interrupt".');
  }
  if (head.queue.length >= limits.queuedRuns) {
    throw new Refusal("rate_limited", `${head.queue.length} runs are already queued (limits.queuedRuns).`);
  }
  // One stop ends the whole queue in one commit, so all of its text must fit in memory.
  const queued = head.queue.reduce((sum, id) => sum + need(change, `run/${id}`).inputChars, chars);
  if (head.queue.length && queued > Math.max(limits.requestBytes, 8 * 1024 * 1024)) {
    throw new Refusal("rate_limited", "The queued inputs hold too much text. Wait for some of them to run.");
  }
}

export function abort(change: Change, runId: string | undefined, cancel: Cancel): void {
  const { active, queue } = change.head;
  if (runId === undefined) {
    if (active) stop(change, active, cancel);
    for (const id of queue) stop(change, need(change, `run/${id}`), cancel);
    return;
  }
  const run = findRun(change, runId);
  if (run) return stop(change, run, cancel);
  const overtaken = change.get("overtaken") ?? [];
  if (overtaken.some((earlier) => earlier.runId === runId)) return;
  change.put("overtaken", [...overtaken, { runId, cancel }].slice(-REMEMBERED_STOPS));
  change.head.usedAt = change.now;
}

/** `round` is that of the call that asks for the stop, if one does. */
export function stop(change: Change, run: RunRecord, cancel: Cancel, round?: number): void {
  const { head } = change;
  if (run.ended) return;
  if (head.active?.id !== run.id) {
    head.queue = head.queue.filter((id) => id !== run.id);
    endUnstarted(change, run, cancel);
  } else if (cancel.when === "now") {
    endRun(change, head.active, { stopReason: "cancelled", cancel });
  } else {
    stopAfterRound(change, head.active, cancel, round);
  }
}

function stopAfterRound(change: Change, run: ActiveRun, cancel: Cancel, round?: number): void {
  if (run.stop) return;
  if (run.live && awaitedCalls(change).some((call) => call.round === round)) run.stopRound = round;
  run.stop = cancel;
  windDown(change);
}

/** Leaves running work to finish, and drops what only waits to begin, in sub-agents too. */
export function windDown(change: Change): void {
  for (const call of awaitedCalls(change)) {
    if (call.status === "awaiting_approval") cutShort(change, call, "cancelled");
    else if (call.duty?.kind === "again") giveUp(change, call);
    else if (call.child) change.addErrand("windDownChild", call.id);
  }
}

export function startNext(change: Change): void {
  const { head } = change;
  const id = head.queue.shift();
  if (id === undefined) return;
  const run = need(change, `run/${id}`);
  head.active = {
    ...run,
    turn: ++head.turns,
    startedAfter: head.lastStarted,
    step: { kind: run.live ? "line" : "prepare" },
    steps: 0,
    extraRounds: 0,
    attempt: freshAttempt(),
  };
  head.lastStarted = id;
  // The head holds the active run, so that a step writes one record and not two.
  change.put(`run/${id}`, undefined);
  change.emit({ type: "run.started", runId: id });
}
