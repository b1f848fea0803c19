import * as z from "zod";
import { checkOptions, STRING } from "../protocol/options.ts";
import { openRouterTotal } from "../protocol/billing.ts";
import type { AgentOptions } from "./options.ts";

/** Makes a `settleUsage` hook that asks OpenRouter what a cut reply really used and cost. */
export function openRouterUsage(settings: {
  /** The OpenRouter key that made the requests. */
  apiKey: string;
  /**
   * The address of OpenRouter's API.
   * @default "https://openrouter.ai/api/v1"
   */
  baseURL?: string;
}): NonNullable<AgentOptions["settleUsage"]> {
  checkOptions(settings, { apiKey: STRING, baseURL: STRING }, "openRouterUsage: ");
  const { apiKey, baseURL = "https://openrouter.ai/api/v1" } = settings;
  const count = z.number().nullish();
  const Generation = z.object({
    total_cost: z.number(),
    is_byok: z.boolean().nullish(),
    upstream_inference_cost: count,
    // The native counts are the billed ones. The others are by OpenRouter's own tokenizer.
    native_tokens_prompt: count,
    native_tokens_completion: count,
    native_tokens_cached: count,
    native_tokens_reasoning: count,
    tokens_prompt: count,
    tokens_completion: count,
  });

  return async (generationId, { signal }) => {
    const url = `${baseURL.replace(/\/$/, "")}/generation?id=${encodeURIComponent(generationId)}`;
    const response = await fetch(url, { headers: { authorization: `Bearer ${apiKey}` }, signal });
    if (!response.ok) {
      await response.body?.cancel();
      // A generation is listed only some time after it has ended.
      if (response.status === 404) return undefined;
      throw new Error(`OpenRouter's generation look-up answered ${response.status}.`);
    }
    const { data } = z.object({ data: Generation }).parse(await response.json());
    const inputTokens = data.native_tokens_prompt ?? data.tokens_prompt ?? 0;
    // No request has an empty prompt, so this one has not been counted yet.
    if (!inputTokens && !data.total_cost) return undefined;
    return {
      inputTokens,
      outputTokens: data.native_tokens_completion ?? data.tokens_completion ?? 0,
      cachedInputTokens: data.native_tokens_cached || undefined,
      reasoningTokens: data.native_tokens_reasoning || undefined,
      cost: openRouterTotal(data.total_cost, data.upstream_inference_cost ?? 0, data.is_byok),
    };
  };
}
