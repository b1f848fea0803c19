// What a tool returns, checked and turned into JSON that can be stored.
import type { ToolResultOutput } from "@ai-sdk/provider-utils";
import { type ContentPart, isToolOutput, type ToolOutput } from "../core/history/messages.ts";
import type { StepResult } from "../core/outcomes.ts";
import { messageOf } from "../protocol/errors.ts";
import { dataOf } from "../protocol/files/tagged-data.ts";
import { isRecord, type Json, toJson } from "../protocol/json.ts";
import { parseInput } from "../tools/definition.ts";
import type { WorkContext } from "./context.ts";
import { withTimeout } from "./timeout.ts";
import type { ToolCall } from "./tool-call.ts";

type ContentItem = Extract<ToolResultOutput, { type: "content" }>["value"][number];

export async function finishedWith(ctx: WorkContext, toolCall: ToolCall, output: unknown): Promise<StepResult> {
  let value: Json;
  let lost: string | undefined;
  try {
    value = typeof output === "string" ? output : toJson(output);
    lost = lostInJson(output);
  } catch (error) {
    return { status: "outputRejected", error: `it cannot be stored as JSON (${messageOf(error)})` };
  }
  const converted = await convertForModel(ctx, toolCall, output);
  if (!lost) return { status: "done", output: { value, forModel: converted } };

  // The tool did run, so its call completes. The model must not take what is left, often `{}`, for the output.
  ctx.warn("call.not_json", { runId: toolCall.call.runId, callId: toolCall.call.id, kind: lost });
  const notice = `The tool ran, but its output was not JSON: the contents of a value of type ${lost} were lost.`;
  const forModel = converted ?? { type: "text", value: `${notice} What is left: ${JSON.stringify(value)}` };
  return { status: "done", output: { value, forModel } };
}

/** The tool's own form of the output for the model. If that fails or hangs, the model reads the output as it is. */
export async function convertForModel(
  ctx: WorkContext,
  { agent, tool, call, input }: ToolCall,
  output: unknown,
): Promise<ToolOutput | undefined> {
  if (!tool.toModelOutput) return undefined;
  try {
    const given = await withTimeout(ctx.clock, agent.timeouts.stepMs, undefined, async () =>
      tool.toModelOutput?.({ toolCallId: call.id, input: await parseInput(tool, input), output }),
    );
    if (given == null) return undefined;
    const converted: unknown = toJson(
      given.type === "content" ? { ...given, value: given.value.flatMap(partOf) } : given,
    );
    if (isToolOutput(converted)) return converted;
    throw new TypeError("toModelOutput must return a tool result, such as { type: 'text', value: 'Some text' }.");
  } catch (error) {
    ctx.warn("call.not_converted", { runId: call.runId, callId: call.id }, error);
    return undefined;
  }
}

function partOf(item: ContentItem): ContentPart | never[] {
  if (item.type === "text") return item;
  if (item.type === "file") return { ...item, data: dataOf(item.data) };
  const data = "data" in item ? item.data : "url" in item ? item.url : undefined;
  const mediaType = ("mediaType" in item && item.mediaType) || "image/*";
  if (data !== undefined) return { type: "file", data, mediaType };
  // A part that only names something at one provider is left out. Anything else is a mistake, and may hold the output.
  if (/^(custom$|file-|image-)/.test(item.type)) return [];
  throw new TypeError("toModelOutput returned content with a part of an unknown type.");
}

/** The type of the first value in the output whose contents JSON leaves out, such as a `Map` or a `Response`. */
function lostInJson(output: unknown): string | undefined {
  if (typeof output === "function" || typeof output === "symbol") return typeof output;
  if (!isRecord(output) || typeof output.toJSON === "function" || ArrayBuffer.isView(output)) return undefined;
  const type = /^\[object (\w{1,60})\]$/.exec(Object.prototype.toString.call(output))?.[1] ?? "Object";
  const fields = Object.values(output);
  const isPlain = ["Object", "Array", "String", "Number", "Boolean"].includes(type);
  if (type === "Error" || (!isPlain && !fields.length)) return type;
  if (type === "Object" && !fields.length && hasGetters(output)) return "class instance";
  for (const field of fields) {
    const lost = isRecord(field) && lostInJson(field);
    if (lost) return lost;
  }
  return undefined;
}

/** A class that keeps its data private, and shows it through getters, which JSON does not call. */
function hasGetters(value: object): boolean {
  const prototype = Object.getPrototypeOf(value) as object | null;
  const members = Object.entries(Object.getOwnPropertyDescriptors(prototype ?? {}));
  return members.some(([name, member]) => name !== "__proto__" && member.get !== undefined);
}
