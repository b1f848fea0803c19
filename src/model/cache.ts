// Prompt caching, for providers that cache only up to a mark.
import type { LanguageModelV4CallOptions, LanguageModelV4Prompt, SharedV4ProviderOptions } from "@ai-sdk/provider";
import { dig, isRecord, type Json } from "../protocol/json.ts";
import { type PromptPart, withFields, withoutFields } from "./parts.ts";

/** How one package takes a cache mark. */
export interface CacheMarkStyle {
  provider: string;
  field: string;
  type: string;
}

/** A message or a part, which is a copy that may be changed. */
interface Place {
  providerOptions?: SharedV4ProviderOptions;
}

const MAX_MARKS = 4;
/** Anthropic looks for a cached prefix within 20 blocks before a mark. A part may become more than one block. */
const LOOKBACK_PARTS = 10;
const MARK_FIELDS = ["cacheControl", "cache_control", "cachePoint"];

/**
 * Marks the prompt, so that the next request reads it from the cache. `modelMark` is a mark in the model's own settings.
 * Like one in the request's options, it stands for a mark on the last block.
 */
export function withCacheMarks(
  options: LanguageModelV4CallOptions,
  style: CacheMarkStyle,
  modelMark?: unknown,
): LanguageModelV4CallOptions {
  const prompt = options.prompt.map((message) =>
    message.role === "system" ? { ...message } : { ...message, content: message.content.map((part) => ({ ...part })) },
  ) as LanguageModelV4Prompt;
  const places = placesIn(prompt);
  const requestMark = markOf(options) ?? modelMark;
  const toolMarks = options.tools?.filter((tool) => tool.type === "function" && markOf(tool)).length ?? 0;
  const room = Math.max(MAX_MARKS - toolMarks - (requestMark ? 1 : 0), 0);
  const chosen = new Set([...new Set(byPriority(prompt, !requestMark))].slice(0, room));

  // A mark with a longer lifetime may not follow one with a shorter, so ours take the lifetime of the user's next.
  let ttl = dig(requestMark, "ttl");
  for (const place of places.toReversed()) {
    const own = markOf(place);
    if (!chosen.has(place)) {
      if (own) removeMark(place);
    } else if (own) {
      ttl = dig(own, "ttl") ?? ttl;
    } else {
      const mark = { type: style.type, ttl: ttl as Json | undefined };
      place.providerOptions = withFields(place.providerOptions, style.provider, { [style.field]: mark });
    }
  }
  return { ...options, prompt };
}

/** Whether the user has put a cache mark anywhere in the request. */
export function hasCacheMarks(options: LanguageModelV4CallOptions): boolean {
  const tools = options.tools?.filter((tool) => tool.type === "function") ?? [];
  return [options, ...tools, ...placesIn(options.prompt)].some(markOf);
}

/** The places that should have a mark, with the most useful first. */
function byPriority(prompt: LanguageModelV4Prompt, markEnd: boolean): Place[] {
  const lastBefore = (end: number): Place[] =>
    placesIn(prompt.slice(0, end).filter(({ role }) => role === "user" || role === "tool")).slice(-1);
  const usersMarks = (messages: LanguageModelV4Prompt): Place[] => placesIn(messages).filter(markOf).reverse();
  const turnStart = Math.max(
    prompt.findLastIndex(({ role }) => role === "user"),
    0,
  );
  const lastReply = Math.max(
    prompt.findLastIndex(({ role }) => role === "assistant"),
    0,
  );
  const isLongRound = placesIn(prompt.slice(lastReply)).length > LOOKBACK_PARTS;
  return [
    ...usersMarks(prompt.slice(turnStart)),
    ...(markEnd ? lastBefore(prompt.length) : []),
    // Where the last request ended, if the mark at the end is too far away to find it.
    ...(isLongRound ? lastBefore(lastReply) : []),
    // Marks on earlier inputs pile up as a conversation goes on, and a later mark covers what they did.
    ...usersMarks(prompt.slice(0, turnStart)),
    // The tools and instructions are shared with other sessions, and stay the same when the window moves.
    ...prompt.filter(({ role }) => role === "system").slice(-1),
  ];
}

function placesIn(prompt: LanguageModelV4Prompt): Place[] {
  return prompt.flatMap((message): Place[] => (message.role === "system" ? [message] : message.content));
}

/** A tool's result may also have its mark on its output, or on a part of that. */
function markOf(place: Place): unknown {
  const { output } = place as Partial<Extract<PromptPart, { type: "tool-result" }>>;
  const holders = [place, output, ...(output?.type === "content" ? output.value : [])];
  return holders
    .map((holder) => dig(holder, "providerOptions"))
    .flatMap((options) => (isRecord(options) ? Object.values(options) : []))
    .flatMap((fields) => MARK_FIELDS.map((name) => dig(fields, name)))
    .find(Boolean);
}

function removeMark(place: Place): void {
  const unmarked = <Holder extends object>(holder: Holder & Place): Holder =>
    holder.providerOptions
      ? { ...holder, providerOptions: withoutFields(holder.providerOptions, MARK_FIELDS) }
      : holder;
  const part = Object.assign(place, unmarked(place)) as PromptPart;
  if (part.type !== "tool-result") return;
  const output = unmarked(part.output);
  part.output = output.type === "content" ? { ...output, value: output.value.map(unmarked) } : output;
}
