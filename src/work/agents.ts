import { type Agent, resolve, storable } from "../agent/resolve.ts";
import { inherit, isSubAgent } from "../agent/sub-agent.ts";
import { callerOf } from "../core/read.ts";
import { messageOf } from "../protocol/errors.ts";
import { findTool } from "./tool-set.ts";
import { withTimeout } from "./timeout.ts";
import { contextOf, type WorkContext } from "./context.ts";

const FACTORY_MS = 30_000;

/** The agent's own code has failed in a way that ends the run. */
export class Broken extends Error {
  readonly code: string;

  constructor(code: string, what: string, cause: unknown) {
    super(`${what} failed: ${messageOf(cause)}`, { cause });
    this.code = code;
  }
}

/** Runs the user's factory once for each context that work needs. */
export class Agents {
  readonly #ctx: WorkContext;
  readonly #loaded = new Map<string, Promise<Agent>>();

  constructor(ctx: WorkContext) {
    this.#ctx = ctx;
  }

  /** The agent for the session's context, or for the one that it had before an erasure. */
  get(erased?: number): Promise<Agent> {
    const { contextId, erasures } = this.#ctx.state.head;
    const key = erased === undefined ? `context/${contextId}` : `erased/${erased}`;
    const known = this.#loaded.get(key);
    if (known) return known;

    const needed = new Set(erasures.map((at) => `erased/${at}`)).add(`context/${contextId}`);
    for (const old of this.#loaded.keys()) if (!needed.has(old)) this.#loaded.delete(old);
    // Many pieces of work may share one load, so none of their signals ends it.
    const loading = withTimeout(FACTORY_MS, new AbortController().signal, (signal) => this.#make(erased, signal)).then(
      (agent) => {
        // An agent whose context has changed meanwhile is out of date, but better than none.
        const { head } = this.#ctx.state;
        if (erased === undefined && (contextId === head.contextId || !head.traits)) this.#announce(agent);
        return agent;
      },
      (error: unknown) => {
        this.#loaded.delete(key);
        throw new Broken("agent_error", "The agent's factory", error);
      },
    );
    this.#loaded.set(key, loading);
    return loading;
  }

  async #make(erased: number | undefined, signal: AbortSignal): Promise<Agent> {
    const { state, factory } = this.#ctx;
    let agent = resolve(await factory(contextOf(state, erased)));
    const { lineage } = state.head;
    if (!lineage) return agent;
    const caller = callerOf(state, lineage.callId, erased);
    for (const step of lineage.path) {
      const tool = await findTool(this.#ctx, agent, { ...step, runId: lineage.callId, caller, erased }, signal);
      if (!tool || !isSubAgent(tool)) throw new Error(`The sub-agent "${step.tool}" no longer exists.`);
      agent = resolve(inherit(agent, tool.agent, lineage.instructions));
    }
    return agent;
  }

  #announce({ onEvent, retryCall, settleUsage, retention }: Agent): void {
    const traits = {
      onEvent: onEvent && true,
      retryCall: retryCall && true,
      settleUsage: settleUsage && true,
      retentionMs: retention && storable(retention.idleMs),
    } as const;
    this.#ctx.dispatch({ type: "configured", traits });
  }
}
