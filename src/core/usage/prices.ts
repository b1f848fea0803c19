import type { Price } from "../../protocol/billing.ts";
import type { Usage } from "../../protocol/shapes/usage.ts";

export const CHARS_PER_TOKEN = 4;

/** Where no price is known, a budget takes tokens to cost as much as a large model's, so that they are never free. */
export const ASSUMED_PRICE: Price = { input: 3, output: 15 };

/** The usage with a cost, if the provider reported none and the price is known. */
export function priced(usage: Usage, price: Price | undefined): Usage {
  return usage.cost === undefined && price ? { ...usage, cost: costOf(usage, price) } : usage;
}

export function costOf(usage: Omit<Usage, "complete">, price: Price): number {
  const { inputTokens, outputTokens, cachedInputTokens: read = 0, cacheWriteTokens: written = 0 } = usage;
  const perMillion =
    Math.max(inputTokens - read - written, 0) * price.input +
    read * (price.cachedInput ?? price.input) +
    written * (price.cacheWrite ?? price.input) +
    outputTokens * price.output;
  return addRounded(0, perMillion / 1e6);
}

/** Rounds the sum, so that a total shows no floating-point error after a charge is replaced. */
export function addRounded(a: number, b: number): number {
  return Number((a + b).toFixed(12));
}
