// The operations that read a session a page at a time.
import type { Grant } from "../../access/grant.ts";
import { messageFor } from "../../access/redact.ts";
import { appendedMessage, messageView } from "../../core/history/appended.ts";
import { messagesAfter } from "../../core/history/export.ts";
import { isOnBranch, siblingsByParent } from "../../core/history/forks.ts";
import { findEntry } from "../../core/history/tree.ts";
import { findRun } from "../../core/runs/read.ts";
import type { Answer, Args } from "../../protocol/operations.ts";
import { Refusal } from "../../protocol/errors.ts";
import type { Entry, HistoryPage, Message, MessagesPage } from "../../protocol/history.ts";
import { byteLength } from "../../protocol/json.ts";
import type { Run } from "../../protocol/shapes/run.ts";
import type { Runtime } from "../runtime.ts";
import { namedRun, showRun } from "./show.ts";

const RUNS = { usual: 20, max: 100 };
const MESSAGES = { usual: 100, max: 1000 };
/** A page also ends once it holds this much JSON, so that it fits in memory. */
const MAX_PAGE_CHARS = 8_000_000;

export function listRuns(
  runtime: Runtime,
  { before, limit = RUNS.usual }: Args<"listRuns">,
  grant: Grant,
): Answer<"listRuns"> {
  const { state } = runtime;
  const runs: Run[] = [];
  let run = findRun(state, before === undefined ? state.head.lastSent : namedRun(runtime, before).sentAfter);
  for (let chars = 0; run && runs.length < Math.min(limit, RUNS.max);) {
    if (chars > MAX_PAGE_CHARS) return { runs, more: true };
    runs.push(showRun(runtime, grant, run));
    chars += JSON.stringify(runs.at(-1)).length;
    run = findRun(state, run.sentAfter);
  }
  return { runs };
}

export function getHistory(
  runtime: Runtime,
  { before, limit = RUNS.usual }: Args<"getHistory">,
  grant: Grant,
): HistoryPage {
  const { state } = runtime;
  const cursor = findEntry(state, before);
  if (before !== undefined && !(cursor && isOnBranch(state, cursor))) {
    throw new Refusal("not_found", "before: The current branch has no entry with that id.");
  }
  const siblings = siblingsByParent(state);
  const entries: Entry[] = [];
  let entry = findEntry(state, cursor ? cursor.node.parentId : state.head.leafId);
  for (let chars = 0; entry; entry = findEntry(state, entry.node.parentId)) {
    if (entries.length >= Math.min(limit, RUNS.max) || chars > MAX_PAGE_CHARS) return { entries, more: true };
    const { id, node } = entry;
    const content =
      entry.kind === "message"
        ? { message: messageFor(grant, messageView(appendedMessage(state, entry))) }
        : { run: showRun(runtime, grant, entry) };
    entries.push({ id, parentId: node.parentId ?? null, siblings: siblings.get(node.parentId) ?? [id], ...content });
    chars += JSON.stringify(entries.at(-1)).length;
  }
  return { entries };
}

/** A page ends only between a result and the next message, and is small enough to be appended to another session. */
export function getMessages(
  { state, limits }: Runtime,
  { after, limit = MESSAGES.usual }: Args<"getMessages">,
): MessagesPage {
  const maxBytes = Math.min(MAX_PAGE_CHARS, limits.requestBytes * 0.9);
  const messages: Message[] = [];
  let group: Message[] = [];
  let bytes = 0;
  for (const { message, continues } of messagesAfter(state, after)) {
    bytes += byteLength(JSON.stringify(message)) + 1;
    if (messages.length >= Math.min(limit, MESSAGES.max) || (messages.length && bytes > maxBytes))
      return { messages, more: true };
    group.push(message);
    if (continues) continue;
    messages.push(...group);
    group = [];
  }
  return { messages };
}
