import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import type { Message, RunInput } from "../../client/index.ts";
import { AssistantMessage, UserMessage } from "./turn.tsx";

/** A message that no run made, such as a person's reply. Notes and tools' results are for the model alone. */
export function Appended({ message }: { message: Message }): VNode | null {
  return useMemo(() => {
    if (message.role === "user") {
      return (
        <div class="turn">
          <UserMessage input={message.content as RunInput} />
        </div>
      );
    }
    const { text, files } = replyIn(message);
    if (!text.trim() && files.length === 0) return null;
    return (
      <div class="turn">
        <AssistantMessage round={{ number: 1, reply: "whole", text, files, calls: [] }} author={message.author} />
      </div>
    );
  }, [message]);
}

/** The text and files of an assistant's message. Any other message has none. */
export function replyIn({ role, content }: Message): { text: string; files: { url: string; mediaType: string }[] } {
  if (role !== "assistant") return { text: "", files: [] };
  if (typeof content === "string") return { text: content, files: [] };
  return {
    text: content.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n\n"),
    files: content.flatMap((part) =>
      part.type === "file" && typeof part.data === "string" ? { url: part.data, mediaType: part.mediaType } : [],
    ),
  };
}
