// What a tool returns, as JSON that can be stored.
import type { ToolResultOutput } from "@ai-sdk/provider-utils";
import type { CallStep } from "../core/inputs.ts";
import type { ContentPart, ToolOutput } from "../core/history/messages.ts";
import type { CallRecord } from "../core/records.ts";
import { messageOf } from "../protocol/errors.ts";
import { dataOf } from "../protocol/file-data.ts";
import { toJson } from "../protocol/json.ts";
import { type Definition, parseInput } from "../tools/definition.ts";
import type { WorkContext } from "./context.ts";

type ContentItem = Extract<ToolResultOutput, { type: "content" }>["value"][number];

export async function done(ctx: WorkContext, tool: Definition, call: CallRecord, output: unknown): Promise<CallStep> {
  try {
    const value = typeof output === "string" ? output : toJson(output);
    return { status: "done", output: { value, forModel: await forModel(ctx, tool, call, output) } };
  } catch (error) {
    return { status: "unkept", error: `it cannot be stored as JSON (${messageOf(error)})` };
  }
}

/** The tool's own form for the model. If that fails, the model reads the output as it is. */
export async function forModel(
  ctx: WorkContext,
  tool: Definition,
  { id, runId, input }: CallRecord,
  output: unknown,
): Promise<ToolOutput | undefined> {
  try {
    if (!tool.toModelOutput) return undefined;
    const converted = await tool.toModelOutput({ toolCallId: id, input: await parseInput(tool, input), output });
    if (converted?.type === "content") return { ...converted, value: converted.value.flatMap(contentOf) };
    return converted && (toJson(converted) as unknown as ToolOutput);
  } catch (error) {
    ctx.warn("call.not_converted", { runId, callId: id }, error);
    return undefined;
  }
}

function contentOf(item: ContentItem): ContentPart | never[] {
  if (item.type === "text") return item;
  if (item.type === "file") return { ...item, data: dataOf(item.data) };
  const data = "data" in item ? item.data : "url" in item ? item.url : undefined;
  const mediaType = ("mediaType" in item && item.mediaType) || "image/*";
  return data === undefined ? [] : { type: "file", data, mediaType };
}
