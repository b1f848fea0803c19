// The AI SDK's message shapes, narrowed to what JSON can hold. A file's data is a link or a URL.
import type { SharedV4ProviderOptions } from "@ai-sdk/provider";
import type { Json } from "../../protocol/json.ts";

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
