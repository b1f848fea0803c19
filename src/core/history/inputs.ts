// What users said, as messages: a run's input, and the inputs of its rounds.
import type { SharedV4ProviderOptions } from "@ai-sdk/provider";
import type { RunInput } from "../../protocol/shapes.ts";
import { deref } from "../read.ts";
import type { State } from "../state.ts";
import { contentOf } from "./files.ts";
import { type ContentPart, type Message, textMessage } from "./messages.ts";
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

export function roundInputMessages(state: State, inputs: RoundInput[] = []): Message[] {
  return inputs.flatMap((input) => {
    const text = deref(state, input.text);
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
