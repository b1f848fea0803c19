// Segments hold links to their files. A prompt needs the files themselves, or words in their place.
import type { LanguageModelV4FilePart, LanguageModelV4Prompt } from "@ai-sdk/provider";
import { convertBase64ToUint8Array, convertToBase64 } from "@ai-sdk/provider-utils";
import { fileAt, isUrl } from "../core/history/files.ts";
import {
  type AssistantPart,
  type FilePart,
  mapFiles,
  type Message,
  NO_REPLY,
  textMessage,
  type TextPart,
} from "../core/history/messages.ts";
import { escapeCutMark, escapeMarks, withoutCutMark } from "../core/history/notes.ts";
import { fileMark, isImage } from "../core/window/omissions.ts";
import type { Segment } from "../core/history/segments.ts";
import type { Position } from "../core/history/records.ts";
import { isBefore } from "../core/window/position.ts";
import { type MeasuredSegment, totalOf } from "../core/window/size.ts";
import type { State } from "../core/state.ts";
import { isTextType } from "../protocol/files/media-type.ts";
import { type FileContent, forModel } from "../protocol/files/read.ts";
import { clip, copy } from "../protocol/json.ts";

/** In a prompt with more bytes than this, files stay in storage until they are used. */
const MAX_HELD_BYTES = 4 * 1024 * 1024;

interface PromptOptions {
  /** Images go as their descriptions. */
  describesImages: boolean;
  model: { provider: string; modelId?: string };
  /** The window that the segments were read through. */
  window: Position;
}

/** These models refuse a user's message that comes straight after a call's answer, as a steering message does. */
const NEEDS_REPLY_AFTER_ANSWER = /(mi[sx]|code|dev|mini|magi|pix|vox)s?tral/i;

/** The prompt is a copy, since a provider's middleware or a tool may change it. */
export function promptOf(state: State, segments: MeasuredSegment[], options: PromptOptions): LanguageModelV4Prompt {
  const prompt: Message[] = [];
  const isLazy = totalOf(segments).bytes > MAX_HELD_BYTES;
  const attach = (segment: Segment, file: FilePart): TextPart | LanguageModelV4FilePart => {
    const isDescribed = options.describesImages && isImage(file);
    const text = isDescribed ? state.get(`description/${imageKeyOf(segment, file)}`) : undefined;
    if (text) return { type: "text", text: `[An image, described: ${escapeMarks(text.toWellFormed())}]` };
    return isDescribed ? fileMark(file) : withData(state, file, isLazy);
  };
  for (const segment of segments) {
    for (const message of segment.messages) {
      // A message without a file already has the form that a prompt needs.
      if (!segment.files.length) prompt.push(copyMessage(message));
      else prompt.push(mapFiles(copyMessage(message), (file) => attach(segment, file)) as Message);
    }
  }
  const { provider, modelId } = options.model;
  // A greeting can open a conversation, and an appended reply a window. But providers want a user's message first.
  if (prompt[0] && prompt[0].role !== "user") {
    const hasMoved = isBefore({ depth: 1, round: 1 }, options.window);
    prompt.unshift(textMessage("user", hasMoved ? "[Earlier messages are not shown.]" : "[No message.]"));
  }
  return alternateRoles(prompt, NEEDS_REPLY_AFTER_ANSWER.test(`${provider} ${modelId}`)) as LanguageModelV4Prompt;
}

/** Nearly all of a long prompt is plain text, which this copies many times faster than `copy` does. */
function copyMessage({ role, content }: Message): Message {
  const parts = content.map((part) =>
    part.type === "text" && !part.providerOptions ? { type: part.type, text: part.text } : copy(part),
  );
  return { role, content: parts } as Message;
}

/** Names an image by its place in the history, since a URL that is sent again may show something else. */
export function imageKeyOf({ path, depth, round }: Segment, image: FilePart): string {
  // A stored file never changes, so another branch can use its description.
  const branch = path !== undefined && isUrl(image.data) ? `${path}:` : "";
  return `${branch}${depth}/${round}/${image.data}`;
}

export function withData(state: State, file: FilePart, isLazy = false): LanguageModelV4FilePart {
  const stored = fileAt(state, file.data);
  if (stored) {
    const { mediaType, base64 } = escapedFile(stored, file.filename);
    const data = isLazy ? readOnUse(state, file) : ({ type: "data", data: base64 } as const);
    return { ...file, mediaType, data };
  }
  const url = new URL(file.data);
  // Google takes a URL only with its exact type.
  const extension = file.mediaType === "image/*" && /\.(png|jpe?g|gif|webp)$/.exec(url.pathname.toLowerCase())?.[1];
  const mediaType = extension ? `image/${extension.replace("jpg", "jpeg")}` : file.mediaType;
  return { ...file, mediaType, data: { type: "url", url } };
}

/** Some providers put a text file straight into the user's message, where it could pass for a note. */
function escapedFile(stored: FileContent, filename: string | undefined): FileContent {
  const file = forModel(stored, filename);
  if (!isTextType(file.mediaType)) return file;
  const text = new TextDecoder().decode(convertBase64ToUint8Array(file.base64));
  const escaped = escapeCutMark(escapeMarks(text));
  return escaped === text ? file : { ...file, base64: convertToBase64(new TextEncoder().encode(escaped)) };
}

/** A provider copies each file into its request's body. The prompt need not hold another copy for the whole reply. */
function readOnUse(state: State, file: FilePart): { type: "data"; data: string } {
  const { erasedSeq } = state.head;
  let replaced: string | undefined;
  return {
    type: "data",
    get data() {
      // After an erasure, the same link may name another conversation's file.
      const stored = replaced === undefined && state.head.erasedSeq === erasedSeq && fileAt(state, file.data);
      return stored ? escapedFile(stored, file.filename).base64 : (replaced ?? "");
    },
    set data(value) {
      replaced = value;
    },
  };
}

/**
 * In a voice conversation either side may speak at any time, and a text reply may be empty. But Gemini takes a call
 * only after a user's message or an answer.
 */
function alternateRoles(messages: Message[], needsReplyAfterAnswer: boolean): Message[] {
  const alternating: Message[] = [];
  for (const message of messages) {
    const last = alternating.at(-1);
    if (last?.role === "assistant" && message.role === "assistant") {
      last.content.push(...message.content);
      continue;
    }
    if (last?.role === "user" && message.role === "user") last.content = last.content.map(withoutCutMark);
    if (needsReplyAfterAnswer && last?.role === "tool" && message.role === "user") {
      alternating.push(textMessage("assistant", NO_REPLY));
    }
    alternating.push(message);
  }
  return alternating;
}

/** A part as plain words, for a reader that takes no calls or files. */
export function textOf(part: AssistantPart): string {
  if (part.type === "text") return part.text;
  if (part.type === "file") return `[A file: ${part.filename ?? part.mediaType}]`;
  if (part.type === "tool-call") return `[Called ${part.toolName} with ${clip(JSON.stringify(part.input), 2000)}]`;
  if (part.type !== "tool-result") return "";
  const { output } = part;
  const answered = output.type.startsWith("error") ? "answered with an error" : "answered";
  const [what, value] = output.type === "execution-denied" ? ["was denied", output.reason] : [answered, output.value];
  return `[${part.toolName} ${what}: ${clip(JSON.stringify(value ?? null), 4000)}]`;
}
