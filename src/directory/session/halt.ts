// What a halt finds under way in a session, and what has become of it since.
import { unresolvedCalls } from "../../core/calls/read.ts";
import { currentView } from "../../core/calls/view.ts";
import type { HaltRecord, TenantStatus } from "../../core/filing/records.ts";
import { allEventsAfter, eventAt, need } from "../../core/read.ts";
import { findRun, queuedRunIds, requestOf, roundsOf } from "../../core/runs/read.ts";
import type { RunRecord } from "../../core/runs/records.ts";
import type { State } from "../../core/state.ts";
import { flattenCalls, isOpen } from "../../protocol/calls.ts";
import type { Call } from "../../protocol/shapes/call.ts";
import type { SessionReceipt } from "../messages.ts";
import { sumOf } from "../spending.ts";
import { callsIn } from "./digest.ts";

export type Halt = NonNullable<TenantStatus["halt"]>;

/** The most runs that a receipt takes from a session that went on for long without hearing of the halt. */
const MAX_LATE_RUNS = 100;

/**
 * The runs that a halt stops as the session first hears of it. The news may be late, and a run that was sent after the
 * directory spoke may have been sent after the lift. If it has yet to get leave for a request, it is left to ask.
 */
export function runsToStop(state: State, spokeAt = Infinity, reportSeq?: number): RunRecord[] {
  const { head } = state;
  const { active } = head;
  const isNewer = ({ seq }: RunRecord): boolean =>
    reportSeq === undefined ? timeOf(state, seq) > spokeAt : seq > reportSeq;
  const hasBegun = active && (active.step.kind !== "prepare" || hasAsked(active));
  const unended = [active?.id, ...queuedRunIds(head)].flatMap((id) => findRun(state, id) ?? []);
  return unended.filter((run) => !isNewer(run) || (hasBegun && run.id === active.id));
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
  const runs = [...endedSince(state, halt.at), ...(wereUnderWay ? stopped : [])];
  const open = unresolvedCalls(state);
  if (!runs.length && !open.length) return undefined;

  const runIds = runs.map(({ id }) => id);
  const closed = closedBefore(state, halt.at, Math.min(head.seq, ...runs.map(({ seq }) => seq)));
  // The events of an earlier run's background call were not read, so its sub-agent's calls are taken as they are now.
  for (const call of open.filter(({ runId }) => !runIds.includes(runId))) {
    for (const each of flattenCalls([currentView(state, call)])) if (!isOpen(each)) closed.add(each.id);
  }
  const made = runs.flatMap((run) => roundsOf(state, run).flatMap((round) => round.callIds));
  const callIds = [...new Set([...made.filter((id) => !closed.has(id)), ...open.map(({ id }) => id)])];
  const closedBelow = [...closed].filter((id) => callIds.some((above) => id.startsWith(`${above}_`)));
  return { id: halt.id, seq: head.seq, runIds, callIds, closedBelow };
}

export function receiptOf(state: State, { id, runIds, callIds, closedBelow }: HaltRecord): SessionReceipt {
  const leftOut = new Set(closedBelow);
  const calls = callIds.flatMap((callId): SessionReceipt["calls"] => {
    const call = need(state, `call/${callId}`);
    // A call's view does not tell a handler's failure from one before the start, such as that of a bad input.
    if (call.state.status === "failed" && !call.starts) return [{ callId, tool: call.tool, outcome: "never_started" }];
    return outcomesOf(currentView(state, call));
  });
  return {
    haltId: id,
    runIds,
    calls: calls.filter(({ callId }) => !leftOut.has(callId)),
    spending: sumOf(runIds.flatMap((runId) => findRun(state, runId)?.totals ?? [])),
  };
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

/** The runs that asked a model and ended on their own before the session heard of the halt, oldest first. */
function endedSince(state: State, time: number): RunRecord[] {
  const { active, lastStarted } = state.head;
  const runs: RunRecord[] = [];
  let run = findRun(state, active ? active.startedAfter : lastStarted);
  while (run?.ended && timeOf(state, run.ended.seq) > time && runs.length < MAX_LATE_RUNS) {
    runs.unshift(run);
    run = findRun(state, run.startedAfter);
  }
  return runs.filter((each) => wasCharged(state, each));
}

/** The ids of the calls that were closed at this time, going by the events after `seq`. */
function closedBefore(state: State, time: number, seq: number): Set<string> {
  const closed = new Set<string>();
  for (const event of allEventsAfter(state, seq)) {
    if (Date.parse(event.at) > time) break;
    for (const call of callsIn(state, event)) {
      if (isOpen(call)) closed.delete(call.id);
      else closed.add(call.id);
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
  return call.status === "not_started" || call.status === "denied" ? "never_started" : "finished";
}
