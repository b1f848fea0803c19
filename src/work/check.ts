// All that comes before a call starts. It leaves the call ready, so that nothing is awaited between the commit that
// marks the call as running and the start of its handler.
import { storable } from "../agent/resolve.ts";
import { ownCodeFailed } from "../core/calls/background.ts";
import { wasGivenSlot, wasFoundAbsent } from "../core/calls/read.ts";
import type { CallRecord } from "../core/calls/records.ts";
import { currentView } from "../core/calls/view.ts";
import type { Check, GateVerdict, WorkResult } from "../core/outcomes.ts";
import { deref } from "../core/read.ts";
import { messageOf } from "../protocol/errors.ts";
import { copy, count } from "../protocol/json.ts";
import type { Call } from "../protocol/shapes/call.ts";
import { type Definition, parseInput } from "../tools/definition.ts";
import { AgentFailure } from "./agents.ts";
import type { LoadedAgent, WorkContext } from "./context.ts";
import { hookContext, reasonOf } from "./hooks.ts";
import { invocationOf } from "./invocation.ts";
import { HOOK_TIMEOUT_MS, withTimeout } from "./timeout.ts";
import { toolIsGone } from "./tool-call.ts";
import { findTool, traitsOf } from "./tool-set.ts";

/** A call whose handler can be started at once. */
export interface ReadyCall {
  kind: "call";
  agent: LoadedAgent;
  tool: Definition;
  /** The input as the tool's schema has parsed it. */
  input: unknown;
}

interface Checked {
  result: WorkResult;
  ready?: ReadyCall;
}

export async function checkCall(ctx: WorkContext, call: CallRecord, signal: AbortSignal): Promise<Checked> {
  const agent = await ctx.loadAgent();
  const checked = { type: "checked", callId: call.id } as const;
  let ready: ReadyCall;
  try {
    ready = await getReady(ctx, agent, call, signal);
  } catch (error) {
    return { result: { ...checked, check: { error: messageOf(error) } } };
  }
  return { result: { ...checked, check: await review(ctx, call, ready, signal) }, ready };
}

/** Whether a call starts again. A failed one does if `retryCall` says so, and a lost one if that is safe. */
export async function decideRetry(ctx: WorkContext, call: CallRecord, signal: AbortSignal): Promise<Checked> {
  const agent = await ctx.loadAgent();
  const decided = { type: "retryDecided", callId: call.id } as const;
  try {
    const ready = await getReady(ctx, agent, call, signal);
    const traits = traitsOf(ready.tool);
    const askHook = (inner: AbortSignal): unknown =>
      agent.retryCall?.(viewFor(ctx, call), hookContext(ctx, agent, call, inner));
    const again =
      call.state.status === "failed"
        ? wasGivenSlot(call) || (await withTimeout(ctx.clock, HOOK_TIMEOUT_MS, signal, askHook))
        : (traits.idempotent ?? wasFoundAbsent(call));
    if (again !== true) return { result: decided };
    const passed = { traits, needsApproval: false, approvalMs: 0 };
    return {
      result: { ...decided, check: call.review?.outdated ? await review(ctx, call, ready, signal) : passed },
      ready,
    };
  } catch (error) {
    if (!signal.aborted) ctx.warn("call.not_retried", { runId: call.runId, callId: call.id }, error);
    const why = error instanceof AgentFailure ? ownCodeFailed(error.code) : messageOf(error);
    return { result: { ...decided, check: { error: why } } };
  }
}

async function getReady(
  ctx: WorkContext,
  agent: LoadedAgent,
  call: CallRecord,
  signal: AbortSignal,
): Promise<ReadyCall> {
  const tool = await findTool(ctx, agent, call, signal);
  if (!tool) throw new Error(toolIsGone(call));
  const { subAgentDepth } = ctx.limits;
  if (call.traits.kind === "agent" && (ctx.state.head.lineage?.path.length ?? 0) >= subAgentDepth) {
    throw new Error(`Sub-agents may be nested ${subAgentDepth} deep at most.`);
  }
  const parse = (): Promise<unknown> =>
    parseInput(tool, deref(ctx.state, call.input)).catch((error: unknown) => {
      throw new Error(`The input does not fit the tool's schema. ${messageOf(error)}`);
    });
  const input = await withTimeout(ctx.clock, agent.timeouts.stepMs, signal, parse, { what: "Checking the input" });
  return { kind: "call", agent, tool, input };
}

/** Asks the gate, unless its verdict on this input under this context is known, and then the tool's `needsApproval`. */
async function review(ctx: WorkContext, call: CallRecord, ready: ReadyCall, signal: AbortSignal): Promise<Check> {
  const { agent, tool, input } = ready;
  const { verdict, outdated, approval } = call.review ?? {};
  const gate = verdict && !outdated ? undefined : await askGate(ctx, agent, call, signal);
  try {
    const { needsApproval: asks = false } = tool;
    const isDecided = approval !== undefined || gate?.verdict === "deny";
    const needsApproval =
      typeof asks === "function" && !isDecided
        ? !wasGivenSlot(call) &&
          (await withTimeout(ctx.clock, HOOK_TIMEOUT_MS, signal, (inner) =>
            asks(input, invocationOf(ctx, agent, call, inner)),
          ))
        : asks;
    const approvalMs = storable(agent.timeouts.approvalMs);
    return { gate, traits: traitsOf(tool), needsApproval: Boolean(needsApproval), approvalMs };
  } catch (error) {
    return { gate, error: messageOf(error) };
  }
}

async function askGate(
  ctx: WorkContext,
  agent: LoadedAgent,
  call: CallRecord,
  signal: AbortSignal,
): Promise<GateVerdict | undefined> {
  const { gate } = agent;
  if (!gate) return undefined;
  try {
    const ask = (inner: AbortSignal): ReturnType<typeof gate> =>
      gate(viewFor(ctx, call), hookContext(ctx, agent, call, inner));
    // A verdict that comes after a stop still has a cost, so it is waited for.
    const { verdict, reason, cost } = {
      ...(await withTimeout(ctx.clock, HOOK_TIMEOUT_MS, signal, ask, { waitsAfterAbort: true })),
    };
    // Anything but a clear verdict must not let the call through.
    if (!["allow", "deny", "ask"].includes(verdict)) throw new Error('Expected { verdict: "allow", "deny" or "ask" }.');
    return {
      verdict,
      reason: reasonOf(reason),
      cost: count(cost),
    };
  } catch (error) {
    throw new AgentFailure("gate_error", "The gate", error);
  }
}

function viewFor({ state }: WorkContext, call: CallRecord): Call {
  return copy(currentView(state, call));
}
