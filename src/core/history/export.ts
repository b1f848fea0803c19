// The current branch as messages that another session can append.
import { Refusal } from "../../protocol/errors.ts";
import type { Message as MessageView } from "../../protocol/history.ts";
import { eventAt } from "../read.ts";
import { endingOf, findRun, roundOf } from "../runs/read.ts";
import type { State } from "../state.ts";
import { appendedMessage } from "./appended.ts";
import { contentOf, fileAt } from "./files.ts";
import { isOnBranch } from "./forks.ts";
import { type AppendedMessage, type FilePart, type HistoryMessage, mapFiles, type Message } from "./messages.ts";
import { entrySegments, type Segment, STORED_FORM } from "./segments.ts";
import { entriesBetween, type EntryRecord, findEntry, type RunEntry } from "./tree.ts";

/** How many entries are looked up at a time. */
const ENTRIES_AT_ONCE = 256;
/** A message of a run has an id that ends in the run's seq and its own place in the run. */
const MESSAGE_OF_RUN = /#(\d{1,12})\.\d+$/;

export interface ExportedMessage {
  message: MessageView;
  /** The next message holds results of its calls, so a page must not end here. */
  continues: boolean;
}

/** The branch's messages after the one with this id, oldest first, with their files inline. */
export function* messagesAfter(state: State, after: string | undefined): Generator<ExportedMessage> {
  const start = after === undefined ? undefined : entryHolding(state, after);
  if (after !== undefined && !(start && isOnBranch(state, start))) throw notOnBranch();
  for (let depth = start?.node.depth ?? 1; ; depth += ENTRIES_AT_ONCE) {
    const entries = entriesBetween(state, depth, depth + ENTRIES_AT_ONCE - 1);
    for (const entry of entries) {
      const messages = entry.kind === "message" ? [appendedMessage(state, entry)] : messagesOfRun(state, entry);
      const first = entry.id === start?.id ? messages.findIndex(({ id }) => id === after) + 1 : 0;
      if (entry.id === start?.id && !first) throw notOnBranch();
      for (const [index, message] of messages.entries()) {
        const continues = entry.kind === "message" ? !!entry.continues : messages[index + 1]?.role === "tool";
        if (index >= first) yield { message: withFilesInline(state, message), continues };
      }
    }
    if (entries.length < ENTRIES_AT_ONCE) return;
  }
}

function notOnBranch(): Refusal {
  return new Refusal("not_found", "after: The current branch has no message with that id.");
}

/** An exported message is an entry, a steering message that joined one, or another message of a run. */
function entryHolding(state: State, id: string): EntryRecord | undefined {
  const run = findRun(state, id);
  const entry = findEntry(state, id) ?? findEntry(state, run && endingOf(state, run)?.joined?.runId);
  const seq = Number(MESSAGE_OF_RUN.exec(id)?.[1]);
  return entry ?? (seq > state.head.erasedSeq ? findEntry(state, state.eventsAfter(seq - 1)[0]?.runId) : undefined);
}

function messagesOfRun(state: State, run: RunEntry): AppendedMessage[] {
  // Cut so that the whole id fits in the 200 characters that an append takes.
  const idPrefix = `${run.id.slice(0, 170).toWellFormed()}#${run.seq}`;
  const messages = entrySegments(state, run, STORED_FORM).flatMap((segment) =>
    segment.messages.map((message) => ({
      ...message,
      at: message.at ?? timeOf(state, run, segment),
      // Speech, and an input that format 1 stored, name no author of their own.
      author: message.role === "user" ? run.caller.id : undefined,
    })),
  );
  return messages.map((message, index) => ({ id: `${idPrefix}.${index}`, ...message }) as AppendedMessage);
}

/** When the segment's reply came. A round that format 1 stored has no time of its own, and takes its run's. */
function timeOf(state: State, run: RunEntry, { round }: Segment<HistoryMessage>): string {
  const reply = round >= 1 && round <= run.rounds ? roundOf(state, run, round).reply : undefined;
  const seq = reply && "seq" in reply ? reply.seq : round > run.rounds ? run.ended?.seq : undefined;
  return eventAt(state, seq ?? run.seq).at;
}

function withFilesInline(state: State, message: AppendedMessage): MessageView {
  if (typeof message.content === "string") return message as MessageView;
  const parts = message.role === "user" ? message.content.map(contentOf) : message.content;
  const inline = (file: FilePart): Omit<FilePart, "data"> & { data: unknown } => {
    const { base64, charset } = fileAt(state, file.data) ?? {};
    // The bytes are as they were sent, so whoever imports them needs their encoding too.
    const mediaType = charset ? `${file.mediaType};charset=${charset}` : file.mediaType;
    // In a tool's result the AI SDK takes only the tagged forms.
    const tagged = base64 === undefined ? { type: "url", url: file.data } : { type: "data", data: base64 };
    return { ...file, mediaType, data: message.role === "tool" ? tagged : (base64 ?? file.data) };
  };
  return mapFiles({ ...message, content: parts } as Message, inline) as MessageView;
}
