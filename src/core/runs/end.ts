// How a run ends. Ending one reads none of its content, so nothing that is stored can stand in the way of a stop.
import { stopBackgroundCalls } from "../calls/background.ts";
import { cutShort } from "../calls/lifecycle.ts";
import { awaitedCalls } from "../calls/read.ts";
import { undoRun } from "../calls/undo.ts";
import type { Change } from "../change.ts";
import { startHandoff } from "../handoff/handoff.ts";
import { loadAgentIfUnknown } from "../jobs.ts";
import type { State } from "../state.ts";
import { chargeRequest, usageOf } from "../usage/ledger.ts";
import { requestOf, runSnapshotOf } from "./read.ts";
import type { ActiveRun, DraftRecord, ModelRequest, RunEnding, RunRecord } from "./records.ts";

type Ending = Omit<RunEnding, "usage" | "gateCost">;

/** Ends the active run wherever it stands, and closes all that it has open. */
export function endRun(change: Change, run: ActiveRun, ending: Ending): void {
  const cutCalls = awaitedCalls(change);
  for (const call of cutCalls) cutShort(change, call, "cancelled");
  if (ending.stopReason === "cancelled") stopBackgroundCalls(change, run.id);
  const request = requestOf(run);
  // The last restart or dropped connection that a run allows has cut its request, as the earlier ones did.
  const wasInterrupted = ending.error?.code === "restarted" || ending.error?.code === "model_error";
  const failure = wasInterrupted ? ({ kind: "interrupted" } as const) : undefined;
  if (request) chargeRequest(change, run.id, request, { ...draftOf(change, request), failure });
  chargeExpected(change, run, failure);

  const {
    step,
    steps,
    stop,
    stopRound,
    extraRounds,
    shownChars,
    errorChars,
    modelIndex,
    summaryFailed,
    descriptionFailed,
    away,
    leftOut,
    corrections,
    formatRefused,
    handOff,
    undo,
    attempt,
    ...record
  } = run;
  change.head.active = undefined;
  const cutRounds = cutCalls.map((call) => call.round);
  storeEnding(change, record, { ...(request && partialOf(change, request)), ...ending, leftOut }, cutRounds);
  if (undo) undoRun(change, record, undo);
  if (handOff) startHandoff(change, "tool", handOff.reason);
}

/** A voice connection is ending. The provider may bill the requests that it had not yet announced. */
export function chargeExpected(change: Change, { id, step }: ActiveRun, failure?: { kind: "interrupted" }): void {
  if (step.kind === "voice") for (const request of step.expected ?? []) chargeRequest(change, id, request, { failure });
}

/** Ends a run that never left the queue. */
export function endUnstarted(change: Change, run: RunRecord, ending: Ending): void {
  storeEnding(change, run, ending);
}

/** The draft, if it is this request's and not one that an earlier request left. */
export function draftOf(state: State, request: ModelRequest): DraftRecord | undefined {
  const draft = state.draft();
  return draft?.requestId === request.id ? draft : undefined;
}

/** What a result keeps of a reply that was cut. */
export function partialOf(
  state: State,
  request: ModelRequest,
): Pick<Ending, "partialMessage" | "cutOffGenerationId" | "cutOffFirstChunkMs"> {
  const draft = draftOf(state, request);
  if (!draft || request.purpose.kind !== "reply") return {};
  const { generationId, firstChunkMs } = draft;
  return {
    partialMessage: partialMessageOf(draft),
    cutOffGenerationId: generationId,
    cutOffFirstChunkMs: firstChunkMs,
  };
}

export function partialMessageOf({ text, reasoning }: { text: string; reasoning?: string }): Ending["partialMessage"] {
  return text || reasoning ? { text, reasoning: reasoning || undefined } : undefined;
}

function storeEnding(change: Change, run: RunRecord, how: Ending, cutRounds: number[] = []): void {
  const snapshot = runSnapshotOf(change, run);
  for (const [index, round] of snapshot.rounds.entries()) if (cutRounds.includes(index + 1)) round.cut = true;
  const ending = { ...how, usage: usageOf(run.totals), gateCost: run.totals.gateCost };
  const seq = change.emit({ type: "run.ended", runId: run.id, ending, run: snapshot });
  change.tracing?.endRunSpan(change, run, ending);
  change.put(`run/${run.id}`, { ...run, ended: { seq, stopReason: how.stopReason } });
  if (how.stopReason === "cancelled" || how.handedOff) loadAgentIfUnknown(change);
}
