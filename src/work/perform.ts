// From a piece of work and its signal to an outcome. Nothing thrown here escapes.
import type { CallStep, LineNews, Result } from "../core/inputs.ts";
import type { Agent } from "../agent/resolve.ts";
import type { ActiveRun } from "../core/records.ts";
import { isOpen } from "../protocol/calls.ts";
import type { Work } from "../core/wanted.ts";
import { messageOf } from "../protocol/errors.ts";
import { Broken } from "./agents.ts";
import { check, type ReadyCall, reconsider } from "./check.ts";
import { runErrand } from "./jobs.ts";
import { feedHook, feedParent } from "./outbox.ts";
import { cancel, execute, poll, start } from "./handlers.ts";
import { prepare, type ReadyRequest } from "./prepare.ts";
import { request } from "./request.ts";
import type { WorkContext } from "./context.ts";

/** What a `prepare` or a check leaves for the work that its outcome starts. It is never stored. */
export type Ready = ReadyRequest | ReadyCall;

/** Holds a live run's connection. The code comes with the agent's `live` option. */
export type Converse = (call: {
  ctx: WorkContext;
  agent: Agent;
  run: ActiveRun;
  key: string;
  signal: AbortSignal;
}) => Promise<LineNews>;

export async function perform(
  ctx: WorkContext,
  work: Work,
  signal: AbortSignal,
  ready: Ready | undefined,
): Promise<Result & { ready?: Ready }> {
  try {
    return await attempt(ctx, work, signal, ready);
  } catch (error) {
    const ids =
      "call" in work ? { runId: work.call.runId, callId: work.call.id } : "run" in work && { runId: work.run.id };
    if (!signal.aborted) ctx.warn(`${work.kind}.failed`, { ...ids }, error);
    return failure(work, error);
  }
}

async function attempt(
  ctx: WorkContext,
  work: Work,
  signal: AbortSignal,
  ready: Ready | undefined,
): Promise<Result & { ready?: Ready }> {
  switch (work.kind) {
    case "prepare":
      return { type: "prepared", ...(await prepare(ctx, work.run, signal)) };
    case "request":
      return request(ctx, work, ready as ReadyRequest, signal);
    case "line": {
      const agent = await ctx.agents.get();
      if (!agent.live) throw new Error("This agent has no `live` option. See belay-agents/live.");
      return { type: "line", news: await (agent.live.converse as Converse)({ ...work, ctx, agent, signal }) };
    }
    case "check":
      return check(ctx, work.call, signal);
    case "again":
      return reconsider(ctx, work.call, signal);
    case "execute":
      return stepped(work.call.id, work.kind, await execute(ctx, work.call, ready as ReadyCall, signal));
    case "start":
      return stepped(work.call.id, work.kind, await start(ctx, work.call, ready as ReadyCall, signal));
    case "poll":
      return stepped(work.call.id, work.kind, await poll(ctx, work.call, work.since, signal));
    case "cancel":
      return stepped(work.call.id, work.kind, await cancel(ctx, work.call, signal));
    case "feed":
      return work.feed === "hook" ? feedHook(ctx, signal) : feedParent(ctx, signal);
    case "errand":
      return runErrand(ctx, work.errand, signal);
  }
}

function failure(work: Work, error: unknown): Result {
  const message = messageOf(error);
  const broke = {
    type: "broke",
    error: { code: error instanceof Broken ? error.code : "agent_error", message },
  } as const;
  switch (work.kind) {
    case "prepare":
    case "request":
    case "line":
    case "check":
    case "again":
      return broke;
    case "execute":
    case "start":
    case "poll":
    case "cancel":
      if (error instanceof Broken && isOpen(work.call)) return broke;
      return stepped(work.call.id, work.kind, { status: "threw", error: message });
    case "feed":
      return { type: "fed", feed: work.feed, through: 0, failed: true };
    case "errand":
      return { type: "errandDone", done: false };
  }
}

function stepped(callId: string, from: "execute" | "start" | "poll" | "cancel", step: CallStep): Result {
  return { type: "stepped", callId, from, step };
}
