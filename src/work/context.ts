// What each piece of work is given, besides its signal.
import type { Agent } from "../agent/resolve.ts";
import type { CommandOf, PeerCommand, SessionInput } from "../core/inputs.ts";
import type { ActiveRun } from "../core/runs/records.ts";
import type { AgentOrigin, State } from "../core/state.ts";
import type { Draft, DraftOutlet } from "../model/draft.ts";
import type { Clock } from "../protocol/clock.ts";
import type { Json } from "../protocol/json.ts";
import type { Limits } from "../protocol/limits.ts";
import type { Caller } from "../protocol/shapes/basics.ts";
import type { RunInput } from "../protocol/shapes/input.ts";
import type { Tracer } from "./tracer.ts";
import type { Transcript } from "./transcript.ts";
import type { VoiceRun } from "./voice-run.ts";
import type { DirectoryLink } from "./directory-link.ts";

export interface WorkContext {
  /** Where another object's `sendToPeer` reaches this one. */
  readonly address: string;
  readonly state: State;
  readonly limits: Limits;
  readonly clock: Clock;
  readonly transcript: Transcript;
  /** Present if the agent has a `tracing` setting. */
  readonly tracer?: Tracer;
  /** Present if the agent has a `directory` setting. */
  readonly directory?: DirectoryLink;
  /** Present if the agent has an `onInput`. */
  readonly screener?: InputScreener;
  /** The agent for the session's context, or for the context that it had before the erasure with this seq. */
  loadAgent: (erased?: number) => Promise<LoadedAgent>;
  /** The agent for a context that the session may no longer have. It is made anew each time. */
  loadEarlierAgent: (origin: AgentOrigin, signal: AbortSignal) => Promise<LoadedAgent>;
  /** The code that holds this voice conversation. It rejects if the agent has no `live` option. */
  loadVoice: (run: ActiveRun) => Promise<VoiceRun>;
  dispatch: (input: SessionInput) => void;
  /** Makes this the reply in progress. With no `readers`, it is saved but not shown. */
  openDraft: (requestId: string, readers?: Pick<DraftOutlet, "runId" | "round" | "isPrivate">) => Draft;
  showProgress: (callId: string, progress: Json) => void;
  resultToken: (callId: string, ttlMs: number) => Promise<string>;
  /** Sends to a parent's or a sub-agent's object. */
  sendToPeer: (address: string, message: PeerMessage) => Promise<PeerAnswer>;
  /** Logs ids and the error's kind. It never logs the error's text, which may hold content. */
  warn: (event: string, fields: Record<string, string | number | undefined>, error?: unknown) => void;
}

/** Asks `onInput` about inputs side by side, and stores them in order. `screen` throws a `Refusal`. */
interface InputScreener {
  inOrder: (
    runId: undefined,
    prepare: (screening: {
      screen: (input: RunInput, sender: { caller: Caller }) => Promise<RunInput>;
    }) => Promise<() => void>,
  ) => Promise<void>;
  idle: () => Promise<void>;
}

/** An agent with the context that it was made from. Its code always gets that context, and never a later one. */
export interface LoadedAgent extends Agent {
  context: Json | undefined;
  contextId: number;
}

/** A report that `asks` comes before a model request, and waits for leave to make it. */
export type PeerMessage = PeerCommand | (CommandOf<"reported"> & { asks: true });

/** The answer to a report that asks, or to an erasure. */
export interface PeerAnswer {
  /** A budget above the sub-agent is used up. */
  overBudget?: boolean;
  /** The parent's call has closed, so the sub-agent must stop. */
  stopped?: boolean;
  /** The answer to an erasure: the sub-agents below this one have yet to be erased. */
  erasing?: boolean;
}
