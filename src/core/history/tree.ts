// The shape of the history: its entries, and which of them is the leaf.
import type { Change } from "../change.ts";
import { findRun } from "../runs/read.ts";
import type { RunRecord } from "../runs/records.ts";
import type { State } from "../state.ts";
import type { TreeNode, Window } from "./records.ts";

/** An entry is a run that has started. */
export type Entry = RunRecord & { node: TreeNode };

/** The window of a branch from which nothing is left out. */
export const WHOLE_BRANCH: Window = { depth: 0, round: 0 };

export function findEntry(state: State, id: string | undefined): Entry | undefined {
  const run = findRun(state, id);
  return run?.node && (run as Entry);
}

/** Makes a new entry the leaf, below the current one, and returns its place. */
export function growBranch(change: Change, id: string): TreeNode {
  const parent = findEntry(change, change.head.leafId);
  const { depth = 0, window = WHOLE_BRANCH } = parent?.node ?? {};
  change.head.leafId = id;
  return { parentId: parent?.id, depth: depth + 1, window: { ...window } };
}

/** The summary for prompts with this window. One that was written for a window which was never kept is not needed. */
export function summaryOf(state: State, { summary, depth }: Window): string | undefined {
  return depth > 0 && summary?.key ? state.get(summary.key) : undefined;
}
