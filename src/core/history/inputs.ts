// What users said, as messages: a run's input, and the inputs of its rounds.
import type { SharedV4ProviderOptions } from "@ai-sdk/provider";
import type { RunInput } from "../../protocol/shapes/input.ts";
import { deref } from "../read.ts";
import { queuedEventOf } from "../runs/read.ts";
import type { State } from "../state.ts";
import { contentOf } from "./files.ts";
import { type ContentPart, type HistoryMessage, type Message, textMessage } from "./messages.ts";
import { updateNote } from "./call-updates.ts";
import { note } from "./notes.ts";
import type { RoundInput } from "./records.ts";

/** Some providers copy an input part's options into their request, where others could change the message's role. */
const ALLOWED_OPTIONS = new Set([
  "cacheControl",
  "promptCacheBreakpoint",
  "citations",
  "title",
  "context",
  "imageDetail",
  "mediaResolution",
  "audioMetadata",
  "videoMetadata",
  "documentMetadata",
]);

/** With `plain`, the parts lose their provider options. */
export function inputMessages(input: RunInput, plain = false): Message[] {
  const parts: ContentPart[] = typeof input === "string" ? [{ type: "text", text: input }] : input.map(contentOf);
  const content = parts
    .filter((part) => part.type !== "text" || part.text.trim())
    .map(({ providerOptions, ...part }) =>
      providerOptions && !plain ? { ...part, providerOptions: allowedOnly(providerOptions) } : part,
    );
  return content.length ? [{ role: "user", content }] : [];
}

/** The input of the run that was sent at this seq, under that run's id. */
export function sentMessages(state: State, seq: number, plain?: boolean): HistoryMessage[] {
  const { runId: id, input, at, callerId: author, metadata, trigger } = queuedEventOf(state, { seq });
  if (trigger && typeof input === "string") return [{ id, ...note(input), at }];
  return inputMessages(input, plain).map((message) => ({ id, ...message, at, author, metadata }));
}

export function roundInputMessages(state: State, inputs: RoundInput[] = [], plain?: boolean): HistoryMessage[] {
  return inputs.flatMap((input) => {
    if (input.kind === "steering") return sentMessages(state, input.seq, plain);
    if (input.kind === "update") return updateNote(state, input.call);
    const text = deref(state, input.text);
    if (input.kind === "note") return note(text);
    return text.trim() ? textMessage("user", text) : [];
  });
}

function allowedOnly(options: SharedV4ProviderOptions): SharedV4ProviderOptions {
  return Object.fromEntries(
    Object.entries(options).map(([provider, given]) => [
      provider,
      Object.fromEntries(Object.entries(given).filter(([name]) => ALLOWED_OPTIONS.has(name))),
    ]),
  );
}
