// Runs as the AI SDK's UI messages: whole, or as a stream of chunks.
import type { Grant } from "../../access/grant.ts";
import { FOLLOW_UP_PART, REPLY_SUFFIX } from "../../protocol/chat-ids.ts";
import type { Call } from "../../protocol/shapes/call.ts";
import type { AgentResult } from "../../protocol/shapes/result.ts";
import type { Round, Source } from "../../protocol/shapes/round.ts";
import type { Run, Trigger } from "../../protocol/shapes/run.ts";
import type { ChatEvent, ChatEncoder, Steering, TextKind } from "./chat-events.ts";
import { awaitedOperation, flattenCalls, isOpen } from "../../protocol/calls.ts";
import { holdDuringChecks } from "./checks.ts";
import { inputOf, outcomeOf } from "./calls.ts";
import { inputParts, isUsers } from "./parts.ts";

const FINISH_REASONS: Record<AgentResult["stopReason"], string> = {
  completed: "stop",
  // With any other reason, `sendAutomaticallyWhen` may start the turn again.
  cancelled: "interrupted",
  length: "length",
  error: "error",
  budget: "other",
  max_rounds: "other",
};

/** A run that has not ended has an empty reply, which resuming fills. A voice run has no input, and many turns. */
export function messagesOf(grant: Grant, run: Run): object[] {
  const { id, input, calls, result } = run;
  const steering = run.steering?.filter(isUsers) ?? [];
  const messages: object[] = isUsers(run)
    ? [{ id, role: "user", metadata: run.metadata, parts: inputParts(input) }]
    : [];
  if (run.status === "queued" || (result && getsNoReply(result))) return messages;
  const { rounds = [], cutOffRound, partialMessage, heard } = result ?? {};
  const stored = [...rounds, ...(cutOffRound ? [cutOffRound] : [])].toSorted((a, b) => a.number - b.number);
  const parts: object[] = [];
  const add = (role: string, content: object[]): void => {
    if (content.length) messages.push({ id: messages.length ? `${id}/${messages.length}` : id, role, parts: content });
  };
  for (const [index, round] of [...stored, { ...partialMessage, heard }].entries()) {
    if (round.heard) {
      add("assistant", parts.splice(0));
      add("user", inputParts(round.heard));
    }
    const isLast = index === stored.length;
    parts.push(
      ...steering.filter((each) => (isLast ? each.round > index : each.round === index + 1)).map(steeringPart),
    );
    if ("text" in round) parts.push(...stepParts(grant, round, calls));
  }
  const metadata = result ? metadataOf(result) : { runId: id };
  return [
    ...messages,
    { id: id + REPLY_SUFFIX, role: "assistant", metadata, parts: parts.length ? parts : [{ type: "step-start" }] },
  ];
}

/** Whether another run, or a person, answers this run's message. */
export function getsNoReply({ joined, handedOff }: AgentResult): boolean {
  return !!(joined ?? handedOff);
}

export interface StreamOptions {
  /** How many steps the client's copy of the reply has. The last is sent again, since it may have changed. */
  steps?: number;
  /** The run may get no reply of its own. The chat draws a message at `start`, so that waits until there is one. */
  mayGetNoReply?: boolean;
  /** The message to draw in, if that is not the run's own reply. */
  messageId?: string;
  /** The run is this follow-up, and is added to the message that the stream has been drawing. */
  followsUp?: Trigger;
}

export function uiMessageEncoder(
  grant: Grant,
  runId: string,
  { steps = 0, mayGetNoReply, messageId = runId + REPLY_SUFFIX, followsUp }: StreamOptions,
): ChatEncoder {
  const start = followsUp
    ? { type: FOLLOW_UP_PART, id: runId, data: followsUp }
    : { type: "start", messageId, messageMetadata: { runId } };
  let hasStarted = !mayGetNoReply;
  let open: TextKind | undefined;
  let inStep = false;
  let currentRound = 0;
  const drawn = new Set<string>();
  const handedOver = new Set<string>();
  const afterChecks = holdDuringChecks();
  /** The background calls of the steps that the client already has, and their sub-agents' calls. */
  const earlier = new Map<string, Call>();
  const close = (): object[] => {
    const chunks = open ? [{ type: `${open}-end`, id: open }] : [];
    open = undefined;
    return chunks;
  };
  const endStep = (): object[] => [...close(), ...(inStep ? [{ type: "finish-step" }] : [])];

  function encode(event: ChatEvent): object[] {
    if (hasStarted || event.type === "lost") return chunksOf(event);
    if (event.type === "ended" && getsNoReply(event.result)) return [{ type: "finish", finishReason: "stop" }];
    hasStarted = true;
    return [start, ...chunksOf(event)];
  }

  function earlierCallChunks(call: Call): object[] {
    if (!call.background && !earlier.has(call.id)) return [];
    for (const each of flattenCalls([call])) earlier.set(each.id, each);
    return callUpdate(grant, call);
  }

  function chunksOf(event: ChatEvent): object[] {
    if (event.type === "call" && event.round < steps) return earlierCallChunks(event.call);
    if ("round" in event && event.round < steps) return [];
    switch (event.type) {
      case "steered": {
        // It comes before its round's step, so the client keeps it when that step is sent again.
        if (event.round === steps) return [];
        const chunks = [...endStep(), steeringPart(event)];
        inStep = false;
        return chunks;
      }
      case "round": {
        const chunks = [...endStep(), { type: event.round === steps ? "reset-step" : "start-step" }];
        inStep = true;
        currentRound = event.round;
        // Their data parts may have been added to the step that was just emptied.
        return event.round === steps ? [...chunks, ...[...earlier.values()].flatMap(detailsOf)] : chunks;
      }
      case "retracted":
        open = undefined;
        return [{ type: "reset-step" }];
      case "wrote": {
        const { kind, text } = event;
        const opening = open === kind ? [] : [...close(), { type: `${kind}-start`, id: kind }];
        open = kind;
        return [...opening, { type: `${kind}-delta`, id: kind, delta: text }];
      }
      case "replied":
        return [...close(), ...attachments(event)];
      case "call": {
        // A background call changes in later steps, where its input would be drawn as a second part.
        const isEarlier = event.round < currentRound && drawn.has(event.call.id);
        drawn.add(event.call.id);
        if (isEarlier) return event.stateChanged ? callUpdate(grant, event.call) : detailsOf(event.call);
        // The stream never pauses for a background call, so the client gets its own tool's call as soon as it is one.
        const handsOver = isClients(grant, event.call) && !handedOver.has(event.call.id);
        if (handsOver) handedOver.add(event.call.id);
        const input = handsOver || event.stateChanged ? [inputChunk(event.call, !handsOver)] : [];
        return [...input, ...(event.stateChanged ? stateChunks(grant, event.call) : []), ...detailsOf(event.call)];
      }
      case "paused": {
        // Client calls are sent as such only at the pause, so that a replay never makes `onToolCall` run a tool again.
        const clientCalls = event.calls.filter((call) => call.client).map((call) => inputChunk(call, false));
        return [...clientCalls, ...endStep(), { type: "finish", finishReason: "tool-calls" }];
      }
      case "ended": {
        const { stopReason, cancel, error } = event.result;
        return [
          ...endStep(),
          { type: "message-metadata", messageMetadata: metadataOf(event.result) },
          ...(stopReason === "cancelled" ? [{ type: "abort", reason: cancel?.reason }] : []),
          ...(error ? [{ type: "error", errorText: error.message }] : []),
          { type: "finish", finishReason: FINISH_REASONS[stopReason] },
        ];
      }
      case "next":
        return [];
      case "lost":
        return [{ type: "error", errorText: event.message }];
    }
  }

  return {
    encode: (event) => afterChecks(event).flatMap(encode),
    opening: hasStarted ? [start] : [],
    // The protocol has no way to answer a task's question.
    canAnswer: (call) => awaitedOperation(grant.scopes, call) && call.question === undefined,
    headers: { "x-vercel-ai-ui-message-stream": "v1" },
    terminator: "[DONE]",
  };
}

function metadataOf({ runId, stopReason, cancel, error, usage, handedOff }: AgentResult): object {
  return { runId, stopReason, cancel, error, usage, handedOff };
}

function steeringPart({ runId, input }: Steering): object {
  return { type: "steering-message", id: runId, parts: inputParts(input) };
}

/** A result never changes, so what was learned later of its calls comes from `latest`. */
function stepParts(grant: Grant, round: Partial<Round>, latest: Call[]): object[] {
  const calls = flattenCalls(latest.filter(({ id }) => round.calls?.some((call) => call.id === id)));
  return [
    { type: "step-start" },
    ...(["reasoning", "text"] as const).flatMap((type) =>
      round[type] ? { type, text: round[type], state: "done" } : [],
    ),
    ...attachments(round),
    ...calls.flatMap((call) => [toolPart(grant, call), ...detailsOf(call)]),
  ];
}

/** Sources and files have the same shape as message parts and as stream chunks. */
function attachments({ sources = [], files = [] }: Pick<Round, "sources" | "files">): object[] {
  return [...sources.map(sourcePart), ...files.map((file) => ({ type: "file", ...file }))];
}

function sourcePart({ url, title, filename, mediaType = "text/plain", citations }: Source): object {
  const providerMetadata = citations && { belay: { citations } };
  if (url) return { type: "source-url", sourceId: url, url, title, providerMetadata };
  const name = title ?? filename ?? "Document";
  return { type: "source-document", sourceId: filename ?? name, title: name, filename, mediaType, providerMetadata };
}

/** A data part for the fields of a call that a tool part cannot hold. */
function detailsOf({ id, status, progress, question, settlement, truncated, background, undo }: Call): object[] {
  const data = {
    status,
    progress,
    question,
    settlement: settlement?.state,
    effect: settlement?.effect,
    truncated,
    background,
    undo: undo?.state,
  };
  const hasAny = (progress ?? question ?? settlement ?? truncated ?? background ?? undo) !== undefined;
  return hasAny ? [{ type: "data-call", id, data }] : [];
}

/** Whether this is a background call that waits for this client to run its tool. */
function isClients(grant: Grant, call: Call): boolean {
  return !!call.background && awaitedOperation(grant.scopes, call) === "submitResult";
}

function toolPart(grant: Grant, call: Call): { state: string; approval?: object } & Record<string, unknown> {
  const { id, tool, approval, status } = call;
  const part = {
    type: `tool-${tool}`,
    toolCallId: id,
    input: inputOf(call),
    providerExecuted: !isClients(grant, call),
  };
  // A background call stays open after its run has ended.
  if (awaitedOperation(grant.scopes, call) === "decide")
    return { ...part, state: "approval-requested", approval: { id } };
  if (isOpen(call)) return { ...part, state: "input-available" };
  if (status === "denied") {
    return { ...part, state: "output-denied", approval: { id, approved: false, reason: approval?.reason } };
  }
  const outcome = outcomeOf(call);
  const result =
    "error" in outcome
      ? { state: "output-error", errorText: outcome.error }
      : { state: "output-available", ...outcome };
  return { ...part, ...result, approval: approval && { id, approved: true } };
}

/** `providerExecuted` keeps `onToolCall` and `sendAutomaticallyWhen` away from calls that are the server's. */
function inputChunk(call: Call, providerExecuted: boolean): object {
  return {
    type: "tool-input-available",
    toolCallId: call.id,
    toolName: call.tool,
    input: inputOf(call),
    providerExecuted,
  };
}

/** Brings a call that the client has already drawn up to date. */
export function callUpdate(grant: Grant, call: Call): object[] {
  return [...stateChunks(grant, call), ...detailsOf(call)];
}

function stateChunks(grant: Grant, call: Call): object[] {
  const { id: toolCallId } = call;
  const request = { type: "tool-approval-request", toolCallId, approvalId: toolCallId };
  if (isOpen(call)) return awaitedOperation(grant.scopes, call) === "decide" ? [request] : [];
  const { state, approval, output, errorText } = toolPart(grant, call);
  const decided = approval ? [request, { type: "tool-approval-response", approvalId: toolCallId, ...approval }] : [];
  const providerExecuted = state === "output-denied" ? undefined : true;
  return [...decided, { type: `tool-${state}`, toolCallId, output, errorText, providerExecuted }];
}
