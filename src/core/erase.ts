import { Refusal } from "../protocol/errors.ts";
import { keptAfterErasure } from "./calls/erased.ts";
import { unresolvedCalls, pendingUndoOf, unfinishedCalls } from "./calls/read.ts";
import type { Change } from "./change.ts";
import { addJob, loadAgent } from "./jobs.ts";
import { allEventsAfter } from "./read.ts";
import { MAX_RESTARTS } from "./retry.ts";
import { findRun, roundsOf } from "./runs/read.ts";
import type { RunRecord } from "./runs/records.ts";
import { abort } from "./runs/stop.ts";
import { type Erasure, FORMAT, type Head, type State } from "./state.ts";
import { isChildName } from "./sub-agents/names.ts";
import { emptyTotals } from "./usage/ledger.ts";

export function emptyHead(name: string): Head {
  const lasting = { format: FORMAT, name, seq: 0, erasedSeq: 0, contextId: 0, jobs: [], erasures: [], outbox: {} };
  return { ...lasting, ...emptyConversation() };
}

function emptyConversation(): Pick<Head, "queue" | "calls" | "runs" | "totals"> {
  const unset = {
    lastSent: undefined,
    lastStarted: undefined,
    leafId: undefined,
    historyEdited: undefined,
    handoff: undefined,
    askedAt: undefined,
    updates: undefined,
    followUps: undefined,
    hasSchedules: undefined,
    usedAt: undefined,
  };
  return { queue: [], calls: [], runs: 0, totals: emptyTotals(), ...unset };
}

export function refuseIfClosed({ closed }: Head): void {
  if (closed) throw new Refusal("gone", "This session was erased for ever, and its id cannot be used again.");
}

/** When `retention` erases the session. One that has a run in progress, an open call or a schedule is in use. */
export function expiresAt(state: State): number | undefined {
  const { traits, usedAt, active, queue, handoff, hasSchedules } = state.head;
  if (traits?.retentionMs === undefined || usedAt === undefined) return undefined;
  // Follow-ups wait for as long as a handoff lasts, which may be for ever.
  if (active || (queue.length && !handoff) || hasSchedules || unresolvedCalls(state).length) return undefined;
  return usedAt + traits.retentionMs;
}

export function hasExpired(state: State, now: number): boolean {
  return (expiresAt(state) ?? Infinity) <= now;
}

/**
 * Erases a session that has been idle for too long. A deploy may have lengthened or removed its retention, so its agent
 * is loaded first. A factory that fails, or that restarts keep cutting, does not keep the session.
 */
export function eraseIfExpired(change: Change, hasLoaded = false): void {
  if (!hasExpired(change, change.now)) return;
  const load = change.head.jobs.find(({ kind }) => kind === "load");
  if (hasLoaded || (load && load.retry.count >= MAX_RESTARTS)) erase(change);
  else if (!load) loadAgent(change);
}

/** Stops everything and erases all content, except what undelivered cancels, undos and events still need. */
export function erase(change: Change): void {
  const { head } = change;
  const isChild = isChildName(head.name);
  // A sub-agent is marked as erased even if it never began, so that a start still on its way finds it closed.
  if (head.usedAt === undefined && !isChild) return;
  abort(change, undefined, { by: isChild ? "parent" : "client", when: "now" });

  const erasures = new Map(head.erasures.map((at) => [at, change.get(`erased/${at}`)]));
  const erasure = erasureOf(change);
  const spans = change.tracing?.spansKeptAfterErasure(change);
  const restoreFiling = change.filing?.beforeErasure(change);
  // The erasure takes a seq of its own, which tells a cursor from before it from one after it.
  const seq = ++head.seq;
  erasures.set(seq, erasure);
  const unsettled = unfinishedCalls(change).flatMap((call) => keptAfterErasure(change, call, seq) ?? []);
  const children = change.keys("child/").map((key) => key.slice("child/".length));
  const undos = new Map(unfinishedCalls(change).map((call) => [call.id, pendingUndoOf(call)]));
  const remotes = (head.remoteSessions ?? []).map(({ id }) => [id, change.get(`remote/${id}`)] as const);

  change.wipe();
  Object.assign(head, emptyConversation());
  head.erasedSeq = seq;
  head.erasures = [...erasures.keys()];
  head.contextId++;
  if (head.lineage) head.lineage.instructions = undefined;
  delete head.outbox.parent;
  head.jobs = head.jobs.filter((job) => job.kind === "eraseChild" || job.kind === "endRemoteSession");
  for (const id of children) addJob(change, "eraseChild", id, undos.get(id));
  for (const [at, record] of erasures) change.put(`erased/${at}`, record);
  if (spans) change.put("spans", spans);
  for (const [id, record] of remotes) change.put(`remote/${id}`, record);
  restoreFiling?.();
  for (const call of unsettled) change.put(`call/${call.id}`, call);
  head.calls = unsettled.map((call) => call.id);
  change.show({ type: "reset" });
}

/** Drops what an erasure had to keep, as soon as nothing needs it. */
export function finishErasures(change: Change): void {
  const { head } = change;
  if (!head.erasures.length) return;
  const delivered = head.outbox.onEvent?.delivered ?? Infinity;
  const undelivered = head.erasures.find((at) => at > delivered);
  const neededFrom = (undelivered && change.get(`erased/${undelivered}`)?.neededFrom) ?? Infinity;
  change.dropsEventsThrough = Math.min(head.erasedSeq, delivered, neededFrom - 1);

  const withCalls = new Set(unfinishedCalls(change).map((call) => call.erased));
  const isNeeded = (at: number): boolean => at > delivered || withCalls.has(at);
  for (const at of head.erasures) if (!isNeeded(at)) change.put(`erased/${at}`, undefined);
  head.erasures = head.erasures.filter(isNeeded);
}

/** What must be kept for the runs that have unfinished calls or undelivered events. */
function erasureOf(change: Change): Erasure {
  const { outbox, seq, erasedSeq } = change.head;
  const calls = unfinishedCalls(change).filter((call) => call.erased === undefined);
  const callers = new Map(calls.map((call) => [call.runId, call.caller]));
  let neededFrom: number | undefined;
  for (const { type, runId } of allEventsAfter(change, Math.max(outbox.onEvent?.delivered ?? seq, erasedSeq))) {
    const run = findRun(change, runId);
    if (!run) continue;
    callers.set(runId, run.caller);
    // An event points to nothing from before its run was sent, except that a result holds what its rounds read.
    const seqs = type === "run.ended" ? sourcesOfInputs(change, run) : [];
    neededFrom = Math.min(neededFrom ?? Infinity, run.seq, ...seqs);
  }
  return { context: change.get("context"), callers: [...callers], neededFrom };
}

/** The seqs of the runs that joined this one, and of those whose calls it was given notes of. */
function sourcesOfInputs(state: State, run: RunRecord): number[] {
  const inputs = [...roundsOf(state, run).map((round) => round.inputs), run.nextInputs].flatMap((each) => each ?? []);
  return inputs.flatMap((input) => {
    if (input.kind === "steering") return input.seq;
    return input.kind === "update" ? (findRun(state, state.get(`call/${input.call.id}`)?.runId)?.seq ?? []) : [];
  });
}
