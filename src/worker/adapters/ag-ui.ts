// The route that AG-UI's `HttpAgent` speaks to.
import * as z from "zod";
import { permit } from "../../access/grant.ts";
import { validate } from "../../protocol/commands.ts";
import { Refusal } from "../../protocol/errors.ts";
import { AnyJson, type Call, Id } from "../../protocol/shapes.ts";
import type { SessionRequest } from "../session-request.ts";
import { agUiStream, Approval, runIdOf } from "./ag-ui-events.ts";
import { follow } from "./follow.ts";
import { decisionOf, findRun, passOn, prepareSend, type Reply } from "./turn.ts";

const Part = z.looseObject({
  type: z.string(),
  source: z.looseObject({ value: z.string(), mimeType: z.string().optional() }).optional(),
});

const Message = z.looseObject({
  id: z.string(),
  role: z.string(),
  content: z.union([z.string(), z.array(Part), z.looseObject({})]).nullish(),
  toolCalls: z.array(z.looseObject({ id: z.string() })).nullish(),
});
export type Message = z.infer<typeof Message>;

const Resume = z.looseObject({
  interruptId: z.string(),
  status: z.enum(["resolved", "cancelled"]),
  payload: AnyJson.optional(),
});
type Resume = z.infer<typeof Resume>;

/** Its `tools`, `context` and `state` are not read: those are the agent's to choose. */
export const AgUiBody = z.looseObject({
  threadId: z.string(),
  runId: z.string(),
  messages: z.array(Message),
  resume: z.array(Resume).nullish(),
});

/** Each takes a look-up in the session. */
const MAX_NEW = 20;

export async function agUi(visit: SessionRequest): Promise<Response> {
  permit(visit.grant, "getRun");
  const { messages, resume, ...names } = validate(AgUiBody, await visit.body());
  const now = await visit.ask("getSession", {});
  // An AG-UI run ends at each interrupt, so it is the user's message that names ours.
  const asked = messages.findLast(({ role }) => role === "user");
  if (asked) validate(z.object({ "message.id": Id }), { "message.id": asked.id });
  const unsent = await newMessages(visit, messages);
  const isNew = unsent.length > 0;
  const send = isNew && prepareSend(visit, { input: joined(unsent), runId: asked?.id });
  const runId = asked?.id ?? now.run?.id;
  if (runId === undefined) throw new Refusal("invalid_request", "messages: Expected a user's message");

  // A client has to cancel its interrupts to send a new message, which stops their run anyway.
  const movesOn = isNew && runId !== now.run?.id;
  const entries = resume?.filter(({ status }) => !movesOn || status === "resolved");
  if (!send) await visit.ask("getRun", { runId });
  await passOn(visit, now.run?.calls ?? [], (call) => {
    const entry = entries?.find(({ interruptId }) => interruptId === call.id);
    return entry ? resumed(call, entry) : resultIn(messages.findLast(({ toolCallId }) => toolCallId === call.id));
  });
  if (send) await send();
  const dialect = agUiStream(visit.grant, runId, { threadId: names.threadId, runId: names.runId }, messages);
  return follow(visit, runId, dialect);
}

/** The user's messages since the last that has a run. The newest counts until it has a reply, as a send may repeat. */
async function newMessages(visit: SessionRequest, messages: Message[]): Promise<Message[]> {
  const replied = new Set(messages.map(runIdOf));
  const found: Message[] = [];
  for (const message of messages.toReversed()) {
    const { id, role } = message;
    // What comes before a reply from elsewhere is history that the client brought along.
    if (role === "assistant" && runIdOf(message) === undefined) break;
    if (role !== "user") continue;
    if (replied.has(id) || (found.length && Id.safeParse(id).success && (await findRun(visit, id)))) break;
    if (found.unshift(message) > MAX_NEW) {
      throw new Refusal("invalid_request", `messages: At most ${MAX_NEW} of the user's may be new`);
    }
  }
  return found;
}

/** One request has one reply, so its messages make one input. */
function joined(messages: Message[]): unknown {
  const contents = messages.map(contentOf);
  if (contents.length === 1) return contents[0];
  return contents.flatMap((content) => (Array.isArray(content) ? content : { type: "text", text: content }));
}

function contentOf({ content }: Message): unknown {
  if (!Array.isArray(content)) return content;
  return content.map(({ type, text, source }) => {
    if (type === "text") return { type, text };
    const guess = type === "document" ? "application/octet-stream" : `${type}/*`;
    return { type: "file", data: source?.value, mediaType: source?.mimeType ?? guess };
  });
}

function resumed(call: Call, { status, payload }: Resume): Reply {
  const cancelled = status === "cancelled";
  if (call.question !== undefined) {
    return cancelled ? { verb: "cancelToolCall" } : { verb: "answer", args: { answer: payload } };
  }
  if (cancelled) return { verb: "decide", args: { decision: false } };
  const { approved, reason, editedArgs } = validate(z.object({ payload: Approval }), { payload }).payload;
  return { verb: "decide", args: { decision: decisionOf(approved, reason), input: editedArgs } };
}

function resultIn(message: Message | undefined): Reply | undefined {
  if (message?.role !== "tool") return undefined;
  return { verb: "submitResult", args: message.error ? { error: message.error } : { output: message.content ?? null } };
}
