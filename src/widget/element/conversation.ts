import { BelayError, type Client, type ClientTools, type RunInput, type View } from "../../client/index.ts";
import { SignedOut } from "./access.ts";
import { type Conversations, NEW } from "./account.ts";
import { activeIdOf, type ChatState } from "./chat-state.ts";
import { Connection } from "./connection.ts";
import { announceDeletion } from "./deletions.ts";
import { Draft, forgetDraft, hasUnsent } from "./draft.ts";
import { type Outgoing, REMOVED } from "./outgoing.ts";
import { type Access, Visitor } from "./visitor.ts";
import { Voice } from "./voice.ts";

const EMPTY: View = { connection: "connecting", runs: [], items: [], hasOlder: false };

/** The conversation on show, and what the visitor can do in it. It joins the session's view and the outbox into one state. */
export class Conversation {
  state: ChatState = { ...EMPTY, outbox: [], stopping: [] };
  readonly visitor: Visitor;
  readonly #onChange: () => void;
  #sessionId = NEW;
  #connection: Connection | undefined;
  #view = EMPTY;
  #tools: ClientTools = {};

  constructor(access: Access, onChange: () => void) {
    this.#onChange = onChange;
    this.visitor = new Visitor(access, {
      show: (sessionId) => this.#show(sessionId),
      disconnect: () => this.#disconnect(),
      showFailure: (error) => this.#applyView({ ...EMPTY, connection: "failed", error }),
      showProblem: (problem) => this.#update({ problem }),
      hasConnected: () => this.#view.connection !== "connecting",
      onCreated: (sessionId) => this.#sessionId === NEW && this.#show(sessionId),
      onDeleted: (sessionId) => this.#sessionId === sessionId && this.#show(NEW),
      onChange: () => this.#update(),
      onUnread: onChange,
    });
  }

  get client(): Client | undefined {
    return this.#connection?.client;
  }

  /** The user's list, if they can have more than one conversation. */
  get conversations(): Conversations | undefined {
    return this.visitor.account?.conversations;
  }

  get activeId(): string | undefined {
    return activeIdOf(this.state);
  }

  /** Whether the user may replace what this caller sent, as far as the browser can tell. */
  isOwn(callerId: string | undefined): boolean {
    return callerId !== undefined && callerId === (this.visitor.account?.subject ?? callerId);
  }

  /** Shows another of the user's conversations. The one that is left goes on, and so does its outbox. */
  switchTo(sessionId: string): void {
    if (sessionId === this.#sessionId) return;
    this.visitor.draft = new Draft();
    this.#show(sessionId);
  }

  /** A guest may be refused a new session, and so keeps the old one on show until they have it. */
  startNew(): Promise<void> {
    const { conversations } = this;
    return this.try(async () => {
      const { account } = this.visitor;
      // After a deletion a guest writes in a conversation that has no session yet, and this is the way back to it.
      const sessionId = account?.isGuest && !hasUnsent(account.store, NEW) ? await conversations?.create() : NEW;
      if (sessionId !== undefined && conversations === this.conversations) this.switchTo(sessionId);
    });
  }

  rename(sessionId: string, title: string): Promise<void> {
    return this.#tryConfirmed(() => this.conversations?.rename(sessionId, title));
  }

  delete(sessionId: string): Promise<void> {
    return this.#tryConfirmed(async () => {
      const { account, outbox } = this.visitor;
      if (!account) return;
      await account.conversations?.delete?.(sessionId);
      outbox.take(sessionId);
      forgetDraft(account.store, sessionId);
      if (sessionId === this.#sessionId) this.switchTo(NEW);
      this.visitor.unread?.forget(sessionId);
      announceDeletion({ user: account.id, sessionId });
    });
  }

  send(input: RunInput): void {
    const voice = this.visitor.isChecking ? undefined : this.state.voice;
    if (typeof input === "string" && (!input.trim() || voice?.connection?.type(input))) return;
    this.#post({ input });
  }

  /** Sends another version of an entry. With no input, it asks for another answer. */
  replace(replaces: string, input?: RunInput): void {
    this.#post({ replaces, input });
  }

  resend(id: string): Promise<void> {
    return this.#tryConfirmed(() => this.visitor.outbox.mark(id));
  }

  /** Stops a run, or a message that is still on its way. */
  stop(runId = this.activeId, reason?: string): void {
    if (runId === undefined || (!reason && this.state.stopping.includes(runId))) return;
    if (runId === this.state.voice?.runId) this.state.voice.connection?.leave();
    this.visitor.outbox.stop({ runId, sessionId: this.#sessionId, reason, lastSeq: this.#connection?.lastSeq });
  }

  /** Takes back a message that the agent has not begun on. */
  remove(id: string): void {
    this.stop(id, REMOVED);
  }

  async talk(): Promise<void> {
    const options = this.#connection?.options;
    if (!options || this.state.voice) return;
    const voice = new Voice();
    this.#update({ voice });
    const onRefusal = (problem: unknown, text?: string): void => {
      if (this.state.voice !== voice) return;
      const { draft } = this.visitor;
      if (text) draft.update({ text: draft.text ? `${text}\n${draft.text}` : text });
      this.#update({ problem });
    };
    await this.attempt(() => (this.state.voice === voice ? voice.run(options, onRefusal) : undefined));
    if (this.state.voice === voice) this.#update({ voice: undefined });
  }

  hangUp(): void {
    const { voice } = this.state;
    if (!voice) return;
    if (!voice.hangUp()) this.stop(voice.runId);
    this.#update({ voice: undefined });
  }

  setTools(tools: ClientTools): void {
    this.#tools = tools;
    this.client?.setTools(tools);
  }

  loadOlder(): Promise<void> {
    return this.attempt(() => this.#connection?.watch.loadOlder());
  }

  /** Makes a request in the user's name, once it is known that they are the one at the page. */
  attempt(request: (client: Client) => Promise<unknown> | undefined): Promise<void> {
    const { client } = this;
    return this.#tryConfirmed(() => client && client === this.client && request(client));
  }

  dismiss(): void {
    if (this.state.problem) this.#update({ problem: undefined });
  }

  /** If the request fails, the error is shown. */
  async try(request: () => Promise<unknown> | undefined): Promise<void> {
    const { draft } = this.visitor;
    try {
      this.dismiss();
      await request();
    } catch (problem) {
      // A stop or someone else has closed the call first, and its card says so.
      if (draft !== this.visitor.draft || (problem instanceof BelayError && problem.code === "call_closed")) return;
      console.error("<belay-chat> could not do that.", problem);
      this.#update({ problem });
    }
  }

  #tryConfirmed(request: () => unknown): Promise<void> {
    return this.try(() => this.visitor.confirmed(request));
  }

  #post(message: Pick<Outgoing, "input" | "replaces">): void {
    this.dismiss();
    this.visitor.outbox.send({ ...message, sessionId: this.#sessionId });
    this.visitor.open();
  }

  #show(sessionId: string): void {
    const { account, draft, outbox, unread } = this.visitor;
    if (!account) return;
    this.#disconnect();
    this.#sessionId = sessionId;
    draft.keepIn(account.store, sessionId);
    account.conversations?.select(sessionId);
    unread?.followAllBut(sessionId);
    outbox.forgetDelivered();
    if (sessionId === NEW) this.#view = { ...EMPTY, connection: "open" };
    else {
      this.#connection = new Connection({ ...account.optionsFor(sessionId), tools: this.#tools }, (view, wasOpen) => {
        this.#applyView(view);
        if (view.connection === "open" && !wasOpen) outbox.flush();
      });
    }
    this.#update({ problem: undefined });
    outbox.flush();
  }

  #disconnect(): void {
    this.hangUp();
    this.#connection?.close();
    [this.#connection, this.#sessionId, this.#view] = [undefined, NEW, EMPTY];
  }

  #applyView(view: View): void {
    const { connection, error } = view;
    // Visitors get a plain sentence. The cause is for whoever set the widget up.
    if (connection === "failed" && !(error instanceof SignedOut))
      console.error("<belay-chat> could not connect.", error);
    // Whoever is refused the session must not go on reading it.
    this.#view = connection === "failed" ? { ...EMPTY, connection, error } : view;
    this.conversations?.record?.(this.#sessionId, view);
    this.#update();
  }

  #update(change?: Pick<ChatState, "problem" | "voice">): void {
    const [view, outbox, sessionId] = [this.#view, this.visitor.outbox, this.#sessionId];
    const { problem, voice } = { ...this.state, ...change };
    const isStalled = view.connection !== "failed" && this.visitor.isStalled;
    outbox.acknowledge(view);
    this.state = {
      ...view,
      connection: isStalled ? "reconnecting" : view.connection,
      sessionId: sessionId || undefined,
      outbox: outbox.messagesFor(sessionId),
      stopping: outbox.stopsFor(sessionId),
      problem,
      voice,
    };
    if (this.state.outbox.length > 0) this.conversations?.keep?.(sessionId);
    this.#onChange();
  }
}
