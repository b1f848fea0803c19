// Runs as the AI SDK's UI messages: whole, or as a stream of chunks.
import type { Grant } from "../../access/grant.ts";
import type { AgentResult, Call, Round, Run, RunInput, Source } from "../../protocol/shapes.ts";
import type { ChatEvent, ChatEncoder, TextKind } from "./chat-events.ts";
import { awaitedOperation, isOpen } from "../../protocol/calls.ts";
import { flattenCalls, inputOf, outcomeOf } from "./calls.ts";

/** A user's message has its run's id, and the reply has that id plus this suffix. No run's id contains a slash. */
export const REPLY_SUFFIX = "/reply";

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
export function messagesOf({ id, input, calls, status, result }: Run): object[] {
  const messages: object[] = input ? [{ id, role: "user", parts: inputParts(input) }] : [];
  if (status === "queued") return messages;
  const { rounds = [], cutOffRound, partialMessage, heard } = result ?? {};
  const stored = [...rounds, ...(cutOffRound ? [cutOffRound] : [])].toSorted((a, b) => a.number - b.number);
  const parts: object[] = [];
  const add = (role: string, content: object[]): void => {
    if (content.length) messages.push({ id: messages.length ? `${id}/${messages.length}` : id, role, parts: content });
  };
  for (const round of [...stored, { ...partialMessage, heard }]) {
    if (round.heard) {
      add("assistant", parts.splice(0));
      add("user", inputParts(round.heard));
    }
    if ("text" in round) parts.push(...stepParts(round, calls));
  }
  const metadata = result ? metadataOf(result) : { runId: id };
  return [
    ...messages,
    { id: id + REPLY_SUFFIX, role: "assistant", metadata, parts: parts.length ? parts : [{ type: "step-start" }] },
  ];
}

/** `steps` is how many steps the client's copy of the reply has. The last is sent again, since it may have changed. */
export function uiMessageEncoder(grant: Grant, runId: string, steps = 0): ChatEncoder {
  let open: TextKind | undefined;
  let inStep = false;
  const close = (): object[] => {
    const chunks = open ? [{ type: `${open}-end`, id: open }] : [];
    open = undefined;
    return chunks;
  };
  const endStep = (): object[] => [...close(), ...(inStep ? [{ type: "finish-step" }] : [])];

  function encode(event: ChatEvent): object[] {
    if ("round" in event && event.round < steps) return [];
    switch (event.type) {
      case "round": {
        const chunks = [...endStep(), { type: event.round === steps ? "reset-step" : "start-step" }];
        inStep = true;
        return chunks;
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
      case "call":
        return [...(event.stateChanged ? callChunks(grant, event.call) : []), ...detailsOf(event.call)];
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
      case "lost":
        return [{ type: "error", errorText: event.message }];
    }
  }

  return {
    encode,
    opening: [{ type: "start", messageId: runId + REPLY_SUFFIX, messageMetadata: { runId } }],
    // The protocol has no way to answer a task's question.
    canAnswer: (call) => awaitedOperation(grant.scopes, call) && call.question === undefined,
    headers: { "x-vercel-ai-ui-message-stream": "v1" },
    terminator: "[DONE]",
  };
}

function metadataOf({ runId, stopReason, cancel, error, usage }: AgentResult): object {
  return { runId, stopReason, cancel, error, usage };
}

function inputParts(input: RunInput): object[] {
  if (typeof input === "string") return [{ type: "text", text: input }];
  return input.map((part) => {
    if (part.type === "text") return { type: "text", text: part.text };
    if (part.type === "image") return { type: "file", url: part.image, mediaType: part.mediaType ?? "image/*" };
    return { type: "file", url: part.data, mediaType: part.mediaType, filename: part.filename };
  });
}

/** A result never changes, so what was learned later of its calls comes from `latest`. */
function stepParts(round: Partial<Round>, latest: Call[]): object[] {
  const calls = flattenCalls(latest.filter(({ id }) => round.calls?.some((call) => call.id === id)));
  return [
    { type: "step-start" },
    ...(["reasoning", "text"] as const).flatMap((type) =>
      round[type] ? { type, text: round[type], state: "done" } : [],
    ),
    ...attachments(round),
    ...calls.flatMap((call) => [toolPart(call), ...detailsOf(call)]),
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
function detailsOf({ id, status, progress, question, settlement, truncated }: Call): object[] {
  const data = { status, progress, question, settlement: settlement?.state, truncated };
  return (progress ?? question ?? settlement ?? truncated) === undefined ? [] : [{ type: "data-call", id, data }];
}

function toolPart(call: Call): { state: string; approval?: object } & Record<string, unknown> {
  const { id, tool, approval, status } = call;
  const part = { type: `tool-${tool}`, toolCallId: id, input: inputOf(call), providerExecuted: true };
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

function callChunks(grant: Grant, call: Call): object[] {
  const { id: toolCallId } = call;
  const request = { type: "tool-approval-request", toolCallId, approvalId: toolCallId };
  if (isOpen(call))
    return [inputChunk(call, true), ...(awaitedOperation(grant.scopes, call) === "decide" ? [request] : [])];
  const { state, approval, output, errorText } = toolPart(call);
  const decided = approval ? [request, { type: "tool-approval-response", approvalId: toolCallId, ...approval }] : [];
  return [inputChunk(call, true), ...decided, { type: `tool-${state}`, toolCallId, output, errorText }];
}
