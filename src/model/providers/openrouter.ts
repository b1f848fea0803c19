// Special cases of OpenRouter and its package.
import { dig } from "../../protocol/json.ts";
import { asAmount, parseArguments } from "../values.ts";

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
  return asAmount(dig(finish, "providerMetadata", "openrouter", "usage", "cost"));
}
