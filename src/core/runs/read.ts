// Questions about runs.
import type { EventOf } from "../../protocol/frames.ts";
import type { Caller } from "../../protocol/shapes/basics.ts";
import { snapshotOf } from "../calls/read.ts";
import type { CallRecord } from "../calls/records.ts";
import type { RoundInput } from "../history/records.ts";
import { deref, eventAt, need } from "../read.ts";
import type { Head, State } from "../state.ts";
import type { ActiveRun, ModelRequest, RoundRecord, RunEnding, RunRecord, RunSnapshot } from "./records.ts";

export function findRun(state: State, id: string | undefined): RunRecord | undefined {
  if (id === undefined) return undefined;
  return state.head.active?.id === id ? state.head.active : state.get(`run/${id}`);
}

/** Who sent a run, even one that has been erased. `erased` is then the seq of that erasure. */
export function callerOf(state: State, runId: string, erased: number | undefined): Caller {
  const caller =
    erased === undefined ? findRun(state, runId)?.caller : new Map(state.get(`erased/${erased}`)?.callers).get(runId);
  return caller ?? { id: "unknown", claims: {} };
}

/** The key of the run's current step. It holds the run's seq, because an id can be used again after an erasure. */
export function stepKey(run: ActiveRun): string {
  return `${run.step.kind}/${run.seq}/${run.steps}`;
}

/**
 * Whether a stop waits for the call's round, here or in a parent. It is then not retried, and waits for no approval.
 * A background call has left its round, and goes on if that round turns out to be the run's final answer.
 */
export function isWindingDown({ active, lineage }: Head, { runId, background }: CallRecord): boolean {
  return (active?.id === runId && !!active.stop && !background) || !!lineage?.windingDown;
}

/** The model request that is in flight. */
export function requestOf({ step }: ActiveRun): ModelRequest | undefined {
  return "request" in step ? step.request : undefined;
}

/** The event that holds all that a run was sent with. */
export function queuedEventOf(state: State, { seq }: Pick<RunRecord, "seq">): EventOf<"run.queued"> {
  const event = eventAt(state, seq);
  if (event.type !== "run.queued") throw new Error("A run does not point to its run.queued.");
  return event;
}

/** The runs in the queue, without the batches of messages among them. */
export function queuedRunIds({ queue }: Head): string[] {
  return queue.filter((item) => typeof item === "string");
}

export function endingOf(state: State, { ended }: RunRecord): RunEnding | undefined {
  const event = ended && eventAt(state, ended.seq);
  if (event?.type !== "run.ended") return undefined;
  return "ending" in event ? event.ending : event.result;
}

export function roundOf(state: State, run: RunRecord, number: number): RoundRecord {
  if (number === run.rounds && run.lastReply) return { reply: run.lastReply, callIds: [] };
  return need(state, `round/${run.number}/${number}`);
}

export function roundsOf(state: State, run: RunRecord, first = 1): RoundRecord[] {
  return Array.from({ length: run.rounds - first + 1 }, (_, index) => roundOf(state, run, first + index));
}

export function callsOf(state: State, { callIds }: RoundRecord): CallRecord[] {
  return callIds.map((id) => need(state, `call/${id}`));
}

/** The run as it now stands, from round `first` on. This reads none of its content. */
export function runSnapshotOf(state: State, run: RunRecord, first = 1): RunSnapshot {
  const rounds = roundsOf(state, run, first).map((round) => ({
    inputs: round.inputs,
    reply: round.reply,
    calls: callsOf(state, round).map(snapshotOf),
  }));
  return { seq: run.seq, rounds, nextInputs: run.nextInputs };
}

/** The inputs of a round, which may be the one that has no reply yet. */
export function inputsOf(state: State, run: RunRecord, round: number): RoundInput[] | undefined {
  return round <= run.rounds ? roundOf(state, run, round).inputs : run.nextInputs;
}

/** What the user said, if that is among these inputs. */
export function speechIn(state: State, inputs: RoundInput[] | undefined): string | undefined {
  return deref(state, inputs?.find((input) => input.kind === "speech")?.text);
}
