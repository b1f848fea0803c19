import type { Message, RunInput } from "../../client/index.ts";

/** The text of a message, without its files. */
export function textOf(content: RunInput | Message["content"]): string {
  if (typeof content === "string") return content;
  return content.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n\n");
}

/** The message with other text, and the same files. */
export function withText(input: RunInput, text: string): RunInput {
  const files = typeof input === "string" ? [] : input.filter(({ type }) => type !== "text");
  if (files.length === 0) return text;
  return text ? [{ type: "text", text }, ...files] : files;
}
