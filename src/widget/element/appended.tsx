import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import type { Message } from "../../client/index.ts";
import { replyIn } from "./content.ts";
import { AssistantMessage } from "./turn.tsx";

/** A reply that no run made, such as a person's. */
export function Appended({ message }: { message: Message }): VNode {
  return useMemo(() => {
    const round = { ...replyIn(message), number: 1, reply: "whole" as const, calls: [] };
    return <AssistantMessage round={round} author={message.role === "assistant" ? message.author : undefined} />;
  }, [message]);
}
