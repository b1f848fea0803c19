// A finished draft as parts to store. Every value from the provider is checked on the way.
import type { ReplyPart } from "../core/runs/records.ts";
import { dataOf } from "../protocol/file-data.ts";
import type { Json } from "../protocol/json.ts";
import type { Source } from "../protocol/shapes.ts";
import type { Draft, WholePart } from "./draft.ts";
import { asArguments, asJson, asMetadata, asName, asString, parseArguments } from "./values.ts";

/** A call that the model asks us to run. `input` is its text where that is not JSON. */
export interface AskedCall {
  tool: string;
  input: Json;
  malformed: boolean;
}

/** `open` is told of each call, and returns our id for it. */
export function partsOf(draft: Draft, open: (call: AskedCall) => string): ReplyPart[] {
  const sources = new Map<string | undefined, Source>();
  return draft.parts.flatMap((part): ReplyPart | never[] => {
    const providerOptions = asMetadata(part.providerMetadata);
    switch (part.type) {
      case "streaming":
        if (part.kind === "tool_input" || (!part.text && !providerOptions)) return [];
        return { type: part.kind, text: part.text, providerOptions };
      case "tool-call": {
        const { toolCallId, toolName } = namesOf(part);
        const asked = { tool: toolName, ...parseArguments(asArguments(part.input)) };
        if (!part.providerExecuted)
          return { type: "call", callId: open(asked), providerId: toolCallId, providerOptions };
        const input = asJson(asked.input) ?? {};
        return { type: "tool-call", toolCallId, toolName, input, providerExecuted: true, providerOptions };
      }
      case "tool-result": {
        const value = asJson(part.result);
        const output =
          value === undefined
            ? ({ type: "error-text", value: "The result cannot be stored as JSON." } as const)
            : ({ type: part.isError ? "error-json" : "json", value } as const);
        return { type: "tool-result", ...namesOf(part), output, providerOptions };
      }
      case "file":
      case "reasoning-file": {
        const file = fileOf(part);
        return file ? { type: part.type, ...file, providerOptions } : [];
      }
      case "source": {
        // A page comes as a search's result, often untitled, and again with each citation.
        const source = {
          type: "source",
          url: part.sourceType === "url" ? asString(part.url) : undefined,
          title: asString(part.title),
        } as const;
        const known = sources.get(source.url ?? source.title);
        if (known) known.title ||= source.title;
        else sources.set(source.url ?? source.title, source);
        return known ? [] : source;
      }
      case "custom":
        return asString(part.kind) ? { type: "custom", kind: part.kind, providerOptions } : [];
    }
  });
}

function namesOf(part: { toolCallId: unknown; toolName: unknown }): { toolCallId: string; toolName: string } {
  return { toolCallId: asName(part.toolCallId) ?? "", toolName: asName(part.toolName) ?? "" };
}

/** Nothing, if the file's data cannot be read. */
function fileOf(
  part: Extract<WholePart, { type: "file" | "reasoning-file" }>,
): { data: string; mediaType: string } | undefined {
  // The type becomes a header when the file is downloaded.
  const isValidType = /^[\w.+-]+(\/[\w.+*-]+)?(;[ -~]*)?$/.test(asName(part.mediaType) ?? "");
  try {
    const data = asString(dataOf(part.data));
    return data ? { data, mediaType: isValidType ? String(part.mediaType) : "application/octet-stream" } : undefined;
  } catch {
    return undefined;
  }
}
