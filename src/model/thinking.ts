// Current Claude models bind each thinking block to its prefix: the tools, instructions and messages before it. They
// refuse a request in which that has changed. So each block is stored with a hash of its prefix, and goes back only
// while the hash matches. Unlike Anthropic's `drop_block` setting, this works in every thinking mode and on every host.
import type {
  LanguageModelV4CallOptions,
  LanguageModelV4Message,
  LanguageModelV4Prompt,
  SharedV4ProviderMetadata,
} from "@ai-sdk/provider";
import { dig, isRecord } from "../protocol/json.ts";
import type { Draft } from "./draft.ts";
import { type PromptPart, withFields, withoutFields } from "./parts.ts";
import { bindsThinking, hasSignature } from "./providers/anthropic.ts";
import { hasClaudeReasoning, REASONING_FIELD } from "./providers/openrouter.ts";
import { asMetadata } from "./values.ts";

type AssistantMessage = Extract<LanguageModelV4Message, { role: "assistant" }>;

export interface CheckedThinking {
  /** The prompt without the thinking that its model would refuse. */
  prompt: LanguageModelV4Prompt;
  /** Adds the hash of that prompt to each thinking block of its reply. */
  stamp: (reply: Draft) => void;
}

export function checkThinking(modelId: string, options: LanguageModelV4CallOptions): CheckedThinking {
  if (!bindsThinking(modelId)) return { prompt: keepingEmptyText(options.prompt), stamp: () => {} };
  const prompt: LanguageModelV4Prompt = [];
  const hashOf = prefixHasher([options.tools, options.responseFormat], prompt);
  for (const message of options.prompt) {
    const isStale =
      message.role === "assistant" && message.content.some(isThinking) && !isValid(message, hashOf(prompt.length));
    prompt.push(isStale ? withoutThinking(message) : message);
  }
  const stamp = ({ parts }: Draft): void => {
    // The reply to a paused turn joins the prompt's last message, and is checked from that message's start.
    const length = prompt.at(-1)?.role === "assistant" ? prompt.length - 1 : prompt.length;
    for (const part of parts) {
      const metadata = asMetadata(part.providerMetadata);
      if (isSigned(metadata)) part.providerMetadata = withFields(metadata, "belay", { prefix: hashOf(length) });
    }
  };
  return { prompt, stamp };
}

function isSigned(metadata: SharedV4ProviderMetadata | undefined): boolean {
  return hasSignature(metadata) || hasClaudeReasoning(metadata);
}

/** OpenRouter also keeps a reply's thinking on its calls. */
function isThinking(part: PromptPart): boolean {
  return (part.type === "reasoning" || part.type === "tool-call") && isSigned(part.providerOptions);
}

/** A message's thinking blocks go back all together or not at all. */
function isValid({ content }: AssistantMessage, prefix: string): boolean {
  // Packages drop empty text, and our calls may get new ids. Either changes the prefix of a block that follows it.
  const isAltered = beforeLastReasoning(content).some(
    (part) => isEmptyText(part) || (part.type === "tool-call" && !part.providerExecuted),
  );
  return (
    !isAltered && content.every((part) => !isThinking(part) || dig(part.providerOptions, "belay", "prefix") === prefix)
  );
}

function withoutThinking(message: AssistantMessage): AssistantMessage {
  // Anthropic accepts blank text only as part of a signed reply.
  const content = message.content
    .filter((part) => part.type !== "reasoning" && (part.type !== "text" || part.text.trim()))
    .map((part) =>
      part.providerOptions
        ? { ...part, providerOptions: withoutFields(part.providerOptions, [REASONING_FIELD]) }
        : part,
    );
  return { ...message, content };
}

/** Older models need all their thinking back, each block in its place. A space survives where packages drop empty text. */
function keepingEmptyText(prompt: LanguageModelV4Prompt): LanguageModelV4Prompt {
  return prompt.map((message) => {
    if (message.role !== "assistant" || !message.content.some(isThinking)) return message;
    const empty = beforeLastReasoning(message.content).filter(isEmptyText);
    return {
      ...message,
      content: message.content.map((part) => (empty.includes(part) ? { ...part, text: " " } : part)),
    };
  });
}

function beforeLastReasoning(content: PromptPart[]): PromptPart[] {
  const last = content.findLastIndex((part) => part.type === "reasoning");
  return content.slice(0, Math.max(last, 0));
}

function isEmptyText(part: PromptPart): boolean {
  return part.type === "text" && !part.text;
}

/**
 * Returns a function that hashes `start` and the first `length` messages, for a `length` that never shrinks. Each
 * message is read once at most, and none is read for a model that signs nothing. The hash notices changes and is not secure.
 */
function prefixHasher(start: unknown, messages: unknown[]): (length: number) => string {
  let [low, high] = [0x811c9dc5, 0x9e3779b9];
  let hashed = -1;
  const addText = (text: string): void => {
    // One step past the end marks where the text stops.
    for (let index = 0; index <= text.length; index++) {
      const unit = index < text.length ? text.charCodeAt(index) : -1;
      low = Math.imul(low ^ unit, 0x01000193);
      high = Math.imul(high ^ unit, 0x5bd1e995) ^ (high >>> 15);
    }
  };
  // A walk, because JSON text would be a second copy of every file.
  const add = (value: unknown): void => {
    if (!isRecord(value) || value instanceof URL) return addText(String(value));
    for (const [key, inner] of Object.entries(value)) {
      // A value that has been stored has lost its undefined fields.
      if (inner === undefined) continue;
      addText(key);
      add(inner);
    }
    addText("");
  };
  return (length) => {
    for (; hashed < length; hashed++) add(hashed < 0 ? start : messages[hashed]);
    return `${(high >>> 0).toString(36)}-${(low >>> 0).toString(36)}`;
  };
}
