// What the agent's `prepareRound` chooses, and the rules for the round that follows.
import type { LanguageModelV4CallOptions } from "@ai-sdk/provider";
import { sameJson } from "../../src/protocol/json.ts";
import { must } from "./must.ts";
import type { SeenRun } from "./seen.ts";
import type { World } from "./world.ts";

export const AGENT_SETTINGS = { temperature: 0, seed: 7 };

export interface RoundChoice {
  hasOwnModel: boolean;
  activeTools?: string[];
  temperature?: number;
}

/** The hook may be asked again within a round, and then chooses the same. */
export function choiceFor({ roundChoices, random, setup }: World, runId: string, round: number) {
  const key = `${runId}/${round}`;
  if (!roundChoices.has(key)) {
    roundChoices.set(key, {
      hasOwnModel: random.percent(50),
      activeTools: random.percent(50) ? setup.tools.filter(() => random.percent(60)) : undefined,
      temperature: random.percent(50) ? round / 10 : undefined,
    });
  }
  return roundChoices.get(key)!;
}

export function checkRound(world: World, run: SeenRun, model: string, options: LanguageModelV4CallOptions) {
  const choice = world.roundChoices.get(`${run.id}/${run.replies.length + 1}`);
  must(choice, "prepareRound is asked before each round");
  must(model === "fallback" || (model === "chosen") === choice.hasOwnModel, "A round's model replaces the first one");
  const offered = options.tools?.map(({ name }) => name) ?? [];
  must(sameJson(offered, choice.activeTools ?? world.setup.tools), "A round offers its active tools");
  const { temperature, seed } = options;
  const merged = { ...AGENT_SETTINGS, temperature: choice.temperature ?? AGENT_SETTINGS.temperature };
  must(sameJson({ temperature, seed }, merged), "A round's settings are merged over the agent's");
  if (model === "chosen") world.reached("a round had its own model");
}

export function isActive({ roundChoices }: World, run: SeenRun, round: number, tool: string) {
  return roundChoices.get(`${run.id}/${round}`)?.activeTools?.includes(tool) ?? true;
}
