import type { Message, RunInput } from "../../client/index.ts";

/** The text of a message, without its files. */
export function textOf(content: RunInput | Message["content"]): string {
  if (typeof content === "string") return content;
  return content.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n\n");
}

export function filesOf(input: RunInput): Exclude<RunInput, string> {
  return typeof input === "string" ? [] : input.filter(({ type }) => type !== "text");
}

/** The message with other text, and the same files. */
export function withText(input: RunInput, text: string): RunInput {
  const files = filesOf(input);
  if (files.length === 0) return text;
  return text ? [{ type: "text", text }, ...files] : files;
}

/** The text and files of an assistant's message. Any other message has none. */
export function replyIn({ role, content }: Message): { text: string; files: { url: string; mediaType: string }[] } {
  if (role !== "assistant") return { text: "", files: [] };
  if (typeof content === "string") return { text: content, files: [] };
  return {
    text: textOf(content),
    files: content.flatMap((part) =>
      part.type === "file" && typeof part.data === "string" ? { url: part.data, mediaType: part.mediaType } : [],
    ),
  };
}
