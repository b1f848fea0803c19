// Passages hold links to their files. A request needs the files themselves, or words in their place.
import type { LanguageModelV4FilePart, LanguageModelV4Prompt } from "@ai-sdk/provider";
import { fileAt } from "../core/history/files.ts";
import type { AssistantPart, FilePart, Message, TextPart } from "../core/history/messages.ts";
import { takingTurns } from "../core/history/segments.ts";
import type { Position, State } from "../core/records.ts";
import type { Passage } from "./transcript.ts";

export interface Sight {
  /** Files of earlier turns are left out. */
  fromTurn: number;
  /** Images go as their descriptions. */
  described: boolean;
}

export function isImage(file: FilePart): boolean {
  return file.mediaType.startsWith("image");
}

/** Names an image by where it stands, since a URL that is sent again may show something else. */
export function sightingOf({ turn, round }: Position, image: FilePart): string {
  return `${turn}/${round}/${image.data}`;
}

export function promptOf(state: State, passages: Passage[], { fromTurn, described }: Sight): LanguageModelV4Prompt {
  const prompt: Message[] = [];
  for (const passage of passages) {
    const { messages, files, turn } = passage;
    const attach = (file: FilePart): TextPart | LanguageModelV4FilePart => {
      const text = described && isImage(file) ? state.get(`description/${sightingOf(passage, file)}`) : undefined;
      if (text) return { type: "text", text: `[An image, described: ${text.toWellFormed()}]` };
      if (text === undefined && turn >= fromTurn) return withData(state, file);
      return { type: "text", text: `[A file (${file.mediaType}) that cannot be shown.]` };
    };
    // Without a file, a stored message is a prompt's message as it stands.
    for (const message of messages) prompt.push(files.length ? (mapFiles(message, attach) as Message) : message);
  }
  return takingTurns(prompt) as LanguageModelV4Prompt;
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
