// From what the journal notes of a span to its name and attributes, by OpenTelemetry's GenAI conventions.
import { sessionIdOf } from "../core/read.ts";
import type { State } from "../core/state.ts";
import type { CallFacts, LateUsageFacts, RequestFacts, RunFacts, SpanRecord } from "../core/traces/records.ts";
import { addRounded } from "../core/usage/prices.ts";
import type { Usage } from "../protocol/shapes/usage.ts";
import { contentOf } from "./content.ts";
import type { Attributes, Span } from "./encode.ts";
import { isSampled, runContext, type RunContext, spanId } from "./ids.ts";
import type { OtlpOptions } from "./options.ts";

type Details = Partial<Span> & Pick<Span, "name" | "attributes">;

/** The conventions' names for providers, by the start of the AI SDK's. Any other keeps the part before its first dot. */
const PROVIDERS = Object.entries({
  "amazon-bedrock": "aws.bedrock",
  bedrock: "aws.bedrock",
  azure: "azure.ai.openai",
  "google.vertex": "gcp.vertex_ai",
  vertex: "gcp.vertex_ai",
  google: "gcp.gemini",
  mistral: "mistral_ai",
  xai: "x_ai",
});

/** The span to export, or nothing if its trace is not sampled. */
export function spanOf(state: State, record: SpanRecord, options: OtlpOptions): Span | undefined {
  const run = runContext(state, record.run);
  if (!isSampled(run)) return undefined;
  const { error, attributes, ...details } = detailsOf(state, record, run, options);
  const content = options.captureContent ? contentOf(state, record) : undefined;
  return {
    traceId: run.traceId,
    spanId: run.spanId,
    parentId: run.spanId,
    flags: run.flags,
    start: record.start,
    end: record.end,
    ...details,
    attributes: {
      "gen_ai.conversation.id": sessionIdOf(state.head),
      "belay.run.id": record.runId,
      ...attributes,
      ...content?.attributes,
    },
    error: error && { ...error, message: content?.error },
  };
}

function detailsOf(state: State, record: SpanRecord, run: RunContext, { agentName = "agent" }: OtlpOptions): Details {
  switch (record.kind) {
    case "run":
      return invokeAgent(state, record, run, state.head.lineage?.path.at(-1)?.tool ?? agentName);
    case "request":
      return chat(record);
    case "lateUsage":
      return lateUsage(record);
    case "call":
      return executeTool(record);
    case "settlement":
      return settlement(record);
    case "undo":
      return undo(record);
  }
}

function invokeAgent(state: State, record: SpanRecord & RunFacts, { parentId }: RunContext, agent: string): Details {
  const { stopReason, cancel, link, errorCode = "_OTHER" } = record;
  const linked = link && runContext(state, link.run);
  return {
    name: `invoke_agent ${agent}`,
    parentId,
    hasRemoteParent: parentId !== undefined,
    attributes: {
      "gen_ai.operation.name": "invoke_agent",
      "gen_ai.agent.name": agent,
      ...usageAttributes(record.usage),
      "belay.run.stop_reason": stopReason,
      "belay.run.rounds": record.rounds,
      "belay.run.trigger": record.run.trigger?.type,
      "belay.run.handed_off": record.handedOff,
      "belay.run.gate_cost": { double: record.gateCost || undefined },
      "belay.cancel.by": cancel?.by,
      "belay.cancel.when": cancel?.when,
    },
    link: linked && { ...linked, spanId: link.callId ? spanId("call", link.callId) : linked.spanId },
    error: stopReason === "error" ? { type: errorCode } : undefined,
  };
}

function chat(record: RequestFacts): Details {
  const { model, finishReason, timeToFirstChunkMs, failure } = record;
  // A voice reply that the user speaks over is cancelled, though it is stored as a round.
  const wasCut = finishReason === undefined || finishReason === "interrupted";
  return {
    name: `chat ${model}`,
    kind: "client",
    spanId: spanId("request", record.id),
    attributes: {
      "gen_ai.operation.name": "chat",
      ...modelAttributes(record),
      "gen_ai.response.model": record.responseModel,
      "gen_ai.response.id": record.generationId,
      "gen_ai.response.finish_reasons": finishReason === undefined ? undefined : [finishReason],
      "gen_ai.response.time_to_first_chunk": {
        double: timeToFirstChunkMs === undefined ? undefined : timeToFirstChunkMs / 1000,
      },
      ...usageAttributes(record.usage),
      "belay.round": record.round,
      "belay.request.purpose": record.purpose,
      "belay.request.status": failure ? "failed" : wasCut ? "cancelled" : "completed",
    },
    error: failure && { type: String(failure.status ?? failure.kind) },
  };
}

/** It has only what the request's own span lacks, so that a sum over spans counts nothing twice. */
function lateUsage(record: LateUsageFacts): Details {
  const { id, usage, earlier } = record;
  const rest = (name: Exclude<keyof Usage, "complete">): number | undefined =>
    usage[name] === undefined ? undefined : addRounded(usage[name], -(earlier[name] ?? 0));
  return {
    name: `settle_usage ${record.model}`,
    spanId: spanId("usage", id),
    parentId: spanId("request", id),
    attributes: {
      ...modelAttributes(record),
      ...usageAttributes({
        inputTokens: rest("inputTokens"),
        outputTokens: rest("outputTokens"),
        cachedInputTokens: rest("cachedInputTokens"),
        cacheWriteTokens: rest("cacheWriteTokens"),
        reasoningTokens: rest("reasoningTokens"),
        cost: rest("cost"),
        complete: true,
      }),
    },
  };
}

function executeTool(record: CallFacts): Details {
  const { status, startedAt } = record;
  const hasFailed = status === "failed" || status === "timed_out" || status === "interrupted";
  return {
    name: `execute_tool ${record.tool}`,
    spanId: spanId("call", record.id),
    attributes: {
      "gen_ai.operation.name": "execute_tool",
      "gen_ai.tool.type": "function",
      ...callAttributes(record),
      "belay.round": record.round,
      "belay.call.starts": record.starts,
      "belay.call.verdict": record.verdict,
      "belay.call.approved": record.approved,
      "belay.call.background": record.background,
    },
    // The time before this went on the gate, an approval or a slot.
    events: startedAt === undefined ? undefined : [{ name: "belay.call.started", at: startedAt }],
    error: hasFailed ? { type: status } : undefined,
  };
}

function settlement(record: SpanRecord & CallFacts): Details {
  return { ...afterCall("settle_tool", record), attributes: callAttributes(record) };
}

function undo(record: SpanRecord & CallFacts): Details {
  return {
    ...afterCall("undo_tool", record),
    attributes: { ...callAttributes(record), "belay.undo.state": record.undo },
    error: record.undo === "failed" ? { type: "undo_failed" } : undefined,
  };
}

/** A span cannot change once it is sent, so what happens to a call after it has closed is a child of its span. */
function afterCall(operation: string, { kind, id, tool, seq }: SpanRecord & CallFacts): Omit<Details, "attributes"> {
  return { name: `${operation} ${tool}`, spanId: spanId(kind, `${id}/${seq}`), parentId: spanId("call", id) };
}

function callAttributes(call: CallFacts): Attributes {
  return {
    "gen_ai.tool.name": call.tool,
    "gen_ai.tool.call.id": call.providerId || call.id,
    "belay.call.id": call.id,
    "belay.call.status": call.status,
    "belay.call.found_by": call.kind === "undo" ? undefined : call.foundBy,
    "belay.settlement.state": call.settlement,
    "belay.settlement.effect": call.effect,
  };
}

/** A model that an app has written itself may name no provider. */
function modelAttributes({ provider = "", model }: { provider?: string; model: string }): Attributes {
  const known = PROVIDERS.find(([prefix]) => `${provider}.`.startsWith(`${prefix}.`));
  return { "gen_ai.provider.name": known?.[1] ?? provider.split(".")[0], "gen_ai.request.model": model };
}

function usageAttributes(usage: Partial<Usage>): Attributes {
  return {
    "gen_ai.usage.input_tokens": usage.inputTokens,
    "gen_ai.usage.output_tokens": usage.outputTokens,
    "gen_ai.usage.cache_read.input_tokens": usage.cachedInputTokens,
    "gen_ai.usage.cache_write.input_tokens": usage.cacheWriteTokens,
    "gen_ai.usage.reasoning.output_tokens": usage.reasoningTokens,
    "belay.usage.cost": { double: usage.cost },
    "belay.usage.complete": usage.complete,
  };
}
