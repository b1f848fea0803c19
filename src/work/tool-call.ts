// A stored call, joined to the code that does its work.
import type { CallRecord } from "../core/calls/records.ts";
import { deref } from "../core/read.ts";
import type { Json } from "../protocol/json.ts";
import type { Definition } from "../tools/definition.ts";
import type { LoadedAgent, WorkContext } from "./context.ts";
import { findTool } from "./tool-set.ts";

export interface ToolCall {
  agent: LoadedAgent;
  tool: Definition;
  call: CallRecord;
  /** The stored input. It is read before the work starts, since an erasure may remove it meanwhile. */
  input: Json;
}

/** The code for a stored call, or nothing if its tool is gone. */
export async function findToolCall(
  ctx: WorkContext,
  call: CallRecord,
  signal?: AbortSignal,
): Promise<ToolCall | undefined> {
  const input = deref(ctx.state, call.input);
  const agent = await ctx.loadAgent(call.erased);
  const tool = await findTool(ctx, agent, call, signal);
  return tool && { agent, tool, call, input };
}

export function toolIsGone(call: CallRecord): string {
  return `The tool ${JSON.stringify(call.tool)} no longer exists.`;
}
