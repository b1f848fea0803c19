import type { Chat, UIMessage } from "@ai-sdk/react";
import type { ApiOptions } from "../client/api.ts";
import type { SendBody } from "../protocol/commands.ts";
import type { SessionInfo } from "../protocol/shapes/session.ts";
import type { ChatMessage } from "./message.ts";

/** Not imported from `ai`, of which `@ai-sdk/react` may have another copy. */
type ChatInit<Message extends UIMessage> = ConstructorParameters<typeof Chat<Message>>[0];

/** What the hook knows of the session, beside its messages. */
export interface SessionState {
  /** The state of the connection. `failed` means that the server refused it, and `error` says why. */
  connection: "connecting" | "open" | "reconnecting" | "failed";
  /** True until the conversation has first been loaded. */
  isLoading: boolean;
  /** Whether there is a run to stop, whoever started it. Unlike `status`, it stays true while an approval waits. */
  isRunning: boolean;
  /** Whether `loadOlder()` has more to load. */
  hasOlder: boolean;
  /** Set while the conversation is handed to a person. */
  handoff: SessionInfo["handoff"];
  /** The last failure of a request, a run or the connection. The next send, answer or stop clears it. */
  error: Error | undefined;
}

/** The options of `useBelayChat`: those of the client, the callbacks and schemas of `useChat`, and these. */
export interface BelayChatOptions<Message extends UIMessage = ChatMessage>
  extends
    ApiOptions,
    Pick<
      ChatInit<Message>,
      "generateId" | "messageMetadataSchema" | "dataPartSchemas" | "onToolCall" | "onData" | "onFinish" | "onError"
    > {
  /**
   * What a message does that is sent during a run: join it before its next model request, wait behind it, stop it, or be
   * refused.
   * @default "steer"
   */
  ifBusy?: SendBody["ifBusy"];
  /**
   * How many turns are loaded at first, and by each `loadOlder()`, up to 100.
   * @default 20
   */
  pageSize?: number;
  /**
   * The least time between two renders of a streaming reply, in milliseconds.
   * @default No limit
   */
  throttle?: number;
}
