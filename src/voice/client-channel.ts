import type { LiveCommand, LiveSignal } from "../protocol/live.ts";

/** What a live run's user sends: audio, a command, or the fact that they have come back. */
export type FromUser = ArrayBuffer | Exclude<LiveCommand, { type: "end" }> | { type: "joined" };
export type ToUser = Uint8Array | LiveSignal;

const MAX_HELD = 20;

/** The user's end of a live run. Their socket and the provider's come and go apart from each other. */
export class ClientChannel {
  /** When the user was last there, or nothing while they are. */
  awaySince: number | undefined = Date.now();
  /** Counted across connections, so that a late `played` is never taken for a newer speech's. */
  speeches = 0;
  #user?: { send: (message: ToUser) => void; close: () => void };
  #listener?: (message: FromUser) => void;
  #held: FromUser[] = [];

  /** Takes the place of an earlier socket. Returns what to call when this one has gone. */
  attach(send: (message: ToUser) => void, close: () => void): () => void {
    const earlier = this.#user;
    const user = { send, close };
    this.#user = user;
    this.awaySince = undefined;
    earlier?.close();
    this.#listener?.({ type: "joined" });
    return () => {
      if (this.#user !== user) return;
      this.#user = undefined;
      this.awaySince = Date.now();
    };
  }

  play(message: ToUser): void {
    this.#user?.send(message);
  }

  /** While the line is down, typed words wait and audio is dropped. False if there is no room to wait. */
  speak(message: FromUser): boolean {
    if (this.#listener) this.#listener(message);
    else if (this.#held.length >= MAX_HELD) return false;
    else if ("type" in message && message.type === "text") this.#held.push(message);
    return true;
  }

  listen(listener: (message: FromUser) => void, signal: AbortSignal): void {
    this.#listener = listener;
    signal.addEventListener("abort", () => (this.#listener = undefined));
    for (const message of this.#held.splice(0)) listener(message);
  }
}
