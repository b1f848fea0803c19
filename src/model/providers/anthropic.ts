// Special cases of Anthropic's Messages API.
import type { LanguageModelV4CallOptions, LanguageModelV4StreamPart, SharedV4ProviderMetadata } from "@ai-sdk/provider";
import { dig, isRecord } from "../../protocol/json.ts";
import type { Usage } from "../../protocol/shapes.ts";
import type { WholePart } from "../draft.ts";
import { asAmount } from "../values.ts";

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
