// Special cases of OpenRouter and its package.
import type { SharedV4ProviderMetadata } from "@ai-sdk/provider";
import { openRouterTotal } from "../../protocol/billing.ts";
import { dig } from "../../protocol/json.ts";
import { asAmount, asString, parseArguments } from "../values.ts";

export const REASONING_FIELD = "reasoning_details";

/** When a stream is cut inside a call's arguments, the package makes up a finish that has no raw reason. */
export function isMadeUpFinish(provider: string, rawFinishReason: string | undefined): boolean {
  return provider.startsWith("openrouter") && rawFinishReason === undefined;
}

/** The package puts `{}` in place of arguments that are not JSON, and the tool must not run with that. */
export function originalArguments(given: string, streamed: string | undefined): string {
  return given === "{}" && streamed && parseArguments(streamed).malformed ? streamed : given;
}

/** What a request cost, in US dollars. */
export function openRouterCost(finish: unknown): number | undefined {
  const usage = dig(finish, "providerMetadata", "openrouter", "usage");
  const cost = asAmount(dig(usage, "cost"));
  const upstream = asAmount(dig(usage, "costDetails", "upstreamInferenceCost"));
  if (upstream === undefined) return cost;
  return openRouterTotal(cost ?? 0, upstream, dig(finish, "usage", "raw", "is_byok"));
}

/** Whether this metadata holds thinking that a Claude model has signed. That format is the package's default. */
export function hasClaudeReasoning(metadata: SharedV4ProviderMetadata | undefined): boolean {
  const details = metadata?.openrouter?.[REASONING_FIELD];
  const isClaudes = (detail: unknown): boolean =>
    (asString(dig(detail, "format")) ?? "anthropic").startsWith("anthropic") &&
    !!(dig(detail, "signature") ?? dig(detail, "data"));
  return Array.isArray(details) && details.some(isClaudes);
}
