// A reply's text is its text parts, joined. Providers split a sentence into several parts where it has citations, so
// nothing goes between parts. But text that follows a provider-run tool is a new paragraph. Its break is added to the
// text as it streams, so that every view of the reply agrees, and is taken out again for the model that wrote it.
import type { LanguageModelV4Prompt } from "@ai-sdk/provider";
import type { Draft, StreamingPart } from "./draft.ts";
import { mapParts } from "./parts.ts";

/** The line breaks to put before `first`, the first text of this part. */
export function breakBefore({ parts }: Draft, { index }: StreamingPart, first: string): string {
  let followsTool = false;
  for (const part of parts.slice(0, index).reverse()) {
    followsTool ||= part.type === "tool-result" || (part.type === "tool-call" && !!part.providerExecuted);
    if (part.type !== "streaming" || part.kind !== "text" || !part.text) continue;
    const seam = `${/\n*$/.exec(part.text.slice(-2))?.[0]}${/^\n*/.exec(first)?.[0]}`;
    return followsTool ? "\n\n".slice(seam.length) : "";
  }
  return "";
}

export function withoutAddedBreaks(prompt: LanguageModelV4Prompt): LanguageModelV4Prompt {
  return mapParts(prompt, (part) => {
    const added = part.providerOptions?.belay?.addedChars;
    return part.type === "text" && typeof added === "number" ? { ...part, text: part.text.slice(added) } : part;
  });
}
