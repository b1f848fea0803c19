// Sub-agents. To its parent a sub-agent is a task that posts its own news; in its own object it is one run.
import { isOpen } from "../../protocol/calls.ts";
import { clip } from "../../protocol/json.ts";
import type { Call, Cancel } from "../../protocol/shapes.ts";
import { save } from "../calls/lifecycle.ts";
import type { Change } from "../change.ts";
import { feedFrom } from "../outbox/consumers.ts";
import type { Command, Report } from "../inputs.ts";
import { chargeGate, record, talliesOf } from "../usage/ledger.ts";
import { BRIEF_CHARS, finish } from "../calls/outputs.ts";
import { allEventsAfter, callsOf, findRun, isWindingDown, resultOf, roundsOf } from "../read.ts";
import type { CallRecord, State } from "../records.ts";
import { abort, send, windDown } from "../runs/queue.ts";
import { failed, stopped } from "../calls/steps.ts";
import { callView } from "../runs/view.ts";

/** A session's id has no slash, so no route can name this object. */
export function childName(callId: string): string {
  return `/${callId}`;
}

/** A sub-agent's call ids start with its own, so an id tells the way down to it. */
export function idPrefix(state: State): string {
  return state.head.lineage ? `${state.head.lineage.callId}_` : "";
}

/** This object's call whose sub-agent holds the call with this id, if one does. */
export function holderOf(state: State, id: string): string | undefined {
  const end = id.indexOf("_", idPrefix(state).length);
  const callId = id.slice(0, end);
  return end > 0 && state.get(`child/${callId}`) ? callId : undefined;
}

/** The parent's start or stop. Whichever comes first makes the run, so their order does not matter. */
export function adopt(change: Change, { lineage, context, caller, task, stop }: Command & { type: "adopt" }): void {
  const { head } = change;
  const runId = lineage.callId;
  if (head.contextId === 0) {
    head.contextId++;
    head.lineage = lineage;
    head.feeds.parent = feedFrom(0);
    change.put("context", context);
    send(change, { type: "send", runId, input: task, caller, ifBusy: "queue" });
  }
  // An erased sub-agent has no run, and gets none.
  if (stop === "now" && findRun(change, runId)) abort(change, runId, { by: "parent", when: "now" });
  if (stop === "after_round" && head.lineage && !head.lineage.windingDown) {
    head.lineage.windingDown = true;
    windDown(change);
  }
}

/** The stop that a call's sub-agent must know of, if there is one. */
export function stopFor(state: State, call: CallRecord): Cancel["when"] | undefined {
  if (isOpen(call)) return isWindingDown(state.head) ? "after_round" : undefined;
  return call.settlement?.state === "pending" || call.settlement?.state === "unknown" ? "now" : undefined;
}

export function reportOf(state: State): Report | undefined {
  const { seq, lineage, feeds } = state.head;
  const run = findRun(state, lineage?.callId);
  if (!run || !feeds.parent) return undefined;
  const charges: Report["charges"] = [];
  for (const event of allEventsAfter(state, feeds.parent.delivered)) {
    if (event.type !== "usage.recorded") continue;
    const { type: _type, at: _at, ...charge } = event;
    charges.push({ ...charge, guess: state.get(`charge/${event.id}`)?.guess });
  }
  const calls = roundsOf(state, run).flatMap((round) => callsOf(state, round));
  const result = resultOf(state, run);
  return {
    seq,
    charges,
    calls: calls.map((call) => inBrief(callView(call))),
    gateCost: run.tally.gateCost,
    spending: !result || calls.some((call) => call.child?.spending),
    ending: result
      ? { stopReason: result.stopReason, text: result.text, error: result.error, cancel: result.cancel }
      : undefined,
  };
}

/** Every change stores all of a sub-agent's calls again on its parent, so their outputs stay behind in its own object. */
function inBrief(call: Call): Call {
  const output = call.settlement ? call.settlement.output : call.output;
  const text = typeof output === "string" ? output : JSON.stringify(output ?? null);
  if (text.length <= BRIEF_CHARS) return call;
  const brief = { output: clip(text, BRIEF_CHARS) };
  return { ...call, ...(call.settlement ? { settlement: { ...call.settlement, ...brief } } : brief), truncated: true };
}

export function reported(change: Change, callId: string, report: Report): void {
  const before = change.get(`call/${callId}`);
  if (!before?.child || report.seq <= before.child.seq) return;
  const { runId, child } = before;
  const { seq, spending, gateCost, ending } = report;

  for (const { seq: at, ...charge } of report.charges) if (at > child.seq) record(change, { ...charge, runId });
  if (gateCost !== child.gateCost) chargeGate(change, runId, gateCost - child.gateCost);
  if (child.spending && !spending) for (const tally of talliesOf(change, runId)) tally.unknown--;

  const children = report.calls.length ? report.calls : undefined;
  const call = save(change, { ...before, children, child: { seq, spending, gateCost } });
  if (ending?.stopReason === "completed") finish(change, call, { value: ending.text });
  else if (ending?.cancel?.by === "parent") stopped(change, call);
  else if (ending) failed(change, call, whyNot(ending));
}

/** A call's error is shown without `inspect`, so it leaves out the provider's own words. */
function whyNot({ stopReason, cancel, error }: NonNullable<Report["ending"]>): string {
  const detail = cancel?.reason ?? error?.code;
  return `The sub-agent ended with no answer: ${stopReason}${detail ? ` (${detail})` : ""}.`;
}
