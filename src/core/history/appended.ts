// An appended message, as clients see it and as a model reads it.
import type { Message as MessageView } from "../../protocol/history.ts";
import { isRecord } from "../../protocol/json.ts";
import { eventAt } from "../read.ts";
import type { State } from "../state.ts";
import { withoutBlanks } from "./answers.ts";
import { inputMessages } from "./inputs.ts";
import {
  type AppendedMessage,
  type AssistantPart,
  type ContentPart,
  type HistoryMessage,
  type ResultPart,
  withFileUrls,
} from "./messages.ts";
import { type Audience, safeToolName } from "./replies.ts";
import { findEntry, type MessageEntry } from "./tree.ts";

export function appendedMessage(state: State, { seq }: MessageEntry): AppendedMessage {
  const event = eventAt(state, seq);
  if (!("appended" in event)) throw new Error("A message does not point to its message.appended.");
  return event.appended;
}

export function messageView(message: AppendedMessage): MessageView {
  return (
    message.role === "tool" ? { ...message, content: message.content.map(withFileUrls) } : message
  ) as MessageView;
}

/**
 * What a model reads for this entry. A message with calls is read together with their results, at the entry of the last
 * result, so that no window can part them.
 */
export function appendedMessages(state: State, entry: MessageEntry, audience: Audience): HistoryMessage[] {
  if (entry.continues) return [];
  const group = groupEndingAt(state, entry);
  const [message] = group;
  if (!message || message.role === "tool") return [];
  if (message.role === "user") return inputMessages(message.content, audience.plain);

  const parts =
    typeof message.content === "string" ? [{ type: "text", text: message.content } as const] : message.content;
  if (message.role === "note") return asPlainNote(parts);

  const results = group.flatMap((each) => (each.role === "tool" ? each.content : []));
  const { content, answers } = asPlainReply(parts, results, (index) =>
    audience.idOf(callIdAt(entry, index), undefined),
  );
  const reply: HistoryMessage[] = content.length ? [{ role: "assistant", content, author: message.author }] : [];
  return answers.length ? [...reply, { role: "tool", content: answers }] : reply;
}

/** The entry's message, after those that it continues. */
function groupEndingAt(state: State, entry: MessageEntry): AppendedMessage[] {
  const group = [appendedMessage(state, entry)];
  for (let parent = findEntry(state, entry.node.parentId); parent?.kind === "message" && parent.continues;) {
    group.push(appendedMessage(state, parent));
    parent = findEntry(state, parent.node.parentId);
  }
  return group.reverse();
}

function asPlainNote(parts: AssistantPart[]): HistoryMessage[] {
  const content = parts.flatMap(({ providerOptions: _options, ...part }): ContentPart | never[] =>
    part.type === "file" || (part.type === "text" && part.text.trim()) ? part : [],
  );
  return content.length ? [{ role: "note", content }] : [];
}

/** As with another model's reply, only its text and its calls to the app's tools are kept. */
function asPlainReply(
  parts: AssistantPart[],
  results: ResultPart[],
  idAt: (index: number) => string,
): { content: AssistantPart[]; answers: ResultPart[] } {
  const resultOf = new Map(results.map((result) => [result.toolCallId, result]));
  const answers: ResultPart[] = [];
  const content = parts.flatMap((part, index): AssistantPart | never[] => {
    if (part.type === "text") return part.text.trim() ? { type: "text", text: part.text } : [];
    // Most providers refuse a file in a reply, but the model should know that one was sent.
    if (part.type === "file") return { type: "text", text: `[A file: ${part.filename ?? part.mediaType}]` };
    if (part.type !== "tool-call" || part.providerExecuted) return [];
    const result = resultOf.get(part.toolCallId);
    if (!result) return [];
    const call = { toolCallId: idAt(index), toolName: safeToolName(part.toolName) };
    answers.push({ type: "tool-result", ...call, output: withoutBlanks(result.output) });
    return {
      type: "tool-call",
      ...call,
      input: isRecord(part.input) && !Array.isArray(part.input) ? part.input : { input: part.input },
    };
  });
  return { content, answers };
}

/** Imported ids may repeat, or be of a form that a provider refuses, so each call gets one from its place on the branch. */
function callIdAt({ node }: MessageEntry, index: number): string {
  return `${node.depth.toString(36)}X${index.toString(36)}`.padStart(9, "0");
}
