// Telling the model what has become of a call since it read that call's answer.
import { snapshotOf } from "../calls/read.ts";
import type { CallSnapshot } from "../calls/records.ts";
import type { Change } from "../change.ts";
import { deref, need } from "../read.ts";
import { queuedEventOf } from "../runs/read.ts";
import type { ActiveRun, RunRecord } from "../runs/records.ts";
import type { State } from "../state.ts";
import { allChildren } from "../sub-agents/children.ts";
import { laterNewsOf, outcomeOf, startedCalls, valueOf } from "./answers.ts";
import { isOnBranch } from "./forks.ts";
import type { HistoryMessage } from "./messages.ts";
import { ABOUT_DATA, asData, note } from "./notes.ts";
import { findEntry } from "./tree.ts";

const BRIEF_CHARS = 400;

/** Gives a run that has just started the news that its branch lacks. `previous` is the branch's last run. */
export function catchUpOnNews(change: Change, run: ActiveRun, previous: RunRecord | undefined): void {
  const { news, handoff } = change.head;
  run.newsRead = previous?.newsRead;
  if (!news || handoff || run.kind === "voice") return;
  const { trigger } = queuedEventOf(change, run);
  tellNews(change, run, (callId, number) => {
    const call = need(change, `call/${callId}`);
    const entry = findEntry(change, call.runId);
    if (!entry || entry.kind === "message" || isOnBranch(change, entry)) return true;
    // This run's note of the effects on other branches has the call's outcome.
    if (run.priorEffects?.callIds.includes(callId)) return false;
    // Some branch must read each piece of news, and a follow-up is pointless without its own.
    if (number > news.told || (trigger?.type === "call" && trigger.callId === callId)) return true;
    // Otherwise only an effect crosses branches. That note has dealt with those of the runs since `previous`.
    const isOlder = (entry.ended?.seq ?? 0) <= (previous?.ended?.seq ?? 0);
    return isOlder && call.starts > 0 && !call.traits.readOnly;
  });
}

/** Adds a note for each call with news to the run's next round. Returns whether there was any news. */
export function tellNews(
  change: Change,
  run: ActiveRun,
  isNeeded = (_callId: string, _number: number): boolean => true,
): boolean {
  const { news } = change.head;
  if (!news || (run.newsRead ?? 0) >= news.count) return false;
  const callIds = new Set<string>();
  for (let number = (run.newsRead ?? 0) + 1; number <= news.count; number++) {
    const callId = need(change, `news/${number}`);
    if (isNeeded(callId, number)) callIds.add(callId);
  }
  // A note that is still waiting for its round gives way to a later one about the same call.
  const kept = run.nextInputs?.filter((input) => input.kind !== "news" || !callIds.has(input.call.id)) ?? [];
  const notes = Array.from(callIds, (id) => ({ kind: "news", call: snapshotOf(need(change, `call/${id}`)) }) as const);
  if (notes.length) run.nextInputs = [...kept, ...notes];
  run.newsRead = news.told = news.count;
  return true;
}

export function newsNote(state: State, call: CallSnapshot): HistoryMessage {
  const which = `The earlier call to ${JSON.stringify(call.tool)} with ${asData(deref(state, call.input), BRIEF_CHARS)}`;
  const outcome = outcomeOf(state, call);
  // Only a background call's own answer does not show its outcome, so only then is all of it needed here.
  const isWhole = !!call.background && call.undo?.state !== "done";
  const data = isWhole
    ? asData(valueOf(outcome, "follows this note"), Infinity)
    : asData(valueOf(outcome), BRIEF_CHARS);
  const files = isWhole && outcome.type === "content" ? outcome.value.filter((part) => part.type === "file") : [];
  return note([`${which} ${whatHappened(call, data)}`, ...newsFromBelow(state, call), ABOUT_DATA].join("\n"), files);
}

function whatHappened({ undo, effect, output }: CallSnapshot, data: string): string {
  if (undo?.state === "done") return `was undone, so its effect no longer stands. It had returned: ${data}`;
  if (effect) return "had no effect.";
  return output ? `has finished, and returned: ${data}` : `has no output: ${data}`;
}

function newsFromBelow(state: State, { children }: CallSnapshot): string[] {
  return startedCalls(children ? allChildren(state, children) : {}).flatMap((call) => {
    const news = laterNewsOf(call);
    return news ? `Its sub-agent's ${JSON.stringify(call.tool)} with ${asData(call.input, BRIEF_CHARS)} ${news}.` : [];
  });
}
