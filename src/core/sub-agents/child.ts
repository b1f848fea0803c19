// A sub-agent's own object. It holds one run, and reports to its parent through the outbox.
import { clip } from "../../protocol/json.ts";
import type { Call } from "../../protocol/shapes/call.ts";
import { settlementOf, unfinishedCalls } from "../calls/read.ts";
import type { CallRecord, UndoRequest } from "../calls/records.ts";
import { BRIEF_CHARS } from "../calls/save.ts";
import { currentView } from "../calls/view.ts";
import type { Change } from "../change.ts";
import type { CommandOf } from "../inputs.ts";
import { newConsumer } from "../outbox/outbox.ts";
import { allEventsAfter } from "../read.ts";
import { send } from "../runs/send.ts";
import { callsOf, findRun, roundsOf } from "../runs/read.ts";
import { abort, windDown } from "../runs/stop.ts";
import { resultOf } from "../runs/view.ts";
import type { State } from "../state.ts";
import { eventView } from "../event-view.ts";
import type { Report } from "./records.ts";

/** The parent's start or stop. Whichever comes first makes the run, so their order does not matter. */
export function adopt(change: Change, command: CommandOf<"adopt">): void {
  const { lineage, context, caller, task, metadata, outputSchema, stop, traceparent } = command;
  const { head } = change;
  const runId = lineage.callId;
  // Neither adopted nor erased yet, since both raise `contextId`.
  if (head.contextId === 0) {
    head.contextId++;
    head.lineage = lineage;
    head.outbox.parent = newConsumer(0);
    change.put("context", context);
    send(change, { type: "send", runId, input: task, caller, metadata, outputSchema, traceparent, ifBusy: "queue" });
  }
  // An erased sub-agent has no run, and gets none.
  if (stop === "now" && findRun(change, runId)) abort(change, runId, { by: "parent", when: "now" });
  if (stop === "after_round" && head.lineage && !head.lineage.windingDown) {
    head.lineage.windingDown = true;
    windDown(change);
  }
}

/** The parent's run is being undone, and the turn has come to this sub-agent's calls. */
export function undoOwnRun(change: Change, request: UndoRequest): void {
  const run = findRun(change, change.head.lineage?.callId);
  if (run) abort(change, run.id, { by: "parent", when: "now" }, { undo: request });
}

/** Where the sub-agent stands, and all that has happened since the last report that was delivered. */
export function reportOf(state: State): Report | undefined {
  const { seq, lineage, outbox } = state.head;
  const run = findRun(state, lineage?.callId);
  if (!run || !outbox.parent) return undefined;

  const charges: Report["charges"] = [];
  const changes: NonNullable<Report["changes"]> = [];
  for (const record of allEventsAfter(state, outbox.parent.delivered)) {
    if (record.type === "run.ended") continue;
    const event = eventView(state, record);
    if ("call" in event) changes.push({ seq: event.seq, call: withClippedOutput(event.call) });
    if (event.type !== "usage.recorded") continue;
    const { id, runId, provider, model, generationId, usage } = event;
    const guess = state.get(`charge/${id}`)?.estimate;
    charges.push({ seq: event.seq, id, runId, provider, model, generationId, usage, guess });
  }

  const result = resultOf(state, run);
  const calls = result || !lineage?.takesChanges ? roundsOf(state, run).flatMap((round) => callsOf(state, round)) : [];
  return {
    seq,
    charges,
    ...(lineage?.takesChanges
      ? { changes }
      : { calls: calls.map((call) => withClippedOutput(currentView(state, call))) }),
    gateCost: run.totals.gateCost,
    handOff: state.head.handoff && { reason: state.head.handoff.reason },
    spending: !result || calls.some((call) => call.subAgent?.spending),
    undoing: unfinishedCalls(state).some(mayNeedUndoing) || undefined,
    ending: result
      ? {
          stopReason: result.stopReason,
          text: result.text,
          output: result.output,
          error: result.error,
          cancel: result.cancel,
        }
      : undefined,
  };
}

function mayNeedUndoing(call: CallRecord): boolean {
  const mayGainOutput = !!call.traits.undoes && settlementOf(call) === "pending";
  return mayGainOutput || call.undo?.state === "pending" || !!call.subAgent?.undoing;
}

/** The parent shows the start of each output. The whole stays in the sub-agent's own object. */
function withClippedOutput(call: Call): Call {
  const output = call.settlement ? call.settlement.output : call.output;
  const text = typeof output === "string" ? output : JSON.stringify(output ?? null);
  if (text.length <= BRIEF_CHARS) return call;
  const brief = { output: clip(text, BRIEF_CHARS) };
  return { ...call, ...(call.settlement ? { settlement: { ...call.settlement, ...brief } } : brief), truncated: true };
}
