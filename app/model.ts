import { createAnthropic } from "@ai-sdk/anthropic";
import { createOpenAI } from "@ai-sdk/openai";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import type { LanguageModelV4 } from "@ai-sdk/provider";
import type { AgentOptions } from "belay-agents";
import { live } from "belay-agents/live";
import { scriptedModel } from "belay-agents/testing";
import { createWorkersAI } from "workers-ai-provider";
import type { Env } from "./env.ts";
import { supportScript } from "./script.ts";

/** Used when `MODEL` is not set. */
const DEFAULT_MODELS = {
  openai: "gpt-6.1-sol",
  anthropic: "claude-sonnet-5-5",
  workersAi: "@cf/zai-org/glm-4.7-flash",
};

export const offlineModel: LanguageModelV4 = scriptedModel(supportScript);

/** The first provider that has its settings, or the offline model. */
export function chooseModel(env: Env): LanguageModelV4 {
  if (env.MODEL_BASE_URL) {
    if (!env.MODEL) throw new Error("Set MODEL to the name of a model that MODEL_BASE_URL serves.");
    const settings = { name: "custom", baseURL: env.MODEL_BASE_URL, apiKey: env.MODEL_API_KEY, includeUsage: true };
    return createOpenAICompatible(settings)(env.MODEL);
  }
  if (env.OPENAI_API_KEY) return createOpenAI({ apiKey: env.OPENAI_API_KEY })(env.MODEL || DEFAULT_MODELS.openai);
  if (env.ANTHROPIC_API_KEY)
    return createAnthropic({ apiKey: env.ANTHROPIC_API_KEY })(env.MODEL || DEFAULT_MODELS.anthropic);
  if (env.AI) return createWorkersAI({ binding: env.AI })(env.MODEL || DEFAULT_MODELS.workersAi);
  return offlineModel;
}

/** Voice conversations, if a realtime model is set. */
export function chooseVoice(env: Env): AgentOptions["live"] {
  if (!env.REALTIME_MODEL) return undefined;
  if (!env.OPENAI_API_KEY) throw new Error("Set OPENAI_API_KEY, which REALTIME_MODEL needs.");
  return live(createOpenAI({ apiKey: env.OPENAI_API_KEY }).experimental_realtime(env.REALTIME_MODEL));
}
