import { isTransient } from "../../client/errors.ts";
import { backoff, pause } from "../../client/pause.ts";
import type { Account } from "./account.ts";
import { UNCONFIRMED } from "./outgoing.ts";

/** `onError` is for a later failure to renew the account's token. */
export type SignIn = (onError: (error: unknown) => void) => Promise<Account>;

interface Listeners {
  onAccount: (account: Account) => void;
  /** Signing in has failed for good, or the account is no longer that of the person at the page. */
  onLost: (error: unknown) => void;
  /** Someone has left the page or come to it, so no answer from now on can say who wrote an unconfirmed message. */
  onLeaveOrReturn: () => void;
  onChange: () => void;
}

/** An answer that takes longer than this is shown as trouble, though it is still waited for. */
const SLOW_MS = 5000;

/** Finds out who is signed in, and checks again whenever someone returns to the page. */
export class Login {
  /** It is not known who is at the page, so nothing may be sent in the account's name. */
  isChecking = false;
  /** The answer is slow to come, or is being asked for again. */
  isStalled = false;
  readonly #listeners: Listeners;
  readonly #signal: AbortSignal;
  #account: Account | undefined;
  #checked: Promise<void> | undefined;
  #isAway = document.hidden;
  #leaves = 0;
  #returnedAt: number | undefined;
  /** Someone has come to the page since the request began, so its answer may be about the person before them. */
  #isOutdated = false;

  constructor(signIn: SignIn, isGuest: boolean, listeners: Listeners, signal: AbortSignal) {
    this.#listeners = listeners;
    this.#signal = signal;
    if (!isGuest) {
      onLeave(() => this.#onLeave(), signal);
      onReturn(() => this.#onReturn(), signal);
    }
    void this.#ask(async () => {
      const account = await signIn((error) => this.#fail(error));
      if (!signal.aborted && !this.#isOutdated) listeners.onAccount((this.#account = account));
    });
  }

  /** Waits a little for a check that is under way, and throws unless it is answered before the person leaves. */
  async confirm(): Promise<void> {
    const leaves = this.#leaves;
    if (this.isChecking) await Promise.race([this.#checked, pause(SLOW_MS)]);
    if (this.isChecking || leaves !== this.#leaves) throw new Error("The site has not said who is signed in.");
  }

  #onLeave(): void {
    this.#isAway = true;
    this.#leaves++;
    this.#listeners.onLeaveOrReturn();
  }

  #onReturn(): void {
    const { check, store } = this.#account ?? {};
    this.#listeners.onLeaveOrReturn();
    this.#isOutdated ||= this.#isAway;
    this.#isAway = false;
    // The mark outlasts the page, so that the next one can finish a check that got no answer.
    store?.set(UNCONFIRMED, (this.#returnedAt = Date.now()));
    if (check && !this.isChecking) this.#checked = this.#ask(check);
  }

  async #ask(request: () => Promise<unknown>): Promise<void> {
    const signal = this.#signal;
    const stall = (): void => this.#set({ isStalled: true });
    const timer = setTimeout(stall, SLOW_MS);
    this.isChecking = true;
    for (let failures = 0; !signal.aborted; failures++) {
      try {
        this.#isOutdated = false;
        await request();
        if (!this.#isOutdated) break;
      } catch (error) {
        if (this.#fail(error)) break;
        stall();
        await pause(backoff(failures), signal);
      }
    }
    clearTimeout(timer);
    // A mark with another time is that of another tab, which is still asking.
    const store = this.#account?.store;
    if (!signal.aborted && store?.get(UNCONFIRMED) === this.#returnedAt) store?.delete(UNCONFIRMED);
    this.#set({ isChecking: false, isStalled: false });
  }

  /** Reports the error and returns true, unless asking again may help. */
  #fail(error: unknown): boolean {
    // `fetch` throws a TypeError while the network is down.
    if (isTransient(error) || error instanceof TypeError) return false;
    if (!this.#signal.aborted) this.#listeners.onLost(error);
    return true;
  }

  #set(change: Partial<Login>): void {
    Object.assign(this, change);
    if (!this.#signal.aborted) this.#listeners.onChange();
  }
}

/** Calls the listener when the user comes back from another tab or window. */
export function onReturn(listener: () => void, signal: AbortSignal): void {
  document.addEventListener("visibilitychange", () => document.hidden || listener(), { signal });
  addEventListener("focus", listener, { signal });
}

function onLeave(listener: () => void, signal: AbortSignal): void {
  document.addEventListener("visibilitychange", () => document.hidden && listener(), { signal });
  addEventListener("blur", listener, { signal });
}
