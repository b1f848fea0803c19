// What the chat transport reads of a chat's messages, and how much of them it sends.
import { FOLLOW_UP_PART, REPLY_SUFFIX } from "../protocol/chat-ids.ts";

/** How much of its end a chat sends, so that the session can find the reply that was cut from it. */
const OUTLINED_MESSAGES = 20;

/** As much of the AI SDK's `UIMessage` as is read here, so that the client needs no `ai`. */
export interface Message {
  id: string;
  role: string;
  parts: Part[];
}

interface Part {
  type: string;
  id?: string;
  toolCallId?: string;
  state?: string;
  providerExecuted?: boolean;
}

export function isAnswer({ state, providerExecuted }: Part): boolean {
  return state === "approval-responded" || (providerExecuted === false && !!state?.startsWith("output-"));
}

export function isFollowUp({ type }: Part): boolean {
  return type === FOLLOW_UP_PART;
}

/** Enough of a message to tell the session which runs it shows. */
function outlineOf({ id, role, parts }: Message): Message {
  return { id, role, parts: parts.filter(isFollowUp) };
}

export function lastReplyIn(messages: Message[]): Message | undefined {
  return messages.findLast(({ id }) => id.endsWith(REPLY_SUFFIX));
}

/** The last reply tells the session which branch this chat shows. */
export function withReplyAbove(message: Message, messages: Message[]): Message[] {
  const reply = lastReplyIn(messages);
  return reply ? [outlineOf(reply), message] : [message];
}

/** These messages whole, and an outline of those after them. With none, that is the end of the chat. */
export function withOutlines(whole: Message[], messages: Message[]): Message[] {
  const from = whole[0] ? messages.indexOf(whole[0]) : -OUTLINED_MESSAGES;
  return messages.slice(from).map((message) => (whole.includes(message) ? message : outlineOf(message)));
}
