import { entryIdOf, FOLLOW_UP_PART, versionIdOf } from "../protocol/chat-ids.ts";
import type { AbortBody, ListQuery } from "../protocol/commands.ts";
import { sessionApi, type ApiOptions } from "./api.ts";
import { type Chunks, chunksOf, streamOf, type UiChunk } from "./chat-chunks.ts";
import { isAnswer, isFollowUp, lastReplyIn, type Message, withOutlines, withReplyAbove } from "./chat-messages.ts";
import { BelayError } from "./errors.ts";
import { backoff, pause } from "./pause.ts";
import { createOperations } from "./operations.ts";
import { stopRuns } from "./stop-runs.ts";

interface ReplyStream {
  response: Response;
  /** Absent when the server chose the run. */
  runId?: string;
  /** The run whose reply is being drawn in, while that is not the streamed run's own. */
  hostId?: string;
}

/** A `ChatTransport` for the AI SDK's `useChat`, with methods to stop a run and to load history. */
export interface ChatTransport {
  /** Tells `useChat` that a resumed stream starts again from the beginning of the reply. */
  readonly resumeStreamIsReplay: true;
  /** Called by `useChat` to send a new message, an edit, a regeneration, or its answers to calls. The stream survives dropped connections. */
  sendMessages: (request: {
    messages: Message[];
    trigger: string;
    messageId?: string;
    abortSignal?: AbortSignal;
    body?: object;
  }) => Promise<Chunks>;
  /** Called by `useChat` to resume the replies that have not ended. Resolves with `null` if there are none. */
  reconnectToStream: (request: { abortSignal?: AbortSignal }) => Promise<Chunks | null>;
  /** Stops the active run, and this chat's queued messages. `useChat`'s own `stop` only closes the connection. */
  stop: (options?: Omit<AbortBody, "runId">) => Promise<void>;
  /** The end of the current branch and the queue as messages, oldest first. `before` is the id of the oldest message that is shown. */
  history: <UIMessage extends Message = never>(query?: ListQuery) => Promise<UIMessage[]>;
  /** For `sendAutomaticallyWhen`: whether a reply holds decisions or tool outputs to send. */
  hasAnswers: (chat: { messages: Message[] }) => boolean;
}

/** A transport, and the finer steps that the React hook takes with it. */
export interface ChatConnection {
  transport: ChatTransport;
  /** As `sendMessages`, but the request waits for `after`. A stop can name its run at once. */
  send: (request: Parameters<ChatTransport["sendMessages"]>[0], after?: Promise<unknown>) => Promise<Chunks>;
  /** One run's reply, from its start. */
  replay: (runId: string, signal?: AbortSignal) => Chunks;
  page: <UIMessage>(query: ListQuery) => Promise<{ messages: UIMessage[]; unfinished?: string[]; more?: true }>;
  /** Forgets the other runs, which are then neither resumed nor stopped. */
  forgetAllBut: (messageIds: string[]) => void;
}

/** Connects the AI SDK's `useChat` to one session. Pass the result as its `transport`. */
export function createChatTransport(options: ApiOptions): ChatTransport {
  return connectChat(options).transport;
}

export function connectChat(options: ApiOptions): ChatConnection {
  const api = sessionApi(options);
  const operations = createOperations(api);
  /** The runs that this chat shows and has not seen end. Some may have ended since, or may not have reached the server yet. */
  const unfinished = new Set<string>();
  let lastSent: string | undefined;
  /** The last event that a reply's stream has shown. */
  let lastSeq: number | undefined;
  /** The answers that the session has taken. A background call's part may show its answer for long after that. */
  const delivered = new Set<string>();
  /** The chat's last message when it was told that it has answers to send. An edit would replace that object. */
  let lastWhenAnswered: Message | undefined;
  const answersIn = (messages: Message[]): string[] =>
    messages.flatMap(({ parts }) => parts.filter(isAnswer).map(({ toolCallId, state }) => `${toolCallId} ${state}`));
  const hasNewAnswers = (message: Message): boolean => answersIn([message]).some((answer) => !delivered.has(answer));

  /** No caller could retry this, so it is retried until the signal fires. */
  const resume = (runId = "", steps = 0, signal?: AbortSignal): Promise<Response> => {
    const path = `/chat/-/stream?runId=${encodeURIComponent(runId)}&steps=${steps}`;
    return api.read("GET", path, { signal, retries: Infinity }, async (response) => response);
  };

  /** Reads across dropped connections and expired tokens. Returns whether the run ended, or only waits for answers. */
  async function* read(
    { response, runId, hostId }: ReplyStream,
    steps: number,
    signal?: AbortSignal,
  ): AsyncGenerator<UiChunk, boolean> {
    let ended = false;
    for (let drops = 0; ; drops++) {
      for await (const chunk of chunksOf(response, (seq) => (lastSeq = seq))) {
        if (chunk.type === FOLLOW_UP_PART) [hostId, runId, steps, ended] = [hostId ?? runId, chunk.id, 0, false];
        if (chunk.type === "start") {
          // After a dropped connection, this would name the follow-up's own message.
          if (hostId !== undefined) continue;
          // The session may answer an edit with a run that it already has.
          if (runId !== undefined && runId !== chunk.messageMetadata?.runId) unfinished.delete(runId);
          runId = chunk.messageMetadata?.runId;
        }
        if (chunk.type === "start-step") steps++;
        // A decision that crossed the user's own was skipped, and the gate may have asked for another.
        if (chunk.type === "tool-approval-request") delivered.delete(`${chunk.toolCallId} approval-responded`);
        // A message that joined another run, or went to a person, has no reply to carry metadata.
        if (chunk.type === "message-metadata" || chunk.finishReason === "stop") ended = true;
        // A resume draws a follow-up as a message of its own, so it must also draw its host again, without it.
        for (const id of [hostId, runId]) if (id !== undefined) unfinished[ended ? "delete" : "add"](id);
        if (chunk.type === "error" && !ended) break;
        // Every connection sends `start`, so only another chunk shows that it worked.
        if (chunk.type !== "start") drops = 0;
        yield chunk;
        if (chunk.type === "finish") return ended;
      }
      await pause(backoff(drops), signal);
      signal?.throwIfAborted();
      response = await resume(runId, steps, signal);
    }
  }

  /** Takes runs off the list until one opens. */
  async function openNext(runIds: string[], signal?: AbortSignal): Promise<ReplyStream | undefined> {
    for (let runId; (runId = runIds.shift()) !== undefined;) {
      try {
        return { runId, response: await resume(runId, 0, signal) };
      } catch (error) {
        // Its send never arrived, or the session was erased.
        if (!(error instanceof BelayError && error.code === "not_found")) throw error;
        unfinished.delete(runId);
      }
    }
    return undefined;
  }

  /** A resumed stream may hold several replies: the chat starts afresh at each new message id. */
  async function* readInTurn(first: ReplyStream, rest: string[], signal?: AbortSignal): AsyncGenerator<UiChunk> {
    let reply: ReplyStream | undefined = first;
    const listed = [first.runId, ...rest];
    for (; reply; reply = await openNext(rest, signal)) if (!(yield* read(reply, 0, signal))) return;
    if (first.runId === undefined) return;
    // A follow-up or a schedule's run may have started since, and no message of this chat stands for it.
    const { run } = await operations.getSession();
    if (!run?.trigger || listed.includes(run.id)) return;
    yield* replay(run.id, signal);
  }

  /** A resume must not bring back a reply that an edit has cut from the chat. */
  function forgetAllBut(messageIds: string[]): void {
    const shown = new Set(messageIds.map(entryIdOf));
    for (const runId of unfinished) if (!shown.has(runId)) unfinished.delete(runId);
  }

  const post: ChatConnection["send"] = async ({ messages, trigger, messageId, abortSignal: signal, body }, after) => {
    const message = messages.findLast(({ id }) => id === messageId) ?? messages.at(-1);
    const id = message?.id ?? "";
    const regenerates = trigger === "regenerate-message";
    const isUsers = message?.role === "user";
    const replaces = regenerates || (isUsers && id === messageId);
    const answering = replaces || isUsers ? [] : messages.filter((each) => each === message || hasNewAnswers(each));
    const followUpAt = answering.length ? (message?.parts.findLastIndex(isFollowUp) ?? -1) : -1;
    const followUpId = message?.parts[followUpAt]?.id;
    // The key fixes the new run's id, so that the request can be retried.
    const versionKey = replaces ? Math.random().toString(36) : undefined;
    const runId = replaces ? versionIdOf(entryIdOf(id), versionKey) : (followUpId ?? entryIdOf(id));
    const isNew = !unfinished.has(runId);
    if (replaces) forgetAllBut((isUsers ? messages.slice(0, -1) : messages).map((each) => each.id));
    // Recorded before the request is answered, so that a stop can name the run even if it arrives first.
    unfinished.add(runId);
    if (isNew) lastSent = runId;
    const sent = isUsers ? withReplyAbove(message, messages) : withOutlines(answering, messages);
    const answers = answersIn(answering);
    const options = { body: { ...body, trigger, messageId, versionKey, messages: sent }, signal };
    await after;
    const response = await api
      .read("POST", "/chat", options, async (response) => response)
      .catch((error: unknown) => {
        if (isNew && !signal?.aborted) unfinished.delete(runId);
        throw error;
      });
    for (const answer of answers) delivered.add(answer);
    const shownParts = answering.length ? (message?.parts.slice(followUpAt + 1) ?? []) : [];
    const steps = shownParts.filter(({ type }) => type === "step-start").length;
    return streamOf(read({ response, runId, hostId: followUpId && entryIdOf(id) }, steps, signal));
  };

  /**
   * When a stream ends, the chat sends its answers under the id of its last message. If that is a user's message which
   * came during the run, the request looks like an edit of it, so it is made for the reply instead.
   */
  const send: ChatConnection["send"] = async (request, after) => {
    const { messages, trigger, messageId, abortSignal: signal } = request;
    const [last, reply] = [messages.at(-1), lastReplyIn(messages)];
    const looksLikeEdit = trigger === "submit-message" && last?.role === "user" && last.id === messageId;
    if (!looksLikeEdit || last !== lastWhenAnswered || !reply) return post(request, after);
    const posting = new AbortController();
    await post({ ...request, messageId: reply.id, abortSignal: posting.signal }, after);
    posting.abort();
    // The chat draws this response as a new message, so it needs the reply from its start.
    return streamOf(replay(entryIdOf(reply.id), signal));
  };

  async function* replay(runId: string, signal?: AbortSignal): AsyncGenerator<UiChunk> {
    yield* read({ runId, response: await resume(runId, 0, signal) }, 0, signal);
  }

  const page: ChatConnection["page"] = async ({ before = "", limit }) => {
    const path = `/chat?before=${encodeURIComponent(before)}&limit=${limit ?? ""}`;
    const answer = await api.json<{ messages: never[]; unfinished?: string[] }>("GET", path);
    // Open runs are remembered, or one that ends before the chat resumes would never be filled in.
    for (const runId of answer.unfinished ?? []) unfinished.add(runId);
    return answer;
  };

  const transport: ChatTransport = {
    resumeStreamIsReplay: true,

    sendMessages: (request) => send(request),

    async reconnectToStream({ abortSignal: signal }) {
      const runIds = [...unfinished];
      const first = (await openNext(runIds, signal)) ?? { response: await resume("", 0, signal) };
      return first.response.status === 204 ? null : streamOf(readInTurn(first, runIds, signal));
    },

    async stop(stopOptions) {
      const [ownRuns, sentBefore, seenSeq] = [[...unfinished], lastSent, lastSeq];
      const session = await operations.getSession();
      const active = session.run?.id;
      const isLater = active === lastSent && lastSent !== sentBefore;
      const runIds = [...ownRuns.filter((id) => id !== active), ...(active === undefined || isLater ? [] : [active])];
      await stopRuns(operations, session, runIds, { lastSeq: seenSeq, ...stopOptions });
    },

    history: async (query = {}) => (await page<never>(query)).messages,

    hasAnswers({ messages }) {
      const parts = lastReplyIn(messages)?.parts ?? [];
      // An open call of an earlier step is in the background, and holds nothing up.
      const lastStep = parts.slice(parts.findLastIndex(({ type }) => type === "step-start") + 1);
      if (lastStep.some((part) => part.providerExecuted === false && part.state === "input-available")) return false;
      lastWhenAnswered = messages.some(hasNewAnswers) ? messages.at(-1) : undefined;
      return lastWhenAnswered !== undefined;
    },
  };
  return { transport, send, replay: (runId, signal) => streamOf(replay(runId, signal)), page, forgetAllBut };
}
