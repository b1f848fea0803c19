// All that comes before a call starts. It leaves the call ready, so that nothing is awaited between the commit that
// says it is running and its handler.
import { type Agent, storable } from "../agent/resolve.ts";
import type { Judgement, Result } from "../core/inputs.ts";
import type { CallRecord } from "../core/records.ts";
import { callView } from "../core/runs/view.ts";
import { count } from "../protocol/json.ts";
import { messageOf } from "../protocol/errors.ts";
import { type Definition, parseInput } from "../tools/definition.ts";
import { Broken } from "./agents.ts";
import { findTool, traitsOf } from "./tool-set.ts";
import { invocationOf } from "./invocation.ts";
import { HOOK_MS, withTimeout } from "./timeout.ts";
import { hookFor, type WorkContext } from "./context.ts";

export interface ReadyCall {
  agent: Agent;
  tool: Definition;
  input: unknown;
}

type Checked = Result & { ready?: ReadyCall };

export function gone(call: CallRecord): string {
  return `The tool ${JSON.stringify(call.tool)} no longer exists.`;
}

export async function check(ctx: WorkContext, call: CallRecord, signal: AbortSignal): Promise<Checked> {
  const agent = await ctx.agents.get();
  const callId = call.id;
  let gate: Judgement | undefined;
  try {
    const ready = await getReady(ctx, agent, call, signal);
    const { needsApproval: asks = false } = ready.tool;
    if (!call.verdict) gate = await judge(ctx, agent, call, signal);
    const decided = call.approval !== undefined || gate?.verdict === "deny";
    const needsApproval =
      typeof asks === "function" && !decided
        ? await withTimeout(HOOK_MS, signal, (inner) => asks(ready.input, invocationOf(ctx, agent, call, inner)))
        : asks;
    const passed = { traits: traitsOf(ready.tool), gate, needsApproval: Boolean(needsApproval) };
    return { type: "checked", callId, check: { ...passed, approvalMs: storable(agent.timeouts.approvalMs) }, ready };
  } catch (error) {
    if (error instanceof Broken) throw error;
    return { type: "checked", callId, check: { error: messageOf(error), gate } };
  }
}

/** Whether a call starts again. A failed one is up to `retryCall`; a lost one is here because it is idempotent. */
export async function reconsider(ctx: WorkContext, call: CallRecord, signal: AbortSignal): Promise<Checked> {
  const agent = await ctx.agents.get();
  const no = { type: "reconsidered", callId: call.id } as const;
  try {
    const ready = await getReady(ctx, agent, call, signal);
    const traits = traitsOf(ready.tool);
    const again =
      call.status === "failed"
        ? await withTimeout(HOOK_MS, signal, (inner) => agent.retryCall?.(copyOf(call), hookFor(ctx, call, inner)))
        : traits.idempotent;
    return again === true ? { ...no, traits, ready } : no;
  } catch (error) {
    if (!signal.aborted) ctx.warn("call.not_retried", { runId: call.runId, callId: call.id }, error);
    return { ...no, error: messageOf(error) };
  }
}

async function getReady(ctx: WorkContext, agent: Agent, call: CallRecord, signal: AbortSignal): Promise<ReadyCall> {
  const tool = await findTool(ctx, agent, call, signal);
  if (!tool) throw new Error(gone(call));
  const { subAgentDepth } = ctx.limits;
  if (call.traits.kind === "agent" && (ctx.state.head.lineage?.path.length ?? 0) >= subAgentDepth) {
    throw new Error(`Sub-agents may be nested ${subAgentDepth} deep at most.`);
  }
  const input = await parseInput(tool, call.input).catch((error: unknown) => {
    throw new Error(`The input does not fit the tool's schema. ${messageOf(error)}`);
  });
  return { agent, tool, input };
}

async function judge(
  ctx: WorkContext,
  { gate }: Agent,
  call: CallRecord,
  signal: AbortSignal,
): Promise<Judgement | undefined> {
  if (!gate) return undefined;
  try {
    // Patient, because a verdict that comes after a stop still has a cost.
    const said = await withTimeout(HOOK_MS, signal, (inner) => gate(copyOf(call), hookFor(ctx, call, inner)), true);
    const { verdict, reason, cost } = { ...said };
    // Anything but a clear verdict must not let the call through.
    if (!["allow", "deny", "ask"].includes(verdict)) throw new Error('Expected { verdict: "allow", "deny" or "ask" }.');
    return { verdict, reason: typeof reason === "string" ? reason : undefined, cost: count(cost) };
  } catch (error) {
    throw new Broken("gate_error", "The gate", error);
  }
}

function copyOf(call: CallRecord): ReturnType<typeof callView> {
  return structuredClone(callView(call));
}
