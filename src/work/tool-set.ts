// Finding an agent's tools, including those of its tool sources.
import { storable } from "../agent/resolve.ts";
import { ANSWER_SCHEMA, isSubAgent } from "../agent/sub-agent.ts";
import type { ToolTraits } from "../core/calls/records.ts";
import { tokensIn } from "../core/window/size.ts";
import { messageOf } from "../protocol/errors.ts";
import { copy } from "../protocol/json.ts";
import { checkTool } from "../tools/check.ts";
import { type Definition, definitionIn, specOf } from "../tools/definition.ts";
import type { LoadedAgent, WorkContext } from "./context.ts";
import type { Principal } from "./hooks.ts";
import { askSource, logSourceFailure, type SourceAnswer } from "./sources.ts";
import { withTimeout } from "./timeout.ts";

export type ToolsByName = Map<string, { tool: Definition; source?: string; traits: ToolTraits }>;

/** The tools of one model request. */
export interface ToolSet {
  byName: ToolsByName;
  /** The tools as the model is told of them. */
  specs: Awaited<ReturnType<typeof specOf>>[];
  tokens: number;
  /** What the servers of these tools say about using them. */
  instructions?: string[];
}

/** A set that cannot change is made once for each agent. */
const fixedSets = new WeakMap<LoadedAgent, ToolSet>();

export async function toolSetOf(
  ctx: WorkContext,
  agent: LoadedAgent,
  who: Principal,
  signal: AbortSignal,
): Promise<ToolSet> {
  const fixed = fixedSets.get(agent);
  if (fixed) return fixed;
  const byName: ToolsByName = new Map();
  const specs: ToolSet["specs"] = [];
  const instructions: string[] = [];
  for (const { source, tools, instructions: said } of await listTools(ctx, agent, who, signal)) {
    const listed = Object.entries<Definition>(tools ?? {});
    if (said && listed.length) instructions.push(said);
    // A source may list its tools in any order, and a new order would miss the provider's prompt cache.
    if (source !== undefined) listed.sort(([a], [b]) => (a < b ? -1 : 1));
    for (const [name, tool] of listed) {
      if (byName.has(name)) continue;
      try {
        const traits = traitsOf(tool);
        const context = typeof tool.description === "function" ? copy(agent.context) : undefined;
        specs.push(await withTimeout(ctx.clock, agent.timeouts.stepMs, signal, () => specOf(name, tool, context)));
        byName.set(name, { tool, source, traits });
      } catch (error) {
        signal.throwIfAborted();
        if (source === undefined)
          throw new Error(`The tool ${JSON.stringify(name)}: ${messageOf(error)}`, { cause: error });
        logSourceFailure(ctx, { runId: who.runId, source, reason: "invalid_tool" }, error);
      }
    }
  }
  const set = { byName, specs, tokens: tokensIn(specs), instructions };
  const varies =
    agent.toolSources?.length || [...byName.values()].some(({ tool }) => typeof tool.description === "function");
  if (!varies) fixedSets.set(agent, set);
  return set;
}

/** A stored call's tool, or nothing if it is gone. Throws if its source cannot be asked. */
export async function findTool(
  ctx: WorkContext,
  agent: LoadedAgent,
  call: Principal & { tool: string; source?: string },
  signal: AbortSignal | undefined,
): Promise<Definition | undefined> {
  if (call.source === undefined) return definitionIn(agent.tools, call.tool);
  const source = agent.toolSources?.find(({ id }) => id === call.source);
  return source && definitionIn((await askSource(ctx, agent, source, call, signal, call.tool)).tools, call.tool);
}

export function traitsOf(tool: Definition): ToolTraits {
  checkTool(tool);
  const { timeoutMs, pollIntervalMs = 1000, background } = tool;
  const kind = isSubAgent(tool) ? "agent" : tool.start ? "task" : tool.execute ? "handler" : "posted";
  // These are stored, so each flag is `true` or absent, whatever the definition holds.
  const flag = (value: unknown): true | undefined => (value ? true : undefined);
  return {
    kind,
    timeoutMs: storable(timeoutMs ?? (kind === "task" || kind === "agent" ? 86_400_000 : 300_000)),
    pollIntervalMs: tool.poll ? storable(pollIntervalMs) : undefined,
    cancels: flag(kind === "agent" || tool.cancel),
    idempotent: flag(kind === "agent" || tool.idempotent || tool.readOnly),
    readOnly: flag(tool.readOnly),
    finishOnStop: flag(tool.finishOnStop),
    signalStart: flag(tool.signalStart),
    userApproves: flag(tool.approver === "user"),
    backgroundMs: background ? storable((background === true ? undefined : background.afterMs) ?? 1000) : undefined,
    verifies: flag(tool.verify),
    undoes: flag(tool.undo),
    userUndoes: flag(tool.userMayUndo),
    converts: flag(tool.toModelOutput),
    outputSchema: isSubAgent(tool) ? tool[ANSWER_SCHEMA] : undefined,
  };
}

/** The agent's own tools come first, and so win a clash of names. A source that fails costs only its own tools. */
async function listTools(
  ctx: WorkContext,
  agent: LoadedAgent,
  who: Principal,
  signal: AbortSignal,
): Promise<(Partial<SourceAnswer> & { source?: string })[]> {
  const fromSources = (agent.toolSources ?? []).map(async (source) => {
    const answer = await askSource(ctx, agent, source, who, signal).catch((error: unknown) => {
      if (!signal.aborted) logSourceFailure(ctx, { runId: who.runId, source: source.id }, error);
    });
    return { source: source.id, ...answer };
  });
  return [{ tools: agent.tools }, ...(await Promise.all(fromSources))];
}
