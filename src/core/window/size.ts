// How much room messages take in a prompt.
import { isTextType } from "../../protocol/files/media-type.ts";
import { byteLength } from "../../protocol/json.ts";
import type { State } from "../state.ts";
import { CHARS_PER_TOKEN } from "../usage/prices.ts";
import { fileAt } from "../history/files.ts";
import type { AssistantPart, FilePart } from "../history/messages.ts";
import { noteWithoutData } from "../history/notes.ts";
import type { Segment } from "../history/segments.ts";

export interface Size {
  tokens: number;
  /** The bytes of files and providers' metadata, which take far more memory than their tokens suggest. */
  bytes: number;
  segments: number;
}

export interface MeasuredSegment extends Segment {
  size: Size;
  files: FilePart[];
  /** It holds a provider's own data, such as signatures, which that provider may refuse once they have expired. */
  hasProviderData: boolean;
  /** It has a note that quotes data from outside. */
  hasNoteData: boolean;
}

export const EMPTY_SIZE: Size = { tokens: 0, bytes: 0, segments: 0 };

/** What fits in an isolate beside other sessions, whatever the model could take. */
export const MAX_PROMPT: Size = { tokens: 1_000_000, bytes: 20 * 1024 * 1024, segments: 6000 };

export const TOKENS_PER_FILE = 1500;

/** A limit on a reply's tokens that most models accept, for when a higher one may have caused a refusal. */
export const MODEST_OUTPUT_TOKENS = 4096;

/** An estimate. It goes by bytes, since other scripts take more tokens for each character. */
export function tokensIn(value: unknown): number {
  return Math.ceil(byteLength(JSON.stringify(value)) / CHARS_PER_TOKEN);
}

export function totalOf(segments: readonly { size: Size }[], start = EMPTY_SIZE): Size {
  const total = { ...start };
  for (const { size } of segments) addTo(total, size);
  return total;
}

export function addTo(total: Size, { tokens, bytes, segments }: Size): void {
  total.tokens += tokens;
  total.bytes += bytes;
  total.segments += segments;
}

/** The index of the segment with the last reply, or 0. All that comes before it was in a prompt that was accepted. */
export function lastReplyIn(segments: readonly Segment[]): number {
  return Math.max(
    segments.findLastIndex((segment) => segment.hasReply),
    0,
  );
}

/** Whether the size fits in this share of the room. */
export function fits({ tokens, bytes, segments }: Size, room: Size, share = 1): boolean {
  return tokens <= room.tokens * share && bytes <= room.bytes * share && segments <= room.segments * share;
}

export function measure(state: State, segment: Segment): MeasuredSegment {
  const files = segment.messages.flatMap(filesIn);
  const size = { tokens: 0, bytes: 0, segments: 1 };
  let hasProviderData = false;
  for (const { content } of segment.messages) {
    for (const part of content) {
      const { providerOptions } = part;
      size.tokens += tokensInPart(part);
      if (providerOptions) size.bytes += JSON.stringify(providerOptions).length;
      hasProviderData ||= !!providerOptions || "providerExecuted" in part || part.type === "reasoning";
    }
  }
  for (const file of files) {
    const { tokens, bytes } = sizeOfFile(state, file);
    size.tokens += tokens;
    size.bytes += bytes;
  }
  return { size, files, hasProviderData, hasNoteData: segment.messages.some(noteWithoutData), ...segment };
}

/** Signatures and encrypted reasoning take memory, and say nothing about tokens. */
function tokensInPart({ providerOptions, ...part }: AssistantPart): number {
  return tokensIn(part);
}

/** The tokens that `measure` counts for these parts, apart from their files and the links to them. */
export function textTokensIn(content: AssistantPart[]): number {
  const sum = (parts: AssistantPart[]): number => parts.reduce((tokens, part) => tokens + tokensInPart(part), 0);
  return sum(content) - sum(filesIn({ content }));
}

export function sizeOfFile(state: State, file: FilePart): Omit<Size, "segments"> {
  const bytes = fileAt(state, file.data)?.base64.length ?? 0;
  const isStoredText = bytes > 0 && isTextType(file.mediaType);
  return { tokens: isStoredText ? Math.ceil((bytes * 0.75) / CHARS_PER_TOKEN) : TOKENS_PER_FILE, bytes };
}

export function filesIn({ content }: { content: AssistantPart[] }): FilePart[] {
  return content.flatMap((part) => {
    if (part.type === "reasoning-file") return { ...part, type: "file" as const };
    const inner = part.type === "tool-result" && part.output.type === "content" ? part.output.value : [part];
    return inner.filter((candidate) => candidate.type === "file");
  });
}
