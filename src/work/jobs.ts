// One attempt at a job.
import { hasExpired } from "../core/erase.ts";
import type { WorkResult } from "../core/outcomes.ts";
import { findRun } from "../core/runs/read.ts";
import type { Job } from "../core/state.ts";
import { childName } from "../core/sub-agents/names.ts";
import { count } from "../protocol/json.ts";
import type { Usage } from "../protocol/shapes/usage.ts";
import type { PeerAnswer, WorkContext } from "./context.ts";
import { hookContext, principalOf } from "./hooks.ts";
import { endRemoteSession } from "./sources.ts";
import { deliverStop, passOnUndo, PEER_TIMEOUT_MS } from "./sub-agents.ts";
import { withTimeout } from "./timeout.ts";

const DONE: WorkResult = { type: "jobEnded", done: true };

export async function runJob(ctx: WorkContext, { kind, id, undo }: Job, signal: AbortSignal): Promise<WorkResult> {
  switch (kind) {
    case "lookUp":
      return lookUpUsage(ctx, id, signal);
    case "windDownChild":
      await withTimeout(ctx.clock, PEER_TIMEOUT_MS, signal, () => deliverStop(ctx, id));
      return DONE;
    case "eraseChild": {
      if (undo) await passOnUndo(ctx, id, undo, signal);
      const erase = (): Promise<PeerAnswer> => ctx.sendToPeer(childName(id), { type: "destroy" });
      const { erasing } = await withTimeout(ctx.clock, PEER_TIMEOUT_MS, signal, erase);
      return { type: "jobEnded", done: !erasing };
    }
    case "endRemoteSession":
      return { type: "jobEnded", done: await endRemoteSession(ctx, id, signal) };
    case "load":
      // A factory that fails is tried again by the next run, whose result can also say why.
      await ctx.loadAgent().catch((error: unknown) => ctx.warn("agent.failed", {}, error));
      // Retention erases an expired session when this job ends, and an input that is being screened may yet keep it.
      if (hasExpired(ctx.state, ctx.clock.now())) await ctx.screener?.idle();
      return DONE;
  }
}

async function lookUpUsage(ctx: WorkContext, chargeId: string, signal: AbortSignal): Promise<WorkResult> {
  const agent = await ctx.loadAgent();
  const { settleUsage, timeouts } = agent;
  const { generationId, runId } = ctx.state.get(`charge/${chargeId}`) ?? {};
  const run = findRun(ctx.state, runId);
  if (!settleUsage || !generationId || !run) return DONE;

  try {
    const found = await withTimeout(ctx.clock, timeouts.stepMs, signal, (inner) =>
      settleUsage(generationId, hookContext(ctx, agent, principalOf(run), inner)),
    );
    if (found) return { type: "jobEnded", done: true, usage: readUsage(found) };
  } catch (error) {
    if (!signal.aborted) ctx.warn("usage.failed", { runId, requestId: chargeId }, error);
  }
  return { type: "jobEnded", done: false };
}

function readUsage(found: Omit<Usage, "complete">): Omit<Usage, "complete"> {
  const [inputTokens, outputTokens] = [count(found.inputTokens), count(found.outputTokens)];
  // Taken for zeros, a malformed answer would make the reply free.
  if (inputTokens === undefined || outputTokens === undefined) {
    throw new TypeError("settleUsage must return inputTokens and outputTokens.");
  }
  return {
    inputTokens,
    outputTokens,
    cachedInputTokens: count(found.cachedInputTokens),
    cacheWriteTokens: count(found.cacheWriteTokens),
    reasoningTokens: count(found.reasoningTokens),
    cost: count(found.cost),
  };
}
