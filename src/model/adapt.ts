// Turns a request into the form that its provider accepts. The same request always gives the same bytes, which prompt
// caches and signed thinking depend on.
import type { LanguageModelV4, LanguageModelV4CallOptions, LanguageModelV4FilePart } from "@ai-sdk/provider";
import { dig } from "../protocol/json.ts";
import { withCacheMarks } from "./cache.ts";
import { withTextFiles } from "./files.ts";
import { withoutAddedBreaks } from "./paragraphs.ts";
import { ANTHROPIC_CACHE_MARKS, forAnthropic, isClaude } from "./providers/anthropic.ts";
import { type Target, targetOf } from "./providers/api.ts";
import { bedrockCacheMarks } from "./providers/bedrock.ts";
import { forChat } from "./providers/chat.ts";
import { withGatewayCaching } from "./providers/gateway.ts";
import { forGoogle } from "./providers/google.ts";
import { forOpenAi } from "./providers/openai.ts";
import { type CheckedThinking, checkThinking } from "./thinking.ts";
import { type AdaptedTools, adaptTools } from "./tools.ts";

export interface AdaptedRequest extends AdaptedTools, Pick<CheckedThinking, "stamp"> {}

export function adaptRequest(
  model: LanguageModelV4,
  given: LanguageModelV4CallOptions,
  cache: boolean,
): AdaptedRequest {
  const target = targetOf(model);
  const { options: withTools, restoreCall } = adaptTools(given, target);
  const options = forApi({ ...withTools, prompt: withoutAddedBreaks(withTools.prompt) }, target);
  // Thinking is checked against the final content. Cache marks move with every request, and are no part of that.
  const { prompt, stamp } = checkThinking(target.modelId, options);
  const checked = { ...options, prompt };
  return { options: cache ? withCaching(checked, target, model) : checked, restoreCall, stamp };
}

function forApi(given: LanguageModelV4CallOptions, target: Target): LanguageModelV4CallOptions {
  // A model of unknown make may take any file, so it gets them as they are.
  if (target.api === "unknown") return forOpenAi(given);
  const options = { ...given, prompt: withTextFiles(given.prompt, (file) => isDocument(file, target)) };
  switch (target.api) {
    case "anthropic":
      return forAnthropic(options);
    case "chat":
      return forChat(options, target);
    case "google":
      return forGoogle(options);
    default:
      return forOpenAi(options);
  }
}

/** Claude can cite a text document. Other servers that speak Anthropic's API may ignore one. */
function isDocument({ providerOptions = {} }: LanguageModelV4FilePart, { api, modelId }: Target): boolean {
  if (api === "anthropic" && isClaude(modelId)) return true;
  const canCite = api === "anthropic" || api === "bedrock" || (api === "gateway" && isClaude(modelId));
  return canCite && Object.values(providerOptions).some((fields) => fields.citations);
}

function withCaching(
  options: LanguageModelV4CallOptions,
  { api, modelId }: Target,
  model: LanguageModelV4,
): LanguageModelV4CallOptions {
  if (api === "gateway") return withGatewayCaching(options);
  if (api === "anthropic") return withCacheMarks(options, ANTHROPIC_CACHE_MARKS);
  if (api === "openrouter" && isClaude(modelId)) {
    return withCacheMarks(options, ANTHROPIC_CACHE_MARKS, dig(model, "settings", "cache_control"));
  }
  const style = api === "bedrock" && bedrockCacheMarks(modelId);
  return style ? withCacheMarks(options, style) : options;
}
