// A chat protocol's request is a new message, or answers to a run that waits for them.
import * as z from "zod";
import {
  MOVED_ON,
  awaitedOperation,
  blockingCalls,
  flattenCalls,
  isOpen,
  type AwaitedOperation,
} from "../../protocol/calls.ts";
import { isFirstRelease, readAnswer } from "../../access/endpoints.ts";
import { permit } from "../../access/grant.ts";
import { SendBody } from "../../protocol/commands.ts";
import { type Args, OPERATIONS } from "../../protocol/operations.ts";
import { validate } from "../../protocol/validate.ts";
import { Refusal } from "../../protocol/errors.ts";
import { sendDecision } from "../../protocol/shown-input.ts";
import { Id } from "../../protocol/shapes/basics.ts";
import type { Call } from "../../protocol/shapes/call.ts";
import type { RunInput } from "../../protocol/shapes/input.ts";
import type { Run } from "../../protocol/shapes/run.ts";
import type { SessionRequest } from "../session-request.ts";
import { ignoring } from "./branch.ts";

/** A client's response to a call: an operation, and its arguments without the call's id. */
export interface CallResponse {
  operation: AwaitedOperation | "cancelToolCall";
  args?: object;
}

/** A user's message, as a chat client has sent it. */
export interface UserMessage extends Pick<Args<"send">, "ifBusy" | "metadata"> {
  id: string;
  input: RunInput;
  /** The run of the last reply that the chat shows above it. */
  shownRunId?: string;
  /** The client's id for the request, if the protocol has one. */
  requestId?: string;
}

/** Refuses a message that is not valid, or that the caller may not send, before anything is done about it. */
export function checkMessage(
  { grant }: SessionRequest,
  {
    id,
    shownRunId,
    requestId,
    ...body
  }: Pick<UserMessage, "id" | "shownRunId" | "requestId"> & Record<string, unknown>,
): UserMessage {
  validate(z.object({ "message.id": Id }), { "message.id": id });
  const { input = "", ifBusy, metadata } = validate(SendBody, body);
  permit(grant, "send", body);
  return { id, input, ifBusy, metadata, requestId, shownRunId: Id.safeParse(shownRunId).data };
}

/** Sends a message, by default as a run with the message's own id. */
export async function send(
  request: SessionRequest,
  { id, input, ifBusy, metadata, requestId }: UserMessage,
  ids: { runId?: string; replaces?: string } = { runId: id },
): Promise<Run> {
  const { grant } = request;
  // A user who may stop runs, and who sends a message instead of answering a call, has moved on from that call's run.
  const movesOn = grant.scopes.includes("stop");
  const args = { input, ifBusy, metadata, ...ids };
  const response = await request.callSession("verb", { grant, verb: "send", args, movesOn, requestId });
  const run = (await readAnswer(response)) as Run;
  if (movesOn && run.status === "queued" && isFirstRelease(response)) await stopIfWaitingForUser(request, run.id);
  return run;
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
    const read = (): Promise<Call> => request.call("getCall", { callId: args.callId });
    const sent =
      "decision" in args
        ? sendDecision(args, (body) => request.call("decide", body), read)
        : request.call(operation, args);
    // If someone else has closed the call first, the stream will show how.
    await sent.catch(ignoring("call_closed"));
  }
}
