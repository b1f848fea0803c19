// The routes for the AI SDK's `useChat`.
import * as z from "zod";
import { permit } from "../../access/grant.ts";
import { entryIdOf, REPLY_SUFFIX } from "../../protocol/chat-ids.ts";
import { SendBody } from "../../protocol/commands.ts";
import { validate } from "../../protocol/validate.ts";
import { Refusal } from "../../protocol/errors.ts";
import { sameJson } from "../../protocol/json.ts";
import { Id } from "../../protocol/shapes/basics.ts";
import type { Run } from "../../protocol/shapes/run.ts";
import { numberIn, pageIn } from "../query.ts";
import type { SessionRequest } from "../session-request.ts";
import { regenerateTriggered } from "./background.ts";
import { findRun, readSession } from "./branch.ts";
import { follow } from "./follow.ts";
import { readTranscript } from "./transcript.ts";
import { checkMessage, send, type UserMessage } from "./turn.ts";
import { continueReply, entryIdsIn, Message, type Part } from "./ui-answers.ts";
import { getsNoReply, uiMessageEncoder } from "./ui-messages.ts";
import { uiMessages } from "./ui-transcript.ts";
import { isUnchanged, latestVersion, sendAfterShown, sendVersion } from "./versions.ts";

/** Loose, since an app may add fields of its own to the transport's body. */
export const ChatBody = z.looseObject({
  messages: z.array(Message),
  trigger: z.enum(["submit-message", "regenerate-message"]).optional(),
  messageId: z.string().optional(),
  ifBusy: SendBody.shape.ifBusy,
  /** Makes an edit or a regeneration safe to repeat. */
  versionKey: Id.optional(),
});
type ChatBody = z.infer<typeof ChatBody>;

/** `unfinished` names the page's runs that have not ended, in the order in which they run. `more` marks older pages. */
export const ChatHistory = z.object({
  messages: z.array(Message),
  unfinished: z.array(z.string()).optional(),
  more: z.literal(true).optional(),
});

export async function chat(request: SessionRequest): Promise<Response> {
  const { grant } = request;
  permit(grant, "getRun");
  const body = validate(ChatBody, await request.body());
  const { messages, trigger, messageId, ifBusy } = body;
  // The session has the history. The client's copy is never trusted.
  const sent = messages.findLast((each) => each.id === messageId) ?? messages.at(-1);

  if (trigger === "regenerate-message") {
    const named = messageId?.endsWith(REPLY_SUFFIX) ? entryIdOf(messageId) : undefined;
    const mayBeTriggered = named !== undefined || (messageId === undefined && sent?.role !== "user");
    const asked = { runId: named, shownIds: messages.flatMap(entryIdsIn), key: body.versionKey };
    const run = mayBeTriggered ? await regenerateTriggered(request, asked) : undefined;
    if (run) return streamReply(request, run);
    if (sent?.role !== "user") {
      throw new Refusal(
        "not_found",
        "messages: Only the reply to a user's message, a follow-up or a schedule can be regenerated",
      );
    }
  }
  if (sent?.role === "user") {
    const { id, parts, metadata } = sent;
    const shown = messages.slice(0, messages.lastIndexOf(sent)).findLast((each) => each.id.endsWith(REPLY_SUFFIX));
    const shownRunId = shown && entryIdOf(shown.id);
    const message = checkMessage(request, { id, input: parts.flatMap(contentOf), ifBusy, metadata, shownRunId });
    return streamReply(request, await runFor(request, message, body), ifBusy === "steer");
  }
  if (sent?.role !== "assistant" || !sent.id.endsWith(REPLY_SUFFIX)) {
    throw new Refusal("invalid_request", "messages: The last must be the user's, or a reply from this session");
  }
  return continueReply(request, sent, messages);
}

function streamReply(request: SessionRequest, run: Run, steers = false): Promise<Response> {
  const { id, result } = run;
  const encoder = uiMessageEncoder(request.grant, id, { mayGetNoReply: result ? getsNoReply(result) : steers });
  return follow(request, id, encoder, result ? { seq: Infinity, run } : undefined);
}

/** The run that answers a user's message: a new one, a new version of an old one, or one that was already sent. */
async function runFor(request: SessionRequest, message: UserMessage, body: ChatBody): Promise<Run> {
  const regenerates = body.trigger === "regenerate-message";
  const replaces = regenerates || body.messageId === message.id;
  if (!replaces && message.metadata === undefined && message.shownRunId === undefined) return send(request, message);

  const session = await readSession(request);
  if (!session.hasBranches) {
    // An object of the first release takes no metadata, and can only ask again as a new turn.
    const asksAgain = regenerates && (await findRun(request, message.id))?.status === "ended";
    return send(request, { ...message, metadata: undefined }, { runId: asksAgain ? undefined : message.id });
  }
  if (!replaces) return sendAfterShown(request, message);

  const latest = await latestVersion(request, session, message.id);
  const keepsMetadata = message.metadata === undefined || sameJson(message.metadata, latest?.metadata);
  const mayRepeat = latest && keepsMetadata && (!regenerates || latest.status === "queued");
  if (mayRepeat && (await isUnchanged(request, message, latest))) return latest;
  return sendVersion(request, message, body.versionKey);
}

/** Streams the run that the query names, or else the active run. */
export async function resumeChat(request: SessionRequest): Promise<Response> {
  const steps = numberIn(request, "steps");
  const snapshot = await request.call("getSession", {});
  const runId = request.c.req.query("runId") || snapshot.run?.id;
  if (runId === undefined) return new Response(null, { status: 204 });
  const run = runId === snapshot.run?.id ? snapshot.run : await request.call("getRun", { runId });
  const mayGetNoReply = run.result ? getsNoReply(run.result) : run.status === "queued";
  const encoder = uiMessageEncoder(request.grant, runId, { steps, mayGetNoReply });
  return follow(request, runId, encoder, { seq: snapshot.seq, run });
}

export async function chatHistory(request: SessionRequest): Promise<Response> {
  const { before, limit } = pageIn(request);
  const { items, more } = await readTranscript(request, await readSession(request), {
    before: before && entryIdOf(before),
    limit,
  });
  const open = items.flatMap(({ run }) => (run && !run.result ? run : []));
  const unfinished = open.toSorted((a, b) => Number(a.status === "queued") - Number(b.status === "queued"));
  return Response.json({
    messages: uiMessages(request.grant, items),
    unfinished: unfinished.length ? unfinished.map(({ id }) => id) : undefined,
    more: more || undefined,
  });
}

function contentOf({ type, text, url, mediaType, filename, providerMetadata }: Part): object[] {
  if (type === "text") return [{ type, text }];
  if (type !== "file") return [];
  // This is how a document asks for citations.
  const providerOptions = providerMetadata ?? undefined;
  // A browser leaves the media type empty for a kind of file that it does not know.
  return [{ type, data: url, mediaType: mediaType || "application/octet-stream", filename, providerOptions }];
}
