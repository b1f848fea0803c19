// Reads the current branch for a chat client, a bounded part at a time.
import { isFirstRelease, readAnswer } from "../../access/endpoints.ts";
import { baseIdOf } from "../../protocol/chat-ids.ts";
import { type ErrorCode, Refusal } from "../../protocol/errors.ts";
import type { Entry, Message } from "../../protocol/history.ts";
import type { Run } from "../../protocol/shapes/run.ts";
import type { SessionInfo } from "../../protocol/shapes/session.ts";
import type { SessionRequest } from "../session-request.ts";

/** What is looked for is nearly always at the leaf, so the pages start small. Their sum bounds a search. */
const PAGE_SIZES = [2, 20, ...Array<number>(10).fill(100)];

/** What a chat draws: an entry, or a run that is none because it has not started. */
export type Item = { id: string } & ({ run: Run; message?: undefined } | { message: Message; run?: undefined });

export interface ChatSession extends SessionInfo {
  /** False for an object of the first release, whose history is a plain list of runs. */
  hasBranches: boolean;
}

export async function readSession(request: SessionRequest): Promise<ChatSession> {
  const response = await request.callSession("verb", { grant: request.grant, verb: "getSession", args: {} });
  return { ...((await readAnswer(response)) as SessionInfo), hasBranches: !isFirstRelease(response) };
}

/** For `catch`: turns a refusal with this code into `undefined`. */
export function ignoring(code: ErrorCode): (error: unknown) => undefined {
  return (error) => {
    if (!(error instanceof Refusal && error.code === code)) throw error;
  };
}

export function findRun(request: SessionRequest, runId: string): Promise<Run | undefined> {
  return request.call("getRun", { runId }).catch(ignoring("not_found"));
}

export async function isOnBranch(request: SessionRequest, id: string): Promise<boolean> {
  return !!(await request.call("getHistory", { before: id, limit: 1 }).catch(ignoring("not_found")));
}

/** Searches up from the leaf. `below` holds the entries that were passed, oldest first. */
export async function searchBranch(
  request: SessionRequest,
  matches: (entry: Entry) => boolean,
): Promise<{ found?: Entry; below: Entry[]; gaveUp?: true }> {
  const below: Entry[] = [];
  for (const limit of PAGE_SIZES) {
    const { entries, more } = await request.call("getHistory", { before: below[0]?.id, limit });
    for (const entry of entries) {
      if (matches(entry)) return { found: entry, below };
      // A search may pass many entries, and needs none of their replies.
      below.unshift(entry.run ? { ...entry, run: { ...entry.run, calls: [], result: null } } : entry);
    }
    if (!more) return { below };
  }
  return { below, gaveUp: true };
}

/** The entries that a chat draws after a run that never started, oldest first. */
export async function entriesAfter(request: SessionRequest, run: Run): Promise<Entry[]> {
  const { below, gaveUp } = await searchBranch(request, (entry) => !!entry.run && !comesAfter(entry, run));
  const first = below.findIndex((entry) => comesAfter(entry, run));
  if (gaveUp && first === 0) throw new Refusal("not_found", "That message never started, and is too far back.");
  return first < 0 ? [] : below.slice(first);
}

export function comesAfter(item: Item, { seq, createdAt = "" }: Run): boolean {
  return item.run ? item.run.seq > seq : (item.message.at ?? "") > createdAt;
}

/** Whether this is the message that a client knows by `id`, or has taken its place. */
export function isVersionOf(id: string, item: Item & { siblings?: string[] }): boolean {
  return baseIdOf(item.id) === baseIdOf(id) || item.run?.replaces === id || !!item.siblings?.includes(id);
}
