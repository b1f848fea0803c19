import type { ToolResultOutput } from "@ai-sdk/provider-utils";
import { type ContentBlock, specTypeSchemas } from "@modelcontextprotocol/client";
import { readFile } from "../../protocol/files/read.ts";
import { structuredText } from "./structured.ts";

/** The output of an MCP call. */
export interface McpOutput {
  /** The result's content blocks: text, images, audio and resources. */
  content: ContentBlock[];
  /** The result as a JSON value, if the server gave one. */
  structuredContent?: unknown;
}

export type FinalStep = { status: "done"; output: McpOutput } | { status: "failed"; error: string };

type OutputPart = Extract<ToolResultOutput, { type: "content" }>["value"][number];

/** A provider refuses the whole request over one file that it cannot read, so other media are replaced by a label. */
const READABLE_IMAGE = /^image\/(png|jpeg|gif|webp)$/;

export function readResult(result: unknown): FinalStep {
  const parsed = specTypeSchemas.CallToolResult["~standard"].validate(result);
  if (parsed.issues) return { status: "failed", error: "The tool ran, but its result is not valid MCP." };
  const { content, structuredContent, isError } = parsed.value;
  const output = { content, structuredContent };
  if (!isError) return { status: "done", output };
  return { status: "failed", error: textOf(partsOf(output)) || "The tool reported an error and gave no reason." };
}

export function toModelOutput({ output }: { output: McpOutput }): ToolResultOutput {
  const parts = partsOf(output);
  if (parts.some((part) => part.type === "file")) return { type: "content", value: parts };
  return { type: "text", value: textOf(parts) || "The tool finished with no output." };
}

function partsOf({ content, structuredContent }: McpOutput): OutputPart[] {
  const parts = content.map(partOf).filter((part) => part.type !== "text" || part.text !== "");
  const structured = structuredText(content, structuredContent);
  return structured === undefined ? parts : [...parts, text(structured)];
}

function partOf(block: ContentBlock): OutputPart {
  switch (block.type) {
    case "text":
      return text(block.text);
    case "image":
    case "audio":
      return media(block.data, block.mimeType, block.type);
    case "resource_link":
      return text(`[${block.name}](${block.uri}) ${block.description ?? ""}`.trim());
    case "resource": {
      const { resource } = block;
      if ("text" in resource) return text(`${resource.uri}:\n${resource.text}`);
      return media(resource.blob, resource.mimeType ?? "application/octet-stream", resource.uri);
    }
  }
}

function media(data: string, mediaType: string, label: string): OutputPart {
  const realType = readFile({ data, mediaType }).content?.mediaType ?? mediaType;
  if (READABLE_IMAGE.test(realType)) return { type: "file", mediaType: realType, data: { type: "data", data } };
  return text(`[${label}: ${mediaType}, not shown]`);
}

function text(value: string): OutputPart {
  return { type: "text", text: value };
}

function textOf(parts: OutputPart[]): string {
  return parts.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n");
}
