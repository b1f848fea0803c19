// A call's own code: a tool's handler, or a task's start, poll and cancel.
import { type Agent, storable } from "../agent/resolve.ts";
import { isSubAgent } from "../agent/sub-agent.ts";
import type { CallStep } from "../core/inputs.ts";
import type { CallRecord } from "../core/records.ts";
import { messageOf } from "../protocol/errors.ts";
import { copy, count, dig, isRecord, type Json, toJson } from "../protocol/json.ts";
import type { Definition } from "../tools/definition.ts";
import type { ToolInvocation } from "../tools/invocation.ts";
import type { TaskStep } from "../tools/tool.ts";
import { findTool } from "./tool-set.ts";
import { gone, type ReadyCall } from "./check.ts";
import { adoptChild, PEER_MS } from "./sub-agents.ts";
import { invocationOf, showable } from "./invocation.ts";
import { done } from "./output.ts";
import { withTimeout } from "./timeout.ts";
import type { WorkContext } from "./context.ts";

interface Job {
  ctx: WorkContext;
  agent: Agent;
  tool: Definition;
  call: CallRecord;
  signal: AbortSignal;
}

export async function execute(
  ctx: WorkContext,
  call: CallRecord,
  ready: ReadyCall,
  signal: AbortSignal,
): Promise<CallStep> {
  const { agent, tool, input } = ready;
  const invocation = invocationOf(ctx, agent, call, signal);
  let output: unknown;
  try {
    output = await tool.execute?.(input, invocation);
    if (isRecord(output) && Symbol.asyncIterator in output) {
      const values = output as unknown as AsyncIterable<unknown>;
      output = undefined;
      for await (output of values) invocation.progress(output);
    }
  } catch (error) {
    return failure(error, signal);
  }
  return done(ctx, tool, call, output);
}

export function start(ctx: WorkContext, call: CallRecord, ready: ReadyCall, signal: AbortSignal): Promise<CallStep> {
  const { agent, tool, input } = ready;
  const begin = (invocation: ToolInvocation): unknown =>
    isSubAgent(tool) ? adoptChild(ctx, call) : tool.start?.(input, invocation);
  return takeStep({ ctx, agent, tool, call, signal }, "start", begin);
}

export async function poll(ctx: WorkContext, call: CallRecord, began: number, signal: AbortSignal): Promise<CallStep> {
  const job = await jobOf(ctx, call, signal);
  if (!job?.tool.poll) return { status: "gone", error: gone(call) };
  const step = await takeStep(job, "poll", (invocation) => job.tool.poll?.(handleOf(call) as Json, invocation));
  return step.status === "pending" ? { ...step, began, answer: call.answer } : step;
}

export async function cancel(ctx: WorkContext, call: CallRecord, signal: AbortSignal): Promise<CallStep> {
  if (call.traits.kind === "agent") {
    // It needs no definition, so a sub-agent can be stopped even when the factory is broken.
    return withTimeout(PEER_MS, signal, () => adoptChild(ctx, call)).then(() => ({ status: "stopped" }));
  }
  const job = await jobOf(ctx, call, signal);
  if (!job?.tool.cancel) return { status: "gone", error: gone(call) };
  return takeStep(job, "cancel", (invocation) => job.tool.cancel?.(handleOf(call), invocation));
}

/** An error that only echoes the signal is not worth keeping. */
function failure(error: unknown, signal: AbortSignal): CallStep {
  const message = messageOf(error);
  const echoes = signal.aborted && (message === messageOf(signal.reason) || dig(error, "name") === "AbortError");
  return echoes ? { status: "stopped" } : { status: "failed", error: message };
}

async function jobOf(ctx: WorkContext, call: CallRecord, signal: AbortSignal): Promise<Job | undefined> {
  const agent = await ctx.agents.get(call.erased);
  const tool = await findTool(ctx, agent, call, signal);
  return tool && { ctx, agent, tool, call, signal };
}

function handleOf(call: CallRecord): Json | undefined {
  return copy(call.handle);
}

/** Runs one of a task's steps within `stepMs`. What it returns after that, or after its signal, is still news. */
async function takeStep(
  job: Job,
  from: "start" | "poll" | "cancel",
  run: (invocation: ToolInvocation) => unknown,
): Promise<CallStep> {
  const { ctx, agent, call, signal } = job;
  const ms = agent.timeouts.stepMs + (from === "start" && call.traits.signalStart ? call.traits.timeoutMs : 0);
  let overdue = false;
  const attempt = async (inner: AbortSignal): Promise<CallStep> => {
    const step = await readStep(job, from, await run(invocationOf(ctx, agent, call, inner)));
    if (overdue) ctx.dispatch({ type: "stepped", key: "overdue", callId: call.id, from, step });
    return step;
  };
  try {
    // Even a start that has been signalled may have a handle to tell.
    return await withTimeout(ms, signal, attempt, from === "start");
  } finally {
    overdue = true;
  }
}

async function readStep({ ctx, tool, call, signal }: Job, from: string, returned: unknown): Promise<CallStep> {
  const status = dig(returned, "status");
  if (from === "cancel" && status !== "done" && status !== "lost") return { status: "stopped" };
  const step = (returned ?? {}) as TaskStep;
  switch (step.status) {
    case "done":
      return done(ctx, tool, call, step.output);
    case "failed":
      return failure(step.error, signal);
    case "lost":
      return { status: "lost" };
    case "pending": {
      const retryInMs = count(step.retryInMs);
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
