// Adding up usage, together with what budgets assume where a provider has not reported.
import type { Spending } from "../core/filing/records.ts";
import { COUNTS } from "../core/usage/ledger.ts";
import { addRounded } from "../core/usage/prices.ts";

export function sumOf(all: Iterable<Spending>): Spending {
  let sum: Spending = { usage: { inputTokens: 0, outputTokens: 0 }, unknown: 0, estimate: { tokens: 0, cost: 0 } };
  for (const spending of all) sum = plus(sum, spending);
  return sum;
}

/** With a `sign` of -1, this subtracts. */
export function plus(a: Spending, b: Spending, sign: 1 | -1 = 1): Spending {
  const usage = { ...a.usage };
  for (const name of COUNTS) {
    const count = b.usage[name];
    if (count !== undefined) usage[name] = addRounded(usage[name] ?? 0, sign * count);
  }
  const tokens = a.estimate.tokens + sign * b.estimate.tokens;
  const cost = addRounded(a.estimate.cost, sign * b.estimate.cost);
  return { usage, unknown: a.unknown + sign * b.unknown, estimate: { tokens, cost } };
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
