// How runs and batches of messages leave the queue.
import type { Change } from "../change.ts";
import { placeBatch } from "../history/append.ts";
import { untoldEffects } from "../history/effects.ts";
import { forkBeside } from "../history/forks.ts";
import { addMissedUpdateNotes } from "../history/call-updates.ts";
import { findEntry, growBranch, runBefore } from "../history/tree.ts";
import { need } from "../read.ts";
import type { Head } from "../state.ts";
import { skipSummary, spentBudgetOnSummary } from "./auxiliary.ts";
import { endRun, endUnstarted } from "./end.ts";
import { MIN_QUEUE_CHARS } from "./queue-limits.ts";
import { findRun, queuedRunIds } from "./read.ts";
import type { ActiveRun } from "./records.ts";
import { addRoundInput, newAttempt } from "./rounds.ts";

/** Takes from the queue until a run is active or nothing is left. */
export function advanceQueue(change: Change): void {
  const { head } = change;
  while (!head.active) {
    const index = head.handoff ? head.queue.findIndex((item) => !isFollowUp(change, item)) : 0;
    const [next] = index < 0 ? [] : head.queue.splice(index, 1);
    if (next === undefined) return;
    if (typeof next !== "string") {
      placeBatch(change, next.batch);
      continue;
    }
    const run = start(change, next);
    if (head.handoff) leaveForPerson(change, run);
  }
}

/** The input stays as an entry for the person to read. No model answers it, so no later prompt asks for its schema. */
function leaveForPerson(change: Change, run: ActiveRun): void {
  run.outputSchema = undefined;
  endRun(change, run, { stopReason: "completed", handedOff: true });
}

function isFollowUp(change: Change, item: Head["queue"][number]): boolean {
  return typeof item === "string" && !!need(change, `run/${item}`).isFollowUp;
}

function start(change: Change, id: string): ActiveRun {
  const { head } = change;
  const run = need(change, `run/${id}`);
  const replaced = findEntry(change, run.replaces);
  const node = growBranch(change, id, replaced && forkBeside(change, replaced, id));
  const priorEffects = untoldEffects(change, node.parentId);
  const step = { kind: run.kind === "voice" ? "voice" : "prepare" } as const;
  const history = { node, priorEffects, startedAfter: head.lastStarted };
  head.active = { ...run, ...history, step, steps: 0, extraRounds: 0, attempt: newAttempt() };
  head.lastStarted = id;
  // The head holds the active run, so that a step writes one record and not two.
  change.put(`run/${id}`, undefined);
  const parentId = replaced && (node.parentId ?? null);
  change.emit({ type: "run.started", runId: id, parentId, priorEffects: priorEffects?.callIds });
  const previous = runBefore(change, head.active);
  addMissedUpdateNotes(change, head.active, previous);
  if ([previous, findRun(change, run.replaces)].some(spentBudgetOnSummary)) skipSummary(head.active);
  return head.active;
}

/** Adds its caller's steering messages to the active run, just before a request. Returns whether there were any. */
export function joinSteering(change: Change, host: ActiveRun): boolean {
  const { head } = change;
  const queued = queuedRunIds(head).map((id) => need(change, `run/${id}`));
  // A run's result holds all that it has taken in, and must fit in memory. Past this, messages run by themselves.
  const hasRoom = host.inputChars <= MIN_QUEUE_CHARS;
  const joining = queued.filter(
    (run) => (!!run.isFollowUp || (hasRoom && run.steers === host.seq)) && run.caller.id === host.caller.id,
  );
  for (const run of joining) {
    head.queue = head.queue.filter((item) => item !== run.id);
    host.inputChars += run.inputChars;
    addRoundInput(host, { kind: "steering", runId: run.id, seq: run.seq });
    endUnstarted(change, run, { stopReason: "completed", joined: { runId: host.id, round: host.rounds + 1 } });
  }
  return joining.length > 0;
}
