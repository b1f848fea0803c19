// What a caller without `inspect`, or without `read`, may see. Every answer and frame passes through here.
// Only the fields that are listed get through, so a new field is hidden until someone adds it.
import { flattenCalls } from "../protocol/calls.ts";
import type { Message } from "../protocol/history.ts";
import type { Frame } from "../protocol/frames.ts";
import { isLoginQuestion, loginQuestion } from "../protocol/login-question.ts";
import type { Call } from "../protocol/shapes/call.ts";
import type { AgentResult } from "../protocol/shapes/result.ts";
import type { Round } from "../protocol/shapes/round.ts";
import type { Run } from "../protocol/shapes/run.ts";
import type { Usage } from "../protocol/shapes/usage.ts";
import type { Grant } from "./grant.ts";

type Reply = Pick<Round, "text" | "sources" | "files" | "finishReason">;

const USAGE = [
  "inputTokens",
  "outputTokens",
  "cachedInputTokens",
  "cacheWriteTokens",
  "reasoningTokens",
  "complete",
] as const;
const CALL_OUTLINE = ["id", "tool", "status", "approver", "background", "userMayUndo"] as const;
const CALL = [
  ...CALL_OUTLINE,
  "input",
  "output",
  "truncated",
  "error",
  "unstarted",
  "progress",
  "question",
  "client",
  "readOnly",
  "moreChildren",
] as const;
const APPROVAL = ["approved", "by", "at", "reason", "originalInput"] as const;
const ROUND = [
  "number",
  "heard",
  "generationId",
  "provider",
  "model",
  "timeToFirstChunkMs",
  "reasoningMs",
  "durationMs",
] as const;
const RESULT_OUTLINE = [
  "runId",
  "stopReason",
  "cutOffGenerationId",
  "cutOffFirstChunkMs",
  "joined",
  "handedOff",
] as const;
const RUN_OUTLINE = ["id", "seq", "status", "createdAt", "endedAt", "unstarted", "pendingStop"] as const;
const RUN = ["input", "callerId", "metadata", "trigger", "replaces", "priorEffects", "steering", "feedback"] as const;
const EVENT = ["type", "seq", "at", "runId"] as const;
const IN_PART = ["type", "runId", "round", "part"] as const;

/** `inspect` widens what `read` shows, and shows nothing by itself. */
export function seesAll({ scopes }: Grant): boolean {
  return scopes.includes("inspect") && scopes.includes("read");
}

export function usageFor(grant: Grant, usage: Usage): Usage {
  return seesAll(grant) ? usage : plainUsage(usage);
}

export function callFor(grant: Grant, call: Call): Call {
  if (seesAll(grant)) return call;
  // A token for one call's result belongs to the service that does that call's work.
  if (grant.scopes.includes("read") || grant.callId !== undefined) return plainCall(call);
  // A token that may decide or answer, but not read, sees what it has decided, and nothing that came of the call.
  const approval = call.approval && pick(call.approval, APPROVAL);
  return { ...callOutline(call), ...(!call.private && { input: call.input, approval }) };
}

export function runFor(grant: Grant, run: Run): Run {
  if (seesAll(grant)) return run;
  const { calls, usage, result } = run;
  const outline = { ...pick(run, RUN_OUTLINE), usage: plainUsage(usage) };
  // A token that may send or stop, but not read, is told only where the run stands.
  if (!grant.scopes.includes("read"))
    return { ...outline, input: "", calls: [], result: result && resultOutline(result) };
  return { ...outline, ...pick(run, RUN), calls: calls.map(plainCall), result: result && plainResult(result) };
}

/** Only a user's or an assistant's text and files are shown. A note and a tool's results keep only their place. */
export function messageFor(grant: Grant, message: Message): Message {
  if (seesAll(grant)) return message;
  if (message.role === "note" || message.role === "tool")
    return { ...pick(message, ["id", "at"]), role: message.role, content: [] };
  const { content } = message;
  const parts =
    typeof content === "string"
      ? content
      : content.flatMap((part): object | never[] => {
          if (part.type === "text") return pick(part, ["type", "text"]);
          if (part.type === "image") return pick(part, ["type", "image", "mediaType"]);
          return part.type === "file" ? pick(part, ["type", "data", "mediaType", "filename"]) : [];
        });
  return { ...pick(message, ["id", "role", "author", "at", "metadata"]), content: parts } as Message;
}

/** Returns nothing for a frame that is hidden whole. */
export function frameFor(grant: Grant, frame: Frame): Frame | undefined {
  if (seesAll(grant)) return frame;
  switch (frame.type) {
    case "delta":
      if (frame.kind === "reasoning" || frame.private) return undefined;
      return pick(frame, [...IN_PART, "kind", "offset", "text", "tool"]);
    case "reasoning.started":
    case "reasoning.ended":
      return pick(frame, IN_PART);
    case "call.progress":
      return frame.private ? undefined : pick(frame, ["type", "runId", "callId", "progress"]);
    case "reset":
      return pick(frame, ["type"]);
    case "run.queued":
      return pick(frame, [...EVENT, "input", "live", "callerId", "metadata", "trigger", "replaces"]);
    case "run.started":
      return pick(frame, [...EVENT, "parentId", "priorEffects"]);
    case "run.feedback":
      return pick(frame, [...EVENT, "feedback"]);
    case "message.appended":
      return { ...pick(frame, EVENT), message: messageFor(grant, frame.message) };
    case "history.selected":
      return pick(frame, [...EVENT, "leafId"]);
    case "handoff.started":
      return pick(frame, [...EVENT, "handoff"]);
    case "handoff.ended":
      return pick(frame, EVENT);
    case "session.updated":
      return pick(frame, [...EVENT, "title"]);
    case "run.heard":
      return pick(frame, [...EVENT, "round", "text"]);
    case "round.started":
    case "round.retracted":
      return pick(frame, [...EVENT, "round"]);
    case "round.replied":
      return { ...pick(frame, [...EVENT, "round"]), ...plainReply(frame) };
    case "call.updated":
    case "call.settled":
      return { ...pick(frame, [...EVENT, "round"]), call: plainCall(frame.call) };
    case "usage.recorded":
      return { ...pick(frame, [...EVENT, "id", "provider", "model", "generationId"]), usage: plainUsage(frame.usage) };
    case "run.ended":
      return { ...pick(frame, EVENT), result: plainResult(frame.result) };
  }
}

function plainUsage(usage: Usage): Usage {
  return pick(usage, USAGE);
}

/** The type says that every call has an `input`, which released programs rely on. */
function callOutline(call: Call): Call {
  return {
    ...pick(call, CALL_OUTLINE),
    settlement: call.settlement && pick(call.settlement, ["state", "effect"]),
    undo: call.undo && pick(call.undo, ["state"]),
  } as Call;
}

/** The owner must see that a login is needed, so of a private sub-agent's calls, those that wait for one are shown. */
function privateCall(call: Call): Call {
  const waiting = flattenCalls(call.children).filter(({ question }) => isLoginQuestion(question));
  return { ...outlineWithLogin(call), ...(waiting.length > 0 && { children: waiting.map(outlineWithLogin) }) };
}

/** The question is made anew, since a tool could ask one that looks alike. */
function outlineWithLogin(call: Call): Call {
  const { question } = call;
  return { ...callOutline(call), ...(isLoginQuestion(question) && { question: loginQuestion(question.server) }) };
}

function plainCall(call: Call): Call {
  if (call.private) return privateCall(call);
  return {
    ...pick(call, CALL),
    approval: call.approval && pick(call.approval, APPROVAL),
    settlement: call.settlement && pick(call.settlement, ["state", "output", "effect", "by"]),
    undo: call.undo && pick(call.undo, ["state", "by", "error"]),
    children: call.children?.map(plainCall),
  };
}

function plainReply(reply: Reply): Reply {
  return {
    ...pick(reply, ["text", "finishReason"]),
    sources: reply.sources?.map((source) => pick(source, ["url", "title", "filename", "mediaType", "citations"])),
    files: reply.files?.map((file) => pick(file, ["url", "mediaType"])),
  };
}

function plainRound(round: Round): Round {
  const calls = round.calls.map(plainCall);
  return { ...pick(round, ROUND), ...plainReply(round), calls, usage: plainUsage(round.usage) };
}

/** The type says that every result has `history` and `gateCost`, which released programs rely on. */
function resultOutline(result: AgentResult): AgentResult {
  const error = result.error && {
    code: result.error.code,
    message: "The run failed. Its cause needs the inspect scope.",
  };
  const outline: Omit<AgentResult, "history" | "gateCost"> = {
    ...pick(result, RESULT_OUTLINE),
    cancel: result.cancel && pick(result.cancel, ["by", "when", "reason"]),
    error,
    text: "",
    rounds: [],
    usage: plainUsage(result.usage),
  };
  return outline as AgentResult;
}

function plainResult(result: AgentResult): AgentResult {
  const { rounds, cutOffRound, partialMessage } = result;
  return {
    ...resultOutline(result),
    ...pick(result, ["text", "heard", "leftOut", "output"]),
    rounds: rounds.map(plainRound),
    cutOffRound: cutOffRound && plainRound(cutOffRound),
    partialMessage: partialMessage && pick(partialMessage, ["text"]),
  };
}

function pick<Value extends object, Field extends keyof Value>(
  value: Value,
  fields: readonly Field[],
): Pick<Value, Field> {
  const picked = {} as Pick<Value, Field>;
  for (const field of fields) if (value[field] !== undefined) picked[field] = value[field];
  return picked;
}
