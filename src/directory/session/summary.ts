// A session as its tenant's list shows it.
import { unresolvedCalls } from "../../core/calls/read.ts";
import { currentView } from "../../core/calls/view.ts";
import type { Filing } from "../../core/filing/records.ts";
import { allEventsAfter } from "../../core/read.ts";
import { findRun } from "../../core/runs/read.ts";
import type { State } from "../../core/state.ts";
import { usageOf } from "../../core/usage/ledger.ts";
import { flattenCalls } from "../../protocol/calls.ts";
import type { Summary } from "../../protocol/directory/sessions.ts";
import { clip } from "../../protocol/json.ts";
import { inputTextOf } from "./digest.ts";
import { hasSubAgentAtWork } from "./sub-agents.ts";

const TITLE_CHARS = 100;
/** A session that has no typed or spoken input among this many events goes without a title. */
const MAX_OPENING_EVENTS = 100;

export function summaryOf(state: State, { tenant, owner, ownedAt = 0 }: Filing): Summary {
  const { name, usedAt = ownedAt, totals, active, lastStarted, erasedSeq } = state.head;
  const updatedAt = new Date(usedAt).toISOString();
  return {
    id: name,
    tenant,
    owner,
    title: state.get("title") ?? firstInput(state),
    createdAt: state.eventsAfter(erasedSeq)[0]?.at ?? updatedAt,
    updatedAt,
    usage: usageOf(totals),
    lastStopReason: findRun(state, active ? active.startedAfter : lastStarted)?.ended?.stopReason,
    state: stateOf(state),
  };
}

function firstInput(state: State): string {
  let read = 0;
  for (const event of allEventsAfter(state, state.head.erasedSeq)) {
    const text = inputTextOf(state, event).trimStart();
    if (text || ++read === MAX_OPENING_EVENTS) return clip(text, TITLE_CHARS).trimEnd();
  }
  return "";
}

function stateOf(state: State): Summary["state"] {
  if (state.head.handoff) return "handed_off";
  const open = unresolvedCalls(state);
  const below = open.flatMap((call) => (call.subAgent ? flattenCalls([currentView(state, call)]) : []));
  const states = [...open.map((call) => call.state), ...below];
  if (states.some(({ status }) => status === "awaiting_approval")) return "awaiting_approval";
  // A sub-agent that a stop has yet to reach can still start work, so a halt must wait for its session.
  return state.head.active || open.length || hasSubAgentAtWork(state) ? "running" : "idle";
}
