// What a chat shows when it loads: the branch, the queue, and the runs that were stopped before they started.
import { baseIdOf } from "../../protocol/chat-ids.ts";
import { ListQuery } from "../../protocol/commands.ts";
import { validate } from "../../protocol/validate.ts";
import { Refusal } from "../../protocol/errors.ts";
import type { HistoryPage } from "../../protocol/history.ts";
import type { Run } from "../../protocol/shapes/run.ts";
import type { SessionRequest } from "../session-request.ts";
import { type ChatSession, comesAfter, entriesAfter, findRun, ignoring, type Item, searchBranch } from "./branch.ts";

const USUAL_LIMIT = 20;
export const MAX_LIMIT = 100;
/** How many further pages one answer may read, of entries and of runs. */
const MAX_EXTRA_PAGES = 5;

/** One page, oldest first, and whether there are older ones. */
export async function readTranscript(
  request: SessionRequest,
  session: ChatSession,
  query: ListQuery,
): Promise<{ items: Item[]; more: boolean }> {
  if (!session.hasBranches) {
    const { runs } = await request.call("listRuns", query);
    return {
      items: runs.toReversed().map(itemOf),
      more: runs.length >= Math.min(query.limit ?? USUAL_LIMIT, MAX_LIMIT),
    };
  }
  const { before, limit: asked = USUAL_LIMIT } = validate(ListQuery, query);
  const limit = Math.min(asked, MAX_LIMIT);
  const cursor = before === undefined ? undefined : await findRun(request, before);
  const { entries, more } = await readEntries(request, before, cursor, limit);

  // A run may have left the queue since the session was read.
  const queue = session.queue.filter(({ id }) => !entries.some((entry) => entry.id === id));
  const queued =
    before === undefined ? queue : queue.filter(({ seq }) => cursor?.status === "queued" && seq < cursor.seq);
  const items: Item[] = [...entries.toReversed(), ...queued.map(itemOf)];
  // Runs are listed from a run, so a page that ends at an appended message starts from its own newest run.
  const from = before === undefined ? undefined : (cursor ?? entries.find(({ run }) => run)?.run);
  const runs = before === undefined || from ? await runsAround(request, { entries, more }, from, limit) : [];
  for (const run of stoppedEarly(runs, { entries, more }).filter(({ id }) => id !== before)) {
    const next = items.findIndex((item) => comesAfter(item, run));
    if (next !== 0 || !more) items.splice(next < 0 ? items.length : next, 0, itemOf(run));
  }

  const start = items.findLastIndex((item, index) => index <= items.length - limit && canStartPage(item));
  return { items: items.slice(Math.max(start, 0)), more: !!more || start > 0 };
}

function itemOf(run: Run): Item {
  return { id: run.id, run };
}

/** A page's first message is the next page's cursor, so it must be drawn. A result also stays with its call. */
function canStartPage({ run, message }: Item): boolean {
  if (run) return !run.trigger || run.status !== "queued";
  return message.role === "user" || (message.role === "assistant" && message.content.length > 0);
}

async function readEntries(
  request: SessionRequest,
  before: string | undefined,
  cursor: Run | undefined,
  limit: number,
): Promise<HistoryPage> {
  let page =
    (await request.call("getHistory", { before, limit }).catch(ignoring("not_found"))) ??
    (await request.call("getHistory", { before: await entryInPlaceOf(request, before ?? "", cursor), limit }));
  for (let extra = 0; extra < MAX_EXTRA_PAGES && page.more; extra++) {
    if (page.entries.slice(limit - 1).some(canStartPage)) break;
    const older = await request.call("getHistory", { before: page.entries.at(-1)?.id, limit: MAX_LIMIT });
    page = { entries: [...page.entries, ...older.entries], more: older.more };
  }
  return page;
}

/** The oldest message that a chat shows may have been edited since, or may never have started. */
async function entryInPlaceOf(request: SessionRequest, id: string, run: Run | undefined): Promise<string | undefined> {
  if (run && hasNotStarted(run)) return (await entriesAfter(request, run))[0]?.id;
  const { found } = await searchBranch(request, ({ siblings }) => siblings.includes(id));
  if (!found) throw new Refusal("not_found", "before: The current branch has no message with that id.");
  return found.id;
}

/** The runs of every branch that were sent in the page's span, up to and with `last`. Oldest first. */
async function runsAround(
  request: SessionRequest,
  { entries, more }: HistoryPage,
  last: Run | undefined,
  limit: number,
): Promise<Run[]> {
  const oldest = more && entries.findLast(({ run }) => run)?.run?.seq;
  const runs = last ? [last] : [];
  for (let extra = 0; extra <= MAX_EXTRA_PAGES; extra++) {
    const size = extra ? MAX_LIMIT : Math.min(limit + 1, MAX_LIMIT);
    const page = await request.call("listRuns", { before: runs[0]?.id, limit: size });
    // Only a run that may be drawn needs its result.
    runs.unshift(
      ...page.runs.toReversed().map((run) => (hasNotStarted(run) ? run : { ...run, calls: [], result: null })),
    );
    if ((page.runs.length < size && !page.more) || (more && (runs[0]?.seq ?? 0) <= (oldest || Infinity))) break;
  }
  return runs;
}

/**
 * The runs that were stopped before they started, and belong on this page. Each belongs to the branch of the run that
 * started before it.
 */
function stoppedEarly(runs: Run[], { entries, more }: HistoryPage): Run[] {
  const onPage = new Set(entries.map(({ id }) => id));
  const stopped: Run[] = [];
  const oldest = more && entries.at(-1);
  let onBranch = true;
  for (const run of runs) {
    const neverStarted = hasNotStarted(run);
    if (neverStarted && run.result && (run.replaces ?? run.result.joined ?? run.trigger)) continue;
    // A new version cuts the chat at its message.
    const cut = stopped.findIndex(({ id }) => baseIdOf(id) === baseIdOf(run.id));
    if (cut >= 0) stopped.length = cut;
    if (!neverStarted) onBranch = onPage.has(run.id) || (!!oldest && comesAfter(oldest, run));
    else if (run.result && onBranch) stopped.push(run);
  }
  return stopped;
}

function hasNotStarted({ status, unstarted }: Run): boolean {
  return status === "queued" || !!unstarted;
}
