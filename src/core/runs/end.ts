// A run's way out. Its result is written here, once.
import type { AgentResult, Cancel } from "../../protocol/shapes.ts";
import { cutShort } from "../calls/lifecycle.ts";
import type { Change } from "../change.ts";
import { loadAgent } from "../outbox/jobs.ts";
import { chargeRequest, usageOf } from "../usage/ledger.ts";
import { historyOf } from "../history/segments.ts";
import { awaitedCalls, requestOf, roundsOf } from "../read.ts";
import type { ActiveRun, DraftRecord, ModelRequest, RunRecord, State } from "../records.ts";
import { roundView } from "./view.ts";

export type Ending = Pick<AgentResult, "stopReason" | "cancel" | "error">;
type Remains = Pick<AgentResult, "partialMessage" | "cutOffGenerationId">;

/** Ends the active run wherever it stands, closing all that it has open. */
export function endRun(change: Change, run: ActiveRun, ending: Ending, remains: Remains = {}): void {
  const cutCalls = awaitedCalls(change);
  for (const call of cutCalls) cutShort(change, call, "cancelled");
  const request = requestOf(run);
  if (request) {
    const draft = draftOf(change, request);
    chargeRequest(change, run.id, request, draft);
    remains = remainsOf(request, draft);
  }

  const { step, steps, stop, stopRound, extraRounds, shownChars, attempt, ...record } = run;
  change.head.active = undefined;
  write(
    change,
    record,
    { ...ending, ...remains },
    cutCalls.map((call) => call.round),
  );
}

export function endUnstarted(change: Change, run: RunRecord, cancel: Cancel): void {
  write(change, run, { stopReason: "cancelled", cancel });
}

/** The draft, if it is this request's and not one left from an earlier. */
export function draftOf(state: State, request: ModelRequest): DraftRecord | undefined {
  const draft = state.draft();
  return draft?.requestId === request.id ? draft : undefined;
}

/** What a result keeps of a reply that was cut. */
export function remainsOf(request: ModelRequest, draft: DraftRecord | undefined): Remains {
  if (!draft || request.purpose.kind !== "reply") return {};
  const { text, reasoning, generationId } = draft;
  const partialMessage = text || reasoning ? { text, reasoning: reasoning || undefined } : undefined;
  return { partialMessage, cutOffGenerationId: generationId };
}

function write(change: Change, run: RunRecord, ending: Ending & Remains, cutRounds: number[] = []): void {
  const all = roundsOf(change, run);
  const complete = all.filter((round) => !cutRounds.includes(round.number));
  // Only a live run can have several rounds cut. The earlier ones stay in `rounds`, so that their words are not lost.
  const cutOff = all.findLast((round) => cutRounds.includes(round.number));
  const rounds = all.filter((round) => round !== cutOff).map((round) => roundView(change, round));
  const answered = ending.stopReason === "completed" || ending.stopReason === "length";
  const result: AgentResult = {
    runId: run.id,
    ...ending,
    text: (answered && rounds.at(-1)?.text) || "",
    rounds,
    cutOffRound: cutOff && roundView(change, cutOff),
    heard: run.heard,
    history: historyOf(change, run, complete),
    usage: usageOf(run.tally),
    gateCost: run.tally.gateCost,
  };
  const seq = change.emit({ type: "run.ended", runId: run.id, result });
  change.put(`run/${run.id}`, { ...run, ended: { seq, stopReason: ending.stopReason } });
  // The run ended before the agent was ever loaded, and it may have an `onEvent` that is owed these events.
  if (!change.head.traits && ending.stopReason === "cancelled") loadAgent(change);
}
