// Finding an agent's tools, its sources' among them.
import { type Agent, storable } from "../agent/resolve.ts";
import { isSubAgent } from "../agent/sub-agent.ts";
import type { ToolTraits } from "../core/records.ts";
import { messageOf } from "../protocol/errors.ts";
import { toJson } from "../protocol/json.ts";
import { checkTool } from "../tools/check.ts";
import { type Definition, definitionIn, specOf } from "../tools/definition.ts";
import type { SourceContext, Tools, ToolSource } from "../tools/tool.ts";
import { tokensIn } from "./transcript.ts";
import { withTimeout } from "./timeout.ts";
import { contextOf, hookFor, type Principal, type WorkContext } from "./context.ts";

export type Catalog = Map<string, { tool: Definition; source?: string; traits: ToolTraits }>;

/** The tools for one request, and how a model is told of them. */
export interface Offer {
  catalog: Catalog;
  tools: Awaited<ReturnType<typeof specOf>>[];
  toolTokens: number;
}

const standingOffers = new WeakMap<Agent, Offer>();

/** An offer that cannot change is made once for each agent. */
export async function offerOf(ctx: WorkContext, agent: Agent, who: Principal, signal: AbortSignal): Promise<Offer> {
  const standing = standingOffers.get(agent);
  if (standing) return standing;
  const context = contextOf(ctx.state, undefined);
  const catalog: Catalog = new Map();
  const tools: Offer["tools"] = [];
  for (const { source, given } of await toolsInReach(ctx, agent, who, signal)) {
    for (const [name, tool] of Object.entries<Definition>(given ?? {})) {
      if (catalog.has(name)) continue;
      try {
        const traits = traitsOf(tool);
        tools.push(await specOf(name, tool, context));
        catalog.set(name, { tool, source, traits });
      } catch (error) {
        if (source === undefined)
          throw new Error(`The tool ${JSON.stringify(name)}: ${messageOf(error)}`, { cause: error });
        ctx.warn("source.failed", { runId: who.runId, source }, error);
      }
    }
  }
  const offer = { catalog, tools, toolTokens: tokensIn(tools) };
  const varies =
    agent.toolSources?.length || [...catalog.values()].some(({ tool }) => typeof tool.description === "function");
  if (!varies) standingOffers.set(agent, offer);
  return offer;
}

/** The agent's own come first, and so win a clash. A source that fails costs only its own. */
async function toolsInReach(
  ctx: WorkContext,
  agent: Agent,
  who: Principal,
  signal: AbortSignal,
): Promise<{ source?: string; given?: Tools | void }[]> {
  const offers = (agent.toolSources ?? []).map(async (source) => {
    const given = await ask(ctx, agent, source, who, signal).catch((error: unknown) => {
      if (!signal.aborted) ctx.warn("source.failed", { runId: who.runId, source: source.id }, error);
    });
    return { source: source.id, given };
  });
  return [{ given: agent.tools }, ...(await Promise.all(offers))];
}

/** A stored call's tool, or nothing if it is gone. Throws if its source cannot be asked. */
export async function findTool(
  ctx: WorkContext,
  agent: Agent,
  call: Principal & { tool: string; source?: string },
  signal: AbortSignal,
): Promise<Definition | undefined> {
  if (call.source === undefined) return definitionIn(agent.tools, call.tool);
  const source = agent.toolSources?.find(({ id }) => id === call.source);
  return source && definitionIn(await ask(ctx, agent, source, call, signal, call.tool), call.tool);
}

export function traitsOf(tool: Definition): ToolTraits {
  checkTool(tool);
  const { timeoutMs, pollIntervalMs = 1000, idempotent, finishOnStop, signalStart } = tool;
  const kind = isSubAgent(tool) ? "agent" : tool.start ? "task" : tool.execute ? "handler" : "posted";
  return {
    kind,
    timeoutMs: storable(timeoutMs ?? (kind === "task" || kind === "agent" ? 86_400_000 : 300_000)),
    pollIntervalMs: tool.poll && storable(pollIntervalMs),
    cancels: kind === "agent" || (tool.cancel && true),
    idempotent: kind === "agent" || idempotent,
    finishOnStop,
    signalStart,
    userApproves: tool.approver && tool.approver === "user",
    converts: tool.toModelOutput && true,
  };
}

function ask(
  ctx: WorkContext,
  agent: Agent,
  source: ToolSource,
  who: Principal,
  signal: AbortSignal,
  tool?: string,
): Promise<Tools> {
  const { contextId } = ctx.state.head;
  // What was kept under another context may be another tenant's.
  const usable = who.erased === undefined;
  const cache: SourceContext["cache"] = {
    get: () => {
      const kept = ctx.state.get(`source/${source.id}`);
      return usable && kept?.contextId === contextId ? kept.value : undefined;
    },
    set: (value) => {
      if (usable) ctx.dispatch({ type: "remember", source: source.id, contextId, value: toJson(value) });
    },
  };
  return withTimeout(agent.timeouts.stepMs, signal, (inner) =>
    source.tools({ ...hookFor(ctx, who, inner), cache, tool }),
  );
}
