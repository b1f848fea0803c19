import type { Allowance } from "../protocol/billing.ts";
import type { ThreadClaim } from "../protocol/chat-ids.ts";
import type { Scope } from "../protocol/tokens.ts";
import type { Json } from "../protocol/json.ts";
import type { Caller } from "../protocol/shapes/basics.ts";
import type { RunInput } from "../protocol/shapes/input.ts";
import type { Cancel } from "../protocol/shapes/result.ts";
import type { Trigger } from "../protocol/shapes/run.ts";
import type { UndoRequest } from "./calls/records.ts";
import type { AppendedMessage } from "./history/messages.ts";
import type { Outcome, Output } from "./outcomes.ts";
import type { ScheduledInput, Timing } from "./schedules/records.ts";
import type { AgentTraits, Records } from "./state.ts";
import type { Lineage, Report } from "./sub-agents/records.ts";
import type { FilingCommand } from "./filing/records.ts";

/** Everything that can happen to a session. */
export type SessionInput = Command | Outcome | { type: "tick" } | { type: "restarted" };

/** What a client, a parent, a sub-agent or running code asks for. A command may be refused. */
export type Command =
  | SendCommand
  | ({ type: "startVoice" } & Sender)
  /** With `awayMs`, the client has gone and may stay away for that long. Without it, the client is there. */
  | { type: "voicePresence"; runId: string; awayMs?: number }
  | { type: "voiceText"; runId: string; text: string }
  | { type: "hangUp"; runId: string }
  | { type: "abort"; runId?: string; cancel: Cancel; undo?: UndoRequest; lastSeq?: number }
  | { type: "cancelRun"; runId: string; by: "tool" | "hook"; reason?: string; round?: number }
  | { type: "cancelCall"; callId: string }
  | { type: "releaseSlot"; callId: string }
  | { type: "approval"; callId: string; decision: boolean | string; input?: Json; by: string; vouched: boolean }
  | { type: "postResult"; callId: string; result: { output: Output } | { error: string } }
  | { type: "answer"; callId: string; answer: Json }
  | { type: "undo"; callId: string; by: string }
  /** With no `output`, the call had no effect. */
  | { type: "settle"; callId: string; output?: Output; by: string }
  /** With `replacesAny`, it may replace another caller's schedule. */
  | ({ type: "setSchedule"; id: string; timing: Timing; replacesAny?: boolean } & ScheduledInput)
  | { type: "removeSchedule"; id: string }
  | { type: "append"; messages: { message: AppendedMessage & { id: string }; fingerprint: string }[] }
  | { type: "select"; entryId: string }
  | { type: "feedback"; runId: string; rating: "up" | "down" | null; comment?: string; by: string }
  | { type: "handOff"; by: string; reason?: string }
  /** A handler's `handOff`. `round` is that of its call, if the call's run is still active. */
  | { type: "handOffAfterRound"; reason?: string; round?: number }
  | { type: "endHandoff" }
  | { type: "setContext"; context: Json }
  | { type: "agentLoaded"; traits: AgentTraits }
  | {
      type: "remoteSessionOpened";
      id: string;
      source: string;
      contextId?: number;
      role: "current" | "replacement" | "spare";
      record: Records[`remote/${string}`];
    }
  | { type: "cacheSource"; source: string; contextId: number; value: Json }
  | ({ type: "filing" } & FilingCommand)
  | PeerCommand;

export interface SendCommand extends Sender {
  type: "send";
  /** Absent to take the input of the entry that it replaces. */
  input?: RunInput;
  ifBusy: "queue" | "reject" | "interrupt" | "steer";
  metadata?: Json;
  replaces?: string;
  /** The caller may replace other callers' entries too. */
  replacesAny?: boolean;
  outputSchema?: Record<string, Json>;
  /** The fingerprint of the input as it was sent, if `onInput` has replaced it. */
  sentAs?: string;
  /** Set if no person sends it. */
  trigger?: Trigger;
  /** Tells a repeat of an AG-UI request from a regeneration, which has the same messages. */
  request?: string;
  /** A stop that came while its input was being screened. */
  stoppedBy?: Cancel;
  /**
   * The scopes of a chat's user, who may send a new message instead of answering. If the active run only waits for
   * what these scopes can answer, it is stopped.
   */
  movesOn?: Scope[];
  /** Set if an AG-UI client sends it. */
  thread?: ThreadClaim;
}

/** What passes between a parent's object and a sub-agent's. They may run neighbouring releases, so names never change. */
export type PeerCommand =
  | {
      type: "adopt";
      lineage: Lineage;
      context?: Json;
      caller: Caller;
      task: string;
      metadata?: Json;
      outputSchema?: Record<string, Json>;
      stop?: Cancel["when"];
      traceparent?: string;
    }
  | { type: "reported"; callId: string; report: Report }
  | { type: "undoRun"; request: UndoRequest }
  | { type: "destroy"; forever?: boolean };

export interface Sender {
  runId: string;
  caller: Caller;
  budget?: Allowance;
  /** A valid `traceparent`, which becomes the parent of the run's span. */
  traceparent?: string;
}

export type CommandOf<Type extends Command["type"]> = Extract<Command, { type: Type }>;
