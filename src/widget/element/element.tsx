import { render } from "preact";
import type { Client, ClientTools, View } from "../../client/index.ts";
import { type CredentialSource, credentialsFrom, signIn } from "./access.ts";
import type { Account } from "./account.ts";
import { type Card, type Setup, SetupContext } from "./context.ts";
import { Conversation } from "./conversation.ts";
import { BASE_URL } from "./base-url.ts";
import { joinAsGuest } from "./guest.ts";
import { Frame } from "./frame.tsx";
import { Launcher } from "./launcher.tsx";
import { followHistory, saveOpen, wasOpen } from "./open-state.ts";
import { hasUndelivered } from "./outgoing.ts";
import { Panel } from "./panel.tsx";
import { onSignOut, signOutEverywhere } from "./sign-out.ts";
import { TEXTS, type Texts } from "./texts.ts";
import { hasRecentChat } from "./unread.ts";

/** The style sheets, put here by the build. */
declare const STYLES: string;

// A constructed sheet, unlike a <style>, needs no exception in a page's content security policy.
const sheet = new CSSStyleSheet();
sheet.replaceSync(STYLES);

const ACCESS_ATTRIBUTES = ["url", "session-id", "token-url"];
const DISPLAY_ATTRIBUTES = [
  "launcher",
  "open",
  "heading",
  "greeting",
  "image-origins",
  "can-approve",
  "voice",
  "attachments",
  "texts",
  "suggestions",
];

/** The properties that a page can set on the element, even before this script has loaded. */
interface Settings {
  /**
   * Replaces any of the texts that the widget shows or speaks.
   * @default The English texts
   */
  texts?: Partial<Texts>;
  /**
   * Prompts that an empty chat shows as buttons.
   * @default []
   */
  suggestions?: string[];
  /**
   * Handlers for the agent's tools that run in the browser, by tool name.
   * @default {}
   */
  tools?: ClientTools;
  /**
   * Functions that draw the body of a tool's card, by tool name.
   * @default {}
   */
  cards?: Record<string, Card>;
  /** Returns the session's id and a token. It takes precedence over the `token-url` and `session-id` attributes. */
  credentials?: CredentialSource;
}

/** The `<belay-chat>` element. It fires `belay-ready` when it enters the page, and `belay-change` whenever its view changes. */
export class BelayChat extends HTMLElement {
  static readonly observedAttributes: string[] = [...ACCESS_ATTRIBUTES, "token", ...DISPLAY_ATTRIBUTES];

  readonly #root = this.attachShadow({ mode: "open" });
  readonly #conversation = new Conversation(
    { signIn: (onError) => this.#signIn(onError), isGuest: () => !this.#credentials },
    () => this.#changed(),
  );
  readonly #visitor = this.#conversation.visitor;
  readonly #settings: Settings = {};
  #setup: Setup | undefined;
  #frame = 0;
  #inPage: AbortController | undefined;

  constructor() {
    super();
    this.#root.adoptedStyleSheets = [sheet];
    for (const name of ["texts", "suggestions", "tools", "cards", "credentials"] as const) {
      // A page may have set the property before this script loaded.
      Object.assign(this.#settings, { [name]: (this as Settings)[name] });
      Object.defineProperty(this, name, {
        get: () => this.#settings[name],
        set: (value: unknown) => {
          Object.assign(this.#settings, { [name]: value });
          if (name === "credentials") this.#visitor.clear();
          if (name === "tools") this.#conversation.setTools(this.#settings.tools ?? {});
          this.#reconfigure();
        },
      });
    }
  }

  /** The session's client, once there is a session. */
  get client(): Client | undefined {
    return this.#conversation.client;
  }

  /** The session's runs and the state of the connection, as the widget shows them. */
  get view(): View {
    return this.#conversation.state;
  }

  /** Sends a message, as if the user had typed it. */
  send(text: string): void {
    this.#conversation.send(text);
  }

  /** Stops the active run, as the Stop button does. */
  stop(): void {
    this.#conversation.stop();
  }

  /** Clears the chat in every tab, and erases what the browser keeps of it. Call it once your own logout is done. */
  signOut(): void {
    signOutEverywhere(this.#url);
  }

  /** Focuses the text field; on a touch screen only the panel, as the keyboard would cover the reply. */
  override focus(): void {
    const target = matchMedia("(pointer: coarse)").matches ? ".panel" : "textarea";
    this.#root.querySelector<HTMLElement>(target)?.focus({ preventScroll: true });
  }

  connectedCallback(): void {
    const { signal } = (this.#inPage = new AbortController());
    onSignOut((url) => this.#onSignOut(url), signal);
    addEventListener("pagehide", () => this.#onPageHide(), { signal });
    addEventListener("pageshow", () => this.#reconfigure(), { signal });
    addEventListener("beforeunload", (event) => this.#visitor.outbox.wouldLose && event.preventDefault(), { signal });
    document.addEventListener("visibilitychange", () => this.#render(), { signal });
    followHistory(this, (open) => this.#toggle(open), signal);
    if (this.hasAttribute("launcher") && (this.hasAttribute("open") || wasOpen())) {
      this.toggleAttribute("open", true);
      saveOpen(true);
    }
    this.dispatchEvent(new Event("belay-ready", { bubbles: true }));
    this.#reconfigure();
  }

  disconnectedCallback(): void {
    this.#inPage?.abort();
    this.#visitor.close();
    // Rendering again makes a full-screen panel release the keyboard focus.
    this.#render();
  }

  attributeChangedCallback(name: string, before: string | null, after: string | null): void {
    if (before === after) return;
    // A new token for the same session is picked up when the old one expires, unless that has happened already.
    if (name === "token" && this.view.connection === "failed") this.#visitor.close();
    if (name === "open" && this.isConnected && this.hasAttribute("launcher")) saveOpen(after !== null);
    if (ACCESS_ATTRIBUTES.includes(name)) this.#visitor.clear();
    this.#reconfigure();
  }

  get #url(): string {
    return new URL(this.getAttribute("url") ?? BASE_URL, document.baseURI).href.replace(/\/$/, "");
  }

  /** `undefined` for a guest. */
  get #credentials(): CredentialSource | undefined {
    const tokenUrl = this.getAttribute("token-url");
    const sessionId = this.getAttribute("session-id");
    if (this.#settings.credentials) return this.#settings.credentials;
    if (tokenUrl) return credentialsFrom(tokenUrl);
    return sessionId === null ? undefined : () => ({ sessionId, token: this.getAttribute("token") ?? "" });
  }

  #signIn(onError: (error: unknown) => void): Promise<Account> {
    const source = this.#credentials;
    return source ? signIn(this.#url, source, onError) : joinAsGuest(this.#url);
  }

  #onSignOut(url: string): void {
    if (url !== this.#url) return;
    this.removeAttribute("token");
    this.#visitor.signOut();
    this.#render();
  }

  /** The browser may keep the page, and show it to whoever presses Back. */
  #onPageHide(): void {
    this.#visitor.close();
    this.#render();
  }

  /** Waits for the script that is running, so that a page can set several things before any request is made. */
  #reconfigure(): void {
    this.#setup = undefined;
    queueMicrotask(() => {
      if (!this.isConnected) return;
      // A launcher that nobody opens costs no request, and one that is shut must not go on listening.
      if (!this.hasAttribute("launcher") || this.hasAttribute("open")) this.#visitor.open();
      else this.#conversation.hangUp();
      if (hasUndelivered(this.#url) || hasRecentChat(this.#url)) this.#visitor.open();
      this.#render();
    });
  }

  #changed(): void {
    this.dispatchEvent(new CustomEvent("belay-change", { detail: this.view }));
    if (this.#frame) return;
    this.#frame = requestAnimationFrame(() => {
      this.#frame = 0;
      this.#render();
    });
  }

  #toggle(open: boolean): void {
    this.toggleAttribute("open", open);
    this.#render();
    if (open) this.focus();
    else this.#root.querySelector<HTMLElement>(".launcher")?.focus();
  }

  /** An attribute that holds JSON, for a page that has only the script's tag. */
  #json<Value>(name: "texts" | "suggestions"): Value | undefined {
    try {
      const value = JSON.parse(this.getAttribute(name) ?? "null") as Value | null;
      if (value === null || (typeof value === "object" && Array.isArray(value) === (name === "suggestions")))
        return value ?? undefined;
    } catch {
      // Reported below.
    }
    console.error(`<belay-chat> needs a JSON ${name === "texts" ? "object" : "array"} in its ${name} attribute.`);
    return undefined;
  }

  #readSetup(): Setup {
    const texts = { ...TEXTS, ...this.#json<Texts>("texts"), ...this.#settings.texts };
    for (const name of ["heading", "greeting"] as const) texts[name] = this.getAttribute(name) ?? texts[name];
    return {
      conversation: this.#conversation,
      host: this,
      texts,
      suggestions: this.#settings.suggestions ?? this.#json<string[]>("suggestions") ?? [],
      cards: this.#settings.cards ?? {},
      canAttach: this.getAttribute("attachments") !== "off",
      imageOrigins: this.getAttribute("image-origins")?.split(/[\s,]+/) ?? [],
      canApprove: this.hasAttribute("can-approve"),
      refocus: () => this.focus(),
    };
  }

  #render(): void {
    const setup = (this.#setup ??= this.#readSetup());
    const hasLauncher = this.hasAttribute("launcher");
    const isOpen = this.hasAttribute("open");
    const { state } = this.#conversation;
    const { unread } = this.#visitor;
    if ((isOpen || !hasLauncher) && !document.hidden) unread?.markSeen(state);
    const unreadCount = unread && !isOpen ? unread.count(state.sessionId, state) + unread.elsewhere : 0;
    render(
      <SetupContext.Provider value={setup}>
        <Frame host={this} hasLauncher={hasLauncher} isOpen={isOpen} connectionKey={this.#inPage}>
          <Panel
            state={state}
            suggestions={setup.suggestions}
            hasVoice={this.hasAttribute("voice")}
            isLaunched={hasLauncher && isOpen && this.isConnected}
            onClose={hasLauncher ? () => this.#toggle(false) : undefined}
          />
          {hasLauncher && <Launcher isOpen={isOpen} unread={unreadCount} onClick={() => this.#toggle(!isOpen)} />}
        </Frame>
      </SetupContext.Provider>,
      this.#root,
    );
  }
}
