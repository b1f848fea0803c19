// A chat protocol's request is a new message, or answers to a run that waits for them.
import { type AwaitedOperation, awaitedOperation, blockingCalls, isOpen, MOVED_ON } from "../../protocol/calls.ts";
import { isFirstRelease, readAnswer } from "../../access/endpoints.ts";
import { permit } from "../../access/grant.ts";
import { SendBody, validate, OPERATIONS } from "../../protocol/commands.ts";
import { Refusal } from "../../protocol/errors.ts";
import type { Call, Run } from "../../protocol/shapes.ts";
import type { SessionRequest } from "../session-request.ts";
import { flattenCalls } from "./calls.ts";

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
  // A user who may stop runs, and who sends a message instead of answering a call, has moved on from that call's run.
  const movesOn = grant.scopes.includes("stop");
  return async () => {
    const response = await request.callSession("verb", { grant, verb: "send", args: body, movesOn });
    const run = (await readAnswer(response)) as Run;
    if (movesOn && run.status === "queued" && isFirstRelease(response)) await stopIfWaitingForUser(request, run.id);
    return run.id;
  };
}

/** An object of the first release ignores `movesOn`, and a deploy leaves such objects running for some minutes. */
async function stopIfWaitingForUser(request: SessionRequest, sentId: string): Promise<void> {
  const { run } = await request.call("getSession", {});
  const waiting = blockingCalls(run?.calls, (call) => awaitedOperation(request.grant.scopes, call));
  if (run && run.id !== sentId && waiting.length) await request.call("abort", { runId: run.id, reason: MOVED_ON });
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
    if (operation === "cancelToolCall" || operation === awaitedOperation(request.grant.scopes, call)) {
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
