// What passes between a sub-agent's object and its parent's.
import type { Agent } from "../agent/resolve.ts";
import { childName, reportOf, stopFor } from "../core/sub-agents/parent.ts";
import { isOverBudget } from "../core/usage/ledger.ts";
import { isOpen } from "../protocol/calls.ts";
import { sessionIdOf } from "../core/read.ts";
import type { CallRecord } from "../core/records.ts";
import { dig } from "../protocol/json.ts";
import type { TaskStep } from "../tools/tool.ts";
import type { PeerAnswer, PeerMessage, WorkContext } from "./context.ts";

export const PEER_MS = 30_000;
const PEER_TRIES = 3;

/** Gives a call's sub-agent its run, and any stop that it must know of. */
export async function adoptChild(ctx: WorkContext, call: CallRecord): Promise<TaskStep> {
  const { head } = ctx.state;
  const instructions = dig(call.input, "instructions");
  const lineage = {
    rootId: sessionIdOf(head),
    parent: ctx.address,
    callId: call.id,
    path: [...(head.lineage?.path ?? []), { tool: call.tool, source: call.source }],
    instructions: typeof instructions === "string" ? instructions : undefined,
    private: call.private,
  };
  const task = String(dig(call.input, "task"));
  const context = ctx.state.get("context");
  const stop = stopFor(ctx.state, call);
  await insist(ctx, childName(call.id), { type: "adopt", lineage, context, caller: call.caller, task, stop });
  return { status: "pending" };
}

/** Tells the parent, if there is one, where this run stands. */
export async function report(ctx: WorkContext, asks?: true): Promise<PeerAnswer> {
  const { lineage } = ctx.state.head;
  const news = reportOf(ctx.state);
  if (!lineage || !news) return {};
  return insist(ctx, lineage.parent, { type: "reported", callId: lineage.callId, report: news, asks });
}

/** Whether this agent's budget, or that of any above it, is used up. Asking also brings down a stop from above. */
export async function isSpent(ctx: WorkContext, agent: Agent): Promise<boolean> {
  const { head } = ctx.state;
  if (isOverBudget(head, agent.budget)) return true;
  if (!head.lineage) return false;
  const { overBudget = false, stopped = false } = await report(ctx, true);
  if (stopped) ctx.dispatch({ type: "abort", cancel: { by: "parent", when: "now" } });
  return overBudget || stopped;
}

/** Takes a message from a parent or a sub-agent. */
export async function receiveFromPeer(ctx: WorkContext, message: PeerMessage): Promise<PeerAnswer> {
  ctx.dispatch(message);
  if (message.type !== "reported" || !message.asks) return {};
  const isWanted = (): boolean => {
    const call = ctx.state.get(`call/${message.callId}`);
    return !!call && isOpen(call);
  };
  const overBudget = isWanted() && (await isSpent(ctx, await ctx.agents.get()));
  return { overBudget, stopped: !isWanted() };
}

/** Delivers a stop that a sub-agent may not have had yet, so that an approval cannot overtake it. */
export async function deliverStop(ctx: WorkContext, callId: string): Promise<void> {
  const call = ctx.state.get(`call/${callId}`);
  if (call && stopFor(ctx.state, call)) await adoptChild(ctx, call);
}

/** Every message is safe to repeat, and a deploy restarts the two objects at different moments. */
async function insist(ctx: WorkContext, name: string, message: PeerMessage): Promise<PeerAnswer> {
  for (let tries = 1; ; tries++) {
    try {
      return await ctx.tell(name, message);
    } catch (error) {
      if (tries === PEER_TRIES) throw error;
      await new Promise((resolve) => setTimeout(resolve, 250 * tries));
    }
  }
}
