// A tool's `verify` and `undo`.
import { pendingUndoOf } from "../core/calls/read.ts";
import type { CallRecord } from "../core/calls/records.ts";
import { wholeOutput } from "../core/calls/view.ts";
import type { StepResult } from "../core/outcomes.ts";
import { copy, dig } from "../protocol/json.ts";
import { parseInput } from "../tools/definition.ts";
import type { WorkContext } from "./context.ts";
import { runStep } from "./handlers.ts";
import { finishedWith } from "./output.ts";
import { passOnUndo } from "./sub-agents.ts";
import { findToolCall, type ToolCall, toolIsGone } from "./tool-call.ts";

export async function verify(ctx: WorkContext, call: CallRecord, signal: AbortSignal): Promise<StepResult> {
  const found = await findToolCall(ctx, call, signal);
  if (!found?.tool.verify) return removed(call, found, "verify");
  return runStep(ctx, found, "verify", signal, async (invocation) => {
    const answer: unknown = await found.tool.verify?.(await parseInput(found.tool, found.input), invocation);
    const status = dig(answer, "status");
    if (status === "done") return finishedWith(ctx, found, dig(answer, "output"));
    if (status === "absent" || status === "pending") return { status };
    throw new Error('verify must return a status of "done", "absent" or "pending".');
  });
}

export async function undo(ctx: WorkContext, call: CallRecord, signal: AbortSignal): Promise<StepResult> {
  if (call.subAgent) return undoInSubAgent(ctx, call, signal);
  // It is read first, since an erasure may move it meanwhile.
  const output = copy(wholeOutput(ctx.state, call));
  const found = await findToolCall(ctx, call, signal);
  if (!found?.tool.undo) return removed(call, found, "undo");
  return runStep(ctx, found, "undo", signal, async (invocation) => {
    const input = await parseInput(found.tool, found.input);
    await found.tool.undo?.({ input, output }, Object.assign(invocation, { idempotencyKey: `${call.id}-undo` }));
    return { status: "undone" };
  });
}

async function undoInSubAgent(ctx: WorkContext, call: CallRecord, signal: AbortSignal): Promise<StepResult> {
  const request = pendingUndoOf(call);
  if (request) await passOnUndo(ctx, call.id, request, signal);
  // Meanwhile someone who may undo more may have asked.
  const latest = ctx.state.get(`call/${call.id}`);
  return latest && pendingUndoOf(latest)?.vouched && !request?.vouched
    ? undoInSubAgent(ctx, latest, signal)
    : { status: "undone" };
}

/** A deploy has removed the tool, or this option of it. */
function removed(call: CallRecord, found: ToolCall | undefined, option: "verify" | "undo"): StepResult {
  const error = found ? `The tool ${JSON.stringify(call.tool)} no longer has ${option}.` : toolIsGone(call);
  return { status: "toolGone", error };
}
