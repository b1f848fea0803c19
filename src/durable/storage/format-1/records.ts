// The records of format 1, where they differ from today's. Sessions in this format exist, so this file never changes.
import type { ToolTraits } from "../../../core/calls/records.ts";
import type { Retry } from "../../../core/retry.ts";
import type * as runs from "../../../core/runs/records.ts";
import type * as state from "../../../core/state.ts";
import type * as usage from "../../../core/usage/records.ts";
import type { Json } from "../../../protocol/json.ts";
import type { Caller } from "../../../protocol/shapes/basics.ts";
import type { Call } from "../../../protocol/shapes/call.ts";

export interface Head extends Omit<state.Head, "active" | "jobs" | "outbox" | "leafId" | "totals"> {
  active?: ActiveRun;
  errands: { kind: state.Job["kind"]; id: string; attempts: Retry }[];
  feeds: { hook?: Feed; parent?: Feed };
  lastStarted?: string;
  turns: number;
  /** One window for the whole session. Its summary is under the key `summary`. */
  window: Position & { plainBefore?: number };
  tally: Tally;
}

export interface Feed {
  delivered: number;
  failures: number;
  nextAt: number;
}

interface Position {
  turn: number;
  round: number;
}

export interface Run extends Omit<runs.RunRecord, "kind" | "node" | "nextInputs" | "totals"> {
  live?: true;
  heard?: string;
  startedAfter?: string;
  turn?: number;
  tally: Tally;
}

export interface ActiveRun
  extends Run, Pick<runs.ActiveRun, "steps" | "stop" | "stopRound" | "extraRounds" | "shownChars"> {
  turn: number;
  step:
    | { kind: "prepare" | "calls" }
    | { kind: "backoff"; until: number }
    | { kind: "request"; request: ModelRequest }
    | { kind: "line"; request?: ModelRequest };
  attempt: Pick<runs.RoundAttempt, "announced" | "failures" | "outputBytes"> & { cuts: number };
}

export interface ModelRequest extends Omit<runs.ModelRequest, "purpose"> {
  purpose:
    | { kind: "reply"; refusable: boolean }
    | { kind: "summary"; upTo: Position }
    | { kind: "image"; sighting: string };
}

export interface Round extends runs.ReplyRecord {
  heard?: string;
}

/** A call that has outlived an erasure has no output or error, whatever its status. */
export interface CallRecord extends Call {
  runId: string;
  round: number;
  caller: Caller;
  source?: string;
  traits: ToolTraits;
  starts: number;
  duty?:
    | { kind: "check" | "again"; cuts: number }
    | { kind: "execute" | "start" }
    | { kind: "poll"; at: number; everyMs: number; failures: number }
    | { kind: "cancel"; attempts: Retry };
  deadline?: number;
  handle?: Json;
  answer?: Json;
  originalInput?: Json;
  edited?: boolean;
  vouched?: boolean;
  posted?: { error?: string; chars?: number };
  /** Whatever the tool's `toModelOutput` returned, unchecked. */
  forModel?: unknown;
  child?: { seq: number; spending: boolean; gateCost: number };
  erased?: number;
}

export interface Charge extends Omit<usage.Charge, "estimate"> {
  guess?: usage.Estimate;
}

export interface Tally extends Omit<usage.UsageTotals, "estimate"> {
  guess: usage.Estimate;
}
