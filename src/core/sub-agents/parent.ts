// The parent's side of a sub-agent, which to it is a task that posts its own reports.
import { sameJson } from "../../protocol/json.ts";
import type { Call } from "../../protocol/shapes/call.ts";
import type { Cancel } from "../../protocol/shapes/result.ts";
import { cutShort, workFailed, workStopped } from "../calls/lifecycle.ts";
import { logUpdate, wasRead } from "../calls/updates.ts";
import { acceptOutput } from "../calls/outputs.ts";
import { isCutShort, isUnresolved, isOpenCall, settlementOf } from "../calls/read.ts";
import type { CallRecord } from "../calls/records.ts";
import { saveCall, storeError } from "../calls/save.ts";
import type { Change } from "../change.ts";
import { handOffAfterRound } from "../handoff/request.ts";
import { laterOutcomeOf, startedCalls } from "../history/answers.ts";
import { deref, need } from "../read.ts";
import { isWindingDown } from "../runs/read.ts";
import type { State } from "../state.ts";
import { chargeGate, recordCharge, totalsOf } from "../usage/ledger.ts";
import { addChanges, allChildren } from "./children.ts";
import type { Report, SubAgentState } from "./records.ts";

/** The stop that a call's sub-agent must know of, if there is one. */
export function stopFor(state: State, call: CallRecord): Cancel["when"] | undefined {
  const settlement = settlementOf(call);
  if (settlement === "pending" || settlement === "unknown") return "now";
  return isOpenCall(call) && isWindingDown(state.head, call) ? "after_round" : undefined;
}

export function reported(change: Change, callId: string, report: Report): void {
  const before = change.get(`call/${callId}`);
  if (!before?.subAgent || report.seq <= before.subAgent.seq) return;
  const { runId, subAgent: known } = before;
  const { seq, spending, undoing, gateCost, ending } = report;

  for (const { seq: at, guess: estimate, ...charge } of report.charges) {
    if (at > known.seq) recordCharge(change, { ...charge, estimate, runId }, "subAgent");
  }
  if (gateCost !== known.gateCost) chargeGate(change, runId, gateCost - known.gateCost);
  if (known.spending && !spending) for (const totals of totalsOf(change, runId)) totals.unknown--;

  const calls = withReportedCalls(change, known, report);
  const call = saveCall(change, {
    ...before,
    subAgent: { seq, spending, undoing, gateCost, calls, handedOff: report.handOff && true },
  });
  if (calls !== known.calls && hasUpdateFromBelow(change, call, known.calls)) logUpdate(change, callId);
  if (ending?.stopReason === "completed")
    acceptOutput(change, call, { value: ending.output === undefined ? ending.text : ending.output });
  else if (ending?.cancel?.by === "parent") workStopped(change, call);
  else if (ending?.cancel?.by === "client") haltedFirst(change, call);
  else if (ending) workFailed(change, call, storeError(change, call, whyNoAnswer(ending)));
  if (report.handOff && !known.handedOff) handOffAfterRound(change, report.handOff.reason, call.round);
}

/** A tenant's halt has reached the sub-agent before this session. The call was stopped, and did not fail. */
function haltedFirst(change: Change, call: CallRecord): void {
  cutShort(change, call, "cancelled");
  workStopped(change, need(change, `call/${call.id}`));
}

function withReportedCalls(change: Change, known: SubAgentState, report: Report): SubAgentState["calls"] {
  const changed = report.changes?.flatMap(({ seq, call }) => (seq > known.seq ? call : [])) ?? [];
  if (report.calls) {
    const { children } = known.calls ? allChildren(change, known.calls) : {};
    changed.push(...report.calls.filter((call, index) => !sameJson(call, children?.[index])));
  }
  return changed.length ? addChanges(change, known.calls, changed) : known.calls;
}

/** A call's error is shown without `inspect`, so it leaves out the provider's own words. */
function whyNoAnswer({ stopReason, cancel, error }: NonNullable<Report["ending"]>): string {
  const detail = cancel?.reason ?? error?.code;
  return `The sub-agent ended with no answer: ${stopReason}${detail ? ` (${detail})` : ""}.`;
}

/** Whether the latest report tells of a call below that was undone, or that settled after a model had read of it. */
function hasUpdateFromBelow(state: State, call: CallRecord, before: SubAgentState["calls"]): boolean {
  const isAnswerRead = !isUnresolved(call) && wasRead(state, call);
  const outcome = (child: Call): string | undefined => laterOutcomeOf(child, isCutShort(call));
  const changed = startedCalls({ children: deref(state, call.subAgent?.calls)?.changed });
  const updated = changed.filter((child) => child.undo?.state === "done" || (isAnswerRead && outcome(child)));
  // The whole chain is read only when it must be.
  const known = updated.length && before ? startedCalls(allChildren(state, before)) : [];
  return updated.some((child) => !known.some((old) => old.id === child.id && outcome(old) === outcome(child)));
}
