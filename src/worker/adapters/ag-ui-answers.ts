// An AG-UI client's answers to calls: its `resume` entries, and its tool messages.
import * as z from "zod";
import type { Call } from "../../protocol/shapes/call.ts";
import { validate } from "../../protocol/validate.ts";
import type { SessionRequest } from "../session-request.ts";
import { inputShownIn, isClientsResult, parsedIfJson, runIdOf } from "./ag-ui-messages.ts";
import { type AgUiMessage, Approval, type Resume } from "./ag-ui-schemas.ts";
import { type Answered, answerRuns, MAX_ANSWERED_RUNS } from "./background.ts";
import { type ChatSession, findRun } from "./branch.ts";
import { decisionOf, flattenCalls } from "../../protocol/calls.ts";
import { type CallResponse, forwardResponses } from "./turn.ts";

interface Answers {
  messages: AgUiMessage[];
  resume: Resume[];
  /** The request also has a new message, or a new version of one. */
  startsNewRun: boolean;
}

/** Sends the answers to the session, and resolves with the background calls among them. */
export async function forwardAnswers(
  request: SessionRequest,
  session: ChatSession,
  { messages, resume, startsNewRun }: Answers,
): Promise<Answered> {
  const mayStop = request.grant.scopes.includes("stop");
  const entryFor = (id: string): Resume | undefined => resume.find(({ interruptId }) => interruptId === id);
  function responseTo(call: Call): CallResponse | undefined {
    const entry = entryFor(call.id);
    if (!entry) return responseInToolMessage(messages.findLast(({ toolCallId }) => toolCallId === call.id));
    // A client has to cancel its interrupts to send a new message, which stops their run anyway. A user who may not
    // stop it can only get past an approval by denying it.
    const isFormality = startsNewRun && entry.status === "cancelled";
    return isFormality && (mayStop || call.question !== undefined)
      ? undefined
      : responseToResume(call, entry, messages);
  }
  await forwardResponses(request, session.run?.calls ?? [], responseTo);

  // A background call may belong to any run that the client shows.
  const ownResults = new Set(messages.filter(isClientsResult).map(({ toolCallId }) => toolCallId));
  const isAnswered = ({ id }: { id: string }): boolean => !!entryFor(id) || ownResults.has(id);
  const earlier = runsWith(messages, isAnswered).filter((id) => id !== session.run?.id);
  return answerRuns(request, earlier, responseTo, isAnswered);
}

/** The calls that the client shows without a result from this session, apart from those of the runs that it will be sent. */
export async function callsInDoubt(
  request: SessionRequest,
  messages: AgUiMessage[],
  streamedRunIds: string[],
): Promise<Call[]> {
  const shown = new Set(messages.flatMap(({ toolCalls }) => toolCalls?.map(({ id }) => id) ?? []));
  const told = new Set(messages.filter((each) => !isClientsResult(each)).map(({ toolCallId }) => toolCallId));
  const isInDoubt = ({ id }: { id: string }): boolean => shown.has(id) && !told.has(id);
  const runIds = runsWith(messages, isInDoubt).filter((id) => !streamedRunIds.includes(id));
  const runs = await Promise.all(runIds.slice(-MAX_ANSWERED_RUNS).map((id) => findRun(request, id)));
  return runs.flatMap((run) => flattenCalls(run?.calls)).filter(isInDoubt);
}

function runsWith(messages: AgUiMessage[], matches: (call: { id: string }) => boolean): string[] {
  return [...new Set(messages.flatMap((message) => (message.toolCalls?.some(matches) && runIdOf(message)) || []))];
}

function responseToResume(call: Call, { status, payload }: Resume, messages: AgUiMessage[]): CallResponse {
  const cancelled = status === "cancelled";
  if (call.question !== undefined) {
    return cancelled ? { operation: "cancelToolCall" } : { operation: "answer", args: { answer: payload } };
  }
  if (cancelled) return { operation: "decide", args: { decision: false } };
  // CopilotKit's human-in-the-loop tools resolve an interrupt with their tool message's text.
  const sent = { payload: parsedIfJson(payload) };
  const { approved, reason, editedArgs } = validate(z.object({ payload: Approval }), sent).payload;
  const shown = messages.flatMap(({ toolCalls }) => toolCalls ?? []).findLast(({ id }) => id === call.id);
  const shownInput = shown && approved && editedArgs === undefined ? inputShownIn(shown) : undefined;
  return { operation: "decide", args: { decision: decisionOf(approved, reason), input: editedArgs, shownInput } };
}

function responseInToolMessage(message: AgUiMessage | undefined): CallResponse | undefined {
  if (message?.role !== "tool") return undefined;
  return {
    operation: "submitResult",
    args: message.error ? { error: message.error } : { output: message.content ?? null },
  };
}
