// What the agent's `prepareRound` chooses for one round.
import { checkRoundOptions } from "../agent/check.ts";
import type { RoundOptions } from "../agent/options.ts";
import { tokensIn } from "../core/window/size.ts";
import type { ActiveRun } from "../core/runs/records.ts";
import { withoutUndefined } from "../protocol/json.ts";
import { AgentFailure } from "./agents.ts";
import type { LoadedAgent, WorkContext } from "./context.ts";
import { hookContext, principalOf } from "./hooks.ts";
import { HOOK_TIMEOUT_MS, withTimeout } from "./timeout.ts";
import type { ToolSet } from "./tool-set.ts";

type Settings = LoadedAgent["modelSettings"];

/** A round is prepared again for each retry, summary or steering message, and keeps its answer through them. */
const latest = new WeakMap<LoadedAgent, { key: string; options: RoundOptions }>();

export async function roundOptionsOf(
  ctx: WorkContext,
  agent: LoadedAgent,
  run: ActiveRun,
  signal: AbortSignal,
): Promise<RoundOptions> {
  const { prepareRound } = agent;
  if (!prepareRound) return {};
  const round = run.rounds + 1;
  const key = `${run.seq}/${round}`;
  const known = latest.get(agent);
  if (known?.key === key) return known.options;
  try {
    const ask = (inner: AbortSignal): ReturnType<typeof prepareRound> =>
      prepareRound(Object.assign(hookContext(ctx, agent, principalOf(run), inner), { round }));
    const options = (await withTimeout(ctx.clock, HOOK_TIMEOUT_MS, signal, ask)) ?? {};
    checkRoundOptions(options);
    latest.set(agent, { key, options });
    return options;
  } catch (error) {
    throw new AgentFailure("agent_error", "prepareRound", error);
  }
}

export function onlyActive(tools: ToolSet, names: string[] | undefined): ToolSet {
  if (!names) return tools;
  const specs = tools.specs.filter(({ name }) => names.includes(name));
  return {
    byName: new Map([...tools.byName].filter(([name]) => names.includes(name))),
    specs,
    tokens: tokensIn(specs),
  };
}

/**
 * A setting that is `undefined` stays the agent's. Each provider's options are merged too, so a round cannot drop one
 * such as `store: false` by setting another.
 */
export function mergeSettings(agent: Settings, round: Settings): Settings {
  if (!agent || !round) return round || agent;
  const providerOptions = { ...agent.providerOptions };
  for (const [provider, options] of Object.entries(round.providerOptions ?? {})) {
    providerOptions[provider] = { ...providerOptions[provider], ...options };
  }
  return { ...agent, ...withoutUndefined(round), providerOptions, headers: { ...agent.headers, ...round.headers } };
}
