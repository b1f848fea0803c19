// A page that draws `useBelayChat` as lines of text, in StrictMode, and hands the test its latest result.
import { type BelayChat, type BelayChatOptions, type ChatMessage, useBelayChat } from "belay-agents/react";
import { createElement, StrictMode } from "react";
import { createRoot } from "react-dom/client";

declare global {
  var chat: BelayChat;
  var toolCalls: string[];
  /** If set, `onToolCall` answers with this at once. */
  var toolOutput: string | undefined;
  /** Renders the hook with these options, or unmounts it. */
  var render: (options?: BelayChatOptions) => void;
}

function describe(part: ChatMessage["parts"][number]): string[] {
  if (part.type === "text") return [part.text];
  if (part.type === "steering-message") return [`<${part.parts.flatMap(describe).join()}>`];
  return "toolCallId" in part ? [`[${part.state}]`] : [];
}

function Lines(options: BelayChatOptions) {
  const chat: BelayChat = useBelayChat({
    ...options,
    onToolCall({ toolCall: { toolName: tool, toolCallId } }) {
      toolCalls.push(toolCallId);
      if (globalThis.toolOutput) void chat.addToolOutput({ tool, toolCallId, output: toolOutput });
    },
  });
  globalThis.chat = chat;
  const lines = chat.messages.map(({ metadata, role, parts }) =>
    [`${metadata?.author ?? role}:`, ...parts.flatMap(describe)].join(" "),
  );
  const state = chat.isLoading ? "loading" : chat.isRunning ? "running" : "idle";
  return createElement("pre", {}, [...lines, state].join("\n"));
}

const root = createRoot(document.querySelector("main")!);
globalThis.toolCalls = [];
globalThis.render = (options) => root.render(createElement(StrictMode, {}, options && createElement(Lines, options)));
