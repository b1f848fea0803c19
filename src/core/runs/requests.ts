// A model request, from being prepared to its reply, its failure, or a restart that cuts it.
import { awaitedCalls } from "../calls/read.ts";
import type { Change } from "../change.ts";
import type { Failure, ModelReply, NextStep } from "../outcomes.ts";
import { backoffMs, MAX_RESTARTS } from "../retry.ts";
import { chargeRequest } from "../usage/ledger.ts";
import { draftOf, endRun, partialOf } from "./end.ts";
import { requestOf } from "./read.ts";
import type { ActiveRun, ModelRequest } from "./records.ts";
import { announceRound, recordRound, retractRound, takeStep } from "./rounds.ts";
import { replyView } from "./view.ts";

const MAX_TRIES = 3;
/** A provider that asks for a longer wait is tried sooner, since someone is waiting for the reply. */
const MAX_RETRY_AFTER_MS = 300_000;

export function prepared(change: Change, run: ActiveRun, next: NextStep): void {
  change.head.traits ??= {};
  switch (next.kind) {
    case "end":
      return endRun(change, run, { stopReason: next.stopReason, error: next.error });
    case "extend":
      run.extraRounds += next.rounds;
      return takeStep(run, { kind: "prepare" });
    case "trim":
      Object.assign(run.node.window, next.to);
      return takeStep(run, { kind: "prepare" });
    case "request":
      // A call may have settled since the prompt was built, and the model must not read what is no longer true.
      if ((next.seq ?? change.head.seq) !== change.head.seq) return takeStep(run, { kind: "prepare" });
      if (next.request.purpose.kind === "reply") announceRound(change, run);
      return takeStep(run, { kind: "request", request: next.request });
  }
}

export function replied(change: Change, run: ActiveRun, request: ModelRequest, reply: ModelReply): void {
  const usage = chargeRequest(change, run.id, request, { ...draftOf(change, request), ...reply });
  if (request.purpose.kind !== "reply") return finishAuxiliary(change, run, request, replyView(reply).text);

  if (run.attempt.plain) run.node.window.plainBefore = run.node.depth;
  takeStep(run, { kind: "calls" });
  const calls = recordRound(change, run, request, { ...reply, usage });
  if (reply.finishReason === "length") {
    endRun(change, run, { stopReason: "length" });
  } else if (reply.finishReason === "content-filter") {
    const error = { code: "content_filter", message: "The provider's content filter stopped the reply." };
    endRun(change, run, { stopReason: "error", error });
  } else if (!calls && !reply.paused) {
    endRun(change, run, { stopReason: "completed" });
  }
}

export function requestFailed(change: Change, run: ActiveRun, request: ModelRequest, failure: Failure): void {
  const { attempt } = run;
  const { purpose } = request;
  const { kind, message, retryAfterMs, free } = failure;
  const draft = draftOf(change, request);
  chargeRequest(change, run.id, request, free ? { usage: { inputTokens: 0, outputTokens: 0, complete: true } } : draft);
  takeStep(run, { kind: "prepare" });
  const retries = kind === "transient" && ++attempt.failures < MAX_TRIES;
  if (purpose.kind !== "reply" && !retries) return finishAuxiliary(change, run, request, "");

  const partial = partialOf(change, request);
  if (retries) {
    const waitMs = Math.min(retryAfterMs ?? backoffMs(attempt.failures) / 2, MAX_RETRY_AFTER_MS);
    takeStep(run, { kind: "backoff", until: change.now + Math.ceil(waitMs) });
  } else if (kind === "too_long") {
    attempt.tooLong = { tokens: request.tokens, message };
  } else if (kind === "invalid" && purpose.kind === "reply" && purpose.refusable) {
    // A file that the model cannot take, or a signature that has expired, would otherwise fail every later turn.
    attempt.plain = true;
  } else {
    return endRun(change, run, { stopReason: "error", error: { code: "model_error", message }, ...partial });
  }
  if (run.stop) endRun(change, run, { stopReason: "cancelled", cancel: run.stop, ...partial });
  else if (purpose.kind === "reply" && draft?.chars) retractRound(change, run);
}

/** A restart has cut whatever the run was doing. */
export function runRestarted(change: Change, run: ActiveRun): void {
  if (run.step.kind === "calls" || run.step.kind === "backoff") return;
  if (run.stop && !awaitedCalls(change).length) {
    return endRun(change, run, { stopReason: "cancelled", cancel: run.stop });
  }
  if (++run.attempt.restartCount >= MAX_RESTARTS) {
    const message = `The session restarted ${MAX_RESTARTS} times in one ${run.kind === "voice" ? "conversation" : "round"}.`;
    return endRun(change, run, { stopReason: "error", error: { code: "restarted", message } });
  }
  const request = requestOf(run);
  if (request) dropReply(change, run, request);
  takeStep(run, { kind: "prepare" });
}

/** Charges for a request that was cut, and takes back what readers have of it. */
export function dropReply(change: Change, run: ActiveRun, request: ModelRequest): void {
  chargeRequest(change, run.id, request, draftOf(change, request));
  if (request.purpose.kind === "reply") retractRound(change, run);
}

/** A summary or an image's description has come, or has failed and left no text. The run goes on either way. */
function finishAuxiliary(change: Change, run: ActiveRun, { purpose }: ModelRequest, text: string): void {
  const { window } = run.node;
  if (purpose.kind === "image") change.put(`description/${purpose.imageKey}`, text.trim());
  if (purpose.kind === "summary") {
    Object.assign(window, purpose.upTo);
    if (text.trim()) change.put((window.summary = `summary/${run.number}`), text.trim());
  }
  run.attempt.failures = 0;
  takeStep(run, { kind: "prepare" });
}
