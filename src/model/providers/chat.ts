// Special cases of OpenAI's Chat Completions API, and of the servers that copy it.
import type {
  LanguageModelV4CallOptions,
  LanguageModelV4FilePart,
  LanguageModelV4Message,
  LanguageModelV4TextPart,
} from "@ai-sdk/provider";
import { withFields } from "../parts.ts";
import type { Target } from "./api.ts";

/** Other servers refuse a `reasoning_content` that they do not know, so this names only models that require it. */
const NEEDS_REASONING = /deepseek-(v[4-9]|v3\.[2-9]|reasoner|chat|flash|pro)|kimi-k(2[.p]\d|2-thinking|[3-9])|\bmimo-/i;
const NEEDS_SIGNATURES = /gemini-[3-9]/;
const ATTACHABLE = /^(image|audio\/|application\/pdf)/;

export function forChat(options: LanguageModelV4CallOptions, target: Target): LanguageModelV4CallOptions {
  const prompt: LanguageModelV4Message[] = [];
  for (const message of options.prompt) {
    if (message.role === "tool") prompt.push(...withFilesMovedOut(message, target));
    else prompt.push(message);
  }
  if (NEEDS_REASONING.test(target.modelId)) return { ...options, prompt: prompt.map(withReasoning) };
  if (NEEDS_SIGNATURES.test(target.modelId)) return { ...options, prompt: prompt.map(withSignatures) };
  return { ...options, prompt };
}

/** A tool's message can hold only text, and packages would write a file into it as base64. So its files follow it. */
function withFilesMovedOut(
  message: Extract<LanguageModelV4Message, { role: "tool" }>,
  { provider }: Target,
): LanguageModelV4Message[] {
  const attached: (LanguageModelV4TextPart | LanguageModelV4FilePart)[] = [];
  const content = message.content.map((part) => {
    if (part.type !== "tool-result" || part.output.type !== "content") return part;
    const lines = part.output.value.map((item) => {
      if (item.type !== "file") return item.type === "text" ? item.text : "";
      if (!ATTACHABLE.test(item.mediaType)) return `[A file (${item.mediaType}) that cannot be shown.]`;
      attached.push({ type: "text", text: `[A file from the result of tool call ${part.toolCallId}]` }, item);
      return `[A file (${item.mediaType}), attached below.]`;
    });
    return { ...part, output: { type: "text" as const, value: lines.join("\n") } };
  });
  const messages: LanguageModelV4Message[] = [{ ...message, content }];
  if (!attached.length) return messages;
  // Mistral's models, which many servers host, refuse a user's message straight after a tool's.
  if (!/^(openai|azure)\./.test(provider)) {
    messages.push({ role: "assistant", content: [{ type: "text", text: "[Waiting for the attached files.]" }] });
  }
  return [...messages, { role: "user", content: attached }];
}

/** Some models refuse an earlier reply that lacks their reasoning, which one from another model always does. */
function withReasoning(message: LanguageModelV4Message): LanguageModelV4Message {
  if (message.role !== "assistant") return message;
  if (message.content.some((part) => part.type === "reasoning" && part.text)) return message;
  // Packages leave out reasoning that is empty.
  return { ...message, content: [{ type: "reasoning", text: " " }, ...message.content] };
}

/** Gemini refuses an earlier call that has no signature. */
function withSignatures(message: LanguageModelV4Message): LanguageModelV4Message {
  if (message.role !== "assistant") return message;
  const { content } = message;
  const isSigned = content.some((part) =>
    Object.values(part.providerOptions ?? {}).some((own) => own.thoughtSignature),
  );
  if (isSigned) return message;
  // Google documents this value for calls that Gemini did not make. Its own package adds it, and chat packages do not.
  const signature = { thoughtSignature: "skip_thought_signature_validator" };
  const signed = content.map((part) =>
    part.type === "tool-call"
      ? { ...part, providerOptions: withFields(part.providerOptions, "google", signature) }
      : part,
  );
  return { ...message, content: signed };
}
