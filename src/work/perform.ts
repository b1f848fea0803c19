// From a piece of work and its signal to its result. Nothing that is thrown here escapes.
import { isOpenCall } from "../core/calls/read.ts";
import type { StepName, StepResult, WorkResult } from "../core/outcomes.ts";
import type { Work } from "../core/wanted.ts";
import { messageOf } from "../protocol/errors.ts";
import { clip } from "../protocol/json.ts";
import { AgentFailure } from "./agents.ts";
import { checkCall, decideRetry, type ReadyCall } from "./check.ts";
import type { WorkContext } from "./context.ts";
import { undo, verify } from "./effects.ts";
import { cancel, execute, poll, start } from "./handlers.ts";
import { MAX_REASON_CHARS } from "./hooks.ts";
import { runJob } from "./jobs.ts";
import { deliver } from "./outbox.ts";
import { prepare } from "./prepare.ts";
import { type ReadyRequest, request } from "./request.ts";

/** What one piece of work has made ready for the next. The engine hands it over, and it is never stored. */
export type Ready = ReadyRequest | ReadyCall;

export interface Performed {
  result: WorkResult;
  ready?: Ready;
}

/** Log names never change, and these differ from the name of their work. */
const LOG_NAMES: Partial<Record<Work["kind"], string>> = {
  voice: "line",
  retry: "again",
  deliver: "feed",
  job: "errand",
};

export async function perform(ctx: WorkContext, work: Work, signal: AbortSignal, ready?: Ready): Promise<Performed> {
  try {
    return await attempt(ctx, work, signal, ready);
  } catch (error) {
    const ids =
      "call" in work ? { runId: work.call.runId, callId: work.call.id } : "run" in work && { runId: work.run.id };
    if (!signal.aborted) ctx.warn(`${LOG_NAMES[work.kind] ?? work.kind}.failed`, { ...ids }, error);
    return { result: resultOfThrow(work, error) };
  }
}

async function attempt(ctx: WorkContext, work: Work, signal: AbortSignal, ready?: Ready): Promise<Performed> {
  switch (work.kind) {
    case "prepare":
      return prepare(ctx, work.run, signal);
    case "request":
      return { result: await request(ctx, work, expect(ready, "request"), signal) };
    case "voice": {
      const voice = await ctx.loadVoice(work.run);
      return { result: { type: "voice", event: await voice.connect(work, signal) } };
    }
    case "check":
      return checkCall(ctx, work.call, signal);
    case "retry":
      return decideRetry(ctx, work.call, signal);
    case "execute":
      return {
        result: stepEnded(work.call.id, work.kind, await execute(ctx, work.call, expect(ready, "call"), signal)),
      };
    case "start":
      return { result: stepEnded(work.call.id, work.kind, await start(ctx, work.call, expect(ready, "call"), signal)) };
    case "poll":
      return { result: stepEnded(work.call.id, work.kind, await poll(ctx, work.call, work.since, signal)) };
    case "cancel":
      return { result: stepEnded(work.call.id, work.kind, await cancel(ctx, work.call, signal)) };
    case "verify":
      return { result: stepEnded(work.call.id, work.kind, await verify(ctx, work.call, signal)) };
    case "undo":
      return { result: stepEnded(work.call.id, work.kind, await undo(ctx, work.call, signal)) };
    case "deliver":
      return { result: await deliver(ctx, work.name, work.consumer, signal) };
    case "job":
      return { result: await runJob(ctx, work.job, signal) };
  }
}

/** A request or a handler starts only in the step that decides the outcome of its preparation. */
function expect<Kind extends Ready["kind"]>(ready: Ready | undefined, kind: Kind): Extract<Ready, { kind: Kind }> {
  if (ready?.kind !== kind) throw new Error(`A ${kind} was started without having been prepared.`);
  return ready as Extract<Ready, { kind: Kind }>;
}

function resultOfThrow(work: Work, error: unknown): WorkResult {
  const message = messageOf(error);
  const code = error instanceof AgentFailure ? error.code : "agent_error";
  const agentFailed = { type: "agentFailed", error: { code, message: clip(message, MAX_REASON_CHARS) } } as const;
  switch (work.kind) {
    case "prepare":
    case "request":
    case "voice":
    case "check":
    case "retry":
      return agentFailed;
    case "execute":
    case "start":
    case "poll":
    case "cancel":
      if (error instanceof AgentFailure && isOpenCall(work.call) && !work.call.background) return agentFailed;
      return stepEnded(work.call.id, work.kind, { status: "threw", error: message });
    case "verify":
    case "undo": {
      // An undo's error is shown without `inspect`, which the factory's own words need.
      const why = error instanceof AgentFailure ? "The agent's factory failed." : message;
      return stepEnded(work.call.id, work.kind, { status: "threw", error: why });
    }
    case "deliver":
      return { type: "delivered", consumer: work.name, through: 0, failed: true };
    case "job":
      return { type: "jobEnded", done: false };
  }
}

function stepEnded(callId: string, from: StepName, step: StepResult): WorkResult {
  return { type: "stepEnded", callId, from, step };
}
