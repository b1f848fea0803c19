// What each piece of work has to hand.
import type { AgentOptions } from "../agent/options.ts";
import type { Command, Input } from "../core/inputs.ts";
import { findRun, sessionIdOf } from "../core/read.ts";
import type { State } from "../core/records.ts";
import type { Draft, DraftOutlet } from "../model/draft.ts";
import { copy, type Json } from "../protocol/json.ts";
import type { Limits } from "../protocol/limits.ts";
import type { Caller } from "../protocol/shapes.ts";
import type { HookContext } from "../tools/invocation.ts";
import type { Awaitable } from "../tools/tool.ts";
import type { Agents } from "./agents.ts";
import type { ClientChannel } from "../voice/client-channel.ts";
import type { Transcript } from "./transcript.ts";

export interface WorkContext {
  /** Where `tell` reaches this object. */
  readonly address: string;
  readonly state: State;
  readonly limits: Limits;
  readonly agents: Agents;
  readonly transcript: Transcript;
  /** The user's end of the active run, if it is live. */
  readonly clientChannel: ClientChannel;
  factory: (context: Json | undefined) => Awaitable<AgentOptions>;
  dispatch: (input: Input) => void;
  /** Calls the listener in every step, until the signal fires. */
  afterSteps: (listener: () => void, signal: AbortSignal) => void;
  /** Makes this the reply in progress. With no `readers`, it is saved but not shown. */
  openDraft: (requestId: string, readers?: Pick<DraftOutlet, "runId" | "round" | "isPrivate">) => Draft;
  showProgress: (callId: string, progress: Json) => void;
  resultToken: (callId: string, ttlMs: number) => Promise<string>;
  /** Sends to a parent's or a sub-agent's object. */
  tell: (name: string, message: PeerMessage) => Promise<PeerAnswer>;
  /** Logs ids and the error's kind, never its text, which may hold content. */
  warn: (event: string, fields: Record<string, string | number | undefined>, error?: unknown) => void;
}

export type PeerMessage =
  | Extract<Command, { type: "adopt" | "destroy" }>
  | (Command & { type: "reported"; asks?: true });

export interface PeerAnswer {
  /** To a report that asks: whether the sub-agent may make another request. */
  overBudget?: boolean;
  /** To a report that asks: its call has closed, so it is to stop. */
  stopped?: boolean;
}

/** Who a hook or handler is working for. */
export interface Principal {
  runId: string;
  caller: Caller;
  /** Of a call. */
  round?: number;
  erased?: number;
}

export function contextOf(state: State, erased: number | undefined): Json | undefined {
  // A copy, since the user's code may change it.
  return copy(erased === undefined ? state.get("context") : state.get(`erased/${erased}`)?.context);
}

export function hookFor(
  ctx: WorkContext,
  who: Principal,
  signal: AbortSignal,
  by: "tool" | "hook" = "hook",
): HookContext {
  const { state } = ctx;
  const { runId, round, erased } = who;
  const seq = erased === undefined ? findRun(state, runId)?.seq : undefined;
  return {
    signal,
    runId,
    sessionId: sessionIdOf(state.head),
    context: contextOf(state, erased),
    caller: copy(who.caller),
    cancelRun: (reason) => {
      // After an erasure, another run can have the same id.
      if (seq === undefined || findRun(state, runId)?.seq !== seq) return;
      ctx.dispatch({ type: "cancelRun", runId, round, by, reason: typeof reason === "string" ? reason : undefined });
    },
  };
}

const ID_LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";

/** About 119 random bits, in letters and digits alone, which every provider takes. */
export function randomId(): string {
  return Array.from(crypto.getRandomValues(new Uint16Array(20)), (value) => ID_LETTERS[value % 62]).join("");
}
