// Text files, which every provider takes in a different form or not at all.
import type { LanguageModelV4FilePart, LanguageModelV4Prompt, LanguageModelV4TextPart } from "@ai-sdk/provider";
import { decodeBase64 } from "../protocol/files/base64.ts";
import { isTextType } from "../protocol/files/media-type.ts";
import { mapParts } from "./parts.ts";

/** Sends text files as text. `isDocument` picks those of an input that go as plain-text files, which can be cited. */
export function withTextFiles(
  prompt: LanguageModelV4Prompt,
  isDocument: (file: LanguageModelV4FilePart) => boolean,
): LanguageModelV4Prompt {
  return mapParts(prompt, (part, { role }) => {
    if (role === "user" && part.type === "file" && isTextType(part.mediaType)) {
      const isEmpty = part.data.type === "data" && !part.data.data.length;
      return isDocument(part) && !isEmpty ? { ...part, mediaType: "text/plain" } : asText(part);
    }
    if (role !== "tool" || part.type !== "tool-result" || part.output.type !== "content") return part;
    const value = part.output.value.map((item) =>
      item.type === "file" && isTextType(item.mediaType) ? asText(item) : item,
    );
    return { ...part, output: { ...part.output, value } };
  });
}

/** A file that is given by its URL stays as it is, since Belay never fetches one. */
function asText(file: LanguageModelV4FilePart): LanguageModelV4FilePart | LanguageModelV4TextPart {
  const { data, filename, providerOptions } = file;
  if (data.type !== "data") return file;
  const bytes = typeof data.data === "string" ? decodeBase64(data.data) : data.data;
  const content = new TextDecoder().decode(bytes);
  // Providers refuse blank text.
  const text = content.trim() ? content : "[The file is empty.]";
  return { type: "text", text: filename ? `[File: ${filename}]\n${text}` : text, providerOptions };
}
