// Most servers repeat a result's content in its `structuredContent`, and the model need not read it twice.
import type { ContentBlock } from "@modelcontextprotocol/client";
import { isRecord, sameJson } from "../../protocol/json.ts";

/** A shorter repeat is cheaper to read again than to look up. */
const MIN_REPEAT_CHARS = 100;
const REPEAT_MARK = "[as above]";

/** The structured content as JSON, with long repeats of the content marked. Nothing, if it only repeats the content. */
export function structuredText(content: ContentBlock[], structured: unknown): string | undefined {
  if (structured === undefined) return undefined;
  const strings = content.flatMap(payloadOf);
  const values = [...content, ...strings, ...content.flatMap(parsedJsonOf)];

  const isRepeat = (value: unknown): boolean => {
    if (values.some((shown) => sameJson(shown, value))) return true;
    if (typeof value === "string")
      return value.length >= MIN_REPEAT_CHARS && strings.some((text) => text.includes(value));
    const fields = isRecord(value) ? Object.values(value) : [];
    return fields.length > 0 && fields.every(isRepeat);
  };
  if (isRepeat(structured)) return undefined;
  return JSON.stringify(structured, (_key, value: unknown) =>
    isRepeat(value) && JSON.stringify(value).length >= MIN_REPEAT_CHARS ? REPEAT_MARK : value,
  );
}

function payloadOf(block: ContentBlock): string {
  if (block.type === "text") return block.text;
  if (block.type === "resource_link") return block.uri;
  if (block.type !== "resource") return block.data;
  return "text" in block.resource ? block.resource.text : block.resource.blob;
}

function parsedJsonOf(block: ContentBlock): unknown[] {
  try {
    return block.type === "text" ? [JSON.parse(block.text)] : [];
  } catch {
    return [];
  }
}
