// The routes for the AI SDK's `useChat`.
import * as z from "zod";
import { permit } from "../../access/grant.ts";
import { entryIdOf, REPLY_SUFFIX } from "../../protocol/chat-ids.ts";
import { SendBody, validate } from "../../protocol/commands.ts";
import { Refusal } from "../../protocol/errors.ts";
import { AnyJson, Id, type Run } from "../../protocol/shapes.ts";
import { numberIn, pageIn } from "../query.ts";
import type { SessionRequest } from "../session-request.ts";
import { findRun, readSession } from "./branch.ts";
import { follow } from "./follow.ts";
import { readTranscript } from "./transcript.ts";
import { checkMessage, decisionOf, forwardResponses, send, type CallResponse, type UserMessage } from "./turn.ts";
import { getsNoReply, uiMessageEncoder } from "./ui-messages.ts";
import { uiMessages } from "./ui-transcript.ts";
import { isUnchanged, latestVersion, sendAfterShown, sendVersion } from "./versions.ts";

const text = z.string().optional();

const Part = z.looseObject({
  type: z.string(),
  text,
  toolCallId: text,
  state: text,
  errorText: text,
  output: AnyJson.optional(),
  approval: z.looseObject({ approved: z.boolean().optional(), reason: text }).optional(),
});
type Part = z.infer<typeof Part>;

const Message = z.looseObject({ id: z.string(), role: z.string(), metadata: AnyJson.optional(), parts: z.array(Part) });

/** Loose, since an app may add fields of its own to the transport's body. */
export const ChatBody = z.looseObject({
  messages: z.array(Message).min(1),
  trigger: z.enum(["submit-message", "regenerate-message"]).optional(),
  messageId: text,
  ifBusy: SendBody.shape.ifBusy,
  /** Makes an edit or a regeneration safe to repeat. */
  versionKey: Id.optional(),
});
type ChatBody = z.infer<typeof ChatBody>;

/** `unfinished` names the page's runs that have not ended, in the order in which they run. */
export const ChatHistory = z.object({ messages: z.array(Message), unfinished: z.array(z.string()).optional() });

export async function chat(request: SessionRequest): Promise<Response> {
  const { grant } = request;
  permit(grant, "getRun");
  const body = validate(ChatBody, await request.body());
  const { messages, trigger, messageId, ifBusy } = body;
  // The session has the history. The client's copy is never trusted.
  const sent = messages.findLast((each) => each.id === messageId) ?? messages.at(-1)!;
  const { id, role, parts, metadata } = sent;

  if (role === "user") {
    const shown = messages.slice(0, messages.lastIndexOf(sent)).findLast((each) => each.id.endsWith(REPLY_SUFFIX));
    const shownRunId = shown && entryIdOf(shown.id);
    const message = checkMessage(request, { id, input: parts.flatMap(contentOf), ifBusy, metadata, shownRunId });
    const { id: runId, result } = await runFor(request, message, body);
    const mayGetNoReply = result ? getsNoReply(result) : ifBusy === "steer";
    return follow(request, runId, uiMessageEncoder(grant, runId, { mayGetNoReply }));
  }
  if (trigger === "regenerate-message") {
    throw new Refusal(
      "not_found",
      "messages: Only a reply that comes straight after a user's message can be regenerated",
    );
  }
  if (role !== "assistant" || !id.endsWith(REPLY_SUFFIX)) {
    throw new Refusal("invalid_request", "messages: The last must be the user's, or a reply from this session");
  }
  const runId = id.slice(0, -REPLY_SUFFIX.length);
  const { calls } = await request.call("getRun", { runId });
  await forwardResponses(request, calls, (call) => responseIn(parts.find((part) => part.toolCallId === call.id)));
  const steps = parts.filter((part) => part.type === "step-start").length;
  return follow(request, runId, uiMessageEncoder(grant, runId, { steps }), await request.call("getSession", {}));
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
  const mayRepeat = latest && (!regenerates || latest.status === "queued");
  if (mayRepeat && (await isUnchanged(request, message, latest))) return latest;
  return sendVersion(request, message, body.versionKey);
}

/** Streams the run that the query names, or else the active run. */
export async function resumeChat(request: SessionRequest): Promise<Response> {
  const steps = numberIn(request, "steps");
  const snapshot = await request.call("getSession", {});
  const runId = request.c.req.query("runId") || snapshot.run?.id;
  if (runId === undefined) return new Response(null, { status: 204 });
  const { status, result } = runId === snapshot.run?.id ? snapshot.run : await request.call("getRun", { runId });
  const mayGetNoReply = result ? getsNoReply(result) : status === "queued";
  return follow(request, runId, uiMessageEncoder(request.grant, runId, { steps, mayGetNoReply }), snapshot);
}

export async function chatHistory(request: SessionRequest): Promise<Response> {
  const { before, limit } = pageIn(request);
  const items = await readTranscript(request, await readSession(request), {
    before: before && entryIdOf(before),
    limit,
  });
  const open = items.flatMap(({ run }) => (run && !run.result ? run : []));
  const unfinished = open.toSorted((a, b) => Number(a.status === "queued") - Number(b.status === "queued"));
  return Response.json({
    messages: uiMessages(items),
    unfinished: unfinished.length ? unfinished.map(({ id }) => id) : undefined,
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

function responseIn({ state, approval, output = null, errorText = "" }: Partial<Part> = {}): CallResponse | undefined {
  if (state === "output-available") return { operation: "submitResult", args: { output } };
  if (state === "output-error") return { operation: "submitResult", args: { error: errorText } };
  if (state !== "approval-responded" || approval?.approved === undefined) return undefined;
  return { operation: "decide", args: { decision: decisionOf(approval.approved, approval.reason) } };
}
