// What a user's editor infers for the React hook. Nothing here runs.
import { tool as sdkTool } from "ai";
import { task, tool } from "belay-agents";
import { type ChatMessage, useBelayChat } from "belay-agents/react";
import * as z from "zod";

/** Compiles only if the two types are the same, so neither `any` nor `never` gets through. */
declare function same<A, B>(
  ...proof: (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? [] : [never]
): void;

const described = { description: "", inputSchema: z.object({ order: z.number() }) };
export const tools = {
  refund: tool({ ...described, execute: async () => ({ cents: 5 }) }),
  locate: tool<{ order: number }, string>(described),
  ship: task({ ...described, start: () => ({ status: "done", output: 7 }), undo() {} }),
  find: sdkTool({ ...described, execute: () => true }),
};

export function useTyped(): void {
  const chat = useBelayChat<ChatMessage<typeof tools, { page: string }>>({
    url: "/",
    sessionId: "ada",
    token: "token",
    onToolCall({ toolCall }) {
      if (!toolCall.dynamic && toolCall.toolName === "locate") same<typeof toolCall.input, { order: number }>();
    },
  });
  for (const part of chat.messages.flatMap(({ parts }) => parts)) {
    if (part.type === "data-call") same<typeof part.data.background, true | undefined>();
    if (!("state" in part) || part.state !== "output-available") continue;
    if (part.type === "tool-refund") same<typeof part.output, { cents: number }>();
    if (part.type === "tool-ship") same<typeof part.output, number>();
    if (part.type === "tool-find") same<typeof part.output, boolean>();
  }
  void chat.sendMessage({ text: "Hi", metadata: { page: "/cart" } });
  void chat.addToolOutput({ tool: "locate", toolCallId: "1", output: "Oslo" });
  // @ts-expect-error The tool's output is a string.
  void chat.addToolOutput({ tool: "locate", toolCallId: "1", output: 5 });
  // @ts-expect-error The page is a string.
  void chat.sendMessage({ text: "Hi", metadata: { page: 5 } });
}

export function useUntyped(): void {
  const { messages, addToolOutput } = useBelayChat({ url: "/", sessionId: "ada", token: "token" });
  const author = messages[0]?.metadata?.author;
  same<typeof author, string | undefined>();
  void addToolOutput({ tool: "any", toolCallId: "1", output: 5 });
}
