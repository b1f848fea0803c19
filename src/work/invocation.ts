import type { ModelMessage } from "@ai-sdk/provider-utils";
import type { Agent } from "../agent/resolve.ts";
import type { CallRecord } from "../core/records.ts";
import { isBefore, LARGEST_PROMPT } from "../core/history/window.ts";
import { type Json, toJson } from "../protocol/json.ts";
import type { ToolInvocation } from "../tools/invocation.ts";
import { promptOf } from "./prompt.ts";
import { hookFor, type WorkContext } from "./context.ts";

/** What an AI SDK tool expects of its second argument. */
interface AiSdkOptions {
  toolCallId: string;
  abortSignal: AbortSignal;
  readonly messages: ModelMessage[];
}

/** A result may come long after its call has closed, and still settle it. */
const TOKEN_GRACE_MS = 7 * 86_400_000;

export function invocationOf(
  ctx: WorkContext,
  agent: Agent,
  call: CallRecord,
  signal: AbortSignal,
): ToolInvocation & AiSdkOptions {
  const { state } = ctx;
  return {
    ...hookFor(ctx, call, signal, "tool"),
    callId: call.id,
    idempotencyKey: call.id,
    answer: call.answer,
    progress: (value) => {
      const progress = showable(value, ctx.limits.shownChars);
      if (progress !== undefined) ctx.showProgress(call.id, progress);
    },
    resultToken: () => ctx.resultToken(call.id, call.traits.timeoutMs + TOKEN_GRACE_MS),
    toolCallId: call.id,
    abortSignal: signal,
    get messages() {
      const asked = { turn: state.head.turns, round: call.round };
      const passages = ctx.transcript.read(agent.model, LARGEST_PROMPT).filter((passage) => isBefore(passage, asked));
      return promptOf(state, passages, { fromTurn: 0, described: false });
    },
  };
}

/** Progress is a courtesy: a value that is too large, or not JSON, is dropped and fails nothing. */
export function showable(value: unknown, mostChars: number): Json | undefined {
  try {
    return value !== undefined && JSON.stringify(value).length <= mostChars ? toJson(value) : undefined;
  } catch {
    return undefined;
  }
}
