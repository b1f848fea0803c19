// Going back in the history: starting a run beside an entry, and switching to another version.
import { Refusal } from "../../protocol/errors.ts";
import type { Change } from "../change.ts";
import type { State } from "../state.ts";
import { moveLeafBelow } from "./forks.ts";
import { type EntryRecord, findEntry } from "./tree.ts";

/** The entry that a send names in `replaces`. With a `callerId`, it must be that caller's own. */
export function replaceableEntry(state: State, id: string, callerId: string | undefined): EntryRecord {
  const entry = findEntry(state, id);
  if (!entry || (entry.kind === "message" && entry.role !== "user")) {
    throw new Refusal(
      "not_found",
      "replaces: This session has no run that has started, and no user's message, with that id.",
    );
  }
  if (callerId !== undefined && callerId !== (entry.kind === "message" ? entry.author : entry.caller.id)) {
    throw new Refusal("forbidden", "Replacing another caller's message needs the operate scope.");
  }
  return entry;
}

export function select(change: Change, id: string): void {
  const entry = findEntry(change, id);
  if (!entry) throw new Refusal("not_found", "This session has no entry with that id.");
  refuseDuringHandoff(change);
  if (change.head.active) throw new Refusal("busy", "A run is active. Wait for it or stop it, and then switch.");
  moveLeafBelow(change, entry);
  change.emit({ type: "history.selected", runId: "", leafId: change.head.leafId ?? id });
}

export function refuseDuringHandoff({ head }: State): void {
  if (head.handoff)
    throw new Refusal("busy", "The conversation has been handed to a person. This can be done once they hand it back.");
}
