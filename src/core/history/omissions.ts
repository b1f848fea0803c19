// What a window leaves out of the segments that it holds. A short mark stands in each place.
import { answerWithoutContent } from "./answers.ts";
import { type AssistantPart, type FilePart, mapFiles, type Message, type TextPart } from "./messages.ts";
import type { Position, Window } from "./records.ts";
import type { Segment } from "./segments.ts";
import { isBefore } from "./window.ts";

const MARK = "[This text was left out, because it could not be sent to the model.]";

/** The key under which a window omits the messages of one role in a segment. */
export function messagesKey({ depth, round }: Position, role: Message["role"]): string {
  return `${depth}/${round}/${role}`;
}

/** The key under which a window omits one file. The end of a link or URL is enough to tell a segment's files apart. */
export function fileKey({ depth, round }: Position, file: FilePart): string {
  return `${depth}/${round}/file/${file.data.slice(-60)}`;
}

export function isImage(file: FilePart): boolean {
  return file.mediaType.startsWith("image");
}

export function fileMark(file: FilePart): TextPart {
  return { type: "text", text: `[A file (${file.mediaType}) that cannot be shown.]` };
}

/** The window with these keys omitted too. Keys from before its start are forgotten, so the list stays short. */
export function omitting(window: Window, keys: string[]): Window {
  const omitted = [...new Set([...(window.omitted ?? []), ...keys])].filter((key) => parseInt(key) >= window.depth);
  return { ...window, omitted: omitted.length ? omitted : undefined };
}

export function withOmissions(segment: Segment, { omitted = [], filesFrom, imagesFrom }: Window): Segment {
  if (!omitted.length && !filesFrom && !imagesFrom) return segment;
  const isOmitted = (file: FilePart): boolean =>
    omitted.includes(fileKey(segment, file)) ||
    (!!filesFrom && isBefore(segment, filesFrom)) ||
    (!!imagesFrom && isImage(file) && isBefore(segment, imagesFrom));
  const messages = segment.messages.map((message) =>
    omitted.includes(messagesKey(segment, message.role))
      ? markInPlaceOf(message)
      : (mapFiles(message, (file) => (isOmitted(file) ? fileMark(file) : file)) as Message),
  );
  return { ...segment, messages };
}

/** Every call keeps its place and its answer, and the answer still says whether the call ran. */
function markInPlaceOf(message: Message): Message {
  const mark = { type: "text", text: MARK } as const;
  switch (message.role) {
    case "user":
      return { role: "user", content: [mark] };
    case "tool":
      return {
        role: "tool",
        content: message.content.map((part) => ({ ...part, output: answerWithoutContent(part.output, MARK) })),
      };
    case "assistant":
      return { role: "assistant", content: [mark, ...message.content.flatMap(callWithoutInput)] };
  }
}

function callWithoutInput(part: AssistantPart): AssistantPart[] {
  if (part.type !== "tool-call" || part.providerExecuted) return [];
  return [{ type: "tool-call", toolCallId: part.toolCallId, toolName: part.toolName, input: {} }];
}
