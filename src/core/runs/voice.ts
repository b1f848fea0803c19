// A live conversation is a run whose replies come down one long line, at the provider's pace and not the run's.
import { Refusal } from "../../protocol/errors.ts";
import { backoffMs } from "../retry.ts";
import { cutShort } from "../calls/lifecycle.ts";
import type { Change } from "../change.ts";
import type { Command, LineNews } from "../inputs.ts";
import { chargeRequest, settleCharge } from "../usage/ledger.ts";
import { awaitedCalls, findRun, need } from "../read.ts";
import type { ActiveRun, Step } from "../records.ts";
import { endRun } from "./end.ts";
import { announce, dropReply, freshAttempt, moveTo, recordRound } from "./rounds.ts";
import { send } from "./queue.ts";

/** In a row, with no reply in between. */
const MAX_CONNECTIONS = 4;

/** Starts a live run, or lets its caller back into the one that it names. */
export function goLive(change: Change, { runId, caller, budget }: Command & { type: "goLive" }): void {
  const { active } = change.head;
  if (active?.id === runId && active.live) {
    // The run's tools act as its caller.
    if (active.caller.id === caller.id) return;
    throw new Refusal("forbidden", "That conversation is another caller's.");
  }
  if (findRun(change, runId)) throw new Refusal("run_conflict", "That run has ended or is not live. Use a new runId.");
  if (active) throw new Refusal("busy", "A run is active. Wait for it or stop it, and then go live.");
  send(change, { type: "send", runId, input: "", caller, budget, ifBusy: "reject", live: true });
}

export function hangUp(change: Change, runId: string): void {
  const run = change.head.active;
  if (run?.id === runId && run.live) endLive(change, run, { stopReason: "completed" });
}

export function onLine(change: Change, run: ActiveRun, step: Step & { kind: "line" }, news: LineNews): void {
  switch (news.kind) {
    case "heard":
      return addHeard(change, run, news.round, news.text);
    case "began":
      step.request = news.request;
      return announce(change, run);
    case "replied": {
      const { request } = step;
      if (!request) return;
      const usage = chargeRequest(change, run.id, request, { ...change.draft(), ...news.reply });
      step.request = undefined;
      recordRound(change, run, request, { ...news.reply, usage, heard: run.heard });
      run.heard = undefined;
      // The stop waits only for an earlier round, so it would cut this one's calls halfway.
      for (const call of run.stopRound ? awaitedCalls(change) : []) {
        if (call.round === run.rounds) cutShort(change, call, "cancelled");
      }
      // Restarts are counted over the whole conversation, as each one opens a line that costs money.
      run.attempt = { ...freshAttempt(), cuts: run.attempt.cuts };
      return;
    }
    case "used":
      if (news.request) chargeRequest(change, run.id, news.request, { usage: news.usage });
      else settleCharge(change, news.id, news.usage);
      return;
    case "dropped": {
      const failures = ++run.attempt.failures;
      if (news.fatal || failures >= MAX_CONNECTIONS) {
        return endRun(change, run, { stopReason: "error", error: { code: "model_error", message: news.message } });
      }
      if (step.request) dropReply(change, run, step.request);
      return moveTo(run, { kind: "backoff", until: change.now + backoffMs(failures, Infinity) / 4 });
    }
    case "over":
      return endLive(change, run, news);
  }
}

/** A stop that was waiting for its round is still what ended the conversation. */
function endLive(
  change: Change,
  run: ActiveRun,
  { stopReason }: Pick<LineNews & { kind: "over" }, "stopReason">,
): void {
  endRun(change, run, run.stop ? { stopReason: "cancelled", cancel: run.stop } : { stopReason });
}

/** A transcript can come after the reply that answers it. */
function addHeard(change: Change, run: ActiveRun, number: number, more: string): void {
  const round = number <= run.rounds ? need(change, `round/${run.number}/${number}`) : undefined;
  const text = (((round ?? run).heard ?? "") + more).trimStart();
  if (round) change.put(`round/${run.number}/${number}`, { ...round, heard: text });
  else run.heard = text;
  change.emit({ type: "run.heard", runId: run.id, round: Math.min(number, run.rounds + 1), text });
}
