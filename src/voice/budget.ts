import type { LoadedAgent, WorkContext } from "../work/context.ts";
import { isSpent } from "../work/sub-agents.ts";
import type { ConnectionContext } from "./context.ts";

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

/** Ends the conversation if it has no budget or no round left for a reply that reads about this many tokens. */
export async function endIfSpent(connection: ConnectionContext, tokens: number): Promise<void> {
  const { ctx, conversation, model, signal, end, fail } = connection;
  const hasRoom = await conversation
    .refreshLimits()
    .then(() => hasRoomForReply(ctx, conversation.limits.agent, { modelId: model.modelId, tokens }, signal))
    .catch(fail);
  if (signal.aborted) return;
  const rounds = ctx.state.head.active?.rounds ?? 0;
  if (!hasRoom) end({ kind: "over", stopReason: "budget" });
  else if (rounds >= conversation.limits.maxRounds) end({ kind: "over", stopReason: "max_rounds" });
}
