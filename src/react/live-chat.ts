// What the user does in a chat: sends, edits, answers and stops. Its follower brings in what the session does.
import { Chat, type UIMessage } from "@ai-sdk/react";
import { type ChatTransport, convertFileListToFileUIParts } from "ai";
import { isAnswer } from "../client/chat-messages.ts";
import { type ChatConnection, connectChat } from "../client/chat-transport.ts";
import { type Client, createClient } from "../client/client.ts";
import { BelayError, isTransient } from "../client/errors.ts";
import { decisionOf } from "../protocol/calls.ts";
import type { Json } from "../protocol/json.ts";
import { Follower, isStreaming } from "./follower.ts";
import { approvalPart, shownIdOf } from "./messages.ts";
import type { BelayChatOptions, SessionState } from "./options.ts";
import { Store } from "./store.ts";

type SendRequest<Message extends UIMessage> = Parameters<ChatTransport<Message>["sendMessages"]>[0];

export class LiveChat<Message extends UIMessage> {
  /** Replaced with each render, so that callbacks and the token are never stale. */
  options: BelayChatOptions<Message>;
  readonly chat: Chat<Message>;
  readonly client: Client;
  readonly follower: Follower<Message>;
  readonly state: Store<SessionState> = new Store<SessionState>({
    connection: "connecting",
    isLoading: true,
    isRunning: false,
    hasOlder: false,
    handoff: undefined,
    error: undefined,
  });

  readonly #connection: ChatConnection;
  /** The user's new messages that the session has not taken. One that failed stays until the next is sent. */
  readonly #unsent = new Map<string, "sending" | "failed" | "edited">();
  /** The calls that this chat has given an output. One that was refused is handed over again by the next resume. */
  readonly #answered = new Set<string>();
  /** The answers that no request has carried yet, by their calls' ids. Each function sends one through the client. */
  readonly #unsentAnswers = new Map<string, () => void>();
  /** The token that is in use, unless a function gave it. */
  #fixedToken: string | undefined;
  /** The sends and stops so far, which reach the session in order. */
  #requests: Promise<unknown> = Promise.resolve();

  constructor(options: BelayChatOptions<Message>) {
    this.options = options;
    const { url, sessionId, fetch, retries, generateId, messageMetadataSchema, dataPartSchemas } = options;
    const token = (): string | Promise<string> => {
      const latest = this.options.token;
      return typeof latest === "string" ? (this.#fixedToken = latest) : latest();
    };
    const api = { url, sessionId, token, fetch, retries };
    this.client = createClient(api);
    this.#connection = connectChat(api);
    this.chat = new Chat<Message>({
      id: sessionId,
      generateId,
      messageMetadataSchema,
      dataPartSchemas,
      transport: {
        resumeStreamIsReplay: true,
        sendMessages: (request) => this.#submit(request),
        reconnectToStream: async ({ abortSignal }) => this.#connection.replay(this.follower.resumedId, abortSignal),
      },
      sendAutomaticallyWhen: this.#connection.transport.hasAnswers,
      onToolCall: (event) =>
        this.#answered.has(event.toolCall.toolCallId) ? undefined : this.options.onToolCall?.(event),
      onData: (part) => this.options.onData?.(part),
      onError: (error) => this.options.onError?.(error),
      onFinish: (event) => {
        this.follower.isPaused = event.finishReason === "tool-calls";
        void this.follower.refreshWhileStale();
        this.options.onFinish?.(event);
      },
    });
    this.follower = new Follower({
      chat: this.chat,
      client: this.client,
      connection: this.#connection,
      state: this.state,
      unsent: this.#unsent,
      pageSize: () => this.options.pageSize,
      fail: (error) => this.#fail(error),
    });
  }

  /** Whether the server has refused this chat for good, though there is now another token to try. */
  isOutdatedBy(token: BelayChatOptions["token"]): boolean {
    return typeof token === "string" && token !== this.#fixedToken && this.state.get().connection === "failed";
  }

  readonly sendMessage: Chat<Message>["sendMessage"] = async (message, options) => {
    if (!message) return this.chat.sendMessage(message, options);
    if (message.messageId !== undefined) {
      if (!(await this.#makeWay())) return;
      const edit = { ...message, messageId: shownIdOf(this.chat.messages, message.messageId) };
      if (this.#unsent.get(edit.messageId) === "failed") this.#unsent.set(edit.messageId, "edited");
      return this.chat.sendMessage(edit, options).catch((error: unknown) => this.#fail(error));
    }

    // Only a file is waited for, so that whatever is called next finds this message sent.
    const { files = [], metadata } = message;
    const text = "text" in message ? message.text : undefined;
    const fileParts = Array.isArray(files) ? files : await convertFileListToFileUIParts(files);
    const parts = message.parts ?? (text === undefined ? fileParts : [...fileParts, { type: "text", text }]);
    const id = ("id" in message && message.id) || this.chat.generateId();
    const sent = { id, role: "user", metadata, parts } as Message;
    const shown = this.chat.messages.filter((each) => this.#unsent.get(each.id) !== "failed");
    const request = { ...options, body: { ifBusy: this.options.ifBusy ?? "steer", ...options?.body } };
    const { isLoading, isRunning } = this.state.get();
    if (!isLoading && !isRunning && !isStreaming(this.chat)) {
      this.chat.messages = shown;
      return this.chat.sendMessage(sent, request);
    }

    // The chat's one stream is for the active run, so this message's own reply is resumed when its turn comes.
    const messages = (this.chat.messages = [...shown, sent]);
    const submitted = { chatId: this.chat.id, trigger: "submit-message", messageId: undefined, messages } as const;
    await this.#submit({ ...submitted, ...request, abortSignal: AbortSignal.abort() }).catch((error: unknown) =>
      this.#fail(error),
    );
  };

  readonly regenerate: Chat<Message>["regenerate"] = async (options) => {
    const { messageId: askedId, ...request } = options ?? {};
    const message = this.chat.messages.findLast(({ id }) => id === (askedId ?? id));
    const failed = this.chat.messages.filter(({ id }) => this.#unsent.get(id) === "failed");
    // A message that failed has no version to replace. It is sent again, with the others that its send would drop.
    if (message && failed.includes(message)) await Promise.all(failed.map((each) => this.sendMessage(each, request)));
    else if (await this.#makeWay()) {
      const messageId = askedId && shownIdOf(this.chat.messages, askedId);
      await this.chat.regenerate({ ...request, messageId }).catch((error: unknown) => this.#fail(error));
    }
  };

  readonly addToolApprovalResponse: Chat<Message>["addToolApprovalResponse"] = async (answer) => {
    const { id, approved, reason } = answer;
    const part = approvalPart(this.chat.messages, id);
    if (!part) return this.chat.addToolApprovalResponse(answer);
    const body = { decision: decisionOf(approved, reason), shownInput: approved ? (part.input as Json) : undefined };
    await this.#answer(
      part.toolCallId,
      () => this.chat.addToolApprovalResponse(answer),
      () => this.client.decide(part.toolCallId, body),
    );
  };

  readonly addToolOutput: Chat<Message>["addToolOutput"] = async (answer) => {
    const { toolCallId, state, output = null, errorText = "" } = answer;
    const body = state === "output-error" ? { error: errorText } : { output: output as Json };
    this.#answered.add(toolCallId);
    await this.#answer(
      toolCallId,
      () => this.chat.addToolOutput(answer),
      () => this.client.submitResult(toolCallId, body),
    );
  };

  /**
   * The chat sends no answer while a reply streams, after one that was stopped or failed, or while another of its tools
   * has no output. The client then does.
   */
  async #answer(
    callId: string,
    addToChat: () => void | PromiseLike<void>,
    send: () => Promise<unknown>,
  ): Promise<void> {
    let sent: Promise<void> | undefined;
    this.#unsentAnswers.set(callId, () => {
      this.#unsentAnswers.delete(callId);
      sent = this.#sendAnswer(send);
    });
    await addToChat();
    this.#unsentAnswers.get(callId)?.();
    await sent;
  }

  /** The chat adds answers one by one, so a request may begin without some that were given before it. Those go first. */
  #sendAnswersMissingFrom(messages: Message[]): void {
    const parts = messages.flatMap((message) => message.parts);
    for (const [callId, send] of this.#unsentAnswers) {
      const isCarried = parts.some((part) => "toolCallId" in part && part.toolCallId === callId && isAnswer(part));
      if (isCarried) this.#unsentAnswers.delete(callId);
      else send();
    }
  }

  async #sendAnswer(send: () => Promise<unknown>): Promise<void> {
    this.clearError();
    const sent = this.#requests.then(send);
    this.#requests = sent.catch(() => {});
    await sent.catch((error: unknown) => {
      this.#forgetOutputsIfLost(error);
      // If someone else has closed the call first, the list will show how.
      if (!(error instanceof BelayError && error.code === "call_closed")) this.#fail(error);
    });
    this.follower.markStale();
  }

  readonly stop = async (): Promise<void> => {
    await this.#stop();
  };

  /** Resolves with whether the session has stopped. */
  async #stop(): Promise<boolean> {
    this.clearError();
    // This does not wait for a send that is on its way, since a stop may overtake the run that it names.
    const stopped = this.#connection.transport.stop().then(
      () => true,
      (error: unknown) => (this.#fail(error), false),
    );
    this.#requests = Promise.all([this.#requests, stopped]).then(() => {});
    return stopped;
  }

  readonly clearError = (): void => {
    this.chat.clearError();
    if (this.state.get().connection !== "failed") this.state.update({ error: undefined });
  };

  /** An edit or a regeneration takes the place of all that is below it, so whatever runs there is stopped first. */
  async #makeWay(): Promise<boolean> {
    if (!this.state.get().isRunning && !isStreaming(this.chat)) return true;
    if (!(await this.#stop())) return false;
    await this.chat.stop();
    return true;
  }

  async #submit({ abortSignal, ...request }: SendRequest<Message>): Promise<ReadableStream<never>> {
    const last = request.messages.at(-1);
    const isNew = request.trigger === "submit-message" && request.messageId === undefined && last?.role === "user";
    // A request with answers may also name a failed message, so only an edit counts as sending that again.
    const isUnsent = isNew || (!!last && this.#unsent.get(last.id) === "edited");
    if (isUnsent) this.#unsent.set(last.id, "sending");
    this.#sendAnswersMissingFrom(isNew ? [] : request.messages);
    this.follower.isPaused = false;
    this.clearError();
    const reading = new AbortController();
    try {
      // A hang-up must not lose the message, so it applies only once the session has answered.
      const sent = this.#connection.send({ ...request, abortSignal: reading.signal }, this.#requests);
      this.#requests = sent.catch(() => {});
      const stream = await sent;
      if (isUnsent) this.#unsent.delete(last.id);
      if (abortSignal?.aborted) reading.abort();
      abortSignal?.addEventListener("abort", () => reading.abort());
      return stream;
    } catch (error) {
      if (isUnsent) this.#unsent.set(last.id, "failed");
      this.#forgetOutputsIfLost(error);
      // The chat forgets its own error at the next resume.
      this.state.update({ error: asError(error) });
      throw error;
    } finally {
      // After a refusal, this brings back what an edit has cut and what an answer has changed.
      this.follower.markStale();
    }
  }

  /** A tool is run again for an output that never arrived, but not for one that would be refused again. */
  #forgetOutputsIfLost(error: unknown): void {
    if (isTransient(error)) this.#answered.clear();
  }

  #fail(thrown: unknown): void {
    const error = asError(thrown);
    this.state.update({ error });
    this.options.onError?.(error);
  }
}

function asError(thrown: unknown): Error {
  return thrown instanceof Error ? thrown : new Error(String(thrown));
}
