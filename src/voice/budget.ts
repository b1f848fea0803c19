import type { LoadedAgent, WorkContext } from "../work/context.ts";
import { isSpent } from "../work/sub-agents.ts";

/**
 * Whether every budget has room for one more reply, which reads about this many tokens. The provider begins replies by
 * itself, so the tenant's share is reserved one reply ahead.
 */
export async function hasRoomForReply(
  ctx: WorkContext,
  agent: LoadedAgent,
  { modelId, tokens }: { modelId: string; tokens: number },
  signal: AbortSignal,
): Promise<boolean> {
  if (await isSpent(ctx, agent)) return false;
  return ctx.directory?.reserve({ tokens, price: agent.prices?.[modelId] }, signal) ?? true;
}
