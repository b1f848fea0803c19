// All that comes before a model request: the run's limits, the instructions and tools, and a prompt that fits.
import type { NextStep, WorkResult } from "../core/outcomes.ts";
import { deref } from "../core/read.ts";
import type { ActiveRun } from "../core/runs/records.ts";
import { copy, count } from "../protocol/json.ts";
import { AgentFailure } from "./agents.ts";
import type { LoadedAgent, WorkContext } from "./context.ts";
import { hookContext, principalOf } from "./hooks.ts";
import { randomId } from "./ids.ts";
import { isLarge, waitForTurn } from "./large-requests.ts";
import { planRequest, type RoundSetup } from "./plan.ts";
import type { ReadyRequest } from "./request.ts";
import { mergeSettings, onlyActive, roundOptionsOf } from "./round-options.ts";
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
  const plan =
    (await checkLimits(ctx, agent, run, signal)) ?? planRequest(ctx, run, await setUpRound(ctx, agent, run, signal));
  if ("kind" in plan) return { result: { type: "prepared", next: plan } };
  const { purpose, tokens, model, bytes = 0 } = plan;
  const { seq } = ctx.state.head;
  if (isLarge(bytes)) await waitForTurn(ctx.address, bytes, signal);
  const price = agent.prices?.[model.modelId];
  const { maxOutputTokens } = plan.options;
  if (ctx.directory && !(await ctx.directory.reserve({ tokens, price, maxOutputTokens }, signal))) {
    // The reply may cost far less than its summary, and can do without it.
    const next: NextStep = purpose.kind === "summary" ? { kind: "skipSummary" } : { kind: "end", stopReason: "budget" };
    return { result: { type: "prepared", next } };
  }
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
      : withTimeout(ctx.clock, HOOK_TIMEOUT_MS, signal, (inner) => given(hookContext(ctx, agent, who, inner))),
    toolSetOf(ctx, agent, who, signal),
  ]);
  if (typeof instructions !== "string") throw new TypeError("instructions: Expected the function to return a string.");
  const whole = [instructions, ...(tools.instructions ?? [])].filter(Boolean).join("\n\n");
  return { instructions: whole.toWellFormed(), tools };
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
  const granted = await withTimeout(ctx.clock, HOOK_TIMEOUT_MS, signal, ask).catch((error: unknown) => {
    throw new AgentFailure("agent_error", "onMaxRounds", error);
  });
  const rounds = Math.floor(count(granted) ?? 0);
  return rounds ? { kind: "extend", rounds } : { kind: "end", stopReason: "max_rounds" };
}

async function setUpRound(
  ctx: WorkContext,
  agent: LoadedAgent,
  run: ActiveRun,
  signal: AbortSignal,
): Promise<RoundSetup> {
  const [{ instructions, tools }, round] = await Promise.all([
    instructionsAndTools(ctx, agent, run, signal),
    roundOptionsOf(ctx, agent, run, signal),
  ]);
  signal.throwIfAborted();
  const first = round.model ?? agent.model;
  const models = [first, ...(agent.fallbackModels || [])];
  // A deploy may have removed the model that the run had fallen back to.
  const model = models[run.modelIndex ?? 0] ?? first;
  const schema = run.formatRefused ? undefined : copy(deref(ctx.state, run.outputSchema));
  const settings = mergeSettings(agent.modelSettings, round.modelSettings);
  return {
    agent,
    model,
    models: models.length,
    instructions,
    tools: onlyActive(tools, round.activeTools),
    settings: schema ? { ...settings, responseFormat: { type: "json", schema } } : settings,
  };
}
