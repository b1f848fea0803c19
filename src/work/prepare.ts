// All that comes before a model request: the run's limits, the instructions and tools, and a prompt that fits.
import type { LanguageModelV4Prompt } from "@ai-sdk/provider";
import { fits, MAX_PROMPT, tokensIn, totalOf } from "../core/history/size.ts";
import { summaryOf } from "../core/history/tree.ts";
import { isLeftOut, nextStart } from "../core/history/window.ts";
import type { NextStep, WorkResult } from "../core/outcomes.ts";
import type { ActiveRun } from "../core/runs/records.ts";
import { count } from "../protocol/json.ts";
import { AgentFailure } from "./agents.ts";
import { planDescription, planSummary, summaryMessages } from "./auxiliary.ts";
import type { LoadedAgent, WorkContext } from "./context.ts";
import { hookContext, principalOf } from "./hooks.ts";
import { randomId } from "./ids.ts";
import { imageKeyOf, isImage, promptOf } from "./prompt.ts";
import type { ReadyRequest, RequestPlan } from "./request.ts";
import { isSpent } from "./sub-agents.ts";
import { HOOK_TIMEOUT_MS, withTimeout } from "./timeout.ts";
import { type ToolSet, toolSetOf } from "./tool-set.ts";

export async function prepare(
  ctx: WorkContext,
  run: ActiveRun,
  signal: AbortSignal,
): Promise<{ result: WorkResult; ready?: ReadyRequest }> {
  const agent = await ctx.loadAgent();
  signal.throwIfAborted();
  const plan = (await checkLimits(ctx, agent, run, signal)) ?? (await planRequest(ctx, agent, run, signal));
  if ("kind" in plan) return { result: { type: "prepared", next: plan } };
  const { purpose, tokens, model, seq } = plan;
  const price = agent.prices?.[model.modelId];
  const request = { id: randomId(), purpose, provider: model.provider, model: model.modelId, tokens, price };
  return {
    result: { type: "prepared", next: { kind: "request", request, seq } },
    ready: { ...plan, kind: "request", agent },
  };
}

/** What the model is told before the conversation. */
export async function instructionsAndTools(
  ctx: WorkContext,
  agent: LoadedAgent,
  run: ActiveRun,
  signal: AbortSignal,
): Promise<{ instructions: string; tools: ToolSet }> {
  const { instructions: given = "" } = agent;
  const who = principalOf(run);
  const [instructions, tools] = await Promise.all([
    typeof given === "string"
      ? given
      : withTimeout(HOOK_TIMEOUT_MS, signal, (inner) => given(hookContext(ctx, agent, who, inner))),
    toolSetOf(ctx, agent, who, signal),
  ]);
  if (typeof instructions !== "string") throw new TypeError("instructions: Expected the function to return a string.");
  return { instructions: instructions.toWellFormed(), tools };
}

async function checkLimits(
  ctx: WorkContext,
  agent: LoadedAgent,
  run: ActiveRun,
  signal: AbortSignal,
): Promise<NextStep | undefined> {
  if (await isSpent(ctx, agent)) return { kind: "end", stopReason: "budget" };
  if (run.rounds < agent.maxRounds + run.extraRounds) return undefined;
  const ask = (inner: AbortSignal): unknown => agent.onMaxRounds?.(hookContext(ctx, agent, principalOf(run), inner));
  const granted = await withTimeout(HOOK_TIMEOUT_MS, signal, ask).catch((error: unknown) => {
    throw new AgentFailure("agent_error", "onMaxRounds", error);
  });
  const rounds = Math.floor(count(granted) ?? 0);
  return rounds ? { kind: "extend", rounds } : { kind: "end", stopReason: "max_rounds" };
}

async function planRequest(
  ctx: WorkContext,
  agent: LoadedAgent,
  run: ActiveRun,
  signal: AbortSignal,
): Promise<RequestPlan | NextStep> {
  const { state } = ctx;
  const { model, describeImages } = agent;
  const { instructions, tools } = await instructionsAndTools(ctx, agent, run, signal);
  signal.throwIfAborted();
  const { tooLong, plain } = run.attempt;
  const { depth } = run.node;
  const window = plain ? { ...run.node.window, plainBefore: depth } : run.node.window;
  const summary = summaryOf(state, window);
  const opening: LanguageModelV4Prompt = instructions.trim() ? [{ role: "system", content: instructions }] : [];
  opening.push(...summaryMessages(summary));

  const maxTokens = Math.min(agent.contextWindow ?? Infinity, MAX_PROMPT.tokens, (tooLong?.tokens ?? Infinity) - 1);
  const fixedTokens = tokensIn(opening) + tools.tokens;
  const room = { ...MAX_PROMPT, tokens: maxTokens - fixedTokens };
  const segments = ctx.transcript.read({ leafId: run.id, window, model, maxSize: MAX_PROMPT });
  const size = totalOf(segments);
  if (!fits(size, room)) {
    const to = nextStart(segments, room);
    const leftOut = to ? segments.filter((segment) => isLeftOut(segment, to)) : [];
    if (to) return agent.summarize ? planSummary(agent, summary, leftOut, to, maxTokens) : { kind: "trim", to };
    if (tooLong && size.tokens + fixedTokens >= tooLong.tokens) {
      return { kind: "end", stopReason: "error", error: { code: "model_error", message: tooLong.message } };
    }
  }

  const filesFrom = window.plainBefore ?? 0;
  if (describeImages) {
    const images = segments.flatMap((segment) =>
      segment.depth < filesFrom
        ? []
        : segment.files.filter(isImage).map((image) => ({ image, key: imageKeyOf(segment, image) })),
    );
    const next = images.find(({ key }) => state.get(`description/${key}`) === undefined);
    if (next) return planDescription(state, describeImages, next.image, next.key);
  }
  const prompt = opening.concat(promptOf(state, segments, { filesFrom, describesImages: !!describeImages }));
  return {
    purpose: { kind: "reply", refusable: segments.some((segment) => segment.refusable && segment.depth < depth) },
    model,
    options: { ...agent.modelSettings, prompt, tools: tools.specs.length ? tools.specs : undefined },
    tokens: size.tokens + fixedTokens,
    tools: tools.byName,
    seq: state.head.seq,
  };
}
