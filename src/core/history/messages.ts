// The AI SDK's message shapes, narrowed to what JSON can hold. A file's data is a link or a URL.
import type { SharedV4ProviderOptions } from "@ai-sdk/provider";
import type { ToolResultPart } from "@ai-sdk/provider-utils";
import type { MessageFields } from "../../protocol/history.ts";
import { isRecord, type Json } from "../../protocol/json.ts";
import type { RunInput } from "../../protocol/shapes/input.ts";

interface Options {
  providerOptions?: SharedV4ProviderOptions;
}

export interface TextPart extends Options {
  type: "text";
  text: string;
}

export interface FilePart extends Options {
  type: "file";
  data: string;
  mediaType: string;
  filename?: string;
}

export type ContentPart = TextPart | FilePart;

export type ToolOutput = Options &
  (
    | { type: "text" | "error-text"; value: string }
    | { type: "json" | "error-json"; value: Json }
    | { type: "execution-denied"; reason?: string }
    | { type: "content"; value: ContentPart[] }
  );

export interface ResultPart extends Options {
  type: "tool-result";
  toolCallId: string;
  toolName: string;
  output: ToolOutput;
}

export type AssistantPart =
  | ContentPart
  | ResultPart
  | (Options &
      (
        | { type: "reasoning"; text: string }
        | { type: "reasoning-file"; data: string; mediaType: string }
        | { type: "custom"; kind: `${string}.${string}` }
        | { type: "tool-call"; toolCallId: string; toolName: string; input: Json; providerExecuted?: boolean }
      ));

export type Message =
  | { role: "user"; content: ContentPart[] }
  | { role: "assistant"; content: AssistantPart[] }
  | { role: "tool"; content: ResultPart[] };

/** A message before it is put in the form that a model reads: notes have their own role, and authors are still known. */
export type HistoryMessage = MessageFields & (Message | { role: "note"; content: ContentPart[] });

/** A message as a client has appended it. */
export type AppendedMessage = MessageFields &
  (
    | { role: "user"; content: RunInput }
    | { role: "assistant"; content: string | AssistantPart[] }
    | { role: "tool"; content: ResultPart[] }
    | { role: "note"; content: string | ContentPart[] }
  );

/** What stands between a call's answer and the next input, where the model gave no reply. */
export const NO_REPLY = "[No reply.]";

/** What the model reads at the end of an output that was truncated. */
export const TRUNCATED = "\n[The output goes on, and was truncated here.]";

export function textMessage(role: "user" | "assistant", text: string): Message {
  return { role, content: [{ type: "text", text }] };
}

/** Whether JSON from a tool's `toModelOutput` has a shape that prompts can be built from. */
export function isToolOutput(output: unknown): output is ToolOutput {
  if (!isRecord(output) || !hasValidOptions(output)) return false;
  switch (output.type) {
    case "text":
    case "error-text":
      return typeof output.value === "string";
    case "json":
    case "error-json":
      return output.value !== undefined;
    case "execution-denied":
      return isOptionalText(output.reason);
    case "content":
      return Array.isArray(output.value) && output.value.every(isContentPart);
    default:
      return false;
  }
}

function isContentPart(part: unknown): boolean {
  if (!isRecord(part) || !hasValidOptions(part)) return false;
  if (part.type === "text") return typeof part.text === "string";
  const { type, data, mediaType, filename } = part;
  return type === "file" && typeof data === "string" && typeof mediaType === "string" && isOptionalText(filename);
}

function hasValidOptions({ providerOptions = {} }: Record<string, unknown>): boolean {
  return isRecord(providerOptions) && Object.values(providerOptions).every(isRecord);
}

function isOptionalText(value: unknown): boolean {
  return value === undefined || typeof value === "string";
}

/** The message with each of its files, those in tools' results too, replaced by what `replace` gives for it. */
export function mapFiles(message: Message, replace: (file: FilePart) => { type: "text" | "file" }): unknown {
  const map = (part: AssistantPart): unknown => {
    if (part.type === "file") return replace(part);
    if (part.type === "reasoning-file") {
      const replaced = replace({ ...part, type: "file" });
      return replaced.type === "file" ? { ...replaced, type: part.type } : replaced;
    }
    if (part.type !== "tool-result" || part.output.type !== "content") return part;
    return { ...part, output: { ...part.output, value: part.output.value.map(map) } };
  };
  return { ...message, content: message.content.map(map) };
}

/** Inside a tool's result, the AI SDK has a part of its own for a file's link. */
export function withFileUrls(result: ResultPart): ToolResultPart {
  const { output } = result;
  if (output.type !== "content") return { ...result, output };
  const value = output.value.map((part) =>
    part.type === "text" ? part : { type: "file-url" as const, url: part.data, mediaType: part.mediaType },
  );
  return { ...result, output: { ...output, value } };
}
