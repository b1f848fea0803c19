import type { LanguageModelV4Message, LanguageModelV4Prompt } from "@ai-sdk/provider";
import { isRecord } from "../protocol/json.ts";

/** Why a real provider would refuse this prompt, or nothing if it is well formed. */
export function findPromptProblem(prompt: LanguageModelV4Prompt): string | undefined {
  const seen = new Set<string>();
  const unanswered = new Set<string>();
  for (const [index, message] of prompt.entries()) {
    if (isEmpty(message)) return `message ${index} is empty`;
    if (!isWellFormed(message)) return `message ${index} holds a lone surrogate`;
    if (message.role !== "tool" && unanswered.size) break;
    for (const part of message.role === "system" ? [] : message.content) {
      if (part.type === "tool-call") {
        if (seen.has(part.toolCallId)) return `the call id ${part.toolCallId} is used twice`;
        seen.add(part.toolCallId);
        if (!part.providerExecuted) unanswered.add(part.toolCallId);
      } else if (part.type === "tool-result" && message.role === "tool" && !unanswered.delete(part.toolCallId)) {
        return `the answer to ${part.toolCallId} follows no unanswered call`;
      }
    }
  }
  if (unanswered.size) return `no answer follows the call ${[...unanswered].join(", ")}`;
  return prompt.some(({ role }) => role !== "system") ? undefined : "there is no message";
}

function isEmpty(message: LanguageModelV4Message): boolean {
  if (message.role === "system") return !message.content.trim();
  // Gemini signs empty text parts, and wants them back.
  const isBlank = (part: (typeof message.content)[number]) =>
    part.type === "text" && !part.text.trim() && !part.providerOptions;
  return message.content.every(isBlank);
}

function isWellFormed(value: unknown): boolean {
  if (typeof value === "string") return value.isWellFormed();
  if (!isRecord(value) || ArrayBuffer.isView(value)) return true;
  return Object.entries(value).every(([key, inner]) => key.isWellFormed() && isWellFormed(inner));
}
