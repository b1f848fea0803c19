import type { Caller } from "../protocol/shapes.ts";
import type { Change } from "./change.ts";
import { emptyTally } from "./usage/ledger.ts";
import { allEventsAfter, findRun, isChildName, unfinishedCalls } from "./read.ts";
import { type CallRecord, FORMAT, type Head } from "./records.ts";
import { abort } from "./runs/queue.ts";

export function emptyHead(name: string): Head {
  return { format: FORMAT, name, seq: 0, erasedSeq: 0, contextId: 0, errands: [], erasures: [], feeds: {}, ...blank() };
}

function blank(): Pick<Head, "queue" | "calls" | "runs" | "turns" | "window" | "tally"> {
  return { queue: [], calls: [], runs: 0, turns: 0, window: { turn: 0, round: 0 }, tally: emptyTally() };
}

/** Stops everything and erases all content, but for what is still owed to the outside world. */
export function erase(change: Change): void {
  const { head } = change;
  const isChild = isChildName(head.name);
  // A sub-agent is marked even if it never began, so that a start still on its way finds it closed.
  if (head.usedAt === undefined && !isChild) return;
  abort(change, undefined, { by: isChild ? "parent" : "client", when: "now" });

  // The erasure takes a seq of its own, which tells a cursor from before it from one after.
  const seq = ++head.seq;
  // A sub-agent's own erasure stops it.
  const owed = unfinishedCalls(change).filter((call) => call.traits.kind !== "agent");
  const children = change.keys("child/").map((key) => key.slice("child/".length));
  const kept = new Map(head.erasures.map((at) => [at, change.get(`erased/${at}`)]));
  kept.set(seq, { context: change.get("context"), callers: callersStillNeeded(change) });

  change.wipes = true;
  change.records.clear();
  Object.assign(head, blank(), { lastSent: undefined, lastStarted: undefined, usedAt: undefined, erasedSeq: seq });
  head.contextId++;
  head.erasures = [...kept.keys()];
  if (head.lineage) head.lineage.instructions = undefined;
  delete head.feeds.parent;
  head.errands = head.errands.filter((errand) => errand.kind === "eraseChild");
  for (const id of children) change.addErrand("eraseChild", id);
  for (const [at, record] of kept) change.put(`erased/${at}`, record);
  for (const call of owed) change.put(`call/${call.id}`, withoutContent(call, seq));
  head.calls = owed.map((call) => call.id);
  change.show({ type: "reset" });
}

/** Drops what an erasure had to keep, as soon as nothing needs it. */
export function finishErasures(change: Change): void {
  const { head } = change;
  if (!head.erasures.length) return;
  const delivered = head.feeds.hook?.delivered ?? Infinity;
  const needed = new Set(unfinishedCalls(change).map((call) => call.erased));
  change.dropsEventsThrough = Math.min(head.erasedSeq, delivered);
  head.erasures = head.erasures.filter((at) => {
    if (at > delivered || needed.has(at)) return true;
    change.put(`erased/${at}`, undefined);
    return false;
  });
}

/** Those of the runs that have unfinished calls or undelivered events. */
function callersStillNeeded(change: Change): [string, Caller][] {
  const { feeds, seq, erasedSeq } = change.head;
  const own = unfinishedCalls(change).filter((call) => call.erased === undefined);
  const callers = new Map(own.map((call) => [call.runId, call.caller]));
  for (const { runId } of allEventsAfter(change, Math.max(feeds.hook?.delivered ?? seq, erasedSeq))) {
    const run = findRun(change, runId);
    if (run) callers.set(runId, run.caller);
  }
  return [...callers];
}

function withoutContent(call: CallRecord, seq: number): CallRecord {
  const { id, tool, status, runId, round, caller, source, traits, starts, duty, deadline, handle, erased = seq } = call;
  const settlement = call.settlement && { state: call.settlement.state };
  const plan = { traits, starts, duty, deadline, handle };
  return { id, tool, input: null, status, settlement, runId, round, caller, source, ...plan, erased };
}
