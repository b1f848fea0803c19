import type { LanguageModelV4StreamPart } from "@ai-sdk/provider";
import { dig } from "../protocol/json.ts";
import type { Usage } from "../protocol/shapes/usage.ts";
import { anthropicEarlyUsage } from "./providers/anthropic.ts";
import { googleEarlyUsage } from "./providers/google.ts";
import { openRouterCost } from "./providers/openrouter.ts";
import { asAmount } from "./values.ts";

export type FinishPart = Extract<LanguageModelV4StreamPart, { type: "finish" }>;

export function finalUsage(finish: FinishPart): Usage | undefined {
  const read = (...path: string[]): number | undefined => asAmount(dig(finish.usage, ...path));
  const [input, output] = [read("inputTokens", "total"), read("outputTokens", "total")];
  // No request has an empty prompt: zeros are how some providers say that they do not know.
  if (!input && !output) return undefined;
  return {
    inputTokens: input ?? 0,
    outputTokens: output ?? 0,
    cachedInputTokens: read("inputTokens", "cacheRead") || undefined,
    cacheWriteTokens: read("inputTokens", "cacheWrite") || undefined,
    reasoningTokens: read("outputTokens", "reasoning") || undefined,
    cost: openRouterCost(finish),
    complete: !!input && output !== undefined,
  };
}

/** A running total from before the end, which is all that a stopped reply will have. It replaces the last one. */
export function earlyUsage(part: LanguageModelV4StreamPart): Usage | undefined {
  return anthropicEarlyUsage(part) ?? googleEarlyUsage(part);
}
