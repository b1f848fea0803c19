// A chat protocol's request is a new message, or answers to a run that waits for them.
import { isOpen } from "../../protocol/calls.ts";
import { permit } from "../../access/grant.ts";
import { SendBody, validate, OPERATIONS } from "../../protocol/commands.ts";
import { Refusal } from "../../protocol/errors.ts";
import type { Call, Run } from "../../protocol/shapes.ts";
import type { SessionRequest } from "../session-request.ts";
import { type AwaitedOperation, awaitedOperation, blockingCalls, flattenCalls } from "./calls.ts";

/** A client's response to a call: an operation, and its arguments without the call's id. */
export interface CallResponse {
  operation: AwaitedOperation | "cancelToolCall";
  args?: object;
}

/**
 * The `decision` to send. A one-word reason is quoted, or a denial with the reason "ok" would be read as an approval.
 */
export function decisionOf(approved: boolean, reason = ""): boolean | string {
  if (approved || !reason.trim()) return approved;
  return /\p{L}\s+\p{L}/u.test(reason) ? reason : `"${reason}"`;
}

export function findRun(request: SessionRequest, runId: string): Promise<Run | undefined> {
  return request.call("getRun", { runId }).catch((error: unknown) => {
    if (error instanceof Refusal && error.code === "not_found") return undefined;
    throw error;
  });
}

/** Validates a message at once, and returns a function that sends it and resolves with its run's id. */
export function prepareSend(request: SessionRequest, body: unknown): () => Promise<string> {
  const { grant } = request;
  permit(grant, "send", validate(SendBody, body));
  return async () => {
    const run = await request.call("send", body);
    if (run.status !== "queued" || !grant.scopes.includes("stop")) return run.id;
    // A run that waits for this very user would keep the message queued until its calls expire.
    const { run: active } = await request.call("getSession", {});
    if (active && active.id !== run.id && blockingCalls(active.calls, (call) => awaitedOperation(grant, call)).length) {
      await request.call("abort", { runId: active.id, reason: "The user sent a new message instead of answering." });
    }
    return run.id;
  };
}

/**
 * Sends the client's responses to the session. A client sends its whole history, so those that no call awaits are
 * skipped.
 */
export async function forwardResponses(
  request: SessionRequest,
  calls: Call[],
  responseTo: (call: Call) => CallResponse | undefined,
): Promise<void> {
  const responses = flattenCalls(calls).flatMap((call) => {
    const response = isOpen(call) && responseTo(call);
    if (!response) return [];
    const { operation } = response;
    if (operation === "cancelToolCall" || operation === awaitedOperation(request.grant, call)) {
      permit(request.grant, operation);
      return { operation, args: validate(OPERATIONS[operation].args, { ...response.args, callId: call.id }) };
    }
    if (!(operation === "decide" ? call.status === "awaiting_approval" : call.client)) return [];
    throw new Refusal("forbidden", `This call needs the ${operation === "decide" ? "approve" : "respond"} scope.`);
  });
  for (const { operation, args } of responses) {
    await request.call(operation, args).catch((error: unknown) => {
      // Someone else closed the call first, and the stream will show how.
      if (!(error instanceof Refusal && error.code === "call_closed")) throw error;
    });
  }
}
