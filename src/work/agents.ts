import type { AgentOptions } from "../agent/options.ts";
import { resolve, storable } from "../agent/resolve.ts";
import { inherit, isSubAgent } from "../agent/sub-agent.ts";
import { callerOf } from "../core/runs/read.ts";
import type { AgentOrigin, AgentTraits } from "../core/state.ts";
import { messageOf } from "../protocol/errors.ts";
import { copy, type Json } from "../protocol/json.ts";
import type { Awaitable } from "../tools/tool.ts";
import type { LoadedAgent, WorkContext } from "./context.ts";
import { withTimeout } from "./timeout.ts";
import { findTool } from "./tool-set.ts";

const FACTORY_TIMEOUT_MS = 30_000;
/** As the seq of an erasure, this keeps an agent away from all that the session holds now. */
const BEFORE_ALL = 0;

type Factory = (context: Json | undefined) => Awaitable<AgentOptions>;

/** The agent's own code has failed in a way that ends the run. */
export class AgentFailure extends Error {
  readonly code: string;

  constructor(code: string, what: string, cause: unknown) {
    super(`${what} failed: ${messageOf(cause)}`, { cause });
    this.code = code;
  }
}

/** Runs the user's factory once for each context that work needs. */
export class AgentLoader {
  readonly #ctx: WorkContext;
  readonly #factory: Factory;
  readonly #loaded = new Map<string, Promise<LoadedAgent>>();

  constructor(ctx: WorkContext, factory: Factory) {
    this.#ctx = ctx;
    this.#factory = factory;
  }

  load(erased?: number): Promise<LoadedAgent> {
    const { contextId, erasures } = this.#ctx.state.head;
    const key = erased === undefined ? `context/${contextId}` : `erased/${erased}`;
    const known = this.#loaded.get(key);
    if (known) return known;

    const needed = new Set(erasures.map((at) => `erased/${at}`)).add(`context/${contextId}`);
    for (const old of this.#loaded.keys()) if (!needed.has(old)) this.#loaded.delete(old);
    // Many pieces of work may share one load, so none of their signals ends it.
    const loading = withTimeout(this.#ctx.clock, FACTORY_TIMEOUT_MS, undefined, (signal) =>
      this.#make(erased, signal),
    ).then(
      (agent) => {
        // The traits of an agent whose context has changed meanwhile are out of date, but better than none.
        const { head } = this.#ctx.state;
        const isUseful = erased === undefined && (contextId === head.contextId || !head.traits);
        if (isUseful) this.#ctx.dispatch({ type: "agentLoaded", traits: traitsOf(agent) });
        return agent;
      },
      (error: unknown) => {
        this.#loaded.delete(key);
        throw new AgentFailure("agent_error", "The agent's factory", error);
      },
    );
    this.#loaded.set(key, loading);
    return loading;
  }

  loadEarlier(origin: AgentOrigin, signal: AbortSignal): Promise<LoadedAgent> {
    return withTimeout(this.#ctx.clock, FACTORY_TIMEOUT_MS, signal, (inner) => this.#make(BEFORE_ALL, inner, origin));
  }

  async #make(erased: number | undefined, signal: AbortSignal, origin?: AgentOrigin): Promise<LoadedAgent> {
    const { state } = this.#ctx;
    const { contextId, lineage } = state.head;
    const context = erased === undefined ? state.get("context") : (origin ?? state.get(`erased/${erased}`))?.context;
    let agent = { ...resolve(await this.#factory(copy(context))), context, contextId };
    if (!lineage) return agent;
    // A sub-agent is found by following its tools down from the root agent.
    const who = { runId: lineage.callId, caller: origin?.caller ?? callerOf(state, lineage.callId, erased), erased };
    for (const step of lineage.path) {
      const tool = await findTool(this.#ctx, agent, { ...step, ...who }, signal);
      if (!tool || !isSubAgent(tool)) throw new Error(`The sub-agent "${step.tool}" no longer exists.`);
      agent = { ...resolve(inherit(agent, tool.agent, lineage.instructions)), context, contextId };
    }
    return agent;
  }
}

function traitsOf({ onEvent, retryCall, settleUsage, retention }: LoadedAgent): AgentTraits {
  return {
    onEvent: onEvent ? true : undefined,
    retryCall: retryCall ? true : undefined,
    settleUsage: settleUsage ? true : undefined,
    retentionMs: retention ? storable(retention.idleMs) : undefined,
  };
}
