import * as z from "zod";
import { schemaFor } from "../schema-for.ts";

/** What model requests have used, as their providers reported it. It holds no estimates. */
export type Usage = {
  /** All the tokens of the prompts, cached ones included. */
  inputTokens: number;
  /** All the tokens of the replies, reasoning included. */
  outputTokens: number;
  /** The input tokens that were read from the provider's cache. */
  cachedInputTokens?: number;
  /** The input tokens that were written to the provider's cache. */
  cacheWriteTokens?: number;
  /** The output tokens that were spent on reasoning. */
  reasoningTokens?: number;
  /** In US dollars, if the provider or the agent's `prices` give one. Left out without the `inspect` scope. */
  cost?: number;
  /** False while some request's usage is not known, so that more may have been used. */
  complete: boolean;
};
export const Usage: z.ZodType<Usage, Usage> = schemaFor<Usage>()(
  z.object({
    inputTokens: z.number(),
    outputTokens: z.number(),
    cachedInputTokens: z.number().optional(),
    cacheWriteTokens: z.number().optional(),
    reasoningTokens: z.number().optional(),
    cost: z.number().optional(),
    complete: z.boolean(),
  }),
);
