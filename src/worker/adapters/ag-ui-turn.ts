// What an AG-UI client's messages ask for. The protocol has no word for an edit or a regeneration, so they are told from
// how the list differs from the branch.
import * as z from "zod";
import { baseIdOf } from "../../protocol/chat-ids.ts";
import { validate } from "../../protocol/validate.ts";
import { Refusal } from "../../protocol/errors.ts";
import { Id } from "../../protocol/shapes/basics.ts";
import type { AgentResult } from "../../protocol/shapes/result.ts";
import type { Run } from "../../protocol/shapes/run.ts";
import type { SessionRequest } from "../session-request.ts";
import { endsInput, hasFilesOf, runIdOf } from "./ag-ui-messages.ts";
import type { AgUiMessage } from "./ag-ui-schemas.ts";
import { type ChatSession, findRun, isOnBranch, searchBranch } from "./branch.ts";
import { type ContentPart, inputParts } from "./parts.ts";
import { checkMessage, send, type UserMessage } from "./turn.ts";
import { isRepeat, isUnchanged, latestVersion, onShownBranch, sendVersion } from "./versions.ts";

/** Bounded, because each new message costs a look-up in the session. */
const MAX_NEW_MESSAGES = 20;
/** How many of the latest entries are compared with the client's copies. */
const COMPARED_ENTRIES = 20;

export interface Turn {
  /** The run that the request is about, if it has been sent. */
  runId?: string;
  /** Sends the request's message, and resolves with its run. */
  start?: () => Promise<Run>;
  /** The client's messages that stay, if the run replaces an entry. */
  kept?: AgUiMessage[];
}

export interface TurnRequest {
  messages: AgUiMessage[];
  /** The id of the AG-UI run. */
  requestId: string;
  /** The client has asked in so many words for another answer. */
  regenerate: boolean;
  /** Fixes the id of the run, if that is a new version, so that the client can stop it before it is answered. */
  versionKey?: string;
}

/** Stores nothing, so that the request's answers to calls can go first. */
export async function planTurn(request: SessionRequest, session: ChatSession, asked: TurnRequest): Promise<Turn> {
  const { messages } = asked;
  const index = messages.findLastIndex(({ role }) => role === "user");
  const last = messages[index];
  const lastReplyId = messages
    .slice(index + 1)
    .map(runIdOf)
    .findLast(Boolean);
  if (!last) return { runId: lastReplyId ?? session.run?.id };
  validate(z.object({ "message.id": Id }), { "message.id": last.id });

  const ownReply = messages.findLast((each) => isReplyTo(last.id, each));
  const known = await findRun(request, last.id);
  // A steering message is answered by the run that it joined, unless the client asks for a new version of it.
  const isEdited = known && !(endsInput(last, known.input) && hasFilesOf(last, known.input));
  const asksAnew = last === messages.at(-1) && (asked.regenerate || isEdited);
  const runId = (ownReply && runIdOf(ownReply)) ?? (asksAnew ? undefined : known?.result?.joined?.runId);
  const isAnswered = messages.slice(index).some((each) => each.role === "assistant" && runIdOf(each) === undefined);
  if (runId !== undefined || isAnswered) {
    const edit = session.hasBranches && !session.run ? await editInPlace(request, asked) : undefined;
    // The list may go on with the reply of a follow-up or a schedule.
    const later = lastReplyId !== undefined && lastReplyId !== runId ? await findRun(request, lastReplyId) : undefined;
    return edit ?? { runId: later?.trigger ? later.id : (runId ?? last.id) };
  }

  const message = await messageAt(request, asked, index, session.hasBranches);
  if (!session.hasBranches) return { runId: known?.id, start: () => send(request, message) };
  const replacing: Turn = {
    start: () => sendVersion(request, message, asked.versionKey),
    kept: messages.slice(0, index + 1),
  };
  const latest = await latestVersion(request, session, last.id);
  const run = latest ?? known;
  if (!run) {
    const isAppended = await isOnBranch(request, last.id);
    return isAppended ? replacing : { start: () => sendNew(request, session, message, messages) };
  }

  // A reply that has ended and that the client lacks was taken out, unless this very request started it.
  const { result } = run;
  const wasCut = !!result && (hasReply(result) || !!result.error || (!latest && !run.unstarted));
  const repeats =
    asked.regenerate || wasCut ? await isRepeat(request, message, run) : await isUnchanged(request, message, run);
  return repeats ? { runId: run.id } : replacing;
}

function hasReply({ rounds, cutOffRound, partialMessage }: AgentResult): boolean {
  return !!(rounds.length || cutOffRound || partialMessage?.text || partialMessage?.reasoning);
}

function isReplyTo(id: string, message: AgUiMessage): boolean {
  const runId = runIdOf(message);
  return runId !== undefined && baseIdOf(runId) === baseIdOf(id);
}

/** A new message takes the place of the caller's own turn, if the client has left that turn out of its list. */
function sendNew(
  request: SessionRequest,
  session: ChatSession,
  message: UserMessage,
  messages: AgUiMessage[],
): Promise<Run> {
  return onShownBranch(request, message, async () => {
    if (message.shownRunId === undefined || session.run || session.handoff) return send(request, message);
    const shown = new Set(messages.map((each) => baseIdOf(runIdOf(each) ?? each.id)));
    const { found, below } = await searchBranch(request, ({ id }) => shown.has(baseIdOf(id)));
    const [next] = below;
    const isOwn = found && next?.run?.input && next.run.callerId === request.grant.caller.id;
    // What others have added since is news that the client has missed, and not something that it took out.
    const replaces = isOwn && below.every(({ run }) => run && !run.trigger) ? next.id : undefined;
    return send(request, message, { runId: message.id, replaces });
  });
}

/** Finds the first of the user's recent messages whose text was changed while the replies after it were kept. */
async function editInPlace(request: SessionRequest, asked: TurnRequest): Promise<Turn | undefined> {
  const { messages } = asked;
  const { entries } = await request.call("getHistory", { limit: COMPARED_ENTRIES });
  for (const entry of entries.toReversed()) {
    // A steering message stays in the list, above its new version.
    const index = messages.findLastIndex(({ id, role }) => role === "user" && baseIdOf(id) === baseIdOf(entry.id));
    const copy = messages[index];
    // A client that shows another version has not changed this one.
    if (!copy || (entry.run && !messages.some((each) => runIdOf(each) === entry.id))) continue;
    if (endsInput(copy, entry.run ? entry.run.input : entry.message.content)) continue;
    const message = await messageAt(request, asked, index, true);
    if (entry.run && (await isUnchanged(request, message, entry.run))) continue;
    return { start: () => sendVersion(request, message, asked.versionKey), kept: messages.slice(0, index + 1) };
  }
  return undefined;
}

/** The user's message at `index`, joined to the new ones before it, since one request gets one reply. */
async function messageAt(
  request: SessionRequest,
  { messages, requestId }: TurnRequest,
  index: number,
  hasBranches: boolean,
): Promise<UserMessage> {
  const replied = new Set(messages.flatMap((each) => runIdOf(each) ?? []).map(baseIdOf));
  const isStored = async (id: string): Promise<boolean> =>
    Id.safeParse(id).success && (!!(await findRun(request, id)) || (hasBranches && (await isOnBranch(request, id))));
  const joined = messages.slice(index, index + 1);
  for (const message of messages.slice(0, index).toReversed()) {
    const { id, role } = message;
    // A reply that no run wrote marks the end of history that came from elsewhere.
    if (role === "assistant" && runIdOf(message) === undefined) break;
    if (role !== "user") continue;
    if (replied.has(baseIdOf(id)) || id.endsWith("/heard") || (await isStored(id))) break;
    if (joined.unshift(message) > MAX_NEW_MESSAGES) {
      throw new Refusal("invalid_request", `messages: At most ${MAX_NEW_MESSAGES} of the user's may be new`);
    }
  }
  const { id, metadata } = joined.at(-1)!;
  const stored = joined.some(({ content }) => Array.isArray(content)) ? await findRun(request, id) : undefined;
  const storedFiles = inputParts(stored?.input ?? []).filter((part) => part.type === "file");
  const contents = joined.map((message) => contentOf(message, storedFiles));
  const input =
    contents.length === 1
      ? contents[0]
      : contents.flatMap((content) => (Array.isArray(content) ? content : { type: "text", text: content }));
  const shownRunId = messages.slice(0, index).map(runIdOf).findLast(Boolean);
  return checkMessage(request, { id, input, requestId, ...(hasBranches && { metadata, shownRunId }) });
}

/** A client is sent no file's name or provider options, so a file that it sends back takes them from the stored one. */
function contentOf({ content }: AgUiMessage, storedFiles: (ContentPart & { type: "file" })[]): unknown {
  if (!Array.isArray(content)) return content;
  return content.map(({ type, text, source }) => {
    if (type === "text") return { type, text };
    const fallbackType = type === "document" ? "application/octet-stream" : `${type}/*`;
    const file = { type: "file", data: source?.value, mediaType: source?.mimeType ?? fallbackType };
    const stored = storedFiles.find(({ url }) => source?.value.endsWith(url));
    return stored ? { ...file, filename: stored.filename, providerOptions: stored.providerMetadata } : file;
  });
}
