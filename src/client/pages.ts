// Loading a view's items, a page at a time.
import type { Run } from "../protocol/shapes/run.ts";
import { viewOf } from "./fold.ts";
import { isEntry, itemOf, type ViewItem } from "./items.ts";
import type { Operations } from "./operations.ts";

export interface Page {
  /** Oldest first. */
  items: ViewItem[];
  hasOlder: boolean;
}

/** The most that the server lists at once. */
const MAX_PAGE = 100;

/** Until a history is edited or appended to, its runs are all there is to it. The first release has only this list. */
export async function pageOfRuns(operations: Operations, limit: number, before?: string): Promise<Page> {
  const { runs, more = false } = await operations.listRuns({ before, limit: limit + 1 });
  const items = runs.slice(0, limit).map((run) => itemOf(viewOf(run)));
  return { items: items.toReversed(), hasOlder: more || runs.length > limit || runs.length === MAX_PAGE };
}

/** The entries of the branch before those that are `loaded`, with the runs among them that ended without starting. */
export async function pageOfBranch(operations: Operations, limit: number, loaded: ViewItem[] = []): Promise<Page> {
  const known = loaded.filter(isEntry);
  const [{ entries, more = false }, { runs }] = await Promise.all([
    operations.getHistory({ before: known[0]?.id, limit }),
    // This list also has the runs of other branches, so it has to reach further.
    operations.listRuns({ before: known.find(({ run }) => run)?.id, limit: limit * 2 }),
  ]);
  const items = entries
    .map(({ id, siblings, run, message }): ViewItem =>
      run ? { id, siblings, run: viewOf(run) } : { id, siblings, message },
    )
    .toReversed();
  const reachesStart = !more && runs.length < Math.min(limit * 2, MAX_PAGE);
  addUnstarted(items, runs.toReversed(), reachesStart);
  return { items, hasOlder: more };
}

/** A run that never started is no entry. It shows on the branch of the run that was sent before it. */
function addUnstarted(items: ViewItem[], sent: Run[], reachesStart: boolean): void {
  let place = reachesStart ? 0 : undefined;
  for (const run of sent) {
    if (run.status === "queued") continue;
    if (!run.unstarted) {
      place = items.findIndex(({ id }) => id === run.id) + 1 || undefined;
    } else if (place !== undefined) {
      const { createdAt = "" } = run;
      while ((items[place]?.message?.at ?? createdAt) < createdAt) place++;
      items.splice(place++, 0, itemOf(viewOf(run)));
    }
  }
}
