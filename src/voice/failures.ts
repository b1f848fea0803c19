// Which failures of a provider are worth another try, and when.
import type { Experimental_RealtimeModelV4 as RealtimeModel } from "@ai-sdk/provider";
import type { VoiceEvent } from "../core/outcomes.ts";
import { messageOf } from "../protocol/errors.ts";
import { clip, count, dig } from "../protocol/json.ts";

/** Nobody stays on a silent line for longer than this. */
export const MAX_WAIT_MS = 60_000;

const FATAL_CODES = new Set<unknown>(["invalid_model", "model_not_found", "invalid_api_key", "insufficient_quota"]);
/** OpenAI's adapter declares these as it does its models that converse. */
const OPENAI_LISTENS_ONLY = /^(whisper|gpt-.*-(whisper|transcribe|translate))\b/;
const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };

/** Trying again would fail the same way. */
export class ConnectionRefused extends Error {}

/** Why this model cannot hold a conversation, if that is known without asking its provider. */
export function whyUnfit({ capabilities, modelId, provider }: RealtimeModel): string | undefined {
  if (capabilities?.conversation === "continuous") return "It streams without turns, and live() needs turns.";
  if (provider.startsWith("openai") && OPENAI_LISTENS_ONLY.test(modelId)) return "It only transcribes or translates.";
  return undefined;
}

/** The event that ends a connection which has failed with this error. */
export function dropped({ modelId }: RealtimeModel, error: unknown): VoiceEvent {
  const retryAfterMs = retryAfterOf(error);
  const isRefused = isFatal(error);
  const prefix = isRefused ? `No conversation can be held with ${JSON.stringify(modelId)}. ` : "";
  const fatal = isRefused || (retryAfterMs ?? 0) > MAX_WAIT_MS;
  return { kind: "dropped", message: clip(prefix + messageOf(error), 2000), fatal, retryAfterMs };
}

export function isFatal(error: unknown): boolean {
  return error instanceof ConnectionRefused || FATAL_CODES.has(dig(error, "code"));
}

/** No wait helps a conversation that has outgrown a whole minute's allowance. A new connection starts it smaller. */
export function isRateLimit(error: unknown): boolean {
  return dig(error, "code") === "rate_limit_exceeded" && !messageOf(error).includes("must be reduced");
}

/** On a socket, OpenAI names the wait only in words, such as "try again in 1m26.4s". */
export function retryAfterOf(error: unknown): number | undefined {
  const [, wait] = /try again in ((?:\d+(?:\.\d+)?(?:ms|s|m|h))+)/i.exec(messageOf(error)) ?? [];
  if (!wait) return count(dig(error, "retryAfterMs"));
  const terms = [...wait.matchAll(/([\d.]+)([a-z]+)/g)];
  return Math.ceil(terms.reduce((sum, [, amount, unit = ""]) => sum + Number(amount) * (UNIT_MS[unit] ?? 0), 0));
}
