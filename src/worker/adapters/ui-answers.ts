// Takes a chat's decisions and tool outputs, and streams what comes of them into the reply that it names.
import * as z from "zod";
import { entryIdOf, FOLLOW_UP_PART, REPLY_SUFFIX } from "../../protocol/chat-ids.ts";
import { AnyJson } from "../../protocol/shapes/basics.ts";
import type { Call } from "../../protocol/shapes/call.ts";
import type { SessionRequest } from "../session-request.ts";
import { answerRuns, awaitFollowUp } from "./background.ts";
import { decisionOf, flattenCalls } from "../../protocol/calls.ts";
import { follow, replay } from "./follow.ts";
import type { CallResponse } from "./turn.ts";
import { callUpdate, uiMessageEncoder } from "./ui-messages.ts";

const text = z.string().optional();

const Part = z.looseObject({
  type: z.string(),
  text,
  toolCallId: text,
  state: text,
  errorText: text,
  output: AnyJson.optional(),
  approval: z.looseObject({ approved: z.boolean().optional(), reason: text }).optional(),
});
export type Part = z.infer<typeof Part>;

export const Message = z.looseObject({
  id: z.string(),
  role: z.string(),
  metadata: AnyJson.optional(),
  parts: z.array(Part),
});
export type Message = z.infer<typeof Message>;

/** The entry that a message comes from, and then the follow-ups that were streamed into it. */
export function entryIdsIn({ id, parts }: Message): string[] {
  return [entryIdOf(id), ...parts.flatMap((part) => (part.type === FOLLOW_UP_PART ? String(part.id) : []))];
}

/** The AI SDK draws one response in one message, so a follow-up's reply becomes further steps of `reply`. */
export async function continueReply(request: SessionRequest, reply: Message, messages: Message[]): Promise<Response> {
  const { grant } = request;
  const others = messages.filter((each) => each !== reply && each.id.endsWith(REPLY_SUFFIX));
  const answering = [...others.filter(({ parts }) => parts.some(isOwnAnswer)), reply];
  const partOf = ({ id }: Call): Part | undefined =>
    answering.flatMap(({ parts }) => parts).findLast(({ toolCallId }) => toolCallId === id);
  const answered = await answerRuns(
    request,
    answering.flatMap(entryIdsIn),
    (call) => responseIn(partOf(call)),
    (call) => isOwnAnswer(partOf(call)),
  );

  const runIds = entryIdsIn(reply);
  const runId = runIds.at(-1)!;
  const lastParts = reply.parts.slice(reply.parts.findLastIndex(({ type }) => type === FOLLOW_UP_PART) + 1);
  const steps = lastParts.filter(({ type }) => type === "step-start").length;
  const encoder = uiMessageEncoder(grant, runId, { steps, messageId: reply.id });

  const hasEnded = answered.size && (await request.call("getRun", { runId })).result;
  const shownIds = messages.flatMap(entryIdsIn);
  const followUp = hasEnded ? await awaitFollowUp(request, answered, shownIds) : undefined;
  for (const id of runIds.slice(0, -1).filter((each) => answered.has(each))) {
    const calls = flattenCalls((await request.call("getRun", { runId: id })).calls);
    encoder.opening.push(
      ...calls.filter((call) => isOwnAnswer(partOf(call))).flatMap((call) => callUpdate(grant, call)),
    );
  }
  const { seq, run: active } = await request.call("getSession", {});
  const run = await request.call("getRun", { runId });
  // A chat sends no answer while a stream is open, so this one must not wait for a run that may need its answers.
  const waitsBehindShown = followUp?.status === "queued" && active && shownIds.includes(active.id);
  if (!followUp || waitsBehindShown) return follow(request, runId, encoder, { seq, run });

  // The chat may lack the end of its own run, which went on without the call after its stream had paused.
  const rest = (await replay(request, run)).flatMap(encoder.encode).filter((chunk) => !endsStream(chunk));
  const next = uiMessageEncoder(grant, followUp.id, { mayGetNoReply: true, followsUp: followUp.trigger });
  return follow(request, followUp.id, { ...next, opening: [...encoder.opening, ...rest] }, { seq, run: followUp });
}

function endsStream(chunk: { type?: string }): boolean {
  return chunk.type === "finish" || chunk.type === "abort" || chunk.type === "error";
}

/** Whether the chat has answered this call itself, and has not yet been told the outcome. */
function isOwnAnswer(part: Part | undefined): boolean {
  return part?.state === "approval-responded" || (part?.providerExecuted === false && !!responseIn(part));
}

function responseIn(part: Partial<Part> = {}): CallResponse | undefined {
  const { state, approval, input, output = null, errorText = "" } = part;
  if (state === "output-available") return { operation: "submitResult", args: { output } };
  if (state === "output-error") return { operation: "submitResult", args: { error: errorText } };
  if (state !== "approval-responded" || approval?.approved === undefined) return undefined;
  const { approved, reason } = approval;
  return {
    operation: "decide",
    args: { decision: decisionOf(approved, reason), shownInput: approved ? input : undefined },
  };
}
