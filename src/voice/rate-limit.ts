import { backoffMs } from "../core/retry.ts";
import { messageOf } from "../protocol/errors.ts";
import { clip } from "../protocol/json.ts";
import type { ConnectionContext } from "./context.ts";
import { MAX_WAIT_MS, retryAfterOf } from "./failures.ts";

/** The most waits in a row that bring no reply. */
const MAX_WAITS = 5;

/** Waits out a rate limit on the open socket. A new connection would meet the same limit, and lose the audio so far. */
export class RateLimit {
  /** When the wait in progress ends. */
  endsAt?: number;
  readonly #connection: ConnectionContext;
  readonly #ended: () => void;
  #waits = 0;
  #timer?: ReturnType<typeof setTimeout>;

  constructor(connection: ConnectionContext, ended: () => void) {
    this.#connection = connection;
    this.#ended = ended;
    connection.signal.addEventListener("abort", () => this.#stopWaiting());
  }

  reached(error: unknown): void {
    // The provider starts a reply whenever the user speaks, and those that fail during a wait are no tries of ours.
    if (this.endsAt === undefined) this.#waits++;
    const ms = retryAfterOf(error) ?? backoffMs(this.#waits);
    if (ms > MAX_WAIT_MS || this.#waits > MAX_WAITS) {
      return this.#connection.end({ kind: "dropped", message: clip(messageOf(error), 2000), fatal: true });
    }
    this.#stopWaiting();
    this.endsAt = Date.now() + ms;
    this.#timer = setTimeout(() => {
      this.#stopWaiting();
      this.#ended();
    }, ms);
  }

  /** A reply has got through. */
  lifted(): void {
    this.#waits = 0;
    this.#stopWaiting();
  }

  #stopWaiting(): void {
    clearTimeout(this.#timer ?? null);
    this.endsAt = undefined;
  }
}
