// A page of the history as the AI SDK's UI messages.
import type { Grant } from "../../access/grant.ts";
import type { Message } from "../../protocol/history.ts";
import type { Item } from "./branch.ts";
import { importedOutcome, inputParts, type MessagePart, partsOf } from "./parts.ts";
import { messagesOf } from "./ui-messages.ts";

type UiPart = Record<string, unknown>;

export function uiMessages(grant: Grant, items: Item[]): object[] {
  const messages: object[] = [];
  /** The appended reply that is being drawn. Like a run's, it goes on after its calls' results. */
  let reply: { author?: string; parts: UiPart[]; goesOn?: true } | undefined;
  for (const { id, run, message } of items) {
    if (run || message.role === "user") {
      reply = undefined;
      messages.push(...(run ? messagesOf(grant, run) : [userMessage(id, message)]));
    } else if (message.role === "tool" && reply) {
      for (const part of partsOf(message)) addPart(reply.parts, part);
      reply.goesOn = true;
    } else if (message.role === "assistant" && message.content.length) {
      const { author } = message;
      const goesOn = reply?.goesOn && reply.author === author;
      reply = { author, parts: (goesOn && reply?.parts) || [] };
      if (!goesOn) messages.push({ id, role: "assistant", metadata: replyMetadata(message), parts: reply.parts });
      reply.parts.push({ type: "step-start" });
      for (const part of partsOf(message)) addPart(reply.parts, part);
    }
  }
  return messages;
}

function userMessage(id: string, message: Message): object {
  return { id, role: "user", metadata: message.metadata, parts: inputParts(partsOf(message)) };
}

/** The author goes beside the app's own fields. Metadata that is no object has no place for it, and moves to `value`. */
function replyMetadata({ author, metadata }: Message): unknown {
  if (author === undefined) return metadata;
  return metadata instanceof Object && !Array.isArray(metadata) ? { ...metadata, author } : { value: metadata, author };
}

function addPart(parts: UiPart[], part: MessagePart): void {
  if (part.type === "text" || part.type === "reasoning") {
    parts.push({ type: part.type, text: part.text, state: "done" });
  } else if (part.type === "tool-call") {
    const { toolName, toolCallId, input } = part;
    parts.push({ type: `tool-${toolName}`, toolCallId, input, state: "input-available", providerExecuted: true });
  } else if (part.type === "tool-result") {
    const outcome = importedOutcome(part);
    const result =
      "error" in outcome
        ? { state: "output-error", errorText: outcome.error }
        : { state: "output-available", ...outcome };
    Object.assign(parts.findLast(({ toolCallId }) => toolCallId === part.toolCallId) ?? {}, result);
  } else {
    parts.push(...inputParts([part]));
  }
}
