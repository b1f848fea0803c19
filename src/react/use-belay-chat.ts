"use client";
import { type UIMessage, useChat, type UseChatHelpers } from "@ai-sdk/react";
import { useEffect, useMemo, useState, useSyncExternalStore } from "react";
import type { Client } from "../client/client.ts";
import { LiveChat } from "./live-chat.ts";
import type { ChatMessage } from "./message.ts";
import { withoutJoined } from "./messages.ts";
import type { BelayChatOptions, SessionState } from "./options.ts";

/** What `useBelayChat` returns. The members that it shares with `useChat` are used in the same way. */
export interface BelayChat<Message extends UIMessage = ChatMessage>
  extends
    SessionState,
    Pick<
      UseChatHelpers<Message>,
      "messages" | "status" | "sendMessage" | "regenerate" | "addToolApprovalResponse" | "addToolOutput" | "clearError"
    > {
  /** Stops the active run and the queued messages. If that fails, `error` says why. */
  stop: () => Promise<void>;
  /** Puts the page before the oldest message into `messages`. */
  loadOlder: () => Promise<void>;
  /** The session's typed client, for all else: feedback, undo, files, or a task's question. */
  client: Client;
}

/**
 * The AI SDK's `useChat`, connected to one session. It loads the conversation, and shows what the server and other tabs
 * add to it. Unmounting stops nothing.
 */
export function useBelayChat<Message extends UIMessage = ChatMessage>(
  options: BelayChatOptions<Message>,
): BelayChat<Message> {
  const { url, sessionId, token, throttle } = options;
  let [live, setLive] = useState(() => new LiveChat(options));
  const isSame = live.options.url === url && live.options.sessionId === sessionId;
  if (!isSame || live.isOutdatedBy(token)) setLive((live = new LiveChat(options)));
  useEffect(() => void (live.options = options));
  useEffect(() => live.follower.connect(), [live]);

  const { messages, status, error } = useChat({ chat: live.chat, throttle });
  const state = useSyncExternalStore(live.state.subscribe, live.state.get, live.state.get);
  const { sendMessage, regenerate, addToolApprovalResponse, addToolOutput, stop, clearError, client } = live;
  return {
    ...state,
    messages: useMemo(() => withoutJoined(messages), [messages]),
    status,
    isRunning: state.isRunning || status === "submitted" || status === "streaming",
    error: state.error ?? error,
    sendMessage,
    regenerate,
    addToolApprovalResponse,
    addToolOutput,
    stop,
    loadOlder: live.follower.loadOlder,
    clearError,
    client,
  };
}
