// A finished draft as parts to store. Every value from the provider is checked on the way.
import type { SharedV4ProviderOptions } from "@ai-sdk/provider";
import type { ReplyPart } from "../core/runs/records.ts";
import { dataOf } from "../protocol/files/tagged-data.ts";
import type { Json } from "../protocol/json.ts";
import type { Draft, StreamingPart, WholePart } from "./draft.ts";
import { withFields } from "./parts.ts";
import { hasSignature } from "./providers/anthropic.ts";
import { SourceList } from "./sources.ts";
import { asArguments, asJson, asMetadata, asName, asString, parseArguments } from "./values.ts";

/** A call that the model asks us to run. `input` is its text where that is not JSON. */
export interface AskedCall {
  tool: string;
  input: Json;
  malformed: boolean;
}

/** `open` is told of each call, and returns our id for it. */
export function partsOf(draft: Draft, open: (call: AskedCall) => string): ReplyPart[] {
  const sources = new SourceList();
  const lastSigned = draft.parts.findLastIndex(
    (part) => part.type === "streaming" && part.kind === "reasoning" && hasSignature(asMetadata(part.providerMetadata)),
  );
  return draft.parts.flatMap((part, index): ReplyPart | never[] => {
    const providerOptions = asMetadata(part.providerMetadata);
    switch (part.type) {
      case "streaming":
        return streamedPart(part, providerOptions, index < lastSigned);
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
      case "source":
        return sources.add(part) ?? [];
      case "custom":
        return asString(part.kind) ? { type: "custom", kind: part.kind, providerOptions } : [];
    }
  });
}

function streamedPart(
  { kind, text, addedChars }: StreamingPart,
  metadata: SharedV4ProviderOptions | undefined,
  isBeforeSignature: boolean,
): ReplyPart | never[] {
  if (kind === "tool_input") return [];
  let providerOptions = metadata;
  if (addedChars) providerOptions = withFields(providerOptions, "belay", { addedChars });
  // Signed blocks must go back in their places, and prompts keep blank text only if it has options.
  if (kind === "text" && isBeforeSignature && !text.trim()) {
    providerOptions = withFields(providerOptions, "belay", { signed: true });
  }
  return text || providerOptions ? { type: kind, text, providerOptions } : [];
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
