import type { ConnectionContext } from "./context.ts";

/** A connection that ends sooner, with no reply, has failed. Otherwise a provider could have us connect for ever. */
const MIN_LIFE_MS = 60_000;

/** A provider keeps a connection for a limited time, and may say when that is nearly up. */
export class Expiry {
  /** The provider has said that it will soon hang up. */
  isNear = false;
  readonly #connection: ConnectionContext;
  readonly #openedAt = Date.now();
  readonly #roundsBefore: number;

  constructor(connection: ConnectionContext) {
    this.#connection = connection;
    this.#roundsBefore = connection.run.rounds;
  }

  /** Ends the connection, so that a new one is opened. */
  leave(): void {
    const { ctx, end, fail } = this.#connection;
    const hasReplied = ctx.state.head.active?.rounds !== this.#roundsBefore;
    if (hasReplied || Date.now() - this.#openedAt >= MIN_LIFE_MS) end({ kind: "expired" });
    else fail("The provider's connection expired as soon as it had opened.");
  }
}
