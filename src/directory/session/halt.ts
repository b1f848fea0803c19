// What a halt finds under way in a session, and what has become of it since.
import { unresolvedCalls } from "../../core/calls/read.ts";
import type { CallRecord } from "../../core/calls/records.ts";
import { currentView } from "../../core/calls/view.ts";
import type { HaltRecord, TenantStatus } from "../../core/filing/records.ts";
import { allEventsAfter, eventAt, need } from "../../core/read.ts";
import { findRun, queuedRunIds, requestOf, roundsOf } from "../../core/runs/read.ts";
import type { RunRecord } from "../../core/runs/records.ts";
import type { State } from "../../core/state.ts";
import { isOpen, neverStarted } from "../../protocol/calls.ts";
import type { Call } from "../../protocol/shapes/call.ts";
import type { SessionReceipt } from "../messages.ts";
import { sumOf } from "../spending.ts";
import { callsIn } from "./digest.ts";

export type Halt = NonNullable<TenantStatus["halt"]> & { liftedAt?: number };

/** The most runs that a receipt takes from a session that went on for long without hearing of the halt. */
const MAX_LATE_RUNS = 100;

/**
 * The runs that a halt stops as the session first hears of it. The news may be late, and a run that was sent after the
 * directory spoke may have been sent after the lift. If it has yet to get leave for a request, it is left to ask.
 */
export function runsToStop(state: State, halt: Halt, spokeAt = Infinity, reportSeq?: number): RunRecord[] {
  const { head } = state;
  const { active } = head;
  const isNewer = ({ seq }: RunRecord): boolean =>
    reportSeq === undefined ? timeOf(state, seq) > spokeAt : seq > reportSeq && timeOf(state, seq) >= halt.at;
  const hasBegun = active && (active.step.kind !== "prepare" || wasCharged(state, active));
  const unended = [active?.id, ...queuedRunIds(head)].flatMap((id) => findRun(state, id) ?? []);
  return unended.filter((run) => covers(state, halt, run.id) && (!isNewer(run) || (hasBegun && run.id === active.id)));
}

export function callsToStop(state: State, halt: Halt): CallRecord[] {
  return unresolvedCalls(state).filter(({ runId }) => covers(state, halt, runId));
}

/** Whether the session has a call open, or a run that has asked a model. */
export function isAtWork(state: State): boolean {
  const { active } = state.head;
  return unresolvedCalls(state).length > 0 || (!!active && (hasAsked(active) || !!requestOf(active)));
}

/**
 * Call this before the session is stopped. It returns nothing if the halt has only turned away new runs, which would
 * otherwise grow the receipt for as long as users keep sending.
 */
export function findUnderWay(
  state: State,
  halt: Halt,
  stopped: RunRecord[],
  wasPushed: boolean,
): HaltRecord | undefined {
  const { head } = state;
  const wasUnderWay = (run: RunRecord): boolean => timeOf(state, run.seq) < halt.at || wasCharged(state, run);
  const wereUnderWay = wasPushed || isAtWork(state) || stopped.some(wasUnderWay);
  const haltSeq = seqAt(state, halt);
  const ended = endedAfter(state, haltSeq).filter(({ id }) => covers(state, halt, id));
  const runs = [...ended, ...(wereUnderWay ? stopped : [])];
  const open = callsToStop(state, halt);
  const late = backgroundChangedAfter(state, haltSeq).filter(({ runId }) => covers(state, halt, runId));
  const theirRuns = [...open, ...late].map(({ runId }) => findRun(state, runId));
  const seqs = [...runs, ...theirRuns].flatMap((run) => run?.seq ?? []);
  const closed = closedBefore(state, haltSeq, Math.min(head.seq, ...seqs));
  const made = runs.flatMap((run) => roundsOf(state, run).flatMap((round) => round.callIds));
  const met = [...made, ...late.map(({ id }) => id)].filter((id) => !closed.has(id));
  const callIds = [...new Set([...met, ...open.map(({ id }) => id)])];
  if (!runs.length && !callIds.length) return undefined;

  const closedBelow = [...closed].filter((id) => callIds.some((above) => id.startsWith(`${above}_`)));
  return { id: halt.id, seq: head.seq, runIds: runs.map(({ id }) => id), callIds, closedBelow };
}

export function receiptOf(state: State, { id, runIds, callIds, closedBelow }: HaltRecord): SessionReceipt {
  const leftOut = new Set(closedBelow);
  const calls = callIds.flatMap((callId) => outcomesOf(currentView(state, need(state, `call/${callId}`))));
  return {
    haltId: id,
    runIds,
    calls: calls.filter(({ callId }) => !leftOut.has(callId)),
    spending: sumOf(runIds.flatMap((runId) => findRun(state, runId)?.totals ?? [])),
  };
}

/** A halt has nothing to do with a run that was sent after its lift. */
function covers(state: State, { liftedAt }: Halt, runId: string): boolean {
  return liftedAt === undefined || timeOf(state, (findRun(state, runId) as RunRecord).seq) <= liftedAt;
}

function hasAsked({ rounds, totals }: RunRecord): boolean {
  return rounds > 0 || totals.unknown > 0;
}

/** A request that was refused, or that wrote a summary, leaves no round. */
function wasCharged(state: State, run: RunRecord): boolean {
  if (hasAsked(run)) return true;
  for (const { type, runId, seq } of allEventsAfter(state, run.seq)) {
    if (type === "usage.recorded" && runId === run.id) return true;
    if (seq === run.ended?.seq) break;
  }
  return false;
}

function timeOf(state: State, seq: number): number {
  return Date.parse(eventAt(state, seq).at);
}

/** The session's seq when the halt came, or when it came to the halted tenant. */
function seqAt(state: State, halt: Halt): number {
  const { erasedSeq, filing } = state.head;
  let { seq } = state.head;
  while (seq > Math.max(erasedSeq, filing?.since ?? 0) && timeOf(state, seq) > halt.at) seq--;
  return seq;
}

/** The runs that asked a model and ended on their own before the session heard of the halt, oldest first. */
function endedAfter(state: State, haltSeq: number): RunRecord[] {
  const { active, lastStarted } = state.head;
  const runs: RunRecord[] = [];
  let run = findRun(state, active ? active.startedAfter : lastStarted);
  while (run?.ended && run.ended.seq > haltSeq && runs.length < MAX_LATE_RUNS) {
    runs.unshift(run);
    run = findRun(state, run.startedAfter);
  }
  return runs.filter((each) => wasCharged(state, each));
}

/** A background call outlasts its run, and may have closed before the session heard of the halt. */
function backgroundChangedAfter(state: State, haltSeq: number): CallRecord[] {
  const ids = new Set<string>();
  for (const event of allEventsAfter(state, haltSeq)) {
    if ("snapshot" in event && event.snapshot.background) ids.add(event.snapshot.id);
  }
  return [...ids].map((id) => need(state, `call/${id}`));
}

/** The ids of the calls that were closed when the halt came and were not retried, going by the events after `from`. */
function closedBefore(state: State, haltSeq: number, from: number): Set<string> {
  const closed = new Set<string>();
  for (const event of allEventsAfter(state, from)) {
    for (const call of callsIn(state, event)) {
      if (isOpen(call)) closed.delete(call.id);
      else if (event.seq <= haltSeq) closed.add(call.id);
    }
  }
  return closed;
}

/** Below a sub-agent that could not be stopped, what was still going on will never be known. */
function outcomesOf(call: Call, isLost = false): SessionReceipt["calls"] {
  const outcome = outcomeOf(call);
  const own = { callId: call.id, tool: call.tool, outcome: isLost && outcome === "stopping" ? "unknown" : outcome };
  return [own, ...(call.children ?? []).flatMap((child) => outcomesOf(child, isLost || outcome === "unknown"))];
}

const OUTCOMES = { pending: "stopping", stopped: "stopped", completed: "finished", unknown: "unknown" } as const;

function outcomeOf(call: Call): SessionReceipt["calls"][number]["outcome"] {
  if (call.settlement) return OUTCOMES[call.settlement.state];
  if (isOpen(call)) return "stopping";
  return neverStarted(call) ? "never_started" : "finished";
}
