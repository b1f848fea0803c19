// Keeps a second AG-UI thread out of a session. This prevents a mix-up, and is no access control: the token is.
import { readAnswer } from "../../access/endpoints.ts";
import type { ThreadClaim } from "../../protocol/chat-ids.ts";
import { Refusal } from "../../protocol/errors.ts";
import { Id } from "../../protocol/shapes/basics.ts";
import type { Run } from "../../protocol/shapes/run.ts";
import type { SessionRequest } from "../session-request.ts";
import { agUiMessages, endsInput, runIdOf, textIn } from "./ag-ui-messages.ts";
import type { AgUiMessage } from "./ag-ui-schemas.ts";
import { type ChatSession, findRun, readSession } from "./branch.ts";

/** Bounded, because each message costs a look-up in the session. It covers the most that may be new, and a few more. */
const COMPARED_MESSAGES = 25;

/** Reads the session for a thread, and gives the request with which that thread goes on. Another thread is refused. */
export async function enterThread(
  received: SessionRequest,
  id: string,
  messages: AgUiMessage[],
): Promise<{ request: SessionRequest; session: ChatSession }> {
  const enter = async (isVerified: boolean): ReturnType<typeof enterThread> => {
    const request = inThread(received, { id, isVerified });
    return { request, session: await readSession(request) };
  };
  return enter(id === received.sessionId).catch(async (error: unknown) => {
    const isOtherId = error instanceof Refusal && error.code === "thread_conflict";
    if (isOtherId && (await hasOwnMessage(received, messages))) return enter(true);
    throw error;
  });
}

/** Every operation names the thread, since another may claim the session at any moment. */
function inThread(request: SessionRequest, thread: ThreadClaim): SessionRequest {
  const { grant } = request;
  const callSession: SessionRequest["callSession"] = (endpoint, body) =>
    request.callSession(endpoint, endpoint === "verb" ? Object.assign({ thread }, body) : body);
  const call: SessionRequest["call"] = (verb, args) =>
    callSession("verb", { grant, verb, args }).then(readAnswer) as never;
  return { ...request, callSession, call };
}

/** Front ends make up a new thread id with each page load, and may keep their messages. */
async function hasOwnMessage(request: SessionRequest, messages: AgUiMessage[]): Promise<boolean> {
  const candidates = messages.filter((message) => message.role === "user" || runIdOf(message));
  for (const message of candidates.slice(-COMPARED_MESSAGES).toReversed()) {
    const runId = Id.safeParse(runIdOf(message) ?? message.id).data;
    const run = runId === undefined ? undefined : await findRun(request, runId);
    if (run && isCopyFrom(run, message)) return true;
  }
  return false;
}

/** An id is not enough, since two clients may both number their messages from 1. */
function isCopyFrom(run: Run, message: AgUiMessage): boolean {
  if (message.role === "user") return endsInput(message, run.input);
  if (message.toolCalls?.length) return run.calls.some(({ id }) => id === message.toolCalls?.[0]?.id);
  // A reply in progress has no stored text to compare.
  if (!run.result) return true;
  const stored = agUiMessages([{ id: run.id, run }]).find(({ id }) => id === message.id);
  const text = textIn(message);
  return !!stored && !!text && textIn(stored).startsWith(text);
}
