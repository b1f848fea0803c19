// Telling the model what has become of a call since it read that call's answer.
import { snapshotOf } from "../calls/read.ts";
import type { CallSnapshot } from "../calls/records.ts";
import type { Change } from "../change.ts";
import { deref, need } from "../read.ts";
import { queuedEventOf, queuedRunIds } from "../runs/read.ts";
import type { ActiveRun, RunRecord } from "../runs/records.ts";
import type { State } from "../state.ts";
import { allChildren } from "../sub-agents/children.ts";
import { laterOutcomeOf, outcomeOf, startedCalls, contentOfAnswer } from "./answers.ts";
import { describeOutcome, MAX_TOLD } from "./effects.ts";
import { isOnBranch } from "./forks.ts";
import type { HistoryMessage } from "./messages.ts";
import { ABOUT_DATA, asData, MAX_QUOTED_CHARS, note } from "./notes.ts";
import { findEntry } from "./tree.ts";

/** Gives a run that has just started the updates that its branch lacks. `previous` is the branch's last run. */
export function addMissedUpdateNotes(change: Change, run: ActiveRun, previous: RunRecord | undefined): void {
  const { updates, handoff } = change.head;
  run.updatesRead = previous?.updatesRead;
  // A run that asks no model leaves them to the next, unless only it can tell which its prior effects cover.
  if (!updates || (handoff && !run.priorEffects)) return;
  // A follow-up that is still queued may come to this branch, which reads each update only now.
  const queued = queuedRunIds(change.head).map((id) => need(change, `run/${id}`));
  const triggers = [run, ...queued.filter((each) => each.isFollowUp)].map(
    (each) => queuedEventOf(change, each).trigger,
  );
  addUpdateNotes(change, run, (callId, number) => {
    const call = need(change, `call/${callId}`);
    const entry = findEntry(change, call.runId);
    if (!entry || entry.kind === "message" || isOnBranch(change, entry)) return true;
    // This run's note of the effects on other branches has the call's outcome.
    if (run.priorEffects?.callIds.includes(callId)) return false;
    // Some branch must read each update, and a follow-up is pointless without its own.
    if (number > updates.told || triggers.some((each) => each?.type === "call" && each.callId === callId)) return true;
    // Otherwise only an effect crosses branches. That note has dealt with those of the runs since `previous`.
    const isOlder = (entry.ended?.seq ?? 0) <= (previous?.ended?.seq ?? 0);
    return isOlder && call.starts > 0 && !call.traits.readOnly;
  });
}

/** Adds a note for each updated call to the run's next round. Returns whether the log had anything new. */
export function addUpdateNotes(
  change: Change,
  run: ActiveRun,
  isNeeded = (_callId: string, _number: number): boolean => true,
): boolean {
  const { updates } = change.head;
  if (!updates || (run.updatesRead ?? 0) >= updates.count) return false;
  const callIds = new Set<string>();
  for (let number = (run.updatesRead ?? 0) + 1; number <= updates.count; number++) {
    const callId = need(change, `update/${number}`);
    if (isNeeded(callId, number)) callIds.add(callId);
  }
  // A note that is still waiting for its round gives way to a later one about the same call.
  const kept = run.nextInputs?.filter((input) => input.kind !== "update" || !callIds.has(input.call.id)) ?? [];
  const notes = Array.from(
    callIds,
    (id) => ({ kind: "update", call: snapshotOf(need(change, `call/${id}`)) }) as const,
  );
  if (notes.length) run.nextInputs = [...kept, ...notes];
  run.updatesRead = updates.told = updates.count;
  return true;
}

export function updateNote(state: State, call: CallSnapshot): HistoryMessage {
  const which = `The earlier call to ${JSON.stringify(call.tool)} with ${asData(deref(state, call.input), MAX_QUOTED_CHARS)}`;
  const outcome = outcomeOf(state, call);
  // Only a background call's own answer does not show its outcome, so only then is all of it needed here.
  const isWhole = !!call.background && call.undo?.state !== "done";
  const data = isWhole
    ? asData(contentOfAnswer(outcome, "follows this note"), Infinity)
    : asData(contentOfAnswer(outcome), MAX_QUOTED_CHARS);
  const files = isWhole && outcome.type === "content" ? outcome.value.filter((part) => part.type === "file") : [];
  return note([`${which} ${whatHappened(call, data)}`, ...updatesFromBelow(state, call), ABOUT_DATA].join("\n"), files);
}

function whatHappened(call: CallSnapshot, data: string): string {
  const { undo, effect, output, error, settlement, background } = call;
  if (undo?.state === "done") return `was undone, so its effect no longer stands. It had returned: ${data}`;
  if (effect) return "had no effect.";
  // A note stays as it was written, and only a background call gets another just because it has settled.
  if (settlement === "pending" && !background) {
    return `${error ? "gave an error, and " : ""}may have taken effect. Its answer says more.`;
  }
  return output ? `has finished, and returned: ${data}` : `has no output. It ${howItEnded(call)}: ${data}`;
}

/** The data says this too, but a repair may leave the data out. */
function howItEnded({ status, started, settlement }: CallSnapshot): string {
  if (status === "denied") return "was denied";
  if (!started) return "never started";
  return describeOutcome(settlement === "completed" ? "completed" : status);
}

function updatesFromBelow(state: State, { children, settlement }: CallSnapshot): string[] {
  return startedCalls(children ? allChildren(state, children) : {}).flatMap((call, index, { length }) => {
    // Only a sub-agent's latest calls can have ended while its stop was on the way.
    const outcome = laterOutcomeOf(call, !!settlement && index >= length - MAX_TOLD);
    return outcome
      ? `Its sub-agent's ${JSON.stringify(call.tool)} with ${asData(call.input, MAX_QUOTED_CHARS)} ${outcome}.`
      : [];
  });
}
