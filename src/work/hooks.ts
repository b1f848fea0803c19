// What a user's hooks get as their last argument. All of it is a copy, so their code cannot change what is stored.
import { sessionIdOf } from "../core/read.ts";
import { findRun, queuedEventOf } from "../core/runs/read.ts";
import type { RunRecord } from "../core/runs/records.ts";
import type { State } from "../core/state.ts";
import { clip, copy, type Json } from "../protocol/json.ts";
import type { Caller } from "../protocol/shapes/basics.ts";
import type { HookContext } from "../tools/invocation.ts";
import type { LoadedAgent, WorkContext } from "./context.ts";

/** The most that is kept of a reason that a user's code gives. */
export const MAX_REASON_CHARS = 10_000;

/** Who a hook or a handler is working for. A call's record is one. */
export interface Principal {
  runId: string;
  caller: Caller;
  /** The id and the round of the call, if it is working for one. */
  id?: string;
  round?: number;
  /** The seq of an event of its run, which shows whether that run has been erased since. */
  seq?: number;
  /** The seq of the erasure that the work has outlived. */
  erased?: number;
}

export function principalOf(run: RunRecord): Principal {
  return { runId: run.id, caller: run.caller, seq: run.seq };
}

/** Returns a function that finds the principal's run, and never another that takes its id after an erasure. */
export function runFinder(
  state: State,
  { runId, erased, seq = state.head.seq }: Principal,
): () => RunRecord | undefined {
  return () => (erased === undefined && seq > state.head.erasedSeq ? findRun(state, runId) : undefined);
}

export function hookContext(
  ctx: WorkContext,
  agent: LoadedAgent,
  who: Principal,
  signal: AbortSignal,
  by: "tool" | "hook" = "hook",
): HookContext {
  const { runId, round } = who;
  const ownRun = runFinder(ctx.state, who);
  const cancelRun = (reason?: unknown): void => {
    if (ownRun()) ctx.dispatch({ type: "cancelRun", runId, round, by, reason: reasonOf(reason) });
  };
  const metadata = (): Json | undefined => {
    const run = ownRun();
    return run && copy(queuedEventOf(ctx.state, run).metadata);
  };
  const hook: Omit<HookContext, "context"> = {
    signal,
    runId,
    sessionId: sessionIdOf(ctx.state.head),
    caller: copy(who.caller),
    cancelRun,
  };
  const trace = ctx.tracer && ownRun()?.trace;
  if (trace) hook.traceparent = ctx.tracer.traceparent(ctx.state, trace, who.id);
  return withLazy(
    withLazy(hook, "context", () => copy(agent.context)),
    "metadata",
    metadata,
  );
}

/** What is kept of a reason that a user's code gives. */
export function reasonOf(given: unknown): string | undefined {
  return typeof given === "string" ? clip(given, MAX_REASON_CHARS) : undefined;
}

/** Adds a property whose value is made on first use. It can be large, and most code never reads it. */
export function withLazy<Target extends object, Name extends string, Value>(
  target: Target,
  name: Name,
  make: () => Value,
): Target & Record<Name, Value> {
  let made: { value: Value } | undefined;
  return Object.defineProperty(target, name, {
    get: () => (made ??= { value: make() }).value,
    set: (value: Value) => {
      made = { value };
    },
    enumerable: true,
    configurable: true,
  }) as Target & Record<Name, Value>;
}
