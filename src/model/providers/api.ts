import type { LanguageModelV4 } from "@ai-sdk/provider";

/** The wire format that a model's package speaks. `chat` is OpenAI's Chat Completions, which many servers copy. */
export type Api = "anthropic" | "bedrock" | "chat" | "gateway" | "google" | "openrouter" | "responses" | "unknown";

export interface Target {
  api: Api;
  provider: string;
  modelId: string;
}

/** Packages have no field for their format, but their provider names follow a pattern. The first match wins. */
const BY_PROVIDER: [RegExp, Api][] = [
  [/\.chat$/, "chat"],
  [/\.responses$/, "responses"],
  [/anthropic|\.messages$/, "anthropic"],
  [/^amazon-bedrock/, "bedrock"],
  [/^google\./, "google"],
  [/^openrouter$/, "openrouter"],
  [/^gateway$/, "gateway"],
];

/** Anthropic's and Google's packages let a user replace the whole provider name. */
const BY_MODEL: [RegExp, Api][] = [
  [/^claude-/, "anthropic"],
  [/^gemini-/, "google"],
];

export function targetOf({ provider, modelId }: LanguageModelV4): Target {
  // Vertex's name for Gemini ends like the name of a chat API.
  if (provider === "google.vertex.chat") return { api: "google", provider, modelId };
  const match =
    BY_PROVIDER.find(([pattern]) => pattern.test(provider)) ?? BY_MODEL.find(([pattern]) => pattern.test(modelId));
  return { api: match?.[1] ?? "unknown", provider, modelId };
}
