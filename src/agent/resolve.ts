import { checkAgent } from "./check.ts";
import type { AgentOptions, Timeouts } from "./options.ts";

/** An agent's options, checked, with the defaults filled in. */
export interface Agent extends AgentOptions {
  maxRounds: number;
  timeouts: Timeouts;
}

export function resolve(options: AgentOptions): Agent {
  checkAgent(options);
  const { maxRounds = 25 } = options;
  const { firstChunkMs = 120_000, idleMs = 60_000, stepMs = 30_000, approvalMs = 86_400_000 } = options.timeouts ?? {};
  return { ...options, maxRounds, timeouts: { firstChunkMs, idleMs, stepMs, approvalMs } };
}

/** Caps a duration at a century, so that a time computed from it can be stored: JSON has no infinity. */
export function storable(ms: number): number {
  return Math.min(Math.ceil(ms), 100 * 365 * 86_400_000);
}
