// The route for AG-UI's `HttpAgent`.
import * as z from "zod";
import { permit } from "../../access/grant.ts";
import { validate } from "../../protocol/commands.ts";
import { Refusal } from "../../protocol/errors.ts";
import { type Call, Id } from "../../protocol/shapes.ts";
import type { SessionRequest } from "../session-request.ts";
import { agUiEncoder, runIdOf } from "./ag-ui-events.ts";
import { AgUiBody, Approval, type AgUiMessage, type Resume } from "./ag-ui-schemas.ts";
import { follow } from "./follow.ts";
import { decisionOf, findRun, forwardResponses, prepareSend, type CallResponse } from "./turn.ts";

/** Bounded, because each new message costs a look-up in the session. */
const MAX_NEW_MESSAGES = 20;

export async function agUi(request: SessionRequest): Promise<Response> {
  permit(request.grant, "getRun");
  const { messages, resume, ...ids } = validate(AgUiBody, await request.body());
  const snapshot = await request.call("getSession", {});
  // An AG-UI run ends at each interrupt, so the Belay run takes its id from the user's message.
  const lastUserMessage = messages.findLast(({ role }) => role === "user");
  if (lastUserMessage) validate(z.object({ "message.id": Id }), { "message.id": lastUserMessage.id });
  const unsent = await newMessages(request, messages);
  const isNew = unsent.length > 0;
  const send = isNew && prepareSend(request, { input: joinContents(unsent), runId: lastUserMessage?.id });
  const runId = lastUserMessage?.id ?? snapshot.run?.id;
  if (runId === undefined) throw new Refusal("invalid_request", "messages: Expected a user's message");

  // A client has to cancel its interrupts to send a new message, which stops their run anyway.
  const startsNewRun = isNew && runId !== snapshot.run?.id;
  const entries = resume?.filter(({ status }) => !startsNewRun || status === "resolved");
  if (!send) await request.call("getRun", { runId });
  await forwardResponses(request, snapshot.run?.calls ?? [], (call) => {
    const entry = entries?.find(({ interruptId }) => interruptId === call.id);
    return entry
      ? responseToResume(call, entry)
      : responseInToolMessage(messages.findLast(({ toolCallId }) => toolCallId === call.id));
  });
  if (send) await send();
  const encoder = agUiEncoder(request.grant, runId, { threadId: ids.threadId, runId: ids.runId }, messages);
  return follow(request, runId, encoder);
}

/**
 * The user's messages after the last one that has a run. The newest is included until it has a reply, so that a
 * repeated request repeats its send.
 */
async function newMessages(request: SessionRequest, messages: AgUiMessage[]): Promise<AgUiMessage[]> {
  const replied = new Set(messages.map(runIdOf));
  const found: AgUiMessage[] = [];
  for (const message of messages.toReversed()) {
    const { id, role } = message;
    // A reply that this session did not write marks the end of history that the client imported.
    if (role === "assistant" && runIdOf(message) === undefined) break;
    if (role !== "user") continue;
    if (replied.has(id) || (found.length && Id.safeParse(id).success && (await findRun(request, id)))) break;
    if (found.unshift(message) > MAX_NEW_MESSAGES) {
      throw new Refusal("invalid_request", `messages: At most ${MAX_NEW_MESSAGES} of the user's may be new`);
    }
  }
  return found;
}

/** One request gets one reply, so its new messages are joined into one input. */
function joinContents(messages: AgUiMessage[]): unknown {
  const contents = messages.map(contentOf);
  if (contents.length === 1) return contents[0];
  return contents.flatMap((content) => (Array.isArray(content) ? content : { type: "text", text: content }));
}

function contentOf({ content }: AgUiMessage): unknown {
  if (!Array.isArray(content)) return content;
  return content.map(({ type, text, source }) => {
    if (type === "text") return { type, text };
    const fallbackType = type === "document" ? "application/octet-stream" : `${type}/*`;
    return { type: "file", data: source?.value, mediaType: source?.mimeType ?? fallbackType };
  });
}

function responseToResume(call: Call, { status, payload }: Resume): CallResponse {
  const cancelled = status === "cancelled";
  if (call.question !== undefined) {
    return cancelled ? { operation: "cancelToolCall" } : { operation: "answer", args: { answer: payload } };
  }
  if (cancelled) return { operation: "decide", args: { decision: false } };
  const { approved, reason, editedArgs } = validate(z.object({ payload: Approval }), { payload }).payload;
  return { operation: "decide", args: { decision: decisionOf(approved, reason), input: editedArgs } };
}

function responseInToolMessage(message: AgUiMessage | undefined): CallResponse | undefined {
  if (message?.role !== "tool") return undefined;
  return {
    operation: "submitResult",
    args: message.error ? { error: message.error } : { output: message.content ?? null },
  };
}
