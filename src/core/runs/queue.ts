// How a run is sent, queued and started.
import { awaitedOperation, blockingCalls, MOVED_ON } from "../../protocol/calls.ts";
import type { Scope } from "../../protocol/commands.ts";
import { Refusal } from "../../protocol/errors.ts";
import { awaitedCalls } from "../calls/read.ts";
import { currentView } from "../calls/view.ts";
import type { Change } from "../change.ts";
import { sameInput, storeInput } from "../history/files.ts";
import { growBranch } from "../history/tree.ts";
import type { SendCommand } from "../inputs.ts";
import { need } from "../read.ts";
import { emptyTotals } from "../usage/ledger.ts";
import { endUnstarted } from "./end.ts";
import { findRun, inputOf } from "./read.ts";
import type { RunRecord } from "./records.ts";
import { newAttempt } from "./rounds.ts";
import { earlyAbortOf, stop } from "./stop.ts";

/** The queue may hold this much text even where `requestBytes` is lower. */
const MIN_QUEUE_CHARS = 8 * 1024 * 1024;

export function send(change: Change, command: SendCommand, kind: RunRecord["kind"] = "run"): void {
  const known = findRun(change, command.runId);
  if (!known) enqueue(change, command, kind);
  else if (!sameInput(change, command.input, inputOf(change, known))) {
    throw new Refusal("run_conflict", "This runId was already sent with another input. Use a new runId.");
  }
  if (command.movesOn && change.head.queue.includes(command.runId)) stopIfWaitingFor(change, command.movesOn);
}

function enqueue(change: Change, { runId, input, caller, budget, ifBusy }: SendCommand, kind: RunRecord["kind"]): void {
  const { head } = change;
  const number = ++head.runs;
  const stored = storeInput(change, number, input);
  const inputChars = JSON.stringify(stored).length;
  const earlyAbort = earlyAbortOf(change, runId);
  if (head.active && !earlyAbort) {
    if (ifBusy === "interrupt") stop(change, head.active, { by: "newer_run", when: "now" });
    else checkRoom(change, ifBusy, inputChars);
  }

  const seq = change.emit({ type: "run.queued", runId, input: stored, live: kind === "voice" || undefined });
  const sentAfter = head.lastSent;
  const run = { kind, id: runId, number, seq, inputChars, caller, budget, sentAfter, rounds: 0, totals: emptyTotals() };
  head.lastSent = runId;
  if (earlyAbort) return endUnstarted(change, run, earlyAbort);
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
  // One answer can hold the whole queue, so all of its text must fit in memory.
  const queued = head.queue.reduce((sum, id) => sum + need(change, `run/${id}`).inputChars, chars);
  if (head.queue.length && queued > Math.max(limits.requestBytes, MIN_QUEUE_CHARS)) {
    throw new Refusal("rate_limited", "The queued inputs hold too much text. Wait for some of them to run.");
  }
}

/** A run that waits for the very user who has moved on would keep their message queued until its calls expire. */
function stopIfWaitingFor(change: Change, scopes: Scope[]): void {
  const { active } = change.head;
  const calls = awaitedCalls(change).map((call) => currentView(change, call));
  if (!active || !blockingCalls(calls, (call) => awaitedOperation(scopes, call)).length) return;
  stop(change, active, { by: "client", when: "now", reason: MOVED_ON });
}

export function startNext(change: Change): void {
  const { head } = change;
  const id = head.queue.shift();
  if (id === undefined) return;
  const run = need(change, `run/${id}`);
  const step = { kind: run.kind === "voice" ? "voice" : "prepare" } as const;
  head.active = { ...run, node: growBranch(change, id), step, steps: 0, extraRounds: 0, attempt: newAttempt() };
  // The head holds the active run, so that a step writes one record and not two.
  change.put(`run/${id}`, undefined);
  change.emit({ type: "run.started", runId: id });
}
