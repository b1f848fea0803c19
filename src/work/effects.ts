// A tool's `verify` and `undo`.
import type { CallRecord } from "../core/calls/records.ts";
import { wholeOutput } from "../core/calls/view.ts";
import type { StepResult } from "../core/outcomes.ts";
import { childName } from "../core/sub-agents/names.ts";
import { copy, dig } from "../protocol/json.ts";
import { parseInput } from "../tools/definition.ts";
import { toolIsGone } from "./check.ts";
import type { WorkContext } from "./context.ts";
import { findToolCall, runStep } from "./handlers.ts";
import { finishedWith } from "./output.ts";
import { PEER_TIMEOUT_MS } from "./sub-agents.ts";
import { withTimeout } from "./timeout.ts";

export async function verify(ctx: WorkContext, call: CallRecord, signal: AbortSignal): Promise<StepResult> {
  const found = await findToolCall(ctx, call, signal);
  if (!found?.tool.verify) return { status: "toolGone", error: toolIsGone(call) };
  return runStep(ctx, found, "verify", signal, async (invocation) => {
    const answer: unknown = await found.tool.verify?.(await parseInput(found.tool, found.input), invocation);
    const status = dig(answer, "status");
    if (status === "done") return finishedWith(ctx, found, dig(answer, "output"));
    if (status === "absent" || status === "pending") return { status };
    throw new Error('verify must return a status of "done", "absent" or "pending".');
  });
}

export async function undo(ctx: WorkContext, call: CallRecord, signal: AbortSignal): Promise<StepResult> {
  if (call.subAgent && call.undo) {
    const message = { type: "undoRun", request: { by: call.undo.by, vouched: call.undo.vouched } } as const;
    await withTimeout(ctx.clock, PEER_TIMEOUT_MS, signal, () => ctx.sendToPeer(childName(call.id), message));
    return { status: "undone" };
  }
  // It is read first, since an erasure may move it meanwhile.
  const output = copy(wholeOutput(ctx.state, call));
  const found = await findToolCall(ctx, call, signal);
  if (!found?.tool.undo) return { status: "toolGone", error: `${toolIsGone(call)} Or it no longer has an undo.` };
  return runStep(ctx, found, "undo", signal, async (invocation) => {
    const input = await parseInput(found.tool, found.input);
    await found.tool.undo?.({ input, output }, Object.assign(invocation, { idempotencyKey: `${call.id}-undo` }));
    return { status: "undone" };
  });
}
