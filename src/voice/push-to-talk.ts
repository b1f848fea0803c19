import { BYTES_PER_MS } from "../protocol/live.ts";
import type { ConnectionContext } from "./context.ts";
import { ACTIVITY_END, ACTIVITY_START, isGoogle } from "./google.ts";
import type { ProviderSocket } from "./provider-socket.ts";

const PAUSE_MS = 1000;
/** OpenAI refuses to commit less audio than this. */
const MIN_COMMIT_MS = 100;

interface Listener {
  began: () => void;
  /** `isHeard` is false if the turn was too short to answer. */
  ended: (isHeard: boolean) => void;
}

/** With turn detection off, the user's turn lasts from the first audio until a `commit`, or until the audio pauses. */
export class PushToTalk {
  readonly #connection: ConnectionContext;
  readonly #socket: ProviderSocket;
  readonly #listener: Listener;
  #turn?: { ms: number; pause: ReturnType<typeof setTimeout> };

  constructor(connection: ConnectionContext, socket: ProviderSocket, listener: Listener) {
    this.#connection = connection;
    this.#socket = socket;
    this.#listener = listener;
    connection.signal.addEventListener("abort", () => clearTimeout(this.#turn?.pause ?? null));
  }

  /** Call it before the audio is sent. */
  hear({ byteLength }: ArrayBuffer): void {
    if (this.#turn) {
      clearTimeout(this.#turn.pause);
    } else {
      this.#listener.began();
      this.#mark(ACTIVITY_START);
    }
    const ms = byteLength / BYTES_PER_MS;
    // The next piece takes about as long to record as this one did.
    const pauseMs = ms + (this.#connection.config.turnDetection?.silenceDurationMs ?? PAUSE_MS);
    this.#turn = { ms: (this.#turn?.ms ?? 0) + ms, pause: setTimeout(() => this.commit(), pauseMs) };
  }

  commit(): void {
    if (!this.#turn) return;
    const isHeard = this.#turn.ms >= MIN_COMMIT_MS;
    clearTimeout(this.#turn.pause);
    this.#turn = undefined;
    if (isGoogle(this.#connection.model)) this.#mark(ACTIVITY_END);
    else this.#socket.send({ type: isHeard ? "input-audio-commit" : "input-audio-clear" });
    this.#listener.ended(isHeard);
  }

  /** Sends text as a turn of its own. */
  asTurn(send: () => void): void {
    this.commit();
    this.#mark(ACTIVITY_START);
    send();
    this.#mark(ACTIVITY_END);
  }

  #mark(activity: object): void {
    if (isGoogle(this.#connection.model)) this.#socket.sendRaw(activity);
  }
}
