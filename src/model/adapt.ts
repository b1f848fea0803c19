// Turns a request into the form that its provider accepts.
import type { LanguageModelV4, LanguageModelV4CallOptions } from "@ai-sdk/provider";
import { forAnthropic } from "./providers/anthropic.ts";
import { forGoogle } from "./providers/google.ts";
import { forOpenAi } from "./providers/openai.ts";

export function adaptRequest(
  { provider }: LanguageModelV4,
  options: LanguageModelV4CallOptions,
): LanguageModelV4CallOptions {
  if (provider.includes("anthropic")) return forAnthropic(options);
  return provider.startsWith("google.") ? forGoogle(options) : forOpenAi(options);
}
