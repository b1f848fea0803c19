// The history as AG-UI messages, with the ids that a run's events give them.
import { flattenCalls, isOpen } from "../../protocol/calls.ts";
import type { Message } from "../../protocol/history.ts";
import type { Call } from "../../protocol/shapes/call.ts";
import type { Round } from "../../protocol/shapes/round.ts";
import type { Run } from "../../protocol/shapes/run.ts";
import type { AgUiMessage } from "./ag-ui-schemas.ts";
import type { Item } from "./branch.ts";
import { inputOf, outcomeOf } from "./calls.ts";
import type { TextKind } from "./chat-events.ts";
import { importedOutcome, inputParts, isUsers, partsOf, textOf } from "./parts.ts";

export function replyIdOf(runId: string, round: number, kind: TextKind): string {
  return `${runId}/${round}/${kind}`;
}

/** The run that wrote a message, if one did. */
export function runIdOf({ id }: AgUiMessage): string | undefined {
  return /^([^/]+)\/\d+\/(?:text|reasoning)$/.exec(id)?.[1];
}

export function textIn({ content }: AgUiMessage): string {
  if (!Array.isArray(content)) return typeof content === "string" ? content : "";
  return content.flatMap(({ type, text }) => (type === "text" ? String(text) : [])).join("\n\n");
}

/** Whether this is the text of a stored input. An input may be several messages, of which it is then the last. */
export function endsInput(message: AgUiMessage, input: Parameters<typeof inputParts>[0]): boolean {
  const parts = inputParts(input).filter((part) => part.type === "text");
  const text = textIn(message);
  // Only whole parts count, or an edit that takes out the first paragraph would look like no edit.
  return parts.length ? parts.some((_, index) => textOf(parts.slice(index)) === text) : !text;
}

/** Whether a message that the session sent to the client still has the files of its stored input, and no others. */
export function hasFilesOf({ content }: AgUiMessage, input: Parameters<typeof inputParts>[0]): boolean {
  const shown = Array.isArray(content) ? content.flatMap(({ source }) => source?.value ?? []) : [];
  const links = inputParts(input).flatMap((part) => (part.type === "file" ? part.url : []));
  // A front end may have put an origin before a link.
  return shown.length === links.length && links.every((link, index) => shown[index]?.endsWith(link));
}

export function userMessage(id: string, input: Parameters<typeof inputParts>[0], metadata?: unknown): AgUiMessage {
  const parts = inputParts(input).map((part) => {
    if (part.type === "text") return part;
    const type = /^(image|audio|video)\//.exec(part.mediaType)?.[1] ?? "document";
    return { type, source: { type: "url", value: part.url, mimeType: part.mediaType } };
  });
  const content = parts.length === 1 && parts[0]?.type === "text" ? textOf(input) : parts;
  // The protocol takes only an object as metadata.
  const isObject = metadata instanceof Object && !Array.isArray(metadata);
  return { id, role: "user", content, ...(isObject && { metadata }) };
}

export function toolCall(id: string, name: string, input: unknown): { id: string; type: string; function: object } {
  return { id, type: "function", function: { name, arguments: JSON.stringify(input ?? {}) } };
}

/** The input in a client's copy of a call. */
export function inputShownIn(copy: Record<string, unknown>): unknown {
  return parsedIfJson((copy.function as { arguments?: unknown } | null | undefined)?.arguments);
}

export function parsedIfJson(value: unknown): unknown {
  try {
    return typeof value === "string" ? JSON.parse(value) : value;
  } catch {
    return value;
  }
}

function toolMessage(toolCallId: string, outcome: { output: unknown } | { error: string }): AgUiMessage {
  const value = "error" in outcome ? `Error: ${outcome.error}` : outcome.output;
  const content = typeof value === "string" ? value : JSON.stringify(value);
  return { id: `${toolCallId}/result`, role: "tool", toolCallId, content };
}

/** A closed call's result. An undo leaves the output as it was, and shows in the metadata. */
export function resultMessage(call: Call): AgUiMessage {
  const { undo, settlement, truncated } = call;
  const metadata = { settlement: settlement?.state, effect: settlement?.effect, undo: undo?.state, truncated };
  return { ...toolMessage(call.id, outcomeOf(call)), ...((undo ?? settlement ?? truncated) && { metadata }) };
}

/** Whether the client wrote this tool message. */
export function isClientsResult({ id, role, toolCallId }: AgUiMessage): boolean {
  return role === "tool" && !id.endsWith("/result") && typeof toolCallId === "string";
}

/** A client's messages, with the replies and calls of these runs as they now stand. */
export function upToDate(messages: AgUiMessage[], runs: Run[]): AgUiMessage[] {
  const current = runs.flatMap(runMessages).filter(({ role }) => role !== "user");
  const closed = new Set(current.flatMap(({ toolCallId }) => toolCallId ?? []));
  const kept = messages.filter((message) => !(isClientsResult(message) && closed.has(message.toolCallId as string)));
  return [...new Map([...kept, ...current].map((message) => [message.id, message])).values()];
}

export function agUiMessages(items: Item[]): AgUiMessage[] {
  return items.flatMap((item) => (item.run ? runMessages(item.run) : appendedMessages(item.id, item.message)));
}

/** A run that has not ended has only its input, and its events bring the rest. */
function runMessages(run: Run): AgUiMessage[] {
  const { id, input, metadata, calls, steering = [], result } = run;
  const messages = isUsers(run) ? [userMessage(id, input, metadata)] : [];
  if (!result) return messages;
  const { rounds, cutOffRound, partialMessage, heard } = result;
  const whole = [...rounds, ...(cutOffRound ? [cutOffRound] : [])].toSorted((a, b) => a.number - b.number);
  const all: Partial<Round>[] = [...whole, { ...partialMessage, heard }];
  for (const [index, round] of all.entries()) {
    const number = index + 1;
    if (round.heard) messages.push(userMessage(`${id}/${number}/heard`, round.heard));
    for (const joined of steering.filter((each) => each.round === number && isUsers(each))) {
      messages.push(userMessage(joined.runId, joined.input, joined.metadata));
    }
    if (round.reasoning) {
      messages.push({ id: replyIdOf(id, number, "reasoning"), role: "reasoning", content: round.reasoning });
    }
    const made = flattenCalls(calls.filter((call) => round.calls?.some((each) => each.id === call.id)));
    if (!round.text && !made.length) continue;
    const toolCalls = made.length ? made.map((call) => toolCall(call.id, call.tool, inputOf(call))) : undefined;
    messages.push({
      id: replyIdOf(id, number, "text"),
      role: "assistant",
      content: round.text || undefined,
      toolCalls,
    });
    messages.push(...made.filter((call) => !isOpen(call)).map(resultMessage));
  }
  return messages;
}

function appendedMessages(id: string, message: Message): AgUiMessage[] {
  const parts = partsOf(message);
  if (message.role === "note") return [];
  if (message.role === "user") return [userMessage(id, parts, message.metadata)];
  const results = parts
    .filter((part) => part.type === "tool-result")
    .map((part, index) => ({ ...toolMessage(part.toolCallId, importedOutcome(part)), id: `${id}/${index}/result` }));
  const calls = parts
    .filter((part) => part.type === "tool-call")
    .map((part) => toolCall(part.toolCallId, part.toolName, part.input));
  const content = textOf(parts);
  if (!content && !calls.length) return results;
  return [
    { id, role: "assistant", name: message.author, content, toolCalls: calls.length ? calls : undefined },
    ...results,
  ];
}
