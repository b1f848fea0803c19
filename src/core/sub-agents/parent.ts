// The parent's side of a sub-agent, which to it is a task that posts its own reports.
import { sameJson } from "../../protocol/json.ts";
import type { Call, Cancel } from "../../protocol/shapes.ts";
import { workFailed, workStopped } from "../calls/lifecycle.ts";
import { addNews } from "../calls/news.ts";
import { acceptOutput } from "../calls/outputs.ts";
import { isOpenCall, settlementOf } from "../calls/read.ts";
import type { CallRecord } from "../calls/records.ts";
import { save, storeError } from "../calls/save.ts";
import type { Change } from "../change.ts";
import { handOffAfterRound } from "../handoff/request.ts";
import { startedCalls } from "../history/answers.ts";
import { deref } from "../read.ts";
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
    if (at > known.seq) recordCharge(change, { ...charge, estimate, runId });
  }
  if (gateCost !== known.gateCost) chargeGate(change, runId, gateCost - known.gateCost);
  if (known.spending && !spending) for (const totals of totalsOf(change, runId)) totals.unknown--;

  const calls = withReportedCalls(change, known, report);
  const call = save(change, {
    ...before,
    subAgent: { seq, spending, undoing, gateCost, calls, handedOff: report.handOff && true },
  });
  if (calls !== known.calls && hasNewlyUndone(change, known.calls, calls)) addNews(change, callId);
  if (ending?.stopReason === "completed")
    acceptOutput(change, call, { value: ending.output === undefined ? ending.text : ending.output });
  else if (ending?.cancel?.by === "parent") workStopped(change, call);
  else if (ending) workFailed(change, call, storeError(change, call, whyNoAnswer(ending)));
  if (report.handOff && !known.handedOff) handOffAfterRound(change, report.handOff.reason, call.round);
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

function hasNewlyUndone(state: State, before: SubAgentState["calls"], after: SubAgentState["calls"]): boolean {
  const undoneIn = (children: Call[] | undefined): Call[] =>
    startedCalls({ children }).filter(({ undo }) => undo?.state === "done");
  const undone = undoneIn(deref(state, after)?.changed);
  // The whole chain is read only when it must be.
  const known = undone.length && before ? undoneIn(allChildren(state, before).children) : [];
  return undone.some(({ id }) => !known.some((call) => call.id === id));
}
