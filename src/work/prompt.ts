// Segments hold links to their files. A prompt needs the files themselves, or words in their place.
import type { LanguageModelV4FilePart, LanguageModelV4Prompt } from "@ai-sdk/provider";
import { fileAt } from "../core/history/files.ts";
import {
  type AssistantPart,
  type FilePart,
  type Message,
  textMessage,
  type TextPart,
} from "../core/history/messages.ts";
import type { Position } from "../core/history/records.ts";
import type { MeasuredSegment } from "../core/history/size.ts";
import type { State } from "../core/state.ts";
import { copy } from "../protocol/json.ts";

interface FileOptions {
  /** The files of entries above this depth are left out. */
  filesFrom: number;
  /** Images go as their descriptions. */
  describesImages: boolean;
}

/** The prompt is a copy, since a provider's middleware or a tool may change it. */
export function promptOf(state: State, segments: MeasuredSegment[], options: FileOptions): LanguageModelV4Prompt {
  const prompt: Message[] = [];
  for (const segment of segments) {
    const attach = (file: FilePart): TextPart | LanguageModelV4FilePart => {
      const isDescribed = options.describesImages && isImage(file);
      const text = isDescribed ? state.get(`description/${imageKeyOf(segment, file)}`) : undefined;
      if (text) return { type: "text", text: `[An image, described: ${text.toWellFormed()}]` };
      if (text === undefined && segment.depth >= options.filesFrom) return withData(state, file);
      return { type: "text", text: `[A file (${file.mediaType}) that cannot be shown.]` };
    };
    // A message without a file already has the form that a prompt needs.
    for (const message of copy(segment.messages)) {
      prompt.push(segment.files.length ? (mapFiles(message, attach) as Message) : message);
    }
  }
  return alternateRoles(prompt) as LanguageModelV4Prompt;
}

export function isImage(file: FilePart): boolean {
  return file.mediaType.startsWith("image");
}

/** Names an image by its place on the branch, since a URL that is sent again may show something else. */
export function imageKeyOf({ depth, round }: Position, image: FilePart): string {
  return `${depth}/${round}/${image.data}`;
}

export function withData(state: State, file: FilePart): LanguageModelV4FilePart {
  const stored = fileAt(state, file.data);
  if (stored) return { ...file, data: { type: "data", data: stored.base64 } };
  const url = new URL(file.data);
  // Google takes a URL only with its exact type.
  const extension = file.mediaType === "image/*" && /\.(png|jpe?g|gif|webp)$/.exec(url.pathname.toLowerCase())?.[1];
  const mediaType = extension ? `image/${extension.replace("jpg", "jpeg")}` : file.mediaType;
  return { ...file, mediaType, data: { type: "url", url } };
}

function mapFiles(message: Message, attach: (file: FilePart) => TextPart | LanguageModelV4FilePart): unknown {
  const map = (part: AssistantPart): unknown => {
    if (part.type === "file") return attach(part);
    if (part.type === "reasoning-file") {
      const attached = attach({ ...part, type: "file" });
      return attached.type === "file" ? { ...attached, type: part.type } : attached;
    }
    if (part.type !== "tool-result" || part.output.type !== "content") return part;
    return { ...part, output: { ...part.output, value: part.output.value.map(map) } };
  };
  return { ...message, content: message.content.map(map) };
}

/**
 * In a voice conversation either side may speak at any time, and a text reply may be empty. But Gemini takes a call
 * only after a user's message or an answer, and Mistral's models refuse an input that comes straight after an answer.
 */
function alternateRoles(messages: Message[]): Message[] {
  const alternating: Message[] = [];
  for (const message of messages) {
    const last = alternating.at(-1);
    if (last?.role === "assistant" && message.role === "assistant") {
      last.content.push(...message.content);
      continue;
    }
    if (!last && message.role !== "user") alternating.push(textMessage("user", "[No message.]"));
    if (last?.role === "tool" && message.role === "user") alternating.push(textMessage("assistant", "[No reply.]"));
    alternating.push(message);
  }
  return alternating;
}
