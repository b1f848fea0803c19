// What the books hold of each run and call.
import type { Grant } from "../../src/access/grant.ts";
import type { SendBody } from "../../src/protocol/commands.ts";
import type { EventOf } from "../../src/protocol/frames.ts";
import type { Json } from "../../src/protocol/json.ts";
import type { Call } from "../../src/protocol/shapes/call.ts";
import type { RunInput } from "../../src/protocol/shapes/input.ts";
import type { AgentResult } from "../../src/protocol/shapes/result.ts";
import { textOf } from "./files.ts";
import type { Monitor } from "./monitor.ts";
import { SCHEMA } from "./typed-answers.ts";
import type { ToolKind } from "./tool-kinds.ts";
import type { World } from "./world.ts";

type SendFields = Pick<SendBody, "ifBusy" | "replaces" | "metadata" | "outputSchema">;

/** With `regenerates`, a send has no input. */
export type SendOptions = SendFields & { regenerates?: boolean; grant?: Grant };
export type Sent = SendFields & { runId: string; input?: RunInput; callerId: string };

/** What the model reads of one entry. An appended message is a turn with an input and no reply. */
export interface Turn {
  id: string;
  input: RunInput;
  /** A message and a sub-agent's run have none. */
  sent?: Sent;
  /** The text of each whole reply. */
  replies: string[];
  steering: { run: SeenRun; round: number }[];
  result?: AgentResult;
  /** The calls of other branches that it was told of. */
  effects?: SeenCall[];
  /** For each that its note lists: whether it was still open, and how much news there had been of it. */
  listed?: Map<SeenCall, { wasOpen: boolean; news: number }>;
  /** The calls of other branches that had had no effect when it started. */
  passedOver?: SeenCall[];
  /** The person who wrote an appended reply, and the result of the call that one makes. */
  staff?: string;
  importedResult?: string;
}

type Try = Pick<SeenRun, "shown" | "crashed"> & { seq: number };

export interface SeenRun extends Turn {
  monitor: Monitor;
  metadata?: Json;
  rating?: "up" | "down";
  /** The run that it joins, if that makes another request. */
  steers?: SeenRun;
  /** The background call whose follow-up it is. */
  follows?: SeenCall;
  /** Someone has asked to undo its calls. */
  undo?: { mayUndoAll: boolean };
  startedInHandoff?: boolean;
  /** The provider has refused one of its requests as invalid. */
  wasRefused?: boolean;
  /** The text of the reply in progress, and whether a crash has come since it began. */
  shown: string;
  crashed?: boolean;
  /** The same for each try at this round that was retracted, with the seq of its `round.retracted`. */
  retracted?: Try[];
  /** The retracted try that its stop was pressed on. */
  stoppedOn?: Try;
  /** The strongest stop that reached it before it ended. */
  stop?: "now" | "after_round";
  requests: number;
  charges: Map<string, EventOf<"usage.recorded">>;
  erased?: boolean;
}

export interface SeenCall {
  run: SeenRun;
  round: number;
  kind: ToolKind;
  view: Call;
  /** What the world did about it: the gate's verdict for each input and context, a yes, and each time `retryCall` agreed. */
  verdicts: Map<string, string>;
  approved?: boolean;
  retries: number;
  startedAt?: number;
  /** It has been running, or waiting for a posted result. */
  hasBegun?: boolean;
  /** The context when it first started. */
  context?: string;
  /** When it opened, when its status last changed, and when anything did. */
  openedAt: number;
  statusAt: number;
  changedAt: number;
  /** Of a background call: its status when its round went on, what the model read of it, and when it closed. */
  leftAs?: Call["status"];
  answer?: string;
  closedAt?: number;
  hasFollowUp?: boolean;
  /** A model has read its answer. */
  wasRead?: boolean;
  /** How many of its changes may be told in a note, and whether one must be. */
  news: number;
  needsNote?: boolean;
  verifications: number;
  /** What a person has found that it came to. */
  settledAs?: string;
  /** Its undo has been asked for. `waitsFor` holds the calls that have held it up ever since. */
  undo?: { isInOrder?: boolean; waitsFor: Set<SeenCall> };
}

/** Of 10 tries, a crash can keep a few from reaching the service, and so does a factory that fails. */
export const hadItsTries = (world: World, reached: number) => reached + world.missedLoads >= 5;

export function callsOf(run: SeenRun) {
  return [...run.monitor.object.world.calls.values()].filter((call) => call.run === run);
}

/** A background call can time out in the very step that makes a request, whose prompt was built before. */
export function justTimedOut({ view, closedAt, run }: SeenCall) {
  return closedAt === run.monitor.object.world.now && (view.status === "timed_out" || view.status === "not_started");
}

export const UNFINISHED = "[This turn";
/** Words by which two of the runtime's notes are known. */
export const BYLINE = 'written by "staff"';
export const SCHEMA_NOTE = JSON.stringify(SCHEMA);

/** A turn's texts in the order that the model reads them, without its first `skipped` rounds. */
export function textsOf({ input, sent, staff, replies, steering, result }: Turn, skipped = 0) {
  const texts = [textOf(input)];
  if (staff) texts.unshift(BYLINE);
  if (sent?.outputSchema && !result?.handedOff) texts.push(SCHEMA_NOTE);
  for (let round = skipped + 1; round <= replies.length + 1; round++) {
    for (const joined of steering) if (joined.round === round) texts.push(textOf(joined.run.input));
    if (round <= replies.length) texts.push(replies[round - 1]!);
  }
  const isUnfinished = result && result.stopReason !== "completed" && result.stopReason !== "length";
  return isUnfinished ? [...texts, (result.partialMessage?.text ?? "") + UNFINISHED] : texts;
}
