import { BelayError, type Client, type ClientTools, type RunInput, type View } from "../../client/index.ts";
import { OtherUser, SignedOut } from "./access.ts";
import { type Account, type Conversations, NEW } from "./account.ts";
import { activeIdOf, type ChatState } from "./chat-state.ts";
import { Connection } from "./connection.ts";
import { Draft, forgetDraft } from "./draft.ts";
import { Login, onReturn, type SignIn } from "./login.ts";
import { Outbox } from "./outbox.ts";
import { forgetAllButStops, type Outgoing, REMOVED } from "./outgoing.ts";
import { Unread } from "./unread.ts";
import { Voice } from "./voice.ts";

const EMPTY: View = { connection: "connecting", runs: [], items: [], hasOlder: false };

/** The conversation on show. It joins the user's login, the session's view and the outbox into one state. */
export class Conversation {
  state: ChatState = { ...EMPTY, outbox: [], stopping: [] };
  draft: Draft = new Draft();
  /** Present while someone is signed in. */
  unread: Unread | undefined;
  readonly #signIn: SignIn;
  readonly #isGuest: () => boolean;
  readonly #onChange: () => void;
  #opened: AbortController | undefined;
  #login: Login | undefined;
  #account: Account | undefined;
  /** What is written while nobody is signed in may be this user's, and so goes to no other. */
  #lastUser: string | undefined;
  #sessionId = NEW;
  #connection: Connection | undefined;
  #outbox = this.#newOutbox();
  #view = EMPTY;
  #tools: ClientTools = {};

  constructor(signIn: SignIn, isGuest: () => boolean, onChange: () => void) {
    this.#signIn = signIn;
    this.#isGuest = isGuest;
    this.#onChange = onChange;
  }

  get client(): Client | undefined {
    return this.#connection?.client;
  }

  /** The user's list, if they can have more than one conversation. */
  get conversations(): Conversations | undefined {
    return this.#account?.conversations;
  }

  /** Whether a page load would lose a message that is on its way. */
  get wouldLose(): boolean {
    return this.#outbox.wouldLose;
  }

  get activeId(): string | undefined {
    return activeIdOf(this.state);
  }

  /** Whether the user may replace what this caller sent, as far as the browser can tell. */
  isOwn(callerId: string | undefined): boolean {
    return callerId !== undefined && callerId === (this.#account?.subject ?? callerId);
  }

  /** Connects, unless it already has. */
  open(): void {
    if (this.#opened) return;
    const { signal } = (this.#opened = new AbortController());
    this.#login = new Login(
      this.#signIn,
      this.#isGuest(),
      {
        onAccount: (account) => this.#enter(account, signal),
        onLost: (error) => this.#lose(error),
        onLeaveOrReturn: () => this.#outbox.holdUnconfirmed(),
        onChange: () => (this.#update(), this.#outbox.flush()),
      },
      signal,
    );
    this.#update();
  }

  /** Disconnects, and takes the conversation off the screen. It stops nothing on the server but a voice conversation. */
  close(): void {
    this.#disconnect();
    this.#opened?.abort();
    if (this.#account) [this.#outbox, this.draft] = [this.#newOutbox(), new Draft()];
    this.#opened = this.#login = this.#account = this.unread = undefined;
    this.#update({ problem: undefined });
  }

  /** Also drops what was written before anyone was signed in, since the next credentials may be someone else's. */
  clear(): void {
    [this.#outbox, this.draft, this.#lastUser] = [this.#newOutbox(), new Draft(), undefined];
    this.close();
  }

  reconnect(): void {
    this.close();
    this.open();
  }

  signOut(): void {
    const [wasOpen, isGuest] = [this.#opened, this.#account?.isGuest];
    this.clear();
    if (isGuest) this.open();
    else if (wasOpen) this.#fail(new SignedOut());
  }

  /** Shows another of the user's conversations. The one that is left goes on, and so does its outbox. */
  switchTo(sessionId: string): void {
    if (sessionId === this.#sessionId) return;
    this.draft = new Draft();
    this.#show(sessionId);
  }

  /** A guest may be refused a new session, and so keeps the old one on show until they have it. */
  startNew(): Promise<void> {
    const { conversations } = this;
    return this.try(async () => {
      const sessionId = this.#account?.isGuest ? await conversations?.create() : NEW;
      if (sessionId !== undefined && conversations === this.conversations) this.switchTo(sessionId);
    });
  }

  async rename(sessionId: string, title: string): Promise<void> {
    const { conversations } = this;
    await this.#login?.confirm();
    if (conversations === this.conversations) await conversations?.rename(sessionId, title);
  }

  async delete(sessionId: string): Promise<void> {
    const [account, outbox] = [this.#account, this.#outbox];
    await this.#login?.confirm();
    if (!account || account !== this.#account) return;
    await account.conversations?.delete?.(sessionId);
    outbox.take(sessionId);
    forgetDraft(account.store, sessionId);
    if (sessionId === this.#sessionId) this.switchTo(NEW);
    this.unread?.forget(sessionId);
  }

  send(input: RunInput): void {
    const voice = this.#login?.isChecking ? undefined : this.state.voice;
    if (typeof input === "string" && (!input.trim() || voice?.connection?.type(input))) return;
    this.#post({ input });
  }

  /** Sends another version of an entry. With no input, it asks for another answer. */
  replace(replaces: string, input?: RunInput): void {
    this.#post({ replaces, input });
  }

  resend(id: string): Promise<void> {
    const outbox = this.#outbox;
    return this.try(async () => {
      await this.#login?.confirm();
      if (outbox === this.#outbox) outbox.mark(id);
    });
  }

  /** Stops a run, or a message that is still on its way. */
  stop(runId = this.activeId, reason?: string): void {
    if (runId === undefined || (!reason && this.state.stopping.includes(runId))) return;
    if (runId === this.state.voice?.runId) this.state.voice.connection?.leave();
    this.#outbox.stop({ runId, sessionId: this.#sessionId, reason, lastSeq: this.#connection?.lastSeq });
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
    await this.attempt(() => (this.state.voice === voice ? voice.run(options) : undefined));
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
    return this.try(async () => {
      await this.#login?.confirm();
      if (client && client === this.client) await request(client);
    });
  }

  dismiss(): void {
    if (this.state.problem) this.#update({ problem: undefined });
  }

  /** If the request fails, the error is shown. */
  async try(request: () => Promise<unknown> | undefined): Promise<void> {
    const { draft } = this;
    try {
      this.dismiss();
      await request();
    } catch (problem) {
      // A stop or someone else has closed the call first, and its card says so.
      if (draft !== this.draft || (problem instanceof BelayError && problem.code === "call_closed")) return;
      console.error("<belay-chat> could not do that.", problem);
      this.#update({ problem });
    }
  }

  #post(message: Pick<Outgoing, "input" | "replaces">): void {
    this.dismiss();
    this.#outbox.send({ ...message, sessionId: this.#sessionId });
    this.open();
  }

  #enter(account: Account, signal: AbortSignal): void {
    const isSameUser = (this.#lastUser ?? account.id) === account.id;
    const written = isSameUser ? this.#outbox.take(NEW) : [];
    if (!isSameUser) this.draft = new Draft();
    [this.#account, this.#lastUser, this.#outbox] = [account, account.id, this.#newOutbox(account, signal)];
    this.unread = new Unread(account, this.#onChange, signal);
    this.#show(account.sessionId);
    for (const message of written) this.#outbox.send({ ...message, sessionId: account.sessionId });
  }

  #lose(error: unknown): void {
    // What was written since the user left may be the next person's, and must not be sent when the user is back.
    if (this.#account && (error instanceof OtherUser || error instanceof SignedOut))
      forgetAllButStops(this.#account.store);
    // If even the first token was refused, starting again might never end.
    const hasWorked = this.#view.connection !== "connecting";
    this.close();
    if (!(error instanceof OtherUser && hasWorked)) return this.#fail(error);
    this.#lastUser = undefined;
    this.open();
  }

  /** Shows why there is no chat, until the user returns to the page, perhaps from signing in. */
  #fail(error: unknown): void {
    this.#opened = new AbortController();
    onReturn(() => {
      if (!this.#isGuest()) this.#outbox.holdUnconfirmed();
      this.reconnect();
    }, this.#opened.signal);
    this.#applyView({ ...EMPTY, connection: "failed", error });
  }

  #show(sessionId: string): void {
    const account = this.#account;
    if (!account) return;
    this.#disconnect();
    this.#sessionId = sessionId;
    this.draft.keepIn(account.store, sessionId);
    account.conversations?.select(sessionId);
    this.unread?.followAllBut(sessionId);
    this.#outbox.forgetDelivered();
    if (sessionId === NEW) this.#view = { ...EMPTY, connection: "open" };
    else {
      this.#connection = new Connection({ ...account.optionsFor(sessionId), tools: this.#tools }, (view, wasOpen) => {
        this.#applyView(view);
        if (view.connection === "open" && !wasOpen) this.#outbox.flush();
      });
    }
    this.#update({ problem: undefined });
    this.#outbox.flush();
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

  #newOutbox(account?: Account, signal?: AbortSignal): Outbox {
    const listeners = {
      maySend: () => !this.#login?.isChecking,
      onCreated: (sessionId: string) => this.#sessionId === NEW && this.#show(sessionId),
      onStopRefused: (problem: unknown) => this.#update({ problem }),
      onChange: () => this.#update(),
    };
    return new Outbox(listeners, account, signal);
  }

  #update(change?: Pick<ChatState, "problem" | "voice">): void {
    const [view, outbox, sessionId] = [this.#view, this.#outbox, this.#sessionId];
    const { problem, voice } = { ...this.state, ...change };
    const isStalled = view.connection !== "failed" && (this.#login?.isStalled || outbox.isStalled);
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
    this.#onChange();
  }
}
