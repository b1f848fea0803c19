// Special cases of Google's Gemini API.
import type { LanguageModelV4CallOptions, LanguageModelV4StreamPart } from "@ai-sdk/provider";
import { dig } from "../../protocol/json.ts";
import type { Usage } from "../../protocol/shapes/usage.ts";
import { asAmount } from "../values.ts";

/** Before a reply ends, its usage is only in the raw chunks. */
export function forGoogle(options: LanguageModelV4CallOptions): LanguageModelV4CallOptions {
  return { ...options, includeRawChunks: true };
}

export function googleEarlyUsage(part: LanguageModelV4StreamPart): Usage | undefined {
  if (part.type !== "raw" || !dig(part.rawValue, "usageMetadata", "promptTokenCount")) return undefined;
  const read = (name: string): number => asAmount(dig(part.rawValue, "usageMetadata", name)) ?? 0;
  return {
    inputTokens: read("promptTokenCount") + read("toolUsePromptTokenCount"),
    outputTokens: read("candidatesTokenCount") + read("thoughtsTokenCount"),
    cachedInputTokens: read("cachedContentTokenCount") || undefined,
    reasoningTokens: read("thoughtsTokenCount") || undefined,
    complete: false,
  };
}
