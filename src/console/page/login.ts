// Who is signed in. A token lasts as long as its tab, and is handed to the console's other tabs when they open.
import { createToken } from "../../client/index.ts";
import type { Scope } from "../../protocol/tokens.ts";
import { explain } from "./format.ts";
import { API_URL, BASE_PATH, SIGN_OUT_URL } from "./options.ts";
import { isRefusal, type Staff, staffWith } from "./staff.ts";

export interface SignedOut {
  status: "signed_out";
  notice?: string;
  /** Whether the app's own login, or a stored token, may work on another try. */
  mayResume?: boolean;
}
type LoginState = { status: "checking" } | { status: "signed_in"; staff: Staff } | SignedOut;
type TabMessage =
  | { type: "opened"; tab: number }
  | { type: "signed_out" }
  | { type: "token"; token: string; forTab: number };

const NAME = `belay-console:${BASE_PATH}`;
/** Stored in place of a token, so that a reload does not sign the app's login straight back in. */
const SIGNED_OUT = "signed out";
/** A random mark that each sign-out changes, for the tabs that show another page or are asleep, and so hear nothing. */
const LAST_SIGN_OUT = `${NAME}:last-sign-out`;
const SCOPES: Scope[] = ["read", "send", "stop", "respond", "approve", "inspect", "delete", "operate"];
const TTL_SECONDS = 8 * 3600;
const CHECK_MS = 30_000;

export class Login {
  readonly #listeners = new Set<() => void>();
  readonly #tabs = new BroadcastChannel(NAME);
  /** Every tab hears each message, and this tells which tab a token is meant for. */
  readonly #tabId = Math.random();
  #state: LoginState = { status: "checking" };
  #nextCheck?: number;

  constructor() {
    this.#tabs.addEventListener("message", ({ data }) => this.#receive(data as TabMessage));
    addEventListener("focus", () => void this.check());
    document.addEventListener("visibilitychange", () => document.hidden || void this.check());
    if (storedToken() && read("sessionStorage", LAST_SIGN_OUT) !== read("localStorage", LAST_SIGN_OUT)) store("");
    if (stored() === SIGNED_OUT) this.#state = { status: "signed_out", mayResume: true };
    else void this.resume();
  }

  readonly getSnapshot = (): LoginState => this.#state;

  readonly subscribe = (listener: () => void): (() => void) => {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  };

  async signInWithToken(token: string): Promise<void> {
    this.#signIn(await staffWith(token));
  }

  /** The key is used for this one request, and is kept nowhere. */
  async signInWithKey(apiKey: string, tenant: string, subject: string): Promise<void> {
    const body = { tenant, subject, scopes: SCOPES, ttlSeconds: TTL_SECONDS };
    await this.signInWithToken((await createToken({ url: API_URL, apiKey }, body)).token);
  }

  /** Signs in with this tab's token, or else the app's own login, or else the token of another tab. */
  async resume(): Promise<void> {
    const token = storedToken();
    const before = this.#state;
    try {
      const staff = await staffWith(token);
      if (this.#state === before) this.#signIn(staff);
    } catch (error) {
      if (this.#state !== before) return;
      if (!isRefusal(error)) return this.#set({ status: "signed_out", notice: explain(error), mayResume: true });
      const notice = token ? "Your sign-in has expired. Sign in again." : error.status === 403 ? error.message : "";
      this.#signOut({ notice });
      // A tab whose sign-in has expired must not go on as whoever is signed in elsewhere.
      if (!token) this.#send({ type: "opened", tab: this.#tabId });
    }
  }

  /** Asks the server whether the sign-in still holds, and with which scopes. */
  async check(): Promise<void> {
    const before = this.#state;
    if (before.status !== "signed_in") return;
    const staff = await staffWith(before.staff.token).catch((error: unknown) => !isRefusal(error) && before.staff);
    if (this.#state !== before) return;
    if (!staff) return this.#signOut({ notice: "Your sign-in has expired. Sign in again." });
    // A login may move its expiry on with every request, which must not reload the screen.
    const [old, now] = [before.staff, staff].map((each) => JSON.stringify({ ...each, expiresAt: "" }));
    if (old === now) this.#checkLater(staff);
    else this.#signIn(staff);
  }

  /** Throws unless this person is still signed in. A token is always one person's, but the app's login can change. */
  async confirm({ token, tenant, subject }: Staff): Promise<void> {
    if (token) return;
    await this.check();
    const staff = this.#state.status === "signed_in" ? this.#state.staff : undefined;
    if (staff?.tenant !== tenant || staff.subject !== subject) throw new Error("You are no longer signed in.");
  }

  signOut(): void {
    const byApp = this.#state.status === "signed_in" && !this.#state.staff.token;
    write("localStorage", LAST_SIGN_OUT, String(Math.random()));
    this.#send({ type: "signed_out" });
    this.#leave();
    if (!byApp || !SIGN_OUT_URL) return;
    store("");
    location.assign(SIGN_OUT_URL);
  }

  /** A tab that is still checking its token, or could not reach the server, gives the token up too. */
  #leave(): void {
    const state = this.#state;
    const token = state.status === "signed_in" ? state.staff.token : storedToken();
    const byApp = !token && (state.status !== "signed_out" || !!state.mayResume);
    this.#signOut({ notice: "You have signed out.", mayResume: byApp }, byApp ? SIGNED_OUT : "");
  }

  #receive(message: TabMessage): void {
    const state = this.#state;
    if (message.type === "signed_out") this.#leave();
    if (message.type === "opened" && state.status === "signed_in" && state.staff.token)
      this.#send({ type: "token", token: state.staff.token, forTab: message.tab });
    if (message.type === "token" && message.forTab === this.#tabId && state.status === "signed_out")
      void this.#adopt(message.token);
  }

  /** Takes another tab's token, unless someone signs in or out while it is being checked. */
  async #adopt(token: string): Promise<void> {
    const before = this.#state;
    const staff = await staffWith(token).catch(() => undefined);
    if (staff && this.#state === before) this.#signIn(staff);
  }

  #send(message: TabMessage): void {
    this.#tabs.postMessage(message);
  }

  #signIn(staff: Staff): void {
    store(staff.token);
    this.#checkLater(staff);
    this.#set({ status: "signed_in", staff });
  }

  #signOut(how: Omit<SignedOut, "status">, mark = ""): void {
    store(mark);
    clearTimeout(this.#nextCheck);
    this.#set({ status: "signed_out", ...how });
  }

  /** The server's clock decides when a token has expired, so this one only says when to ask. */
  #checkLater({ expiresAt }: Staff): void {
    const left = expiresAt ? Date.parse(expiresAt) - Date.now() : Infinity;
    clearTimeout(this.#nextCheck);
    this.#nextCheck = setTimeout(() => void this.check(), Math.min(Math.max(left, 2000), CHECK_MS));
  }

  #set(state: LoginState): void {
    this.#state = state;
    for (const listener of this.#listeners) listener();
  }
}

function stored(): string {
  return read("sessionStorage", NAME);
}

function storedToken(): string {
  return stored() === SIGNED_OUT ? "" : stored();
}

function store(value: string): void {
  write("sessionStorage", NAME, value);
  write("sessionStorage", LAST_SIGN_OUT, value && read("localStorage", LAST_SIGN_OUT));
}

type Area = "sessionStorage" | "localStorage";

function read(area: Area, key: string): string {
  try {
    return window[area].getItem(key) ?? "";
  } catch {
    return "";
  }
}

function write(area: Area, key: string, value: string): void {
  try {
    if (value) window[area].setItem(key, value);
    else window[area].removeItem(key);
  } catch {
    // With storage blocked, the sign-in lasts as long as the page.
  }
}
