// The ledger: every model request is charged to its run and to the session, whether or not it finished.
import type { Price } from "../../protocol/billing.ts";
import type { Usage } from "../../protocol/shapes/usage.ts";
import type { Change } from "../change.ts";
import type { Spending } from "../filing/records.ts";
import { addJob } from "../jobs.ts";
import { findRun } from "../runs/read.ts";
import type { DraftRecord, ModelRequest } from "../runs/records.ts";
import type { RequestEnding } from "../traces/records.ts";
import { addRounded, ASSUMED_PRICE, CHARS_PER_TOKEN, costOf, priced } from "./prices.ts";
import type { Charge, Estimate, UsageTotals } from "./records.ts";

const COUNTS = [
  "inputTokens",
  "outputTokens",
  "cachedInputTokens",
  "cacheWriteTokens",
  "reasoningTokens",
  "cost",
] as const;

export function emptyTotals(): UsageTotals {
  return { usage: { inputTokens: 0, outputTokens: 0 }, unknown: 0, estimate: { tokens: 0, cost: 0 }, gateCost: 0 };
}

export function usageOf(totals: Pick<UsageTotals, "usage" | "unknown">): Usage {
  return { ...totals.usage, complete: totals.unknown === 0 };
}

/** Charges for a request that has ended, with whatever is known of its usage, and returns that usage. */
export function chargeRequest(
  change: Change,
  runId: string,
  request: ModelRequest,
  known: Partial<Pick<DraftRecord, "usage" | "generationId" | "chars">> & RequestEnding = {},
): Usage {
  const { id, provider, model, price, tokens } = request;
  const { generationId, chars = 0 } = known;
  const usage = priced(known.usage ?? { inputTokens: 0, outputTokens: 0, complete: false }, price);
  const estimate = usage.complete ? undefined : estimateRest(usage, tokens, chars, price);
  recordCharge(change, { id, runId, provider, model, generationId, usage, estimate, price });
  change.tracing?.endRequestSpan(change, runId, request, { ...known, usage });
  // A voice reply's id comes from another provider than the one that `settleUsage` asks.
  const canLookUp = generationId && change.head.traits?.settleUsage && change.head.active?.kind !== "voice";
  if (estimate && canLookUp) addJob(change, "lookUp", id);
  return usage;
}

/** Replaces a cut reply's charge with what the provider has said since. */
export function settleCharge(change: Change, id: string, usage: Omit<Usage, "complete">): void {
  const charge = change.get(`charge/${id}`);
  if (!charge) return;
  const { runId, provider, model, usage: earlier } = charge;
  const whole = priced({ ...usage, complete: true }, charge.price);
  recordCharge(change, { ...charge, usage: whole, estimate: undefined });
  change.tracing?.endSpan(change, findRun(change, runId), change.now, {
    kind: "lateUsage",
    id,
    provider,
    model,
    usage: whole,
    earlier,
  });
}

/** Enters a charge in the ledger, in place of an earlier one with its id. */
export function recordCharge(change: Change, charge: Charge, from?: "subAgent"): void {
  const { id, runId, provider, model, generationId, usage } = charge;
  const earlier = change.get(`charge/${id}`);
  for (const totals of totalsOf(change, runId)) {
    if (earlier) add(totals, earlier, -1);
    add(totals, charge, 1);
  }
  const estimate = usage.complete ? undefined : budgetedExtra(charge);
  const { filing } = change.head;
  const origin = filing && (from ?? (earlier && { replaces: earlier.seq ?? 0 }));
  const seq = change.emit({
    type: "usage.recorded",
    runId,
    id,
    provider,
    model,
    generationId,
    usage,
    estimate,
    origin,
  });
  if (earlier || !usage.complete)
    change.put(`charge/${id}`, usage.complete ? undefined : { ...charge, seq: filing && seq });
}

export function chargeGate(change: Change, runId: string, cost: number): void {
  for (const totals of totalsOf(change, runId)) totals.gateCost = addRounded(totals.gateCost, cost);
}

/** The session's totals and the run's, to edit in place. */
export function totalsOf(change: Change, runId: string): UsageTotals[] {
  const run = change.editRun(runId);
  return run ? [change.head.totals, run.totals] : [];
}

/** What an incomplete usage leaves out, going by the prompt's estimated tokens and the characters that arrived. */
function estimateRest(usage: Usage, promptTokens: number, replyChars: number, price: Price = ASSUMED_PRICE): Estimate {
  const inputTokens = usage.inputTokens ? 0 : promptTokens;
  const outputTokens = Math.max(Math.ceil(replyChars / CHARS_PER_TOKEN) - usage.outputTokens, 0);
  return { tokens: inputTokens + outputTokens, cost: costOf({ inputTokens, outputTokens }, price) };
}

/** What budgets add to a charge's usage: its estimate, and the assumed price of tokens that have no known cost. */
function budgetedExtra({ usage, estimate }: Charge): Estimate {
  const unpriced = usage.cost === undefined ? costOf(usage, ASSUMED_PRICE) : 0;
  return { tokens: estimate?.tokens ?? 0, cost: addRounded(unpriced, estimate?.cost ?? 0) };
}

function add(totals: UsageTotals, charge: Charge, sign: 1 | -1): void {
  const { usage } = charge;
  addSpending(totals, { usage, unknown: usage.complete ? 0 : 1, estimate: budgetedExtra(charge) }, sign);
}

/** Edits `totals` in place. With a `sign` of -1, it subtracts. */
export function addSpending(totals: Spending, { usage, unknown, estimate }: Spending, sign: 1 | -1): void {
  for (const name of COUNTS) {
    const count = usage[name];
    if (count !== undefined) totals.usage[name] = addRounded(totals.usage[name] ?? 0, sign * count);
  }
  totals.unknown += sign * unknown;
  totals.estimate.tokens += sign * estimate.tokens;
  totals.estimate.cost = addRounded(totals.estimate.cost, sign * estimate.cost);
}
