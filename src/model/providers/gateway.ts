// Special cases of Vercel's AI Gateway.
import type { LanguageModelV4CallOptions } from "@ai-sdk/provider";
import { hasCacheMarks } from "../cache.ts";
import { withFields } from "../parts.ts";

/** Only the gateway knows which host will serve a request, so it places the marks, unless the user has. */
export function withGatewayCaching(options: LanguageModelV4CallOptions): LanguageModelV4CallOptions {
  if (hasCacheMarks(options)) return options;
  return { ...options, providerOptions: withFields(options.providerOptions, "gateway", { caching: "auto" }) };
}
