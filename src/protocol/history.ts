// The history as clients see it: a tree of entries, each a run or an appended message.
import type { ModelMessage } from "@ai-sdk/provider-utils";
import * as z from "zod";
import type { Json } from "./json.ts";
import { AnyJson } from "./shapes/basics.ts";
import type { AsJson } from "./shapes/result.ts";
import { Run } from "./shapes/run.ts";

/** What a message has besides its role and content. */
export type MessageFields = {
  /**
   * Messages and runs share one set of ids. Appending the same message under its id again changes nothing.
   * @default A new id
   */
  id?: string;
  /** Who wrote it. The model is told the author of an assistant's message, and of no other. */
  author?: string;
  /**
   * When it was written, as ISO text with any offset. It reads back in UTC.
   * @default When it was appended
   */
  at?: string;
  /** Any JSON of the app's own, up to 16 KiB. The model never reads it. */
  metadata?: Json;
};

/** Text that the model reads as coming from the app, and not from the user. */
export type Note = {
  role: "note";
  /** A file's `data` is base64 or a URL. The model gets the files after the text. */
  content:
    | string
    | ({ type: "text"; text: string } | { type: "file"; data: string; mediaType: string; filename?: string })[];
};

/** A message of the history. Its `content` is as in an AI SDK `ModelMessage`. */
export type Message = MessageFields & (AsJson<Exclude<ModelMessage, { role: "system" }>> | Note);
export const Message = z.object({
  id: z.string().optional(),
  role: z.enum(["user", "assistant", "tool", "note"]),
  content: z.union([z.string(), z.array(z.looseObject({ type: z.string() }))]),
  author: z.string().optional(),
  at: z.string().optional(),
  metadata: AnyJson.optional(),
}) as unknown as z.ZodType<Message, Message>;

/** A run that has started, or an appended message. */
export type Entry = {
  /** The id of the run or message. */
  id: string;
  /** The entry before it on its branch, or null for the first. */
  parentId: string | null;
  /** The entries with the same parent, this one included, oldest first. They are its versions. */
  siblings: string[];
} & ({ run: Run; message?: undefined } | { message: Message; run?: undefined });
const place = { id: z.string(), parentId: z.string().nullable(), siblings: z.array(z.string()) };
export const Entry: z.ZodType<Entry, Entry> = z.union([
  z.object({ ...place, run: Run }),
  z.object({ ...place, message: Message }),
]);

/** A page of the current branch. */
export type HistoryPage = {
  /** Newest first. */
  entries: Entry[];
  /** Set if older entries remain. */
  more?: true;
};
export const HistoryPage: z.ZodType<HistoryPage, HistoryPage> = z.object({
  entries: z.array(Entry),
  more: z.literal(true).optional(),
});

/** A page of the current branch as messages, which another session can append as they are. */
export type MessagesPage = {
  /** Oldest first, each with its `id` and `at`, and with its files inline. */
  messages: Message[];
  /** Set if newer messages remain. */
  more?: true;
};
export const MessagesPage: z.ZodType<MessagesPage, MessagesPage> = z.object({
  messages: z.array(Message),
  more: z.literal(true).optional(),
});
