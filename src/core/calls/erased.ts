// What is kept of a call that must outlive an erasure.
import { deref } from "../read.ts";
import type { State } from "../state.ts";
import { startInFlight } from "./lifecycle.ts";
import { actionOf, isCutShort, outputOf } from "./read.ts";
import type { CallRecord, CallState } from "./records.ts";
import { wholeOutput } from "./view.ts";

/** An unfinished call with no more than its cancel or its undo needs, or nothing if no work on it need go on. */
export function keptAfterErasure(state: State, call: CallRecord, erasedSeq: number): CallRecord | undefined {
  // A sub-agent needs no cancel, since its own erasure stops it. An undo reaches it with that erasure.
  if (call.traits.kind === "agent") return undefined;
  const { id, runId, round, seq, caller, tool, source, traits, starts, unverifiable, erased = erasedSeq } = call;
  const kept = { id, runId, round, seq, caller, tool, source, traits, starts, unverifiable, erased };
  if (call.undo?.state === "pending") {
    const input = { value: deref(state, call.input) };
    return { ...kept, input, undo: call.undo, state: withOutputInPlace(state, call) };
  }
  // Nobody is left to learn what `verify` would find.
  if (actionOf(call)?.kind === "verify") return undefined;
  const bare = { ...kept, input: { value: null }, traits: { ...traits, verifies: false } };
  if (isCutShort(call)) return { ...bare, state: { ...call.state, error: undefined } };
  // Its result was posted, and its `start` has yet to return.
  return { ...bare, state: { status: "completed", output: { shown: { value: null } }, action: startInFlight(call) } };
}

function withOutputInPlace(state: State, call: CallRecord): CallState {
  const output = outputOf(call) && { shown: { value: wholeOutput(state, call) ?? null } };
  if (!isCutShort(call)) return { ...call.state, output } as CallState;
  return { ...call.state, error: undefined, ...(output && { settlement: { state: "completed", output } }) };
}
