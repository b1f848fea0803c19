import type { Price } from "../../protocol/billing.ts";
import type { Usage } from "../../protocol/shapes/usage.ts";

/** What a budget assumes where the provider has not reported. */
export interface Estimate {
  tokens: number;
  cost: number;
}

/** One model request in the ledger. */
export interface Charge {
  id: string;
  runId: string;
  provider: string;
  model: string;
  generationId?: string;
  usage: Usage;
  /** Set while `usage` is incomplete. Budgets add it to `usage`. */
  estimate?: Estimate;
  price?: Price;
  /** The seq of its event. Only a session in a directory stores this. */
  seq?: number;
}

/** The sum of a run's charges, or of a session's. */
export interface UsageTotals {
  usage: Omit<Usage, "complete">;
  /** The number of charges that are incomplete, and of sub-agents that may still spend. */
  unknown: number;
  estimate: Estimate;
  gateCost: number;
}
