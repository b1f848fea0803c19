import { OtherUser, SignedOut } from "./access.ts";
import { type Account, NEW } from "./account.ts";
import { onDeletion } from "./deletions.ts";
import { Draft } from "./draft.ts";
import { Login, onReturn, type SignIn } from "./login.ts";
import { Outbox } from "./outbox.ts";
import { forgetAllButStops } from "./outgoing.ts";
import { Unread } from "./unread.ts";

/** How the element finds out who is at the page. */
export interface Access {
  signIn: SignIn;
  isGuest: () => boolean;
}

/** What a visitor needs of the conversation on show. */
interface Screen {
  show: (sessionId: string) => void;
  /** Leaves the session, while the outbox can still take a stop. */
  disconnect: () => void;
  showFailure: (error: unknown) => void;
  /** Shows why an action failed, or with `undefined`, stops showing that. */
  showProblem: (problem: unknown) => void;
  /** Whether the server has taken the account's token. */
  hasConnected: () => boolean;
  onCreated: (sessionId: string) => void;
  /** A conversation has been deleted, in this tab or another. */
  onDeleted: (sessionId: string) => void;
  onChange: () => void;
  onUnread: () => void;
}

/** The person at the page: their account, and what they have written. None of it passes to the next person. */
export class Visitor {
  account: Account | undefined;
  draft: Draft = new Draft();
  outbox: Outbox;
  /** Present while someone is signed in. */
  unread: Unread | undefined;
  readonly #access: Access;
  readonly #screen: Screen;
  #opened: AbortController | undefined;
  #login: Login | undefined;
  /** What is written while nobody is signed in may be this user's, and so goes to no other. */
  #lastUser: string | undefined;

  constructor(access: Access, screen: Screen) {
    this.#access = access;
    this.#screen = screen;
    this.outbox = this.#newOutbox();
  }

  /** It is not known who is at the page, so nothing may be sent in the account's name. */
  get isChecking(): boolean {
    return !!this.#login?.isChecking;
  }

  get isStalled(): boolean {
    return this.#login?.isStalled || this.outbox.isStalled;
  }

  /** Makes a request once it is known that the same user is still at the page, and drops it if another is. */
  async confirmed(request: () => unknown): Promise<void> {
    const { account } = this;
    await this.#login?.confirm();
    if (account === this.account) await request();
  }

  /** Connects, unless it already has. */
  open(): void {
    if (this.#opened) return;
    const { signal } = (this.#opened = new AbortController());
    this.#login = new Login(
      this.#access.signIn,
      this.#access.isGuest(),
      {
        onAccount: (account) => this.#enter(account, signal),
        onLost: (error) => this.#lose(error),
        onLeaveOrReturn: () => this.outbox.holdUnconfirmed(),
        onChange: () => (this.#screen.onChange(), this.outbox.flush()),
      },
      signal,
    );
    this.#screen.onChange();
  }

  /** Disconnects, and takes the conversation off the screen. It stops nothing on the server but a voice conversation. */
  close(): void {
    this.#screen.disconnect();
    this.#opened?.abort();
    if (this.account) [this.outbox, this.draft] = [this.#newOutbox(), new Draft()];
    this.#opened = this.#login = this.account = this.unread = undefined;
    this.#screen.showProblem(undefined);
  }

  /** Also drops what was written before anyone was signed in, since the next credentials may be someone else's. */
  clear(): void {
    [this.outbox, this.draft, this.#lastUser] = [this.#newOutbox(), new Draft(), undefined];
    this.close();
  }

  reconnect(): void {
    this.close();
    this.open();
  }

  signOut(): void {
    const wasOpen = this.#opened;
    this.clear();
    if (!wasOpen) return;
    if (this.#access.isGuest()) this.open();
    else this.#fail(new SignedOut());
  }

  #enter(account: Account, signal: AbortSignal): void {
    const isSameUser = (this.#lastUser ?? account.id) === account.id;
    const written = isSameUser ? this.outbox.take(NEW) : [];
    if (!isSameUser) this.draft = new Draft();
    [this.account, this.#lastUser, this.outbox] = [account, account.id, this.#newOutbox(account, signal)];
    this.unread = new Unread(account, this.#screen.onUnread, signal);
    onDeletion(account.id, this.#screen.onDeleted, signal);
    this.#screen.show(account.sessionId);
    for (const message of written) this.outbox.send({ ...message, sessionId: account.sessionId });
  }

  #lose(error: unknown): void {
    // What was written since the user left may be the next person's, and must not be sent when the user is back.
    if (this.account && (error instanceof OtherUser || error instanceof SignedOut))
      forgetAllButStops(this.account.store);
    // If even the first token was refused, starting again might never end.
    const hasConnected = this.#screen.hasConnected();
    this.close();
    if (!(error instanceof OtherUser && hasConnected)) return this.#fail(error);
    this.#lastUser = undefined;
    this.open();
  }

  /** Shows why there is no chat, until the user returns to the page, perhaps from signing in. */
  #fail(error: unknown): void {
    this.#opened = new AbortController();
    onReturn(() => {
      if (!this.#access.isGuest()) this.outbox.holdUnconfirmed();
      this.reconnect();
    }, this.#opened.signal);
    this.#screen.showFailure(error);
  }

  #newOutbox(account?: Account, signal?: AbortSignal): Outbox {
    const { onCreated, showProblem: onStopRefused, onChange } = this.#screen;
    return new Outbox({ maySend: () => !this.isChecking, onCreated, onStopRefused, onChange }, account, signal);
  }
}
