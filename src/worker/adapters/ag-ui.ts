// The route for AG-UI's `HttpAgent`.
import * as z from "zod";
import { permit } from "../../access/grant.ts";
import { validate } from "../../protocol/validate.ts";
import { Refusal } from "../../protocol/errors.ts";
import { isRecord } from "../../protocol/json.ts";
import type { Call } from "../../protocol/shapes/call.ts";
import type { Run } from "../../protocol/shapes/run.ts";
import type { SessionRequest } from "../session-request.ts";
import { agUiEncoder, backgroundEvents } from "./ag-ui-events.ts";
import { agUiMessages, isClientsResult, runIdOf, upToDate } from "./ag-ui-messages.ts";
import { AgUiBody, Approval, type AgUiMessage, type Resume } from "./ag-ui-schemas.ts";
import { planTurn } from "./ag-ui-turn.ts";
import { answerRuns, awaitFollowUp, regenerateTriggered } from "./background.ts";
import { type ChatSession, readSession } from "./branch.ts";
import { follow, toSse } from "./follow.ts";
import { MAX_LIMIT, readTranscript } from "./transcript.ts";
import { decisionOf, forwardResponses, type CallResponse } from "./turn.ts";

export async function agUi(request: SessionRequest): Promise<Response> {
  permit(request.grant, "getRun");
  const { messages, resume, forwardedProps, ...body } = validate(AgUiBody, await request.body());
  const ids = { threadId: body.threadId, runId: body.runId };
  const session = await readSession(request);
  if (!messages.length && !resume?.length) return load(request, session, ids);

  const regenerate = isRecord(forwardedProps) && !Array.isArray(forwardedProps) && forwardedProps.regenerate === true;
  const shownIds = messages.map((message) => runIdOf(message) ?? message.id);
  if (regenerate && messages.at(-1)?.role !== "user") {
    const run = await regenerateTriggered(request, { shownIds, key: ids.runId });
    if (run) return follow(request, run.id, agUiEncoder(request.grant, run.id, ids, messages));
  }
  const turn = await planTurn(request, session, { messages, requestId: ids.runId, regenerate });
  if (!turn.start && turn.runId === undefined)
    throw new Refusal("invalid_request", "messages: Expected a user's message");

  // A client has to cancel its interrupts to send a new message, which stops their run anyway.
  const startsNewRun = turn.start && (turn.runId === undefined || turn.runId !== session.run?.id);
  const entries = resume?.filter(({ status }) => !startsNewRun || status === "resolved");
  const entryFor = (id: string): Resume | undefined => entries?.find(({ interruptId }) => interruptId === id);
  const resultFor = (id: string): AgUiMessage | undefined => messages.findLast(({ toolCallId }) => toolCallId === id);
  const responseTo = (call: Call): CallResponse | undefined => {
    const entry = entryFor(call.id);
    return entry ? responseToResume(call, entry) : responseInToolMessage(resultFor(call.id));
  };
  await forwardResponses(request, session.run?.calls ?? [], responseTo);

  // A background call may belong to any run that the client shows.
  const ownResults = new Set(messages.filter(isClientsResult).map(({ toolCallId }) => toolCallId));
  const isAnswered = ({ id }: { id: string }): boolean => !!entryFor(id) || ownResults.has(id);
  const earlier = messages.flatMap((message) => (message.toolCalls?.some(isAnswered) && runIdOf(message)) || []);
  const answered = await answerRuns(
    request,
    earlier.filter((id) => id !== session.run?.id),
    responseTo,
    isAnswered,
  );

  const run = await (turn.start?.() ?? request.call("getRun", { runId: turn.runId }));
  const isOver = !turn.start && run.result && run.id !== session.run?.id;
  const followUp = isOver ? await awaitFollowUp(request, answered, shownIds) : undefined;
  const next = followUp ?? (isOver && session.run?.trigger ? session.run : undefined);
  const changed: Run[] = [];
  for (const runId of new Set([...(turn.kept ? [] : answered.keys()), ...(next ? [run.id] : [])])) {
    changed.push(await request.call("getRun", { runId }));
  }
  const replacesList = !!turn.kept || (!!turn.start && run.replaces !== undefined) || changed.length > 0;
  // Some front ends also put a decision in a tool message, which the call's real result has to replace.
  const shown = turn.kept ?? messages;
  const kept = shown.filter(({ toolCallId }) => !resume?.some(({ interruptId }) => interruptId === toolCallId));
  const { id } = next ?? run;
  const list = upToDate(kept, changed);
  const encoder = agUiEncoder(request.grant, id, ids, list, replacesList || kept.length < shown.length);
  return follow(
    request,
    id,
    encoder,
    run.result && !next ? { seq: Infinity, run: changed.find((each) => each.id === id) ?? run } : undefined,
  );
}

/** Sends the branch to a client that has no messages, and then the reply in progress. */
async function load(request: SessionRequest, session: ChatSession, ids: object): Promise<Response> {
  // The queue is left out, since the active run's reply would be drawn below it.
  const items = await readTranscript(request, session, { limit: MAX_LIMIT });
  const messages = agUiMessages(items.filter(({ run }) => run?.status !== "queued"));
  const runId = items.find(({ run }) => run?.status === "running")?.id;
  const background = backgroundEvents(
    request.grant,
    items.flatMap(({ run }) => (run?.result ? run.calls : [])),
  );
  if (runId !== undefined) {
    const encoder = agUiEncoder(request.grant, runId, ids, messages, true);
    return follow(request, runId, { ...encoder, opening: [...encoder.opening, ...background] });
  }
  const events = [
    { type: "RUN_STARTED", ...ids },
    { type: "MESSAGES_SNAPSHOT", messages },
    ...background,
    { type: "RUN_FINISHED", ...ids, outcome: { type: "success" } },
  ];
  const headers = { "content-type": "text/event-stream; charset=utf-8", "cache-control": "no-store" };
  return new Response(toSse(events), { headers });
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
