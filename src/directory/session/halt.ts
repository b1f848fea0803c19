// What a halt finds under way in a session, and what has become of it since.
import { settlementOf, unfinishedCalls, unresolvedCalls } from "../../core/calls/read.ts";
import type { CallRecord } from "../../core/calls/records.ts";
import { currentView } from "../../core/calls/view.ts";
import type { HaltRecord, TenantStatus } from "../../core/filing/records.ts";
import { allEventsAfter, eventAt, need } from "../../core/read.ts";
import { findRun, queuedRunIds, requestOf, roundsOf } from "../../core/runs/read.ts";
import type { RunRecord } from "../../core/runs/records.ts";
import type { State } from "../../core/state.ts";
import { isOpen } from "../../protocol/calls.ts";
import type { Call } from "../../protocol/shapes/call.ts";
import type { SessionReceipt } from "../messages.ts";
import { sumOf } from "../spending.ts";
import { withDescendants } from "./calls.ts";
import { callsIn } from "./digest.ts";

type Halt = NonNullable<TenantStatus["halt"]>;

/** The most runs that a receipt takes from a session that went on for long without hearing of the halt. */
const MAX_LATE_RUNS = 100;

/** Whether the session has a call open, or a run that has asked a model. */
export function isAtWork(state: State): boolean {
  const { active } = state.head;
  return unresolvedCalls(state).length > 0 || (!!active && (hasAsked(active) || !!requestOf(active)));
}

/**
 * Call this before the session is stopped. It returns nothing if the halt has only turned away new runs, which would
 * otherwise grow the receipt for as long as users keep sending.
 */
export function findUnderWay(state: State, halt: Halt, wasPushed: boolean): HaltRecord | undefined {
  const { head } = state;
  const unended = [head.active?.id, ...queuedRunIds(head)].flatMap((id) => findRun(state, id) ?? []);
  const wereUnderWay = wasPushed || isAtWork(state) || unended.some(({ seq }) => timeOf(state, seq) < halt.at);
  const runs = [...endedSince(state, halt.at), ...(wereUnderWay ? unended : [])];
  const open = unresolvedCalls(state);
  if (!runs.length && !open.length) return undefined;

  const runIds = runs.map(({ id }) => id);
  const closed = closedBefore(state, halt.at, Math.min(head.seq, ...runs.map(({ seq }) => seq)));
  // The events of an earlier run's background call were not read, so its sub-agent's calls are taken as they are now.
  for (const call of open.filter(({ runId }) => !runIds.includes(runId))) {
    for (const each of withDescendants(currentView(state, call))) if (!isOpen(each)) closed.add(each.id);
  }
  const made = runs.flatMap((run) => roundsOf(state, run).flatMap((round) => round.callIds));
  const callIds = [...new Set([...made.filter((id) => !closed.has(id)), ...open.map(({ id }) => id)])];
  const closedBelow = [...closed].filter((id) => callIds.some((above) => id.startsWith(`${above}_`)));
  return { id: halt.id, seq: head.seq, runIds, callIds, closedBelow };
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

/** Whether a stop or an erasure is still on its way to a sub-agent, which until then can start a handler. */
export function hasSubAgentAtWork(state: State): boolean {
  const halted = (state.get("halt")?.callIds ?? []).map((id) => need(state, `call/${id}`));
  // A settlement is `unknown` once the stop has been given up, and waiting longer would never end.
  const isReachable = (call: CallRecord): boolean => !!call.subAgent?.spending && settlementOf(call) !== "unknown";
  return isErasingSubAgents(state) || [...halted, ...unfinishedCalls(state)].some(isReachable);
}

export function isErasingSubAgents({ head }: State): boolean {
  return head.jobs.some(({ kind }) => kind === "eraseChild");
}

function hasAsked({ rounds, totals }: RunRecord): boolean {
  return rounds > 0 || totals.unknown > 0;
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
  return runs.filter(hasAsked);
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
