// The active run's loop: prepare a request, make it, run the calls that the reply asks for, and go round again.
import { openCall } from "../calls/lifecycle.ts";
import { awaitedCalls } from "../calls/read.ts";
import type { Change } from "../change.ts";
import { storeFile } from "../history/files.ts";
import type { RoundInput } from "../history/records.ts";
import type { ModelReply } from "../outcomes.ts";
import { endRun } from "./end.ts";
import { requestOf, roundOf } from "./read.ts";
import type { ActiveRun, ModelRequest, ReplyPart, RoundAttempt, RoundRecord, RunStep } from "./records.ts";

export function newAttempt(): RoundAttempt {
  return { failures: 0, restartCount: 0, outputBytes: 0 };
}

export function takeStep(run: ActiveRun, step: RunStep): void {
  run.step = step;
  run.steps++;
}

export function addRoundInput(run: ActiveRun, input: RoundInput): void {
  run.nextInputs = [...(run.nextInputs ?? []), input];
}

/** Moves the run on if it has nothing left to wait for. */
export function advanceRun(change: Change, run: ActiveRun): void {
  const { step, stop, stopRound } = run;
  const awaited = awaitedCalls(change);
  const roundGoesOn = stopRound
    ? awaited.some((call) => call.round === stopRound)
    : awaited.length > 0 || requestOf(run)?.purpose.kind === "reply";
  if (stop && !roundGoesOn) return endRun(change, run, { stopReason: "cancelled", cancel: stop });

  if (step.kind === "calls" && !awaited.length) {
    run.attempt = newAttempt();
    takeStep(run, { kind: "prepare" });
  } else if (step.kind === "backoff" && step.until <= change.now) {
    takeStep(run, { kind: "prepare" });
  }
  // A voice conversation prepares as it connects, and does not connect again only to stop.
  if (run.kind === "voice" && run.step.kind === "prepare") takeStep(run, { kind: stop ? "calls" : "voice" });
}

/** Emits `round.started`, once for each round: a retry has none of its own. */
export function announceRound(change: Change, run: ActiveRun): void {
  if (!run.attempt.announced) change.emit({ type: "round.started", runId: run.id, round: run.rounds + 1 });
  run.attempt.announced = true;
}

export function saveRound(change: Change, run: ActiveRun, number: number, round: RoundRecord): void {
  change.put(`round/${run.number}/${number}`, round);
  if (number === run.rounds) run.lastReply = undefined;
}

/** Stores a reply as the run's next round and opens its calls. Returns how many there are. */
export function recordRound(change: Change, run: ActiveRun, request: ModelRequest, given: ModelReply): number {
  const { calls: asked, paused: _paused, fault: _fault, ...facts } = given;
  // The calls of a reply that the provider cut may be incomplete, so none of them runs.
  const calls = given.finishReason === "length" || given.finishReason === "content-filter" ? [] : asked;
  const parts = given.parts.flatMap((part, index): ReplyPart | never[] => {
    if (part.type === "call") return calls.length ? part : [];
    if (part.type !== "file" && part.type !== "reasoning-file") return part;
    return storeFile(change, `${request.id}-${index}`, part, part.type === "reasoning-file" || undefined).part ?? [];
  });
  if (run.lastReply) saveRound(change, run, run.rounds, roundOf(change, run, run.rounds));
  const round = ++run.rounds;
  const reply = change.store({ ...facts, number: round, provider: request.provider, model: request.model, parts });
  if (!run.nextInputs && !calls.length) run.lastReply = reply;
  else saveRound(change, run, round, { inputs: run.nextInputs, reply, callIds: calls.map((call) => call.id) });
  run.nextInputs = undefined;
  change.emit({ type: "round.replied", runId: run.id, round, reply });

  const { callsPerRound } = change.limits;
  const tooMany = { error: `A reply may make ${callsPerRound} calls at most.` };
  calls.forEach((call, index) => openCall(change, run, index < callsPerRound ? call : { ...call, traits: tooMany }));
  return calls.length;
}

/** Notes how much of the session a request reads, and returns the request to store. */
export function beginRequest(change: Change, request: ModelRequest): ModelRequest {
  if (request.purpose.kind !== "image") change.head.askedAt = change.head.seq;
  // Only a span needs to know when a request was made.
  return change.tracing ? { ...request, startedAt: change.now } : request;
}
