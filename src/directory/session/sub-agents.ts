// Whether a session still has a sub-agent that can start work. A halt waits until it has none.
import { settlementOf, unfinishedCalls } from "../../core/calls/read.ts";
import type { CallRecord } from "../../core/calls/records.ts";
import { currentView } from "../../core/calls/view.ts";
import type { Filing } from "../../core/filing/records.ts";
import { isErasingSubAgents } from "../../core/jobs.ts";
import type { State } from "../../core/state.ts";
import { flattenCalls, isOpen } from "../../protocol/calls.ts";

export function hasSubAgentAtWork(state: State): boolean {
  return isErasingSubAgents(state) || !!state.head.filing?.stopping || unfinishedCalls(state).some(isReachable);
}

/** A call is over once its own sub-agent has ended, while that one's stop may still be on its way to the next. */
export function followStoppingCalls(after: State, before: State, filing: Filing): void {
  const over = before.head.calls.filter((id) => !after.head.calls.includes(id));
  const ids = [...new Set([...(filing.stopping ?? []), ...over])].filter((id) => {
    const call = after.get(`call/${id}`);
    if (!call || !isReachable(call)) return false;
    return flattenCalls([currentView(after, call)]).some(
      (each) => isOpen(each) || each.settlement?.state === "pending",
    );
  });
  filing.stopping = ids.length ? ids : undefined;
}

/** A settlement is `unknown` once the stop has been given up, and waiting longer would never end. */
function isReachable(call: CallRecord): boolean {
  return !!call.subAgent?.spending && settlementOf(call) !== "unknown";
}
