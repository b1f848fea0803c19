// The active run's loop: prepare a request, make it, run the calls that the reply asks for, and go round again.
import { backoffMs } from "../retry.ts";
import { open } from "../calls/lifecycle.ts";
import type { Change } from "../change.ts";
import { storeFile } from "../history/files.ts";
import type { Failure, NewCall, Next, Reply } from "../inputs.ts";
import { chargeRequest } from "../usage/ledger.ts";
import { awaitedCalls, requestOf } from "../read.ts";
import type { ActiveRun, ModelRequest, ReplyPart, RoundAttempt, Step } from "../records.ts";
import { draftOf, type Ending, endRun, remainsOf } from "./end.ts";
import { replyView } from "./view.ts";

const MAX_TRIES = 3;
export const MAX_CUTS = 5;
/** A provider that asks for a longer wait is tried sooner, since someone is waiting for the reply. */
const LONGEST_RETRY_MS = 300_000;

export function freshAttempt(): RoundAttempt {
  return { failures: 0, cuts: 0, outputBytes: 0 };
}

export function moveTo(run: ActiveRun, step: Step): void {
  run.step = step;
  run.steps++;
}

/** Moves the run on wherever it waits for nothing. */
export function advanceRun(change: Change, run: ActiveRun): void {
  const { step, stop, stopRound } = run;
  const awaited = awaitedCalls(change);
  const roundGoesOn = stopRound
    ? awaited.some((call) => call.round === stopRound)
    : awaited.length > 0 || requestOf(run)?.purpose.kind === "reply";
  if (stop && !roundGoesOn) return endRun(change, run, { stopReason: "cancelled", cancel: stop });

  if (step.kind === "calls" && !awaited.length) {
    run.attempt = freshAttempt();
    moveTo(run, { kind: "prepare" });
  } else if (step.kind === "backoff" && step.until <= change.now) {
    moveTo(run, { kind: "prepare" });
  }
  // A live run prepares as it connects, and does not connect again only to stop.
  if (run.live && run.step.kind === "prepare") moveTo(run, { kind: stop ? "calls" : "line" });
}

export function prepared(change: Change, run: ActiveRun, next: Next): void {
  change.head.traits ??= {};
  switch (next.kind) {
    case "end":
      return endRun(change, run, { stopReason: next.stopReason, error: next.error });
    case "extend":
      run.extraRounds += next.rounds;
      return moveTo(run, { kind: "prepare" });
    case "trim":
      Object.assign(change.head.window, next.to);
      return moveTo(run, { kind: "prepare" });
    case "request":
      // A call may have settled since, and the model must not read what is no longer true.
      if ((next.seq ?? change.head.seq) !== change.head.seq) return moveTo(run, { kind: "prepare" });
      if (next.request.purpose.kind === "reply") announce(change, run);
      return moveTo(run, { kind: "request", request: next.request });
  }
}

/** Once a round: a retry has no `round.started` of its own. */
export function announce(change: Change, run: ActiveRun): void {
  if (!run.attempt.announced) change.emit({ type: "round.started", runId: run.id, round: run.rounds + 1 });
  run.attempt.announced = true;
}

export function replied(change: Change, run: ActiveRun, request: ModelRequest, reply: Reply): void {
  const usage = chargeRequest(change, run.id, request, { ...draftOf(change, request), ...reply });
  if (request.purpose.kind !== "reply") return finishAside(change, run, request, replyView(reply).text);

  if (run.attempt.plain) change.head.window.plainBefore = run.turn;
  moveTo(run, { kind: "calls" });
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

/** Stores a whole reply and opens its calls. Returns how many there are. */
export function recordRound(change: Change, run: ActiveRun, request: ModelRequest, reply: Reply): number {
  const { calls, paused: _paused, ...facts } = reply;
  const { id, provider, model } = request;
  const whole = reply.finishReason !== "length" && reply.finishReason !== "content-filter";
  const parts = reply.parts.flatMap((part, index): ReplyPart | never[] => {
    if (part.type === "call") return whole ? part : [];
    return part.type === "file" || part.type === "reasoning-file"
      ? (storeFile(change, `${id}-${index}`, part, part.type === "reasoning-file" || undefined) ?? [])
      : part;
  });
  const round = { ...facts, number: ++run.rounds, provider, model, parts };
  change.put(`round/${run.number}/${round.number}`, round);
  const { finishReason } = reply;
  change.emit({ type: "round.replied", runId: run.id, round: round.number, ...replyView(round), finishReason });
  if (!whole) return 0;

  const most = change.limits.callsPerRound;
  const refused = (call: NewCall): NewCall => ({
    ...call,
    traits: { error: `A reply may make ${most} calls at most.` },
  });
  calls.forEach((call, index) => open(change, run, index < most ? call : refused(call)));
  return calls.length;
}

export function requestFailed(change: Change, run: ActiveRun, request: ModelRequest, failure: Failure): void {
  const { attempt } = run;
  const { kind, message, retryAfterMs, free } = failure;
  const draft = draftOf(change, request);
  chargeRequest(change, run.id, request, free ? { usage: { inputTokens: 0, outputTokens: 0, complete: true } } : draft);
  moveTo(run, { kind: "prepare" });
  const { purpose } = request;
  const retries = kind === "transient" && ++attempt.failures < MAX_TRIES;
  if (purpose.kind !== "reply" && !retries) return finishAside(change, run, request, "");

  const end = (ending: Ending): void => endRun(change, run, ending, remainsOf(request, draft));
  if (retries) {
    const wait = Math.min(retryAfterMs ?? backoffMs(attempt.failures, Infinity) / 2, LONGEST_RETRY_MS);
    moveTo(run, { kind: "backoff", until: change.now + Math.ceil(wait) });
  } else if (kind === "too_long") {
    attempt.tooLong = { tokens: request.tokens, message };
  } else if (kind === "invalid" && purpose.kind === "reply" && purpose.refusable) {
    // A file that the model cannot take, or a signature that has expired, would otherwise fail every later turn.
    attempt.plain = true;
  } else {
    return end({ stopReason: "error", error: { code: "model_error", message } });
  }
  if (run.stop) end({ stopReason: "cancelled", cancel: run.stop });
  else if (purpose.kind === "reply" && draft?.chars) retract(change, run);
}

/** A restart has cut whatever the run was doing. */
export function runRestarted(change: Change, run: ActiveRun): void {
  if (run.step.kind === "calls" || run.step.kind === "backoff") return;
  if (run.stop && !awaitedCalls(change).length)
    return endRun(change, run, { stopReason: "cancelled", cancel: run.stop });
  if (++run.attempt.cuts >= MAX_CUTS) {
    const error = {
      code: "restarted",
      message: `The session restarted ${MAX_CUTS} times in one ${run.live ? "conversation" : "round"}.`,
    };
    return endRun(change, run, { stopReason: "error", error });
  }
  const request = requestOf(run);
  if (request) dropReply(change, run, request);
  moveTo(run, { kind: "prepare" });
}

/** Charges a request that was cut, and takes back what readers have of it. */
export function dropReply(change: Change, run: ActiveRun, request: ModelRequest): void {
  chargeRequest(change, run.id, request, draftOf(change, request));
  if (request.purpose.kind === "reply") retract(change, run);
}

function retract(change: Change, run: ActiveRun): void {
  change.emit({ type: "round.retracted", runId: run.id, round: run.rounds + 1 });
}

/** A summary or a description has come, or has failed and left no text. The run goes on either way. */
function finishAside(change: Change, run: ActiveRun, { purpose }: ModelRequest, text: string): void {
  if (purpose.kind === "image") change.put(`description/${purpose.sighting}`, text.trim());
  if (purpose.kind === "summary") {
    Object.assign(change.head.window, purpose.upTo);
    if (text.trim()) change.put("summary", text.trim());
  }
  run.attempt.failures = 0;
  moveTo(run, { kind: "prepare" });
}
