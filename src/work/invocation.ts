// What a tool's handlers get as their second argument.
import type { ModelMessage } from "@ai-sdk/provider-utils";
import type { CallRecord } from "../core/calls/records.ts";
import { readBranch } from "../core/history/branch.ts";
import { MAX_PROMPT } from "../core/window/size.ts";
import { isBefore } from "../core/window/position.ts";
import type { RunRecord } from "../core/runs/records.ts";
import type { State } from "../core/state.ts";
import { copy, type Json, toJson } from "../protocol/json.ts";
import type { ToolInvocation } from "../tools/invocation.ts";
import { RELEASE_SLOT, type SlotHolder } from "../tools/slot.ts";
import type { LoadedAgent, WorkContext } from "./context.ts";
import { hookContext, reasonOf, runFinder, withLazy } from "./hooks.ts";
import { promptOf } from "./prompt.ts";
import { schedulerFor } from "./schedules.ts";

/** What an AI SDK tool expects of its second argument. */
interface AiSdkOptions {
  toolCallId: string;
  abortSignal: AbortSignal;
  messages: ModelMessage[];
}

/** A result may come long after its call has closed, and still settle it. */
const TOKEN_GRACE_MS = 7 * 86_400_000;

export function invocationOf(
  ctx: WorkContext,
  agent: LoadedAgent,
  call: CallRecord,
  signal: AbortSignal,
): ToolInvocation & AiSdkOptions & SlotHolder {
  const ownRun = runFinder(ctx.state, call);
  const invocation = Object.assign(hookContext(ctx, agent, call, signal, "tool"), {
    callId: call.id,
    idempotencyKey: call.id,
    answer: copy(call.answer),
    progress: (value: unknown) => {
      const progress = showable(value, ctx.limits.shownChars);
      if (progress !== undefined) ctx.showProgress(call.id, progress);
    },
    resultToken: () => ctx.resultToken(call.id, call.traits.timeoutMs + TOKEN_GRACE_MS),
    [RELEASE_SLOT]: () => ctx.dispatch({ type: "releaseSlot", callId: call.id }),
    handOff: (reason?: unknown) => {
      const run = ownRun();
      if (run)
        ctx.dispatch({
          type: "handOffAfterRound",
          reason: reasonOf(reason),
          round: run.ended ? undefined : call.round,
        });
    },
    ...schedulerFor(ctx, call.id, ownRun),
    toolCallId: call.id,
    abortSignal: signal,
  });
  return withLazy(invocation, "messages", () => messagesBefore(ctx.state, agent, ownRun(), call.round));
}

/** The call's own branch, up to the reply that made the call. After an erasure there is nothing to read. */
function messagesBefore(
  state: State,
  { model }: LoadedAgent,
  run: RunRecord | undefined,
  round: number,
): ModelMessage[] {
  if (!run?.node) return [];
  const { depth, window } = run.node;
  const segments = readBranch(state, { leafId: run.id, window, model, maxSize: MAX_PROMPT });
  const earlier = segments.filter((segment) => isBefore(segment, { depth, round }));
  return promptOf(state, earlier, { describesImages: false, model, window });
}

/** Progress is only a courtesy, so a value that is too large or is not JSON is dropped, and fails nothing. */
export function showable(value: unknown, maxChars: number): Json | undefined {
  try {
    return value !== undefined && JSON.stringify(value).length <= maxChars ? toJson(value) : undefined;
  } catch {
    return undefined;
  }
}
