// The messages that clients append. Each has one unique word, by which it is known wherever it turns up.
import type { Message } from "../../src/protocol/history.ts";
import type { Turn } from "./seen.ts";
import type { World } from "./world.ts";

/** A message that the session has taken, with its text as `onInput` left it. */
export interface SentMessage {
  id: string;
  role: Message["role"];
  author?: string;
  text: string;
  hasCall: boolean;
  /** The message as it was sent, to which a repeat is compared. */
  json: string;
}

/** The messages of one request that still wait for their turn. */
export type Batch = SentMessage[];

export const IMPORTED_TOOL = "imported";

export function userMessage(world: World, id = world.uniqueWord("message")): Message {
  return { id, role: "user", content: world.sometimesLong(world.uniqueWord("input")) };
}

/** One message of any role, or a call with its result. */
export function anyMessages(world: World): Message[] {
  const { id, content } = userMessage(world);
  const text = content as string;
  // Imported calls all have the same id.
  const call = { toolCallId: "0", toolName: IMPORTED_TOOL };
  const choices: Message[][] = [
    [{ id, role: "user", content: text }],
    [{ id, role: "note", content: text }],
    [{ id, role: "assistant", content: text, author: "staff" }],
    [
      {
        id,
        role: "assistant",
        content: [
          { type: "text", text },
          { type: "tool-call", ...call, input: {} },
        ],
      },
      {
        id: `${id}result`,
        role: "tool",
        content: [{ type: "tool-result", ...call, output: { type: "text", value: resultFor(text) } }],
      },
    ],
  ];
  return world.random.oneOf(choices);
}

export function textIn({ content }: Message) {
  return typeof content === "string" ? content : content.map((part) => ("text" in part ? part.text : "")).join("");
}

export function turnOf({ id, role, text, author, hasCall }: SentMessage): Turn | undefined {
  if (role === "tool") return undefined;
  const staff = role === "assistant" ? author : undefined;
  return { id, input: text, replies: [], steering: [], staff, importedResult: hasCall ? resultFor(text) : undefined };
}

function resultFor(text: string) {
  return `result of ${text.slice(0, text.indexOf("."))}`;
}
