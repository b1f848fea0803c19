import type { Allowance, Budget } from "../../protocol/billing.ts";
import type { RunRecord } from "../runs/records.ts";
import type { Head } from "../state.ts";
import type { UsageTotals } from "./records.ts";

/** Whether the agent's budget is used up, or that of the token which sent this run. */
export function isOverBudget(
  { totals, active }: Head,
  budget: Budget = {},
  run: RunRecord | undefined = active,
): boolean {
  if (exceeds(totals, budget.session)) return true;
  return !!run && (exceeds(run.totals, budget.run) || exceeds(totals, run.budget));
}

function exceeds({ usage, estimate, gateCost }: UsageTotals, allowance: Allowance = {}): boolean {
  const { tokens = Infinity, cost = Infinity } = allowance;
  const spentTokens = usage.inputTokens + usage.outputTokens + estimate.tokens;
  return spentTokens >= tokens || (usage.cost ?? 0) + estimate.cost + gateCost >= cost;
}
