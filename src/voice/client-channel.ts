import type { LiveCommand, LiveSignal } from "../protocol/live.ts";

/** Audio, a command, or the fact that a client has joined or is about to have its text stored. */
export type FromClient =
  | ArrayBuffer
  | Exclude<LiveCommand, { type: "end" }>
  | { type: "joined" }
  | { type: "interrupt" };
export type ToClient = Uint8Array | LiveSignal;

interface Client {
  send: (message: ToClient) => void;
  /** Another client has taken this one's place. */
  replaced: () => void;
}

/** Carries messages between the client and the provider connection, each of which can be absent for a time. */
export class ClientChannel {
  /** Counted across connections, so that a late `played` is never taken for a newer speech's. */
  speechCount = 0;
  readonly #presenceChanged: () => void;
  #client?: Client;
  #listener?: (message: FromClient) => void;
  #waiting: Extract<LiveCommand, { type: "text" }>[] = [];

  constructor(presenceChanged: () => void) {
    this.#presenceChanged = presenceChanged;
  }

  get isPresent(): boolean {
    return this.#client !== undefined;
  }

  /** The client takes the place of an earlier one, until `closed` fires. */
  attach(client: Client, closed: AbortSignal): void {
    if (closed.aborted) return;
    const earlier = this.#client;
    this.#client = client;
    closed.addEventListener("abort", () => {
      if (this.#client !== client) return;
      this.#client = undefined;
      this.#presenceChanged();
    });
    earlier?.replaced();
    this.#presenceChanged();
    this.#listener?.({ type: "joined" });
  }

  send(message: ToClient): void {
    this.#client?.send(message);
  }

  get hasWaitingText(): boolean {
    return this.#waiting.length > 0;
  }

  /** With no provider connection, audio is dropped. Text has been stored by now, and waits for the next one. */
  receive(message: FromClient): void {
    if (this.#listener) this.#listener(message);
    else if ("type" in message && message.type === "text") this.#waiting.push(message);
  }

  /** Call it when a connection reads the stored history, so that no text reaches the provider twice. */
  dropWaitingText(isInHistory: (text: string) => boolean): void {
    this.#waiting = this.#waiting.filter(({ text }) => !isInHistory(text));
  }

  /** Passes the client's messages to a provider connection until the signal fires, those that waited first. */
  listen(listener: (message: FromClient) => void, signal: AbortSignal): void {
    this.#listener = listener;
    signal.addEventListener("abort", () => (this.#listener = undefined));
    for (const message of this.#waiting.splice(0)) listener(message);
  }
}
