// What passes between a sub-agent's object and its parent's.
import type { Agent } from "../agent/resolve.ts";
import { isOpenCall } from "../core/calls/read.ts";
import type { CallRecord, UndoRequest } from "../core/calls/records.ts";
import { isErasingSubAgents } from "../core/jobs.ts";
import { deref, sessionIdOf } from "../core/read.ts";
import { findRun, queuedEventOf } from "../core/runs/read.ts";
import type { RunRecord } from "../core/runs/records.ts";
import { reportOf } from "../core/sub-agents/child.ts";
import { childName } from "../core/sub-agents/names.ts";
import { stopFor } from "../core/sub-agents/parent.ts";
import type { Lineage } from "../core/sub-agents/records.ts";
import { isOverBudget } from "../core/usage/budget.ts";
import { sleep } from "../protocol/clock.ts";
import { dig } from "../protocol/json.ts";
import type { TaskStep } from "../tools/tool.ts";
import type { PeerAnswer, PeerMessage, WorkContext } from "./context.ts";
import { runFinder } from "./hooks.ts";
import { withTimeout } from "./timeout.ts";

export const PEER_TIMEOUT_MS = 30_000;
const MAX_TRIES = 3;

/** Gives a call's sub-agent its run, and any stop that it must know of. */
export async function adoptChild(ctx: WorkContext, call: CallRecord): Promise<TaskStep> {
  const { state } = ctx;
  const { filing } = state.head;
  const input = deref(state, call.input);
  const instructions = dig(input, "instructions");
  const lineage: Lineage = {
    rootId: sessionIdOf(state.head),
    parent: ctx.address,
    callId: call.id,
    path: [...(state.head.lineage?.path ?? []), { tool: call.tool, source: call.source }],
    instructions: typeof instructions === "string" ? instructions : undefined,
    private: call.private,
    takesChanges: true,
    // A sub-agent's own filing does not say when the owner got the session, which logins must know at any depth.
    filing: filing && { ...filing, ownedAt: filing.ownedAt ?? state.head.lineage?.filing?.ownedAt },
  };
  const own = runFinder(state, call)();
  const run = {
    context: state.get("context"),
    caller: call.caller,
    task: String(dig(input, "task")),
    metadata: own && queuedEventOf(state, own).metadata,
    outputSchema: call.traits.outputSchema,
    traceparent: own?.trace && ctx.tracer?.traceparent(state, own.trace, call.id),
  };
  await sendWithRetry(ctx, childName(call.id), { type: "adopt", lineage, ...run, stop: stopFor(state, call) });
  return { status: "pending" };
}

/** Tells the parent, if there is one, where this run stands. */
export async function reportToParent(ctx: WorkContext, asks?: true): Promise<PeerAnswer> {
  const { lineage } = ctx.state.head;
  const report = reportOf(ctx.state);
  if (!lineage || !report) return {};
  const message = { type: "reported", callId: lineage.callId, report } as const;
  return sendWithRetry(ctx, lineage.parent, asks ? { ...message, asks } : message);
}

/** Whether this agent's budget is used up, or that of any agent above it. Asking also brings down a stop from above. */
export async function isSpent(ctx: WorkContext, agent: Agent, run?: RunRecord): Promise<boolean> {
  const { head } = ctx.state;
  if (isOverBudget(head, agent.budget, run)) return true;
  if (!head.lineage) return false;
  const { overBudget = false, stopped = false } = await reportToParent(ctx, true);
  if (stopped) ctx.dispatch({ type: "abort", cancel: { by: "parent", when: "now" } });
  return overBudget || stopped;
}

export async function receiveFromPeer(ctx: WorkContext, message: PeerMessage): Promise<PeerAnswer> {
  ctx.dispatch(message);
  // The parent must know that these calls are being undone before it goes on to its earlier ones.
  if (message.type === "undoRun") await reportToParent(ctx);
  // A directory must know when the whole tree has stopped, for a halt and for the erasure of an owner.
  if (message.type === "destroy" && ctx.directory) return { erasing: isErasingSubAgents(ctx.state) };
  if (!("asks" in message)) return {};
  const isWanted = (): boolean => {
    const call = ctx.state.get(`call/${message.callId}`);
    return !!call && isOpenCall(call);
  };
  // A background call spends for its own run, which may not be the active one.
  const ownRun = (): RunRecord | undefined => findRun(ctx.state, ctx.state.get(`call/${message.callId}`)?.runId);
  const overBudget = isWanted() && (await isSpent(ctx, await ctx.loadAgent(), ownRun()));
  return { overBudget, stopped: !isWanted() };
}

/** Delivers a stop that a sub-agent may not have had yet, so that an approval cannot overtake it. */
export async function deliverStop(ctx: WorkContext, callId: string): Promise<void> {
  const call = ctx.state.get(`call/${callId}`);
  if (call && stopFor(ctx.state, call)) await adoptChild(ctx, call);
}

/** Asks a call's sub-agent to undo its own calls. */
export async function passOnUndo(
  ctx: WorkContext,
  callId: string,
  request: UndoRequest,
  signal: AbortSignal,
): Promise<void> {
  const message = { type: "undoRun", request } as const;
  await withTimeout(ctx.clock, PEER_TIMEOUT_MS, signal, () => ctx.sendToPeer(childName(callId), message));
}

/** Every message is safe to repeat, and a deploy restarts the two objects at different moments. */
async function sendWithRetry(ctx: WorkContext, address: string, message: PeerMessage): Promise<PeerAnswer> {
  for (let tries = 1; ; tries++) {
    try {
      return await ctx.sendToPeer(address, message);
    } catch (error) {
      if (tries === MAX_TRIES) throw error;
      await sleep(ctx.clock, 250 * tries);
    }
  }
}
