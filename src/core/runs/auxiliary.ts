// What becomes of a request on the way to a reply: a summary, or an image's description. The run goes on either way.
import type { Change } from "../change.ts";
import type { Failure, ModelReply } from "../outcomes.ts";
import { isBefore } from "../window/position.ts";
import { MAX_TRIES, retryDelayMs } from "./fallback.ts";
import type { ActiveRun, AuxiliaryPurpose, RunRecord } from "./records.ts";
import { takeStep } from "./rounds.ts";
import { replyView } from "./view.ts";

/** Summaries that fail take turns with this many limits on their output. */
export const SUMMARY_LIMITS = 4;

/**
 * Turns whose summary is refused this often are given up, or they would hold up every later summary. That is enough to
 * try each limit on the summary's output once with the refused runs, and once without.
 */
const MAX_SUMMARY_REFUSALS = 2 * SUMMARY_LIMITS;

export function auxiliaryReplied(change: Change, run: ActiveRun, purpose: AuxiliaryPurpose, reply: ModelReply): void {
  const text = replyView(reply).text.trim();
  if (purpose.kind === "image") {
    change.put(`description/${purpose.imageKey}`, text);
  } else if (text && reply.finishReason !== "length" && reply.finishReason !== "content-filter") {
    const key = `summary/${run.number}` as const;
    change.put(key, text);
    run.node.window.summary = { key, upTo: purpose.upTo };
  } else {
    summaryFailed(run, purpose, reply.finishReason === "content-filter");
  }
  goOn(run);
}

export function auxiliaryFailed(change: Change, run: ActiveRun, purpose: AuxiliaryPurpose, failure: Failure): void {
  if (failure.kind === "transient" && ++run.attempt.failures < MAX_TRIES) {
    return takeStep(run, { kind: "backoff", until: change.now + retryDelayMs(run.attempt.failures, failure) });
  }
  const wasRefused = failure.kind === "too_long" || (failure.kind === "invalid" && failure.status !== 404);
  if (purpose.kind === "summary") summaryFailed(run, purpose, wasRefused);
  else if (wasRefused) change.put(`description/${purpose.imageKey}`, "");
  else run.descriptionFailed = true;
  goOn(run);
}

/** The last good summary stays, and a later run tries these turns again. */
function summaryFailed(run: ActiveRun, { upTo }: AuxiliaryPurpose & { kind: "summary" }, wasRefused: boolean): void {
  const { window } = run.node;
  const start = { depth: window.depth, round: window.round };
  const summary = window.summary ?? { upTo: start };
  const refusals = wasRefused ? (summary.refusals ?? 0) + 1 : summary.refusals;
  // A repair asks for the summary of turns that may yet stay in the window. Only those that have left it are given up.
  const givesUp = (refusals ?? 0) >= MAX_SUMMARY_REFUSALS && isBefore(summary.upTo, start);
  window.summary = givesUp
    ? { key: summary.key, upTo: isBefore(start, upTo) ? start : upTo }
    : { ...summary, failures: (summary.failures ?? 0) + 1, refusals };
  run.summaryFailed = true;
}

/** If every run asked again for a summary that leaves too little of its budget, none would get its answer. */
export function spentBudgetOnSummary(run: RunRecord | undefined): boolean {
  return !!run?.askedForSummary && run.ended?.stopReason === "budget";
}

/** Has the run go without a new summary. The turns that leave its window wait for a later run. */
export function skipSummary(run: ActiveRun): void {
  const { window } = run.node;
  window.summary ??= { upTo: { depth: window.depth, round: window.round } };
  run.summaryFailed = true;
}

/** A run that gets a reply with no failed summary starts the count of refusals again. */
export function resetSummaryRefusals({ node: { window }, summaryFailed: hasFailed }: ActiveRun): void {
  if (window.summary?.refusals && !hasFailed) window.summary = { ...window.summary, refusals: undefined };
}

function goOn(run: ActiveRun): void {
  run.attempt.failures = 0;
  takeStep(run, { kind: "prepare" });
}
