// A sub-agent's calls as its parent shows them. The parent stores only each report's changes, so what it stores and
// sends grows in line with the sub-agent's work.
import { isOpen, mergeCalls } from "../../protocol/calls.ts";
import type { Call } from "../../protocol/shapes/call.ts";
import type { Change } from "../change.ts";
import { deref } from "../read.ts";
import type { Ref } from "../ref.ts";
import type { State } from "../state.ts";
import type { ChildCalls } from "./records.ts";

type Children = Pick<Call, "children" | "moreChildren">;

/** Events carry all of a sub-agent's calls until their changes add up to this much JSON. */
const MAX_WHOLE_CHARS = 24_000;

/** Adds one report's changes to the chain. */
export function addChanges(change: Change, previous: Ref<ChildCalls> | undefined, calls: Call[]): Ref<ChildCalls> {
  const before = deref(change, previous);
  const changed = mergeCalls(calls);
  const stillOpen = before?.open.filter((id) => !changed.some((call) => call.id === id)) ?? [];
  const open = [...stillOpen, ...changed.filter(isOpen).map((call) => call.id)];
  return change.store({ changed, open, chars: (before?.chars ?? 0) + JSON.stringify(changed).length, previous });
}

export function allChildren(state: State, latest: Ref<ChildCalls>): Children {
  const changes = Array.from(chainFrom(state, latest), (link) => link.changed);
  return { children: mergeCalls(changes.reverse().flat()) };
}

/** For a sub-agent that has done much, only the calls that have just changed, and the open ones that await an answer. */
export function childrenForEvent(state: State, latest: Ref<ChildCalls>): Children {
  const { changed, open, chars } = deref(state, latest);
  if (chars <= MAX_WHOLE_CHARS) return allChildren(state, latest);
  const shown = new Set([...open, ...changed.map((call) => call.id)]);
  const missing = new Set(shown);
  const changes: Call[][] = [];
  for (const link of chainFrom(state, latest)) {
    changes.unshift(link.changed.filter((call) => shown.has(call.id)));
    for (const { id } of link.changed) missing.delete(id);
    if (!missing.size) break;
  }
  return { children: mergeCalls(changes.flat()), moreChildren: true };
}

/** The chain's links, newest first. */
function* chainFrom(state: State, latest: Ref<ChildCalls>): Generator<ChildCalls> {
  for (let link: ChildCalls | undefined = deref(state, latest); link; link = deref(state, link.previous)) yield link;
}
