// Makes a model request that has been prepared, and reads its reply.
import type { LanguageModelV4, LanguageModelV4CallOptions } from "@ai-sdk/provider";
import type { ModelReply, NewCall, WorkResult } from "../core/outcomes.ts";
import type { ActiveRun, ModelRequest } from "../core/runs/records.ts";
import { deref } from "../core/read.ts";
import { replyView } from "../core/runs/view.ts";
import { idPrefix } from "../core/sub-agents/names.ts";
import type { Draft } from "../model/draft.ts";
import { type AskedCall, partsOf } from "../model/reply.ts";
import { type Finish, streamReply } from "../model/request.ts";
import type { Warning } from "../model/warnings.ts";
import { messageOf } from "../protocol/errors.ts";
import { checkDepth, type Json, toJson } from "../protocol/json.ts";
import { parseAnswer } from "../protocol/output-schema.ts";
import { createValidator } from "../tools/json-schema.ts";
import type { LoadedAgent, WorkContext } from "./context.ts";
import { randomId } from "./ids.ts";
import type { ToolsByName } from "./tool-set.ts";

/** What to ask of which model, and why. */
export interface RequestPlan extends Pick<ModelRequest, "purpose" | "tokens"> {
  model: LanguageModelV4;
  options: LanguageModelV4CallOptions;
  tools?: ToolsByName;
  /** The size of the files in its prompt. */
  bytes?: number;
}

export interface ReadyRequest extends RequestPlan {
  kind: "request";
  agent: LoadedAgent;
}

export async function request(
  ctx: WorkContext,
  { run, request: { id, purpose } }: { run: ActiveRun; request: ModelRequest },
  { agent, model, options, tools = new Map() }: ReadyRequest,
  signal: AbortSignal,
): Promise<WorkResult> {
  const readers = { runId: run.id, round: run.rounds + 1, isPrivate: (name: string) => isPrivate(tools, name) };
  const draft = ctx.openDraft(id, purpose.kind === "reply" ? readers : undefined);
  const cache = purpose.kind === "reply" && agent.promptCaching !== false;
  const onWarning = (warning: Warning): void =>
    ctx.warn("request.warning", { runId: run.id, requestId: id, ...warning });
  const { clock } = ctx;
  const end = await streamReply({ model, options, timeouts: agent.timeouts, clock, cache, onWarning }, draft, signal);
  if ("failure" in end) {
    ctx.warn(
      "request.failed",
      { runId: run.id, requestId: id, kind: end.failure.kind, status: end.failure.status },
      end.failure,
    );
    return { type: "requestFailed", failure: end.failure };
  }
  const reply = replyOf(ctx, tools, draft, end);
  const schema = deref(ctx.state, run.outputSchema);
  const isAnswer = schema && purpose.kind === "reply" && !reply.calls.length;
  return { type: "replied", reply: isAnswer ? { ...reply, fault: faultIn(replyView(reply).text, schema) } : reply };
}

/** Why a final reply does not fit its schema, or nothing if it does. */
function faultIn(text: string, schema: object): string | undefined {
  let answer: Json;
  try {
    answer = toJson(parseAnswer(text));
  } catch (error) {
    return `It is not JSON. ${messageOf(error)}`;
  }
  try {
    return createValidator(schema, "answer")(answer) || undefined;
  } catch (error) {
    // A schema can refer to itself without end. The reply has been paid for, and must still be recorded.
    return `It could not be checked against the schema. ${messageOf(error)}`;
  }
}

export function replyOf(ctx: WorkContext, tools: ToolsByName, draft: Draft, end: Finish): ModelReply {
  const calls: NewCall[] = [];
  const parts = partsOf(draft, (asked) => {
    const call = newCall(ctx, tools, asked);
    calls.push(call);
    return call.id;
  });
  const { generationId, usage = { inputTokens: 0, outputTokens: 0, complete: false } } = draft;
  return { ...end, parts, calls, generationId, usage };
}

/** Arguments for a tool that nobody knows may have been meant for a private one. */
export function isPrivate(tools: ToolsByName, name: string): boolean {
  return !tools.has(name) || !!tools.get(name)?.tool.private;
}

function newCall(ctx: WorkContext, tools: ToolsByName, { tool, input, malformed }: AskedCall): NewCall {
  const found = tools.get(tool);
  const call = {
    id: idPrefix(ctx.state) + randomId(),
    tool,
    input,
    source: found?.source,
    private: ctx.state.head.lineage?.private || isPrivate(tools, tool) || undefined,
  };
  try {
    checkDepth(input, ctx.limits.jsonDepth);
  } catch (error) {
    return { ...call, input: null, traits: { error: messageOf(error) } };
  }
  if (!found) return { ...call, traits: { error: `There is no tool named ${JSON.stringify(tool)}.` } };
  return { ...call, traits: malformed ? { error: "The arguments are not valid JSON." } : found.traits };
}
