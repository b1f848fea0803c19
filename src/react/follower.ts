// Keeps the AI SDK's `Chat` in step with a session. A chat draws one stream at a time, so the session's events only mark
// the list as stale. Whenever no stream is open, a stale list is loaded again, and the active run's reply is resumed.
import type { Chat, UIMessage } from "@ai-sdk/react";
import type { ChatConnection } from "../client/chat-transport.ts";
import type { Client } from "../client/client.ts";
import { isTransient } from "../client/errors.ts";
import { backoff, pause } from "../client/pause.ts";
import { REPLY_SUFFIX } from "../protocol/chat-ids.ts";
import type { Frame } from "../protocol/frames.ts";
import { stillWaits, withLatest } from "./messages.ts";
import type { SessionState } from "./options.ts";
import type { Store } from "./store.ts";

/** What a follower shares with the chat that sends. */
interface Shared<Message extends UIMessage> {
  chat: Chat<Message>;
  client: Client;
  connection: ChatConnection;
  state: Store<SessionState>;
  /** The user's messages that stay in the list until the session has them. */
  unsent: Map<string, unknown>;
  pageSize: () => number | undefined;
  fail: (error: unknown) => void;
}

export function isStreaming({ status }: Pick<Chat<UIMessage>, "status">): boolean {
  return status === "submitted" || status === "streaming";
}

export class Follower<Message extends UIMessage> {
  /** The run whose reply the next resume reads. */
  resumedId = "";
  /** The last stream ended because its run waits for this user. */
  isPaused = false;
  readonly #shared: Shared<Message>;
  readonly #chat: Chat<Message>;
  readonly #state: Store<SessionState>;
  /** Aborted when the component unmounts, or the server refuses it. */
  #following: AbortController | undefined;
  #isStale = false;
  #isRefreshing = false;

  constructor(shared: Shared<Message>) {
    this.#shared = shared;
    this.#chat = shared.chat;
    this.#state = shared.state;
  }

  /** Follows the session, until the returned function is called. That only hangs up, and stops nothing. */
  connect(): () => void {
    const connection = (this.#following = new AbortController());
    this.#state.update({ connection: "connecting", error: undefined });
    void this.#follow(connection.signal);
    return () => {
      connection.abort();
      void this.#chat.stop();
    };
  }

  readonly loadOlder = async (): Promise<void> => {
    const before = this.#chat.messages[0]?.id;
    if (!this.#state.get().hasOlder) return;
    try {
      const { messages, more = false } = await this.#shared.connection.page<Message>({
        before,
        limit: this.#shared.pageSize(),
      });
      if (this.#chat.messages[0]?.id !== before) return;
      this.#chat.messages = [...messages, ...this.#chat.messages];
      this.#state.update({ hasOlder: more });
    } catch (error) {
      this.#shared.fail(error);
    }
  };

  get #mayRefresh(): boolean {
    return this.#following?.signal.aborted === false && !isStreaming(this.#chat);
  }

  async #follow(signal: AbortSignal): Promise<void> {
    for (let failures = 0; !signal.aborted; failures++) {
      try {
        const { seq: after } = await this.#shared.client.getSession();
        this.markStale();
        return await this.#shared.client.events({
          after,
          signal,
          onFrame: (frame) => this.#onFrame(frame),
          onConnection: (connection) => this.#state.update({ connection }),
        });
      } catch (error) {
        if (signal.aborted) return;
        if (!isTransient(error)) return this.#refused(error);
        this.#state.update({ connection: "reconnecting" });
        await pause(backoff(failures), signal);
      }
    }
  }

  #onFrame(frame: Frame): void {
    if (frame.type === "run.started") this.#state.update({ isRunning: true });
    if (frame.type === "reset") this.#clear();
    if (frame.type === "reset" || ("seq" in frame && frame.type !== "usage.recorded")) this.markStale();
  }

  markStale(): void {
    this.#isStale = true;
    void this.refreshWhileStale();
  }

  async refreshWhileStale(): Promise<void> {
    if (this.#isRefreshing) return;
    this.#isRefreshing = true;
    for (let failures = 0; this.#isStale && this.#mayRefresh;) {
      this.#isStale = false;
      try {
        await this.#refresh();
      } catch (error) {
        this.#isStale ||= isTransient(error);
        if (isTransient(error)) await pause(backoff(failures++), this.#following?.signal);
        else this.#refused(error);
      }
    }
    this.#isRefreshing = false;
  }

  async #refresh(): Promise<void> {
    const shown = this.#chat.messages;
    const unsent = shown.filter(({ id }) => this.#shared.unsent.has(id));
    const [page, session] = await Promise.all([
      this.#shared.connection.page<Message>({ limit: this.#shared.pageSize() }),
      this.#shared.client.getSession(),
    ]);
    // The user has done something meanwhile, which the page may be too early to have.
    if (this.#chat.messages !== shown || !this.#mayRefresh) return this.markStale();
    for (const { id } of page.messages) this.#shared.unsent.delete(id);

    const active = page.messages.find(({ id }) => id === `${page.unfinished?.[0]}${REPLY_SUFFIX}`);
    const { messages, keepsOlder } = withLatest(shown, page.messages, active?.id);
    this.#chat.messages = [...messages, ...unsent.filter(({ id }) => !messages.some((each) => each.id === id))];
    this.#shared.connection.forgetAllBut([...(page.unfinished ?? []), ...unsent.map(({ id }) => id)]);
    const hasOlder = keepsOlder ? this.#state.get().hasOlder : !!page.more;
    this.#state.update({ isLoading: false, isRunning: !!(active ?? session.run), handoff: session.handoff, hasOlder });

    const reply = messages.find(({ id }) => id === active?.id);
    if (!reply || (this.isPaused && stillWaits(reply, session.run?.calls ?? []))) return;
    this.resumedId = reply.id.slice(0, -REPLY_SUFFIX.length);
    void this.#chat.resumeStream();
  }

  #clear(): void {
    void this.#chat.stop();
    this.#chat.messages = [];
    this.#state.update({ isLoading: false, isRunning: false, hasOlder: false, handoff: undefined });
  }

  /** The user may have signed out, so the conversation must not stay on the page. */
  #refused(error: unknown): void {
    this.#following?.abort();
    this.#clear();
    this.#state.update({ connection: "failed" });
    this.#shared.fail(error);
  }
}
