import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import type { Message } from "../../client/index.ts";
import { textOf } from "./input.ts";
import { AssistantMessage } from "./turn.tsx";

/** A reply that no run made, such as a person's. */
export function Appended({ message }: { message: Message }): VNode {
  return useMemo(() => {
    const round = { ...replyIn(message), number: 1, reply: "whole" as const, calls: [] };
    return <AssistantMessage round={round} author={message.role === "assistant" ? message.author : undefined} />;
  }, [message]);
}

/** The text and files of an assistant's message. Any other message has none. */
export function replyIn({ role, content }: Message): { text: string; files: { url: string; mediaType: string }[] } {
  if (role !== "assistant") return { text: "", files: [] };
  if (typeof content === "string") return { text: content, files: [] };
  return {
    text: textOf(content),
    files: content.flatMap((part) =>
      part.type === "file" && typeof part.data === "string" ? { url: part.data, mediaType: part.mediaType } : [],
    ),
  };
}
