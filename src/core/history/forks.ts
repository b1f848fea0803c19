// Where the history forks. The tree is stored as paths: an entry continues its parent's path, unless it was added beside
// another and begins a new one. A session that has never forked is one path, and stores nothing here.
import type { Change } from "../change.ts";
import type { State } from "../state.ts";
import type { Path } from "./records.ts";
import { type EntryRecord, findEntry } from "./tree.ts";

/** Moves the leaf to the parent of `replaced`, and returns the number of a new path whose first entry will be `id`. */
export function forkBeside(change: Change, replaced: EntryRecord, id: string): number {
  const { parentId, depth } = replaced.node;
  const parentPath = parentId === undefined ? undefined : (findEntry(change, parentId)?.node.path ?? 0);
  const fork = { parentId, parentPath, depth, firstId: id, besideId: replaced.id };
  const paths = [...pathsOf(change), { tipId: id, grewAt: change.head.seq, fork }];
  change.put("paths", paths);
  change.head.leafId = parentId;
  change.head.historyEdited = true;
  return paths.length - 1;
}

/** Makes the newest entry at or below this one the leaf. */
export function moveLeafBelow(change: Change, { node: { path = 0, depth } }: EntryRecord): void {
  const paths = pathsOf(change);
  const below = new Set([path]);
  // A path comes after the one that it forks from, so one pass finds all descendants.
  for (const [index, { fork }] of paths.entries()) {
    if (fork?.parentPath === undefined) continue;
    if (fork.parentPath === path ? fork.depth > depth : below.has(fork.parentPath)) below.add(index);
  }
  const [newest] = paths.filter((_, index) => below.has(index)).sort((a, b) => b.grewAt - a.grewAt);
  if (!newest || newest.tipId === change.head.leafId) return;
  change.put("paths", paths);
  change.head.leafId = newest.tipId;
}

export function isOnBranch(state: State, { node }: EntryRecord): boolean {
  const paths = state.get("paths") ?? [];
  let path: number | undefined = findEntry(state, state.head.leafId)?.node.path ?? 0;
  let leavesAt = Infinity;
  while (path !== undefined && path !== (node.path ?? 0)) {
    const fork: Path["fork"] = paths[path]?.fork;
    leavesAt = fork?.depth ?? 0;
    path = fork?.parentPath;
  }
  return path !== undefined && node.depth < leavesAt;
}

/** The children of each entry that has several, oldest first. The roots are under `undefined`. */
export function siblingsByParent(state: State): Map<string | undefined, string[]> {
  const siblings = new Map<string | undefined, string[]>();
  for (const { fork } of state.get("paths") ?? []) {
    if (!fork) continue;
    if (!siblings.has(fork.parentId)) siblings.set(fork.parentId, [fork.besideId]);
    siblings.get(fork.parentId)?.push(fork.firstId);
  }
  return siblings;
}

/** The paths as they now stand. The current one's tip is the leaf, which is written here only when the leaf leaves it. */
function pathsOf(state: State): Path[] {
  const paths = [...(state.get("paths") ?? [])];
  const leaf = findEntry(state, state.head.leafId);
  if (!leaf) return paths;
  const { path = 0 } = leaf.node;
  const grewAt = leaf.kind === "message" ? leaf.seq : (leaf.ended?.seq ?? state.head.seq);
  paths[path] = { ...paths[path], tipId: leaf.id, grewAt };
  return paths;
}
