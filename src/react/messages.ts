// Questions about a chat's list of messages.
import type { UIMessage } from "@ai-sdk/react";
import { flattenCalls, isOpen } from "../protocol/calls.ts";
import { baseIdOf } from "../protocol/chat-ids.ts";
import { sameJson } from "../protocol/json.ts";
import type { Call } from "../protocol/shapes/call.ts";

/**
 * The list with the session's latest page in place of its end. A message that has not changed keeps its identity, and so
 * does the one named `keptId`, which the page only has as an empty reply. Older messages stay if the page joins them.
 */
export function withLatest<Message extends UIMessage>(
  shown: Message[],
  page: Message[],
  keptId: string | undefined,
): { messages: Message[]; keepsOlder: boolean } {
  const known = new Map(shown.map((message) => [message.id, message]));
  const latest = page.map((message) => {
    const old = known.get(message.id);
    return old && (old.id === keptId || JSON.stringify(old) === JSON.stringify(message)) ? old : message;
  });
  const start = shown.findIndex(({ id }) => id === page[0]?.id);
  return { messages: [...shown.slice(0, Math.max(start, 0)), ...latest], keepsOlder: start > 0 };
}

/** A steering message becomes a part of the reply that it joined, and the sender's own copy then goes. */
export function withoutJoined<Message extends UIMessage>(messages: Message[]): Message[] {
  const joined = new Set(
    messages.flatMap(({ parts }) => parts.flatMap((part) => (part.type === "steering-message" ? part.id : []))),
  );
  return messages.some(({ id }) => joined.has(id)) ? messages.filter(({ id }) => !joined.has(id)) : messages;
}

/** The id that a user's message has in the list, which changes once a new version of it has been answered. */
export function shownIdOf(messages: UIMessage[], id: string): string {
  if (messages.some((each) => each.id === id)) return id;
  return messages.findLast((each) => each.role === "user" && baseIdOf(each.id) === baseIdOf(id))?.id ?? id;
}

/** Whether the reply was drawn up to a pause, and its run still waits for the very same answers. */
export function stillWaits({ parts }: UIMessage, calls: Call[]): boolean {
  const byId = new Map(flattenCalls(calls.filter(({ background }) => !background)).map((call) => [call.id, call]));
  const stillAsked = parts.flatMap((part) => {
    const call = "toolCallId" in part && byId.get(part.toolCallId);
    if (!call) return [];
    // Once a user has replaced its input, a call may wait again under the same id.
    if (part.state === "approval-requested")
      return call.status === "awaiting_approval" && sameJson(part.input, call.input ?? {});
    return part.state === "input-available" && part.providerExecuted === false ? isOpen(call) : [];
  });
  return stillAsked.length > 0 && stillAsked.every(Boolean);
}

/** The call that asks for this approval. */
export function approvalPart(messages: UIMessage[], id: string): { toolCallId: string; input: unknown } | undefined {
  return messages
    .flatMap(({ parts }) =>
      parts.flatMap((part) => ("toolCallId" in part && part.state === "approval-requested" ? part : [])),
    )
    .find(({ approval }) => approval.id === id);
}
