// The content of inputs and appended messages, in the form that both chat protocols start from.
import type { Message } from "../../protocol/history.ts";
import type { RunInput } from "../../protocol/shapes/input.ts";
import type { Run } from "../../protocol/shapes/run.ts";

export type ContentPart =
  | { type: "text"; text: string }
  | { type: "file"; url: string; mediaType: string; filename?: string; providerMetadata?: object };

export type MessagePart = Exclude<Message["content"], string>[number];
type ResultPart = Extract<MessagePart, { type: "tool-result" }>;

/** The text and files. A file keeps its provider's options, since a chat sends it back to edit or regenerate. */
export function inputParts(content: RunInput | MessagePart[]): ContentPart[] {
  if (typeof content === "string") return [{ type: "text", text: content }];
  return content.flatMap((part): ContentPart | never[] => {
    if (part.type === "text") return { type: "text", text: part.text };
    if (part.type !== "image" && part.type !== "file") return [];
    const providerMetadata = "providerOptions" in part ? part.providerOptions : undefined;
    const file = { type: "file", providerMetadata } as const;
    // Once it is stored, a file's data is always a link.
    if (part.type === "image") return { ...file, url: part.image as string, mediaType: part.mediaType ?? "image/*" };
    return { ...file, url: part.data as string, mediaType: part.mediaType, filename: part.filename };
  });
}

/** Whether a person wrote this input. That of a schedule or a follow-up is a note, and a voice run has none. */
export function isUsers({ input, trigger }: Pick<Run, "input" | "trigger">): boolean {
  return !!input && !trigger;
}

export function partsOf({ content }: Message): MessagePart[] {
  return typeof content === "string" ? [{ type: "text", text: content }] : content;
}

export function textOf(content: RunInput | MessagePart[]): string {
  return inputParts(content)
    .flatMap((part) => (part.type === "text" ? part.text : []))
    .join("\n\n");
}

/** The output or error of an imported call. */
export function importedOutcome({ output }: ResultPart): { output: unknown } | { error: string } {
  if (output.type === "execution-denied") return { error: output.reason ?? "The call was denied." };
  if (output.type === "error-text") return { error: output.value };
  return output.type === "error-json" ? { error: JSON.stringify(output.value) } : { output: output.value };
}
