// A model request, from being prepared to its reply or its failure.
import type { Change } from "../change.ts";
import { withoutOldKeys, withoutRepeats } from "../window/omissions.ts";
import type { PromptRefusal, Trial } from "../history/records.ts";
import type { Failure, ModelReply, NextStep } from "../outcomes.ts";
import { chargeRequest } from "../usage/ledger.ts";
import { auxiliaryFailed, auxiliaryReplied, resetSummaryRefusals, skipSummary } from "./auxiliary.ts";
import { draftOf, endRun, partialOf } from "./end.ts";
import { allowsFallback, fallBack, mayHaveBeenRefused } from "./fallback.ts";
import { joinSteering } from "./queue.ts";
import type { ActiveRun, ModelRequest, ReplyPurpose } from "./records.ts";
import { retractReply } from "./retracted.ts";
import { announceRound, beginRequest, recordRound, takeStep } from "./rounds.ts";
import { endOrAskForCorrection } from "./typed-answer.ts";

const FILTERED = "The provider's content filter stopped the reply.";
const FREE = { usage: { inputTokens: 0, outputTokens: 0, complete: true } };
/** A result lists no more than this of what was left out. */
const MAX_LEFT_OUT = 100;

export function prepared(change: Change, run: ActiveRun, next: NextStep): void {
  change.head.traits ??= {};
  switch (next.kind) {
    case "end":
      return endRun(change, run, { stopReason: next.stopReason });
    case "extend":
      run.extraRounds += next.rounds;
      return takeStep(run, { kind: "prepare" });
    case "skipSummary":
      skipSummary(run);
      return takeStep(run, { kind: "prepare" });
    case "request":
      // A summary or an image's description does not read a steering message, which can be stopped until a reply does.
      if (next.request.purpose.kind === "reply" && joinSteering(change, run)) return takeStep(run, { kind: "prepare" });
      // A call may have settled since the prompt was built, and the model must not read what is no longer true.
      if ((next.seq ?? change.head.seq) !== change.head.seq) return takeStep(run, { kind: "prepare" });
      if (next.request.purpose.kind === "reply") announceRound(change, run);
      if (next.request.purpose.kind === "summary") run.askedForSummary = true;
      return takeStep(run, { kind: "request", request: beginRequest(change, next.request) });
    case "beyondRepair":
      return beyondRepair(change, run, next.models);
  }
}

export function replied(change: Change, run: ActiveRun, request: ModelRequest, reply: ModelReply): void {
  const { purpose } = request;
  const usage = chargeRequest(change, run.id, request, { ...draftOf(change, request), ...reply });
  if (purpose.kind !== "reply") return auxiliaryReplied(change, run, purpose, reply);
  const isFiltered = reply.finishReason === "content-filter";
  // Some providers answer a prompt that they refuse with an empty reply. An earlier run's text must not fail this one.
  const isEmpty = !hasBegun(change, request);
  const isRefusal = purpose.suspects === "refused" || (isEmpty && !!(purpose.suspects ?? run.attempt.refusal));
  if (isFiltered && isRefusal && !run.stop) {
    refused(run, { kind: "filtered", message: FILTERED, isMidReply: !isEmpty });
    return retractIfShown(change, run, request);
  }

  if (purpose.trial && !isFiltered) keepTrial(run, purpose.trial);
  resetSummaryRefusals(run);
  takeStep(run, { kind: "calls" });
  const calls = recordRound(change, run, request, { ...reply, usage });
  if (reply.finishReason === "length") {
    endRun(change, run, { stopReason: "length" });
  } else if (isFiltered) {
    run.wasRefused = true;
    endRun(change, run, { stopReason: "error", error: { code: "content_filter", message: FILTERED } });
  } else if (!calls && !reply.paused) {
    if (run.outputSchema) endOrAskForCorrection(change, run, reply.fault);
    else endRun(change, run, { stopReason: "completed" });
  }
}

/** The provider has taken a prompt with this window, so later prompts start from it. */
function keepTrial(run: ActiveRun, { window, leftOut }: Trial): void {
  run.node.window = withoutOldKeys(window);
  run.leftOut = withoutRepeats([...(run.leftOut ?? []), ...leftOut]).slice(-MAX_LEFT_OUT);
}

export function requestFailed(change: Change, run: ActiveRun, request: ModelRequest, failure: Failure): void {
  const { purpose } = request;
  chargeRequest(change, run.id, request, {
    ...(failure.free ? FREE : draftOf(change, request)),
    failure,
  });
  if (purpose.kind !== "reply") return auxiliaryFailed(change, run, purpose, failure);

  // The request has been charged, and must no longer count as in flight when the run ends.
  takeStep(run, { kind: "prepare" });
  const partial = partialOf(change, request);
  const isMidReply = hasBegun(change, request);
  // A provider that has begun its reply has taken the prompt, unless it stops every reply to text that it has refused.
  const wasTaken = isMidReply && purpose.suspects !== "refused";
  if (failure.kind === "too_long" || (failure.kind === "invalid" && !wasTaken)) {
    // Some providers refuse a `responseFormat` beside tools, or a schema that is not strict. Doing without loses nothing.
    if (run.outputSchema && !run.formatRefused && refusalKindOf(failure) === "other") run.formatRefused = true;
    else refused(run, { kind: refusalKindOf(failure), message: failure.message, isMidReply });
  } else if (!allowsFallback(failure) || !tryAgain(change, run, purpose.models, failure)) {
    if (failure.kind === "invalid" || mayHaveBeenRefused(run)) run.wasRefused = true;
    return endRun(change, run, {
      stopReason: "error",
      error: { code: "model_error", message: failure.message },
      ...partial,
    });
  }
  if (run.stop) endRun(change, run, { stopReason: "cancelled", cancel: run.stop, ...partial });
  else retractIfShown(change, run, request);
}

function hasBegun(change: Change, request: ModelRequest): boolean {
  return draftOf(change, request)?.firstChunkMs !== undefined;
}

function refusalKindOf({ kind, status }: Failure): PromptRefusal["kind"] {
  if (status === 404) return "not_found";
  if (status === 413) return "too_large";
  return kind === "too_long" ? kind : "other";
}

/** The next request tries the next repair. The first refusal decides their order, and is the error if none works. */
function refused(run: ActiveRun, refusal: Omit<PromptRefusal, "count">): void {
  const earlier = run.attempt.refusal;
  run.attempt.refusal =
    earlier && earlier.kind !== "server_error" ? { ...earlier, count: earlier.count + 1 } : { ...refusal, count: 1 };
  takeStep(run, { kind: "prepare" });
}

/** No repair is left to try. A 404 may then be about the model itself, and any other refusal is about the prompt. */
function beyondRepair(change: Change, run: ActiveRun, models: ReplyPurpose["models"]): void {
  const { kind, message = "" } = run.attempt.refusal ?? {};
  if (kind === "not_found" && tryAgain(change, run, models, { kind: "invalid", message })) return;
  run.wasRefused = true;
  endRun(change, run, {
    stopReason: "error",
    error: { code: kind === "filtered" ? "content_filter" : "model_error", message },
  });
}

/** Has the round asked for again, of another model if there is one. Returns false if no model has a try left. */
function tryAgain(change: Change, run: ActiveRun, models = 1, failure: Failure): boolean {
  const until = fallBack(run, models, failure, change.now);
  if (until !== undefined) takeStep(run, { kind: "backoff", until });
  return until !== undefined;
}

function retractIfShown(change: Change, run: ActiveRun, request: ModelRequest): void {
  const draft = draftOf(change, request);
  if (draft?.chars) retractReply(change, run, draft);
}
