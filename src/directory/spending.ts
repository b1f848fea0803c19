// Adding up usage, together with what budgets assume where a provider has not reported.
import type { Spending } from "../core/filing/records.ts";
import { addSpending } from "../core/usage/ledger.ts";
import { addRounded } from "../core/usage/prices.ts";

/** What gates cost is kept under this name, in place of a model's. */
export const GATE = "/gate";

export function sumOf(all: Iterable<Spending>): Spending {
  let sum: Spending = { usage: { inputTokens: 0, outputTokens: 0 }, unknown: 0, estimate: { tokens: 0, cost: 0 } };
  for (const spending of all) sum = plus(sum, spending);
  return sum;
}

/** With a `sign` of -1, this subtracts. */
export function plus(a: Spending, b: Spending, sign: 1 | -1 = 1): Spending {
  const sum = { usage: { ...a.usage }, unknown: a.unknown, estimate: { ...a.estimate } };
  addSpending(sum, b, sign);
  return sum;
}

/** What counts against a budget. */
export function amountOf({ usage, estimate }: Spending): { tokens: number; cost: number } {
  return {
    tokens: usage.inputTokens + usage.outputTokens + estimate.tokens,
    cost: addRounded(usage.cost ?? 0, estimate.cost),
  };
}

/** The UTC day of a time, as `2026-01-31`. */
export function dayOf(time: number | string): string {
  return new Date(time).toISOString().slice(0, 10);
}
