// A voice conversation is a run whose replies all arrive on one connection, at the provider's pace and not the run's.
import { Refusal } from "../../protocol/errors.ts";
import { cutShort } from "../calls/lifecycle.ts";
import { awaitedCalls } from "../calls/read.ts";
import type { Change } from "../change.ts";
import type { CommandOf, Sender } from "../inputs.ts";
import type { ModelReply, VoiceEvent } from "../outcomes.ts";
import { backoffMs } from "../retry.ts";
import type { Head } from "../state.ts";
import { chargeRequest, settleCharge } from "../usage/ledger.ts";
import { chargeExpected, draftOf, endRun } from "./end.ts";
import { send } from "./send.ts";
import { findRun, inputsOf, roundOf, speechIn } from "./read.ts";
import type { ActiveRun, RunEnding, RunStep } from "./records.ts";
import { dropReply } from "./retracted.ts";
import { announceRound, beginRequest, newAttempt, recordRound, saveRound, takeStep } from "./rounds.ts";

type VoiceStep = RunStep & { kind: "voice" };

/** The most connections in a row that bring no reply. */
const MAX_CONNECTIONS = 4;

/** Starts a voice conversation, or lets its caller back into the one that it names. */
export function startVoice(change: Change, { runId, caller, budget, traceparent }: Sender): void {
  const { active } = change.head;
  if (active?.id === runId && active.kind === "voice") {
    // The run's tools act as its caller.
    if (active.caller.id === caller.id) return;
    throw new Refusal("forbidden", "That conversation is another caller's.");
  }
  if (findRun(change, runId)) throw new Refusal("run_conflict", "That run has ended or is not live. Use a new runId.");
  if (active) throw new Refusal("busy", "A run is active. Wait for it or stop it, and then go live.");
  send(change, { type: "send", runId, input: "", caller, budget, traceparent, ifBusy: "reject" }, "voice");
}

export function hangUp(change: Change, runId: string): void {
  const run = change.head.active;
  if (run?.id === runId && run.kind === "voice") endConversation(change, run, "completed");
}

/** Typed text is stored whatever the run's step, so it does not depend on a connection. */
export function addTypedText(change: Change, { runId, text }: CommandOf<"voiceText">): void {
  const run = change.head.active;
  if (run?.id === runId && run.kind === "voice") addSpeech(change, run, run.rounds + 1, `\n${text}`);
}

/** A new limit for a client that is already away counts from when it left. */
export function setPresence({ head, now }: Change, { runId, awayMs }: CommandOf<"voicePresence">): void {
  const run = head.active;
  if (run?.id !== runId || run.kind !== "voice") return;
  run.away = awayMs === undefined ? undefined : { since: run.away?.since ?? now, limitMs: awayMs };
}

/** When the conversation ends unless its client returns. */
export function abandonedAt({ active }: Head): number | undefined {
  return active?.away && active.away.since + active.away.limitMs;
}

export function endIfAbandoned(change: Change): void {
  const { head, now } = change;
  if (head.active && (abandonedAt(head) ?? Infinity) <= now) endConversation(change, head.active, "completed");
}

export function onVoiceEvent(change: Change, run: ActiveRun, step: VoiceStep, event: VoiceEvent): void {
  switch (event.kind) {
    case "heard":
      return addSpeech(change, run, Math.min(event.round, run.rounds + 1), event.text);
    case "expecting":
      step.expected = event.requests.length ? event.requests : undefined;
      return;
    case "began":
      step.request = beginRequest(change, event.request);
      return announceRound(change, run);
    case "replied":
      return replied(change, run, step, event.reply);
    case "retracted":
      if (step.request) dropReply(change, run, step.request, "transient");
      step.request = undefined;
      return;
    case "used":
      if (event.request) chargeRequest(change, run.id, event.request, { usage: event.usage, finishReason: "stop" });
      else settleCharge(change, event.id, event.usage);
      return;
    case "dropped": {
      const failures = ++run.attempt.failures;
      if (event.fatal || failures >= MAX_CONNECTIONS) {
        return endRun(change, run, { stopReason: "error", error: { code: "model_error", message: event.message } });
      }
      if (step.request) dropReply(change, run, step.request);
      chargeExpected(change, run, { kind: "interrupted" });
      const waitMs = Math.max(backoffMs(failures) / 4, event.retryAfterMs ?? 0);
      return takeStep(run, { kind: "backoff", until: change.now + waitMs });
    }
    case "expired":
      run.attempt.failures = 0;
      chargeExpected(change, run, { kind: "interrupted" });
      return takeStep(run, { kind: "prepare" });
    case "over":
      return endConversation(change, run, event.stopReason);
  }
}

function replied(change: Change, run: ActiveRun, step: VoiceStep, reply: ModelReply): void {
  const { request } = step;
  if (!request) return;
  const usage = chargeRequest(change, run.id, request, { ...draftOf(change, request), ...reply });
  step.request = undefined;
  recordRound(change, run, request, { ...reply, usage });
  // A stop that waits only for an earlier round would cut this round's calls halfway, so they never start.
  for (const call of run.stopRound ? awaitedCalls(change) : []) {
    if (call.round === run.rounds) cutShort(change, call, "cancelled");
  }
  // Restarts are counted over the whole conversation, as each one opens a connection that costs money.
  run.attempt = { ...newAttempt(), restartCount: run.attempt.restartCount };
}

/** A stop that was waiting for its round is still what ended the conversation. */
function endConversation(change: Change, run: ActiveRun, stopReason: RunEnding["stopReason"]): void {
  endRun(change, run, run.stop ? { stopReason: "cancelled", cancel: run.stop } : { stopReason });
}

/** A transcript can arrive after the reply that answers it, and then joins a round that is already stored. */
function addSpeech(change: Change, run: ActiveRun, round: number, more: string): void {
  const earlier = inputsOf(change, run, round) ?? [];
  const text = change.store(((speechIn(change, earlier) ?? "") + more).trimStart());
  const inputs = [...earlier.filter(({ kind }) => kind !== "speech"), { kind: "speech", text } as const];
  if (round > run.rounds) run.nextInputs = inputs;
  else saveRound(change, run, round, { ...roundOf(change, run, round), inputs });
  change.emit({ type: "run.heard", runId: run.id, round, speech: text });
}
