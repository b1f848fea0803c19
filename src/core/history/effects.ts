// Going back in the history undoes nothing, so a run is told of the calls that ran where its branch cannot see them.
import { isOpen } from "../../protocol/calls.ts";
import type { Call } from "../../protocol/shapes/call.ts";
import { isUnresolved, snapshotOf } from "../calls/read.ts";
import type { CallRecord } from "../calls/records.ts";
import { deref, need } from "../read.ts";
import { callsOf, findRun, roundsOf } from "../runs/read.ts";
import type { PriorEffects } from "../runs/records.ts";
import type { State } from "../state.ts";
import { allChildren } from "../sub-agents/children.ts";
import { outcomeOf, startedCalls, contentOfAnswer } from "./answers.ts";
import type { HistoryMessage } from "./messages.ts";
import { ABOUT_DATA, asData, MAX_QUOTED_CHARS, note } from "./notes.ts";
import { findEntry, lastRunUpTo } from "./tree.ts";

/** The most calls that a note lists. */
export const MAX_TOLD = 20;

/**
 * The calls that a run which starts below this entry must be told of. The branch's last run was told of all that ran
 * before it, and no run that has started since is on the branch, so they are exactly the calls of those runs.
 */
export function untoldEffects(state: State, parentId: string | undefined): PriorEffects | undefined {
  const lastOnBranch = lastRunUpTo(findEntry(state, parentId));
  const callIds: string[] = [];
  let count = 0;
  for (let id = state.head.lastStarted; id !== undefined && id !== lastOnBranch;) {
    const run = findRun(state, id);
    const calls = run ? roundsOf(state, run).flatMap((round) => callsOf(state, round)) : [];
    for (const call of calls.filter(mayHaveEffect).reverse()) if (count++ < MAX_TOLD) callIds.unshift(call.id);
    id = run?.startedAfter;
  }
  const open = callIds.filter((id) => isUnresolved(need(state, `call/${id}`)));
  return count ? { callIds, earlier: count - callIds.length, open: open.length ? open : undefined } : undefined;
}

function mayHaveEffect(call: CallRecord): boolean {
  return call.starts > 0 && !call.traits.readOnly && !snapshotOf(call).effect;
}

/** The note is built with each prompt, so it has the outcome of a call that settles after its run has started. */
export function effectsNote(state: State, { callIds, earlier, open }: PriorEffects): HistoryMessage {
  return note(
    [
      "This conversation has other versions, which you cannot see. Going back to this one undid nothing.",
      "These tool calls were made in those versions, and their effects stand:",
      ...(earlier ? [`- ${earlier} earlier ${earlier === 1 ? "call" : "calls"}, not listed here`] : []),
      ...callIds.flatMap((id) => linesOf(state, need(state, `call/${id}`), !!open?.includes(id))),
      ABOUT_DATA,
    ].join("\n"),
  );
}

function linesOf(state: State, record: CallRecord, wasOpen: boolean): string[] {
  const { children, ...call } = snapshotOf(record);
  const which = `- ${call.tool} with ${asData(deref(state, call.input), MAX_QUOTED_CHARS)}`;
  if (wasOpen) return [`${which} is still running. Its result will follow in a note.`];
  const value = contentOfAnswer(outcomeOf(state, call));
  const outcome = describeOutcome(call.settlement === "completed" ? "completed" : call.status, call.effect, call.undo);
  const line = `${which} ${outcome}: ${asData(value, MAX_QUOTED_CHARS)}`;
  const below = startedCalls(children ? allChildren(state, children) : {}).filter(
    (child) => !child.readOnly && !child.settlement?.effect,
  );
  const unlisted =
    below.length > MAX_TOLD ? [`  - Its sub-agent made ${below.length - MAX_TOLD} calls that are not listed here`] : [];
  return [line, ...unlisted, ...below.slice(-MAX_TOLD).map(childLine)];
}

function childLine({ tool, input, status, output, error, settlement, undo }: Call): string {
  const outcome = describeOutcome(settlement?.state === "completed" ? "completed" : status, settlement?.effect, undo);
  const detail = settlement?.output ?? output ?? error;
  const line = `  - Its sub-agent's ${JSON.stringify(tool)} with ${asData(input, MAX_QUOTED_CHARS)} ${outcome}`;
  return detail === undefined ? line : `${line}: ${asData(detail, MAX_QUOTED_CHARS)}`;
}

export function describeOutcome(status: Call["status"], effect?: "none", undo?: { state: string }): string {
  if (effect) return "had no effect";
  if (status === "completed") return undo?.state === "done" ? "completed, and was undone" : "completed";
  if (isOpen({ status })) return "is still running, and may have taken effect";
  return `${status === "failed" ? "began and failed" : "was cut short"}, and may have taken effect`;
}
