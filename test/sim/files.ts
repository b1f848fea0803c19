// The files that users and tools send. A file's bytes follow from the text that it comes with, so any copy can be checked.
import type { ToolResultOutput } from "@ai-sdk/provider-utils";
import type { RunInput } from "../../src/protocol/shapes/input.ts";
import type { AgentResult } from "../../src/protocol/shapes/result.ts";

/** How the base64 of every file starts. */
export const FILE_PREFIX = btoa("file: ");
/** The words and files of users, models and tools. */
export const CONTENT = new RegExp(`(input|word|task|job|error|summary|description)-\\w+\\.|~~~|${FILE_PREFIX}`);

/** The base64 of the file that comes with this text. */
export function fileFor(text: string) {
  return btoa(`file: ${text}\x00\xff`);
}

export function inputWithFile(text: string, mediaType: string): RunInput {
  return [
    { type: "text", text },
    { type: "file", data: fileFor(text), mediaType },
  ];
}

/** A tool's `toModelOutput`, which adds an image to its output. */
export function outputWithImage({ output }: { output: unknown }): ToolResultOutput {
  const text = String(output);
  return {
    type: "content",
    value: [
      { type: "text", text },
      { type: "file", data: { type: "data", data: fileFor(text) }, mediaType: "image/png" },
    ],
  };
}

export function textOf(input: RunInput) {
  return typeof input === "string" ? input : input.map((part) => (part.type === "text" ? part.text : "")).join("");
}

export function fileIn(input: RunInput) {
  return typeof input === "string" ? undefined : input.find((part) => part.type === "file");
}

/** Each link that readers were given for a run's files, with the base64 that it should lead to. */
export function linksOf(input: RunInput, result: AgentResult | undefined) {
  const file = fileIn(input);
  const links = file ? [{ url: file.data, base64: fileFor(textOf(input)) }] : [];
  for (const part of result?.history.flatMap((message) => (message.role === "tool" ? message.content : [])) ?? []) {
    if (part.type !== "tool-result" || part.output.type !== "content") continue;
    const [text, image] = part.output.value as [{ text: string }, { url: string }];
    links.push({ url: image.url, base64: fileFor(text.text) });
  }
  return links;
}
