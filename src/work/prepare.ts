// All that comes before a model request: the limits, the tools on offer, and a prompt that fits.
import type { LanguageModelV4, LanguageModelV4CallOptions, LanguageModelV4Prompt } from "@ai-sdk/provider";
import type { Agent } from "../agent/resolve.ts";
import type { Next } from "../core/inputs.ts";
import type { ActiveRun, ModelRequest } from "../core/records.ts";
import { cutFor, fits, isLeftOut, LARGEST_PROMPT, totalOf } from "../core/history/window.ts";
import { count } from "../protocol/json.ts";
import { Broken } from "./agents.ts";
import { describing, summarizing, summaryMessages } from "./auxiliary.ts";
import { isImage, promptOf, sightingOf } from "./prompt.ts";
import { type Catalog, type Offer, offerOf } from "./tool-set.ts";
import { isSpent } from "./sub-agents.ts";
import { tokensIn } from "./transcript.ts";
import { HOOK_MS, withTimeout } from "./timeout.ts";
import { hookFor, randomId, type WorkContext } from "./context.ts";

/** A request that is ready to be made. */
export interface Plan {
  purpose: ModelRequest["purpose"];
  model: LanguageModelV4;
  options: LanguageModelV4CallOptions;
  tokens: number;
  catalog?: Catalog;
  seq?: number;
}

export type ReadyRequest = Plan & { agent: Agent };

export async function prepare(
  ctx: WorkContext,
  run: ActiveRun,
  signal: AbortSignal,
): Promise<{ next: Next; ready?: ReadyRequest }> {
  const agent = await ctx.agents.get();
  signal.throwIfAborted();
  const plan = (await checkLimits(ctx, agent, run, signal)) ?? (await planRequest(ctx, agent, run, signal));
  if ("kind" in plan) return { next: plan };
  const { purpose, tokens, model, seq } = plan;
  const price = agent.prices?.[model.modelId];
  const request = { id: randomId(), purpose, provider: model.provider, model: model.modelId, tokens, price };
  return { next: { kind: "request", request, seq }, ready: { ...plan, agent } };
}

async function checkLimits(
  ctx: WorkContext,
  agent: Agent,
  run: ActiveRun,
  signal: AbortSignal,
): Promise<Next | undefined> {
  if (await isSpent(ctx, agent)) return { kind: "end", stopReason: "budget" };
  if (run.rounds < agent.maxRounds + run.extraRounds) return undefined;
  const granted = await withTimeout(HOOK_MS, signal, (inner) => agent.onMaxRounds?.(hookOf(ctx, run, inner))).catch(
    (error: unknown) => Promise.reject(new Broken("agent_error", "onMaxRounds", error)),
  );
  const rounds = Math.floor(count(granted) ?? 0);
  return rounds ? { kind: "extend", rounds } : { kind: "end", stopReason: "max_rounds" };
}

/** What the model is told before the conversation. */
export async function briefing(
  ctx: WorkContext,
  agent: Agent,
  run: ActiveRun,
  signal: AbortSignal,
): Promise<Offer & { instructions: string }> {
  const { instructions: given = "" } = agent;
  const [instructions, offer] = await Promise.all([
    typeof given === "string" ? given : withTimeout(HOOK_MS, signal, (inner) => given(hookOf(ctx, run, inner))),
    offerOf(ctx, agent, { runId: run.id, caller: run.caller }, signal),
  ]);
  return { ...offer, instructions: instructions.toWellFormed() };
}

async function planRequest(ctx: WorkContext, agent: Agent, run: ActiveRun, signal: AbortSignal): Promise<Plan | Next> {
  const { state } = ctx;
  const { model, describeImages } = agent;
  const { instructions, catalog, tools, toolTokens } = await briefing(ctx, agent, run, signal);
  signal.throwIfAborted();
  const opening: LanguageModelV4Prompt = instructions.trim() ? [{ role: "system", content: instructions }] : [];
  opening.push(...summaryMessages(state));

  const { tooLong, plain } = run.attempt;
  const most = Math.min(agent.contextWindow ?? Infinity, LARGEST_PROMPT.tokens, (tooLong?.tokens ?? Infinity) - 1);
  const fixed = tokensIn(opening) + toolTokens;
  const room = { ...LARGEST_PROMPT, tokens: most - fixed };
  const passages = ctx.transcript.read(model, LARGEST_PROMPT);
  const size = totalOf(passages);
  if (!fits(size, room)) {
    const to = cutFor(passages, room);
    const dropped = to ? passages.filter((passage) => isLeftOut(passage, to)) : [];
    if (to) return agent.summarize ? summarizing(state, agent, dropped, to, most) : { kind: "trim", to };
    if (tooLong && size.tokens + fixed >= tooLong.tokens) {
      return { kind: "end", stopReason: "error", error: { code: "model_error", message: tooLong.message } };
    }
  }

  const fromTurn = plain ? run.turn : (state.head.window.plainBefore ?? 0);
  const withFiles = passages.filter(({ files, turn }) => files.length && turn >= fromTurn);
  if (describeImages) {
    const images = withFiles.flatMap((passage) =>
      passage.files.filter(isImage).map((image) => ({ image, sighting: sightingOf(passage, image) })),
    );
    const unseen = images.find(({ sighting }) => state.get(`description/${sighting}`) === undefined);
    if (unseen) return describing(state, describeImages, unseen.image, unseen.sighting);
  }
  const prompt = opening.concat(promptOf(state, passages, { fromTurn, described: !!describeImages }));
  return {
    purpose: { kind: "reply", refusable: passages.some(({ refusable, turn }) => refusable && turn < run.turn) },
    model,
    options: { ...agent.modelSettings, prompt, tools: tools.length ? tools : undefined },
    tokens: size.tokens + fixed,
    catalog,
    seq: state.head.seq,
  };
}

function hookOf(ctx: WorkContext, run: ActiveRun, signal: AbortSignal): ReturnType<typeof hookFor> {
  return hookFor(ctx, { runId: run.id, caller: run.caller }, signal);
}
