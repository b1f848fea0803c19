// Special cases of Anthropic's Messages API.
import type { LanguageModelV4CallOptions, LanguageModelV4StreamPart, SharedV4ProviderMetadata } from "@ai-sdk/provider";
import { dig, isRecord } from "../../protocol/json.ts";
import type { Citation } from "../../protocol/shapes/round.ts";
import type { Usage } from "../../protocol/shapes/usage.ts";
import type { CacheMarkStyle } from "../cache.ts";
import type { WholePart } from "../draft.ts";
import { asAmount, asString } from "../values.ts";

export const ANTHROPIC_CACHE_MARKS: CacheMarkStyle = {
  provider: "anthropic",
  field: "cacheControl",
  type: "ephemeral",
};
/** Anthropic refuses a tool whose input has a top-level field with any other name. */
export const VALID_ARGUMENT_NAME: RegExp = /^[\w.-]{1,64}$/;

const CONTAINER = "belay.container";

export function forAnthropic(options: LanguageModelV4CallOptions): LanguageModelV4CallOptions {
  const { prompt, providerOptions } = options;
  // Anthropic sends only pings while its own tools run. Without them, that would count as a stall.
  const anthropic: NonNullable<typeof providerOptions>[string] = { includePings: true, ...providerOptions?.anthropic };
  // Containers expire, so only one from the current turn is asked for.
  const turn = prompt.slice(prompt.findLastIndex(({ role }) => role === "user"));
  const parts = turn.flatMap((message) => (message.role === "assistant" ? message.content : []));
  const id = parts.findLast((part) => part.type === "custom" && part.kind === CONTAINER)?.providerOptions?.belay?.id;
  if (id) anthropic.container = { ...(isRecord(anthropic.container) && (anthropic.container as object)), id };
  return { ...options, providerOptions: { ...providerOptions, anthropic } };
}

/** Code that Anthropic runs can wait for our calls, and goes on only if the next request names its container. */
export function containerOf(metadata: SharedV4ProviderMetadata | undefined): WholePart | undefined {
  const id = dig(metadata, "anthropic", "container", "id");
  return typeof id === "string" ? { type: "custom", kind: CONTAINER, providerMetadata: { belay: { id } } } : undefined;
}

/** Anthropic sends its own summary of a long conversation as text, but it is not part of the answer. */
export function isCompaction(metadata: SharedV4ProviderMetadata | undefined): boolean {
  return metadata?.anthropic?.type === "compaction";
}

/** Whether the reply ended only so that the next request can continue it. */
export function isPause(rawFinishReason: string | undefined): boolean {
  return rawFinishReason === "pause_turn" || rawFinishReason === "compaction";
}

/** The input tokens, which Anthropic reports as a reply starts. */
export function anthropicEarlyUsage(part: LanguageModelV4StreamPart): Usage | undefined {
  if (part.type !== "custom" || part.kind !== "anthropic.message_start") return undefined;
  const read = (name: string): number => asAmount(dig(part.providerMetadata, "anthropic", "usage", name)) ?? 0;
  const [cached, written] = [read("cache_read_input_tokens"), read("cache_creation_input_tokens")];
  return {
    inputTokens: read("input_tokens") + cached + written,
    outputTokens: read("output_tokens"),
    cachedInputTokens: cached || undefined,
    cacheWriteTokens: written || undefined,
    complete: false,
  };
}

export function isClaude(modelId: string): boolean {
  return /claude|anthropic/i.test(modelId);
}

/**
 * Whether the model's signed thinking is valid only after an unchanged prefix. Claude 4 and earlier do not check that,
 * and nor do other makers' models behind Anthropic's API. Any other id may be a deployment of a current Claude model.
 */
export function bindsThinking(modelId: string): boolean {
  return !/claude-(\w+-)?[34](?!\d)|deepseek|kimi|minimax|glm|qwen|mimo/i.test(modelId);
}

/** Whether this is the metadata of a thinking block, from Anthropic's package or Bedrock's. */
export function hasSignature(metadata: SharedV4ProviderMetadata | undefined): boolean {
  const fields = [metadata?.anthropic, metadata?.bedrock, metadata?.amazonBedrock];
  return fields.some((own) => own?.signature ?? own?.redactedData ?? own?.redactedContent);
}

/** What a source's metadata says of the passage that was cited. The package spells these fields in two ways. */
export function citedPassage(metadata: unknown): Citation {
  const read = (name: string, rawName: string): unknown =>
    dig(metadata, "anthropic", name) ?? dig(metadata, "anthropic", rawName);
  const startPage = asAmount(read("startPageNumber", "start_page_number"));
  // Anthropic gives the page after the last.
  const pageAfter = asAmount(read("endPageNumber", "end_page_number")) ?? 0;
  const endPage = startPage === undefined ? undefined : Math.max(pageAfter - 1, startPage);
  return { text: asString(read("citedText", "cited_text")), startPage, endPage };
}
