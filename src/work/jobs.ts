import { childName } from "../core/sub-agents/parent.ts";
import type { Result } from "../core/inputs.ts";
import { findRun } from "../core/read.ts";
import type { Errand } from "../core/records.ts";
import { count } from "../protocol/json.ts";
import type { Usage } from "../protocol/shapes.ts";
import { deliverStop, PEER_MS } from "./sub-agents.ts";
import { withTimeout } from "./timeout.ts";
import { hookFor, type WorkContext } from "./context.ts";

const DONE: Result = { type: "errandDone", done: true };

export async function runErrand(ctx: WorkContext, { kind, id }: Errand, signal: AbortSignal): Promise<Result> {
  switch (kind) {
    case "lookUp":
      return lookUp(ctx, id, signal);
    case "windDownChild":
      await withTimeout(PEER_MS, signal, () => deliverStop(ctx, id));
      return DONE;
    case "eraseChild":
      await withTimeout(PEER_MS, signal, () => ctx.tell(childName(id), { type: "destroy" }));
      return DONE;
    case "load":
      // A factory that fails is tried again by the next run, which can also say so.
      await ctx.agents.get().catch((error: unknown) => ctx.warn("agent.failed", {}, error));
      return DONE;
  }
}

async function lookUp(ctx: WorkContext, id: string, signal: AbortSignal): Promise<Result> {
  const { settleUsage, timeouts } = await ctx.agents.get();
  const { generationId, runId } = ctx.state.get(`charge/${id}`) ?? {};
  const run = findRun(ctx.state, runId);
  if (!settleUsage || !generationId || !run) return DONE;

  const who = { runId: run.id, caller: run.caller };
  try {
    const found = await withTimeout(timeouts.stepMs, signal, (inner) =>
      settleUsage(generationId, hookFor(ctx, who, inner)),
    );
    if (found) return { type: "errandDone", done: true, usage: readUsage(found) };
  } catch (error) {
    if (!signal.aborted) ctx.warn("usage.failed", { runId, requestId: id }, error);
  }
  return { type: "errandDone", done: false };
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
