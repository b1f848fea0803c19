// The routes that the AI SDK's `useChat` speaks to.
import * as z from "zod";
import { permit } from "../../access/grant.ts";
import { SendBody, validate } from "../../protocol/commands.ts";
import { Refusal } from "../../protocol/errors.ts";
import { AnyJson, Id } from "../../protocol/shapes.ts";
import { numberIn, pageIn } from "../query.ts";
import type { SessionRequest } from "../session-request.ts";
import { follow } from "./follow.ts";
import { decisionOf, findRun, passOn, prepareSend, type Reply } from "./turn.ts";
import { messagesOf, REPLY, uiStream } from "./ui-messages.ts";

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

export async function chat(visit: SessionRequest): Promise<Response> {
  const { grant } = visit;
  permit(grant, "getRun");
  const { messages, trigger, messageId, ifBusy } = validate(ChatBody, await visit.body());
  // The session has the history. The client's copy is never trusted.
  const { id, role, parts } = messages.findLast((each) => each.id === messageId) ?? messages.at(-1)!;

  if (role === "user") {
    validate(z.object({ "message.id": Id }), { "message.id": id });
    const again = trigger === "regenerate-message" && (await findRun(visit, id))?.status === "ended";
    const runId = await prepareSend(visit, {
      input: parts.flatMap(contentOf),
      runId: again ? undefined : id,
      ifBusy,
    })();
    return follow(visit, runId, uiStream(grant, runId));
  }
  if (role !== "assistant" || !id.endsWith(REPLY)) {
    throw new Refusal("invalid_request", "messages: The last must be the user's, or a reply from this session");
  }
  const runId = id.slice(0, -REPLY.length);
  const { calls } = await visit.ask("getRun", { runId });
  await passOn(visit, calls, (call) => replyIn(parts.find((part) => part.toolCallId === call.id)));
  const steps = parts.filter((part) => part.type === "step-start").length;
  return follow(visit, runId, uiStream(grant, runId, steps), await visit.ask("getSession", {}));
}

/** The active run from its start, or the one that is named. */
export async function resumeChat(visit: SessionRequest): Promise<Response> {
  const steps = numberIn(visit, "steps");
  const now = await visit.ask("getSession", {});
  const runId = visit.c.req.query("runId") || now.run?.id;
  if (runId === undefined) return new Response(null, { status: 204 });
  return follow(visit, runId, uiStream(visit.grant, runId, steps), now);
}

export async function chatHistory(visit: SessionRequest): Promise<Response> {
  const { runs } = await visit.ask("listRuns", pageIn(visit));
  return Response.json({ messages: runs.toReversed().flatMap(messagesOf) });
}

function contentOf({ type, text, url, mediaType, filename }: Part): object[] {
  if (type === "text") return [{ type, text }];
  // A browser gives a file of a kind that it does not know no type at all.
  return type === "file" ? [{ type, data: url, mediaType: mediaType || "application/octet-stream", filename }] : [];
}

function replyIn({ state, approval, output = null, errorText = "" }: Partial<Part> = {}): Reply | undefined {
  if (state === "output-available") return { verb: "submitResult", args: { output } };
  if (state === "output-error") return { verb: "submitResult", args: { error: errorText } };
  if (state !== "approval-responded" || approval?.approved === undefined) return undefined;
  return { verb: "decide", args: { decision: decisionOf(approval.approved, approval.reason) } };
}
