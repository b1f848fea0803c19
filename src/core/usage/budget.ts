import type { Allowance, Budget } from "../../protocol/billing.ts";
import type { Head } from "../state.ts";
import type { UsageTotals } from "./records.ts";

/** Whether the agent's budget is used up, or that of the token which sent the active run. */
export function isOverBudget({ totals, active }: Head, budget: Budget = {}): boolean {
  if (exceeds(totals, budget.session)) return true;
  return !!active && (exceeds(active.totals, budget.run) || exceeds(totals, active.budget));
}

function exceeds({ usage, estimate, gateCost }: UsageTotals, allowance: Allowance = {}): boolean {
  const { tokens = Infinity, cost = Infinity } = allowance;
  const spentTokens = usage.inputTokens + usage.outputTokens + estimate.tokens;
  return spentTokens >= tokens || (usage.cost ?? 0) + estimate.cost + gateCost >= cost;
}
