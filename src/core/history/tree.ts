// The shape of the history: its entries, and which of them is the leaf.
import type { Change } from "../change.ts";
import { findRun } from "../runs/read.ts";
import type { RunRecord } from "../runs/records.ts";
import type { State } from "../state.ts";
import type { MessageRecord, TreeNode, Window } from "./records.ts";

export type RunEntry = RunRecord & { node: TreeNode };
export type MessageEntry = Extract<MessageRecord, { node: TreeNode }>;

/** An entry is a run that has started, or a message that has been appended. */
export type EntryRecord = RunEntry | MessageEntry;

/** The window of a branch from which nothing is left out. */
export const WHOLE_BRANCH: Window = { depth: 0, round: 0 };

/** Entries at multiples of this depth are what `skipId` points to. */
const SKIP_DEPTH = 256;

export function findEntry(state: State, id: string | undefined): EntryRecord | undefined {
  if (id === undefined) return undefined;
  const record = findRun(state, id) ?? state.get(`message/${id}`);
  return record?.node && (record as EntryRecord);
}

/** Makes a new entry the leaf, below the current one, and returns its place. `path` is given at a fork. */
export function growBranch(change: Change, id: string, path?: number): TreeNode {
  const parent = findEntry(change, change.head.leafId);
  change.head.leafId = id;
  if (!parent) return { depth: 1, window: { ...WHOLE_BRANCH }, path };
  const { depth, window, skipId } = parent.node;
  return {
    parentId: parent.id,
    depth: depth + 1,
    window: { ...window },
    path: path ?? parent.node.path,
    skipId: depth % SKIP_DEPTH === 0 ? parent.id : skipId,
  };
}

/** The entries of the current branch from depth `first` to depth `last`, oldest first. */
export function entriesBetween(state: State, first: number, last: number): EntryRecord[] {
  const entries: EntryRecord[] = [];
  let entry = findEntry(state, state.head.leafId);
  while (entry && entry.node.depth >= first) {
    const { depth, parentId, skipId } = entry.node;
    if (depth <= last) entries.push(entry);
    entry = findEntry(state, depth - SKIP_DEPTH >= last ? (skipId ?? parentId) : parentId);
  }
  return entries.reverse();
}

/** The id of the last run on the branch that ends in this entry. */
export function lastRunUpTo(entry: EntryRecord | undefined): string | undefined {
  return entry?.kind === "message" ? entry.lastRunId : entry?.id;
}

/** The run before this one on its branch, however many messages were appended between them. */
export function runBefore(state: State, run: RunRecord): RunRecord | undefined {
  return findRun(state, lastRunUpTo(findEntry(state, run.node?.parentId)));
}

/** The summary for prompts with this window. One that was written for a window which was never kept is not needed. */
export function summaryOf(state: State, { summary, depth }: Window): string | undefined {
  return depth > 0 && summary?.key ? state.get(summary.key) : undefined;
}
