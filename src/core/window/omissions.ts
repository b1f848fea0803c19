// What a window leaves out of the segments that it holds. A short mark stands in each place.
import { hash } from "../../protocol/hash.ts";
import type { LeftOut } from "../../protocol/shapes/result.ts";
import { answerWithoutContent } from "../history/answers.ts";
import {
  type AssistantPart,
  type FilePart,
  mapFiles,
  type Message,
  type ResultPart,
  type TextPart,
} from "../history/messages.ts";
import { bylineWithoutName, noteWithoutData } from "../history/notes.ts";
import type { Position, Window } from "../history/records.ts";
import type { Segment } from "../history/segments.ts";
import { filesIn, type MeasuredSegment } from "./size.ts";
import { isBefore, isLeftOut } from "./position.ts";

/** A change to a window. Its `omitted` is added to the window's, and its other fields replace the window's. */
export interface Repair extends Partial<Window> {
  leftOut: LeftOut[];
  /** A lower limit on the reply, for one request. */
  maxOutputTokens?: number;
}

const MARK = "[This text was left out, because it could not be sent to the model.]";

/** The key under which a window omits the messages of one role in a segment. */
export function messagesKey({ depth, round }: Position, role: Message["role"]): string {
  return `${depth}/${round}/${role}`;
}

export function answersIn({ messages }: Segment): ResultPart[] {
  return messages.flatMap(({ role, content }) => (role === "tool" ? content : []));
}

/** The key under which a window omits one of a segment's answers. */
export function answerKey({ depth, round }: Position, index: number): string {
  return `${depth}/${round}/answer/${index}`;
}

/** The key under which a window omits the data in a segment's notes. */
export function noteDataKey({ depth, round }: Position): string {
  return `${depth}/${round}/data`;
}

/** The key under which a window omits one file. A URL can be long, and signed ones differ only in the middle. */
export function fileKey({ depth, round }: Position, file: FilePart): string {
  return `${depth}/${round}/file/${hash(file.data)}`;
}

export function isImage(file: FilePart): boolean {
  return file.mediaType.startsWith("image");
}

export function fileMark(file: FilePart): TextPart {
  return { type: "text", text: `[A file (${file.mediaType}) that cannot be shown.]` };
}

/** All of these repairs as one. A later start replaces an earlier one. */
export function combine(...repairs: Repair[]): Repair {
  const all = repairs.flatMap(({ leftOut }) => leftOut);
  const lastMove = all.findLast(({ what }) => what === "turns");
  const items = all.filter((item) => item.what !== "turns" || item === lastMove);
  const merged: Repair = Object.assign({}, ...repairs);
  return { ...merged, omitted: repairs.flatMap(({ omitted = [] }) => omitted), leftOut: withoutRepeats(items) };
}

/** Keeps every file, and one of all else for each entry. */
export function withoutRepeats(items: LeftOut[]): LeftOut[] {
  const keyOf = (item: LeftOut): unknown => (item.what === "file" ? item : `${item.what}/${item.entryId}`);
  return [...new Map(items.map((item) => [keyOf(item), item])).values()];
}

/** The repair without its report of text that the window leaves out already, since an earlier run has listed that. */
export function reportingOnlyNew(repair: Repair, window: Window, segments: MeasuredSegment[]): Repair {
  const isNew = (item: LeftOut): boolean => {
    if (item.what !== "text") return true;
    const entry = segments.filter(({ entryId }) => entryId === item.entryId);
    return effectOf(repaired(window, { omitted: repair.omitted, leftOut: [] }), entry) !== effectOf(window, entry);
  };
  return { ...repair, leftOut: repair.leftOut.filter(isNew) };
}

export function repaired(window: Window, { leftOut, maxOutputTokens, omitted = [], ...fields }: Repair): Window {
  const keys = [...new Set([...(window.omitted ?? []), ...omitted])].sort();
  return { ...window, ...fields, omitted: keys.length ? keys : undefined };
}

/** Whether the repair may put a mark in a segment from before this start. */
export function marksBefore({ omitted = [], filesFrom, leftOut }: Repair, start: Position): boolean {
  if (filesFrom && leftOut.some(({ what }) => what === "turns")) return true;
  return omitted.some((key) => {
    const [depth = 0, round = 0] = key.split("/").map(Number);
    return isLeftOut({ depth, round }, start);
  });
}

/** The window without the keys that neither a prompt nor a summary will need again, so that the list stays short. */
export function withoutOldKeys(window: Window): Window {
  const from = Math.min(window.depth, window.summary?.upTo.depth ?? Infinity);
  const omitted = window.omitted?.filter((key) => parseInt(key) >= from);
  return { ...window, omitted: omitted?.length ? omitted : undefined };
}

/** What a window makes of these segments. Two windows with the same effect give the same prompt. */
export function effectOf(window: Window, segments: MeasuredSegment[]): string {
  const omits = (key: string): boolean => !!window.omitted?.includes(key);
  const kept = segments.filter((segment) => !isLeftOut(segment, window));
  const effects = kept.map((segment) => {
    const marked = new Set(
      segment.messages.map(({ role }) => role).filter((role) => omits(messagesKey(segment, role))),
    );
    const answers = answersIn(segment).map((_, index) => marked.has("tool") || omits(answerKey(segment, index)));
    const files = segment.messages.flatMap((message) =>
      filesIn(message).map((file) => marked.has(message.role) || omitsFile(window, segment, file)),
    );
    const isPlain = segment.hasProviderData && segment.depth < (window.plainBefore ?? 0);
    // A mark never takes the place of a note with data, which only loses that data.
    const lacksData = marked.has("user") || omits(noteDataKey(segment));
    const users = segment.messages.map(
      (each) => each.role === "user" && (noteWithoutData(each) ? lacksData : marked.has("user")),
    );
    return [users, marked.has("assistant"), answers, files, isPlain];
  });
  return JSON.stringify([window.summary?.key, effects]);
}

function omitsFile({ omitted, filesFrom, imagesFrom }: Window, segment: Position, file: FilePart): boolean {
  return (
    !!omitted?.includes(fileKey(segment, file)) ||
    (!!filesFrom && isBefore(segment, filesFrom)) ||
    (!!imagesFrom && isImage(file) && isBefore(segment, imagesFrom))
  );
}

export function withOmissions(segment: Segment, window: Window): Segment {
  const { omitted = [], filesFrom, imagesFrom } = window;
  if (!omitted.length && !filesFrom && !imagesFrom) return segment;
  const isOmitted = (file: FilePart): boolean => omitsFile(window, segment, file);
  let answers = 0;
  const withoutAnswers = (message: Message): Message => {
    if (message.role !== "tool") return message;
    const content = message.content.map((part) => {
      const index = answers++;
      const isMarked = omitted.includes(answerKey(segment, index)) || omitted.includes(messagesKey(segment, "tool"));
      if (!isMarked) return part;
      return { ...part, output: answerWithoutContent(part.output, MARK, !!segment.outputAnswers?.includes(index)) };
    });
    return { ...message, content };
  };
  const withoutData = (message: Message): Message =>
    (omitted.includes(noteDataKey(segment)) && noteWithoutData(message)) || message;
  const messages = segment.messages.map((message) =>
    message.role !== "tool" && omitted.includes(messagesKey(segment, message.role))
      ? markInPlaceOf(message)
      : (mapFiles(withoutAnswers(withoutData(message)), (file) =>
          isOmitted(file) ? fileMark(file) : file,
        ) as Message),
  );
  return { ...segment, messages };
}

/** Every call keeps its place, so that its answer still has a call. */
function markInPlaceOf(message: Exclude<Message, { role: "tool" }>): Message {
  const mark = { type: "text", text: MARK } as const;
  switch (message.role) {
    case "user":
      // The model must still learn which calls have run on other branches, and which replies are not its own.
      return noteWithoutData(message) ?? bylineWithoutName(message) ?? { role: "user", content: [mark] };

    case "assistant":
      return { role: "assistant", content: [mark, ...message.content.flatMap(callWithoutInput)] };
  }
}

function callWithoutInput(part: AssistantPart): AssistantPart[] {
  if (part.type !== "tool-call" || part.providerExecuted) return [];
  return [{ type: "tool-call", toolCallId: part.toolCallId, toolName: part.toolName, input: {} }];
}
