import type { Allowance, Budget, Price } from "../../protocol/billing.ts";
import type { Usage } from "../../protocol/shapes.ts";
import type { Change } from "../change.ts";
import type { Charge, DraftRecord, Head, ModelRequest, Tally } from "../records.ts";

const COUNTS = [
  "inputTokens",
  "outputTokens",
  "cachedInputTokens",
  "cacheWriteTokens",
  "reasoningTokens",
  "cost",
] as const;

export const CHARS_PER_TOKEN = 4;

export function emptyTally(): Tally {
  return { usage: { inputTokens: 0, outputTokens: 0 }, unknown: 0, guess: { tokens: 0, cost: 0 }, gateCost: 0 };
}

export function usageOf(tally: Tally): Usage {
  return { ...tally.usage, complete: tally.unknown === 0 };
}

/** Records a request that has ended, with whatever is known of its usage, and returns that usage. */
export function chargeRequest(
  change: Change,
  runId: string,
  { id, provider, model, price, tokens }: ModelRequest,
  known: Partial<Pick<DraftRecord, "usage" | "generationId" | "chars">> = {},
): Usage {
  const { generationId, chars = 0 } = known;
  const usage = priced(known.usage ?? { inputTokens: 0, outputTokens: 0, complete: false }, price);
  const missing = {
    inputTokens: usage.inputTokens ? 0 : tokens,
    outputTokens: Math.max(Math.ceil(chars / CHARS_PER_TOKEN) - usage.outputTokens, 0),
  };
  const guess = usage.complete
    ? undefined
    : { tokens: missing.inputTokens + missing.outputTokens, cost: costOf(missing, price ?? GUESSED_PRICE) };
  record(change, { id, runId, provider, model, generationId, usage, guess, price });
  // A live reply's id comes from another provider than the one that `settleUsage` asks.
  if (guess && generationId && change.head.traits?.settleUsage && !change.head.active?.live) {
    change.addErrand("lookUp", id);
  }
  return usage;
}

/** Replaces a cut reply's charge with what the provider has said since. */
export function settleCharge(change: Change, id: string, usage: Omit<Usage, "complete">): void {
  const charge = change.get(`charge/${id}`);
  if (!charge) return;
  record(change, { ...charge, usage: priced({ ...usage, complete: true }, charge.price), guess: undefined });
}

/** Enters a charge in the ledger, in place of an earlier one with its id. */
export function record(change: Change, charge: Charge): void {
  const { id, runId, provider, model, generationId, usage } = charge;
  const earlier = change.get(`charge/${id}`);
  for (const tally of talliesOf(change, runId)) {
    if (earlier) add(tally, earlier, -1);
    add(tally, charge, 1);
  }
  if (earlier || !usage.complete) change.put(`charge/${id}`, usage.complete ? undefined : charge);
  change.emit({ type: "usage.recorded", runId, id, provider, model, generationId, usage });
}

export function chargeGate(change: Change, runId: string, cost: number): void {
  for (const tally of talliesOf(change, runId)) tally.gateCost = sum(tally.gateCost, cost);
}

/** The session's tally and the run's, to edit in place. */
export function talliesOf(change: Change, runId: string): Tally[] {
  const run = change.editRun(runId);
  return run ? [change.head.tally, run.tally] : [];
}

/** Against the agent's budget, and that of the token which sent the run. */
export function isOverBudget({ tally, active }: Head, budget: Budget = {}): boolean {
  if (exceeds(tally, budget.session)) return true;
  return !!active && (exceeds(active.tally, budget.run) || exceeds(tally, active.budget));
}

/** With no price to go by, a budget takes tokens to be as dear as a large model's, so they are never free. */
const GUESSED_PRICE: Price = { input: 3, output: 15 };

function exceeds({ usage, guess, gateCost }: Tally, { tokens = Infinity, cost = Infinity }: Allowance = {}): boolean {
  return (
    usage.inputTokens + usage.outputTokens + guess.tokens >= tokens || (usage.cost ?? 0) + guess.cost + gateCost >= cost
  );
}

function priced(usage: Usage, price: Price | undefined): Usage {
  return usage.cost === undefined && price ? { ...usage, cost: costOf(usage, price) } : usage;
}

function costOf(usage: Omit<Usage, "complete">, price: Price): number {
  const { inputTokens, outputTokens, cachedInputTokens: read = 0, cacheWriteTokens: written = 0 } = usage;
  const perMillion =
    Math.max(inputTokens - read - written, 0) * price.input +
    read * (price.cachedInput ?? price.input) +
    written * (price.cacheWrite ?? price.input) +
    outputTokens * price.output;
  return sum(0, perMillion / 1e6);
}

function add(tally: Tally, { usage, guess }: Charge, sign: 1 | -1): void {
  for (const name of COUNTS) {
    const count = usage[name];
    if (count !== undefined) tally.usage[name] = sum(tally.usage[name] ?? 0, sign * count);
  }
  if (!usage.complete) tally.unknown += sign;
  tally.guess.tokens += sign * (guess?.tokens ?? 0);
  const unpriced = usage.cost === undefined ? costOf(usage, GUESSED_PRICE) : 0;
  tally.guess.cost = sum(tally.guess.cost, sign * (unpriced + (guess?.cost ?? 0)));
}

/** Rounded, so that a total shows no floating-point dust after a charge is replaced. */
function sum(a: number, b: number): number {
  return Number((a + b).toFixed(12));
}
