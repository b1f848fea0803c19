// The route for AG-UI's `HttpAgent`.
import { permit } from "../../access/grant.ts";
import { baseIdOf } from "../../protocol/chat-ids.ts";
import { validate } from "../../protocol/validate.ts";
import { Refusal } from "../../protocol/errors.ts";
import type { Run } from "../../protocol/shapes/run.ts";
import type { SessionRequest } from "../session-request.ts";
import { callsInDoubt, forwardAnswers } from "./ag-ui-answers.ts";
import { agUiEncoder, backgroundEvents } from "./ag-ui-events.ts";
import { agUiMessages, runIdOf, upToDate } from "./ag-ui-messages.ts";
import { AgUiBody, ForwardedProps } from "./ag-ui-schemas.ts";
import { enterThread } from "./ag-ui-thread.ts";
import { planTurn } from "./ag-ui-turn.ts";
import { awaitFollowUp, regenerateTriggered } from "./background.ts";
import type { ChatSession } from "./branch.ts";
import { follow, toSse } from "./follow.ts";
import { MAX_LIMIT, readTranscript } from "./transcript.ts";

export async function agUi(received: SessionRequest): Promise<Response> {
  const { grant } = received;
  permit(grant, "getRun");
  const { messages, resume, forwardedProps, ...body } = validate(AgUiBody, await received.body());
  const ids = { threadId: body.threadId, runId: body.runId };
  const { request, session } = await enterThread(received, ids.threadId, messages);
  if (!messages.length && !resume?.length) return load(request, session, ids);

  const { regenerate, versionKey } = ForwardedProps.parse(forwardedProps);
  const shownIds = messages.map((message) => runIdOf(message) ?? message.id);
  if (regenerate && messages.at(-1)?.role !== "user") {
    const run = await regenerateTriggered(request, { shownIds, key: ids.runId });
    if (run) return follow(request, run.id, agUiEncoder(grant, run.id, { ids, messages }));
  }
  const turn = await planTurn(request, session, { messages, requestId: ids.runId, regenerate, versionKey });
  if (!turn.start && turn.runId === undefined)
    throw new Refusal("invalid_request", "messages: Expected a user's message");

  const startsNewRun = !!turn.start && (turn.runId === undefined || turn.runId !== session.run?.id);
  const answered = await forwardAnswers(request, session, { messages, resume: resume ?? [], startsNewRun });

  const run = await (turn.start?.() ?? request.call("getRun", { runId: turn.runId }));
  const isOver = !turn.start && run.result && run.id !== session.run?.id;
  const followUp = isOver ? await awaitFollowUp(request, answered, shownIds) : undefined;
  const next = followUp ?? (isOver && session.run?.trigger ? session.run : undefined);
  const changed: Run[] = [];
  for (const runId of new Set([...(turn.kept ? [] : answered.keys()), ...(next ? [run.id] : [])])) {
    changed.push(await request.call("getRun", { runId }));
  }
  // A tool message that holds a decision goes at once, since the call's real result may take long.
  const shown = turn.kept ?? messages;
  const kept = shown.filter(({ toolCallId }) => !resume?.some(({ interruptId }) => interruptId === toolCallId));
  const isVersion = !!turn.kept || (!!turn.start && run.replaces !== undefined);
  const list = upToDate(kept, changed);

  const { id } = next ?? run;
  const keptIds = list.map((message) => runIdOf(message) ?? message.id);
  const ahead = isOver || run.unstarted ? [] : runsAhead(request, session, run, keptIds);
  const encoder = agUiEncoder(grant, id, {
    ids,
    messages: list,
    replacesList: isVersion || changed.length > 0 || kept.length < shown.length,
    earlierCalls: await callsInDoubt(request, list, [...ahead, id]),
    firstRunId: ahead[0],
  });
  const ended = run.result && !next ? (changed.find((each) => each.id === id) ?? run) : undefined;
  return follow(request, id, encoder, ended && { seq: Infinity, run: ended }, ahead);
}

/**
 * The runs that this one waits behind, and that the client has to see: those that it shows, and for a user who may not
 * stop them, all. They can then answer what holds their message up.
 */
function runsAhead({ grant }: SessionRequest, session: ChatSession, run: Run, shownIds: string[]): string[] {
  const open = session.run ? [session.run, ...session.queue].map(({ id }) => id) : [];
  const ahead = open.includes(run.id) ? open.slice(0, open.indexOf(run.id)) : open;
  if (!grant.scopes.includes("stop")) return ahead;
  return ahead.filter((id) => shownIds.includes(id) && baseIdOf(id) !== baseIdOf(run.id));
}

/** Sends the branch to a client that has no messages, and then the reply in progress. */
async function load(request: SessionRequest, session: ChatSession, ids: object): Promise<Response> {
  // The queue is left out, since the active run's reply would be drawn below it.
  const { items } = await readTranscript(request, session, { limit: MAX_LIMIT });
  const messages = agUiMessages(items.filter(({ run }) => run?.status !== "queued"));
  const runId = items.find(({ run }) => run?.status === "running")?.id;
  const background = backgroundEvents(
    request.grant,
    items.flatMap(({ run }) => (run?.result ? run.calls : [])),
  );
  if (runId !== undefined) {
    const encoder = agUiEncoder(request.grant, runId, { ids, messages, replacesList: true });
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
