// A call's own code: a tool's handler, or a task's start, poll and cancel.
import { storable } from "../agent/resolve.ts";
import { isSubAgent } from "../agent/sub-agent.ts";
import { fieldOf } from "../core/calls/read.ts";
import type { CallRecord } from "../core/calls/records.ts";
import type { StepName, StepResult } from "../core/outcomes.ts";
import { deref } from "../core/read.ts";
import { messageOf } from "../protocol/errors.ts";
import { copy, count, dig, isRecord, type Json, toJson } from "../protocol/json.ts";
import { platformCauseOf } from "../protocol/platform-errors.ts";
import type { ToolInvocation } from "../tools/invocation.ts";
import { LOGIN, type LoginMark } from "../tools/logins.ts";
import { POLL_MS } from "../tools/source-runtime.ts";
import type { TaskStep } from "../tools/tool.ts";
import type { ReadyCall } from "./check.ts";
import type { WorkContext } from "./context.ts";
import { invocationOf, showable } from "./invocation.ts";
import { finishedWith } from "./output.ts";
import { adoptChild, PEER_TIMEOUT_MS } from "./sub-agents.ts";
import { withTimeout } from "./timeout.ts";
import { findToolCall, type ToolCall, toolIsGone } from "./tool-call.ts";

/** A sub-agent's start may have to wait for an alarm, which can be this late. */
const LATE_ALARM_MS = 60_000;

export async function execute(
  ctx: WorkContext,
  call: CallRecord,
  ready: ReadyCall,
  signal: AbortSignal,
): Promise<StepResult> {
  const { agent, tool } = ready;
  const toolCall = { agent, tool, call, input: deref(ctx.state, call.input) };
  const invocation = invocationOf(ctx, agent, call, signal);
  let output: unknown;
  try {
    output = await tool.execute?.(ready.input, invocation);
    if (isRecord(output) && Symbol.asyncIterator in output) {
      const values = output as unknown as AsyncIterable<unknown>;
      output = undefined;
      for await (output of values) invocation.progress(output);
    }
  } catch (error) {
    // A handler's own errors are part of the conversation, but the platform's are for whoever runs the Worker.
    if (platformCauseOf(error)) ctx.warn("execute.failed", { runId: call.runId, callId: call.id }, error);
    return failedWith(error, signal);
  }
  return finishedWith(ctx, toolCall, output);
}

export function start(ctx: WorkContext, call: CallRecord, ready: ReadyCall, signal: AbortSignal): Promise<StepResult> {
  const { agent, tool } = ready;
  return runTaskStep(ctx, { agent, tool, call, input: deref(ctx.state, call.input) }, "start", signal, (invocation) =>
    isSubAgent(tool) ? adoptChild(ctx, call) : tool.start?.(ready.input, invocation),
  );
}

export async function poll(
  ctx: WorkContext,
  call: CallRecord,
  began: number,
  signal: AbortSignal,
): Promise<StepResult> {
  const found = await findToolCall(ctx, call, signal);
  if (!found?.tool.poll) return { status: "toolGone", error: toolIsGone(call) };
  const step = await runTaskStep(ctx, found, "poll", signal, (invocation) =>
    found.tool.poll?.(handleOf(call) as Json, invocation),
  );
  return step.status === "pending" ? { ...step, began, answer: call.answer } : step;
}

export async function cancel(ctx: WorkContext, call: CallRecord, signal: AbortSignal): Promise<StepResult> {
  if (call.traits.kind === "agent") {
    // This needs no definition, so a sub-agent can be stopped even when the factory is broken.
    await withTimeout(ctx.clock, PEER_TIMEOUT_MS, signal, () => adoptChild(ctx, call));
    return { status: "stopped" };
  }
  const found = await findToolCall(ctx, call, signal);
  if (!found?.tool.cancel) return { status: "toolGone", error: toolIsGone(call) };
  return runTaskStep(ctx, found, "cancel", signal, (invocation) => found.tool.cancel?.(handleOf(call), invocation));
}

/** An error that only echoes the signal is not worth keeping. */
function failedWith(error: unknown, signal: AbortSignal): StepResult {
  const message = messageOf(error);
  const echoes = signal.aborted && (message === messageOf(signal.reason) || dig(error, "name") === "AbortError");
  return echoes ? { status: "stopped" } : { status: "failed", error: message };
}

function handleOf(call: CallRecord): Json | undefined {
  return copy(fieldOf(call, "handle"));
}

function runTaskStep(
  ctx: WorkContext,
  toolCall: ToolCall,
  from: "start" | "poll" | "cancel",
  signal: AbortSignal,
  run: (invocation: ToolInvocation) => unknown,
): Promise<StepResult> {
  return runStep(ctx, toolCall, from, signal, async (invocation) =>
    readStep(ctx, toolCall, from, signal, await run(invocation)),
  );
}

/** Runs a step of a call within `stepMs`. What it returns after that, or after its signal, is still reported. */
export async function runStep(
  ctx: WorkContext,
  toolCall: ToolCall,
  from: Exclude<StepName, "execute">,
  signal: AbortSignal,
  run: (invocation: ToolInvocation) => Promise<StepResult>,
): Promise<StepResult> {
  const { agent, call } = toolCall;
  const ms = agent.timeouts.stepMs + extraMs(toolCall, from);
  let isOverdue = false;
  const attempt = async (inner: AbortSignal): Promise<StepResult> => {
    const step = await run(invocationOf(ctx, agent, call, inner));
    // The work has already ended with its timeout, so this outcome has a key that no pending action has.
    if (isOverdue) ctx.dispatch({ type: "stepEnded", key: "overdue", callId: call.id, from, step });
    return step;
  };
  try {
    // Even a `start` that has been signalled may still return a handle.
    return await withTimeout(ctx.clock, ms, signal, attempt, { waitsAfterAbort: from === "start" });
  } finally {
    isOverdue = true;
  }
}

function extraMs({ tool, call }: ToolCall, from: StepName): number {
  if (from === "poll") return tool[POLL_MS]?.(fieldOf(call, "handle")) ?? 0;
  if (from !== "start") return 0;
  const { kind, signalStart, timeoutMs } = call.traits;
  if (kind === "agent") return LATE_ALARM_MS;
  return signalStart ? timeoutMs : 0;
}

async function readStep(
  ctx: WorkContext,
  toolCall: ToolCall,
  from: StepName,
  signal: AbortSignal,
  returned: unknown,
): Promise<StepResult> {
  const status = dig(returned, "status");
  if (from === "cancel" && status !== "done" && status !== "lost") return { status: "stopped" };
  const step = (returned ?? {}) as TaskStep & LoginMark;
  switch (step.status) {
    case "done":
      return finishedWith(ctx, toolCall, step.output);
    case "failed":
      return failedWith(step.error, signal);
    case "lost":
      return { status: "lost" };
    case "pending": {
      const retryInMs = count(step.retryInMs);
      if (step[LOGIN] === "done") return { status: "loggedIn" };
      if (step[LOGIN] === "needed") {
        // Like an approval, this is a wait for a person, and uses none of the call's own time.
        const times = { everyMs: retryInMs ?? 0, timeoutMs: storable(toolCall.agent.timeouts.approvalMs) };
        return { status: "loginNeeded", handle: toJson(step.handle), question: toJson(step.question), ...times };
      }
      return {
        status: "pending",
        handle: step.handle === undefined ? undefined : toJson(step.handle),
        retryInMs: retryInMs && storable(retryInMs),
        progress: showable(step.progress, ctx.limits.shownChars),
        question: showable(step.question, ctx.limits.shownChars),
      };
    }
    default:
      throw new Error(`The task's ${from} must return a status of "pending", "done", "failed" or "lost".`);
  }
}
