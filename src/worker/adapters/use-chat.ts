// The routes for the AI SDK's `useChat`.
import * as z from "zod";
import { permit } from "../../access/grant.ts";
import { SendBody, validate } from "../../protocol/commands.ts";
import { Refusal } from "../../protocol/errors.ts";
import { AnyJson, Id } from "../../protocol/shapes.ts";
import { numberIn, pageIn } from "../query.ts";
import type { SessionRequest } from "../session-request.ts";
import { follow } from "./follow.ts";
import { decisionOf, findRun, forwardResponses, prepareSend, type CallResponse } from "./turn.ts";
import { messagesOf, REPLY_SUFFIX, uiMessageEncoder } from "./ui-messages.ts";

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

const Message = z.looseObject({ id: z.string(), role: z.string(), parts: z.array(Part) });

/** Loose, since an app may add fields of its own to the transport's body. */
export const ChatBody = z.looseObject({
  messages: z.array(Message).min(1),
  trigger: z.enum(["submit-message", "regenerate-message"]).optional(),
  messageId: text,
  ifBusy: SendBody.shape.ifBusy,
});

export const ChatHistory = z.object({ messages: z.array(Message) });

export async function chat(request: SessionRequest): Promise<Response> {
  const { grant } = request;
  permit(grant, "getRun");
  const { messages, trigger, messageId, ifBusy } = validate(ChatBody, await request.body());
  // The session has the history. The client's copy is never trusted.
  const { id, role, parts } = messages.findLast((each) => each.id === messageId) ?? messages.at(-1)!;

  if (role === "user") {
    validate(z.object({ "message.id": Id }), { "message.id": id });
    const regenerates = trigger === "regenerate-message" && (await findRun(request, id))?.status === "ended";
    const runId = await prepareSend(request, {
      input: parts.flatMap(contentOf),
      runId: regenerates ? undefined : id,
      ifBusy,
    })();
    return follow(request, runId, uiMessageEncoder(grant, runId));
  }
  if (role !== "assistant" || !id.endsWith(REPLY_SUFFIX)) {
    throw new Refusal("invalid_request", "messages: The last must be the user's, or a reply from this session");
  }
  const runId = id.slice(0, -REPLY_SUFFIX.length);
  const { calls } = await request.call("getRun", { runId });
  await forwardResponses(request, calls, (call) => responseIn(parts.find((part) => part.toolCallId === call.id)));
  const steps = parts.filter((part) => part.type === "step-start").length;
  return follow(request, runId, uiMessageEncoder(grant, runId, steps), await request.call("getSession", {}));
}

/** Streams the run that the query names, or else the active run. */
export async function resumeChat(request: SessionRequest): Promise<Response> {
  const steps = numberIn(request, "steps");
  const snapshot = await request.call("getSession", {});
  const runId = request.c.req.query("runId") || snapshot.run?.id;
  if (runId === undefined) return new Response(null, { status: 204 });
  return follow(request, runId, uiMessageEncoder(request.grant, runId, steps), snapshot);
}

export async function chatHistory(request: SessionRequest): Promise<Response> {
  const { runs } = await request.call("listRuns", pageIn(request));
  return Response.json({ messages: runs.toReversed().flatMap(messagesOf) });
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
