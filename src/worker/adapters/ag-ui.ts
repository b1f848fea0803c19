// The route for AG-UI's `HttpAgent`.
import * as z from "zod";
import { permit } from "../../access/grant.ts";
import { validate } from "../../protocol/commands.ts";
import { Refusal } from "../../protocol/errors.ts";
import { isRecord } from "../../protocol/json.ts";
import type { Call } from "../../protocol/shapes.ts";
import type { SessionRequest } from "../session-request.ts";
import { agUiEncoder } from "./ag-ui-events.ts";
import { agUiMessages } from "./ag-ui-messages.ts";
import { AgUiBody, Approval, type AgUiMessage, type Resume } from "./ag-ui-schemas.ts";
import { planTurn } from "./ag-ui-turn.ts";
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
  const turn = await planTurn(request, session, { messages, requestId: ids.runId, regenerate });
  if (!turn.start && turn.runId === undefined)
    throw new Refusal("invalid_request", "messages: Expected a user's message");
  const sent = turn.start ? undefined : await request.call("getRun", { runId: turn.runId });

  // A client has to cancel its interrupts to send a new message, which stops their run anyway.
  const startsNewRun = turn.start && (turn.runId === undefined || turn.runId !== session.run?.id);
  const entries = resume?.filter(({ status }) => !startsNewRun || status === "resolved");
  await forwardResponses(request, session.run?.calls ?? [], (call) => {
    const entry = entries?.find(({ interruptId }) => interruptId === call.id);
    return entry
      ? responseToResume(call, entry)
      : responseInToolMessage(messages.findLast(({ toolCallId }) => toolCallId === call.id));
  });
  const { id, replaces } = sent ?? (await turn.start!());
  const replacesList = !!turn.kept || (!!turn.start && replaces !== undefined);
  // Some front ends also put a decision in a tool message, which the call's real result has to replace.
  const shown = turn.kept ?? messages;
  const kept = shown.filter(({ toolCallId }) => !resume?.some(({ interruptId }) => interruptId === toolCallId));
  return follow(request, id, agUiEncoder(request.grant, id, ids, kept, replacesList || kept.length < shown.length));
}

/** Sends the branch to a client that has no messages, and then the reply in progress. */
async function load(request: SessionRequest, session: ChatSession, ids: object): Promise<Response> {
  // The queue is left out, since the active run's reply would be drawn below it.
  const items = await readTranscript(request, session, { limit: MAX_LIMIT });
  const messages = agUiMessages(items.filter(({ run }) => run?.status !== "queued"));
  const runId = items.find(({ run }) => run?.status === "running")?.id;
  if (runId !== undefined) return follow(request, runId, agUiEncoder(request.grant, runId, ids, messages, true));
  const events = [
    { type: "RUN_STARTED", ...ids },
    { type: "MESSAGES_SNAPSHOT", messages },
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
