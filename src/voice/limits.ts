// What bounds a conversation. The context can change during one, and the agent with it.
import type { Live } from "../agent/options.ts";
import type { LoadedAgent } from "../work/context.ts";

export interface LiveLimits {
  maxRounds: number;
  silenceMs: number;
  awayMs: number;
}

export type CurrentLimits = LiveLimits & { agent: LoadedAgent };

/** What `live()` returns. */
export type LimitedLive = Live & { limits: LiveLimits };

/** An agent that has lost its `live` option leaves those limits as they were. */
export function limitsOf(agent: LoadedAgent, before: LiveLimits): CurrentLimits {
  return { ...before, ...(agent.live as LimitedLive | undefined)?.limits, agent };
}
