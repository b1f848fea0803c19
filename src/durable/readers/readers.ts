import type { State } from "../../core/records.ts";
import { CLOSE, type Frame } from "../../protocol/frames.ts";
import type { Limits } from "../../protocol/limits.ts";
import { type Encoded, type Line, Reader, type Source, type Subscription } from "./reader.ts";

/** Everyone who is listening to the session. */
export class Readers {
  /** Oldest first. */
  readonly #all = new Set<Reader>();
  readonly #waiters = new Set<{ runId: string; wake: () => void }>();
  readonly #source: Source;
  readonly #most: number;

  constructor(state: State, limits: Limits, liveFrames: () => Frame[]) {
    this.#most = limits.readers;
    this.#source = { state, unsentBytes: limits.unsentBytes, liveFrames, closed: (reader) => this.#all.delete(reader) };
  }

  add(line: Line, subscription: Subscription): Reader {
    const reader = new Reader(line, subscription, this.#source);
    const [oldest] = this.#all.add(reader);
    if (this.#all.size > this.#most) oldest?.close(CLOSE.dropped, "The session has too many readers.");
    return reader;
  }

  publish(frame: Frame): void {
    const encoded: Encoded = new Map();
    for (const reader of this.#all) reader.offer(frame, encoded);
    if (frame.type !== "run.ended") return;
    for (const waiter of this.#waiters) if (waiter.runId === frame.runId) waiter.wake();
  }

  /** Resolves when the run ends, or the time is up. */
  runEnded(runId: string, ms: number): Promise<void> {
    return new Promise((resolve) => {
      const wake = (): void => {
        clearTimeout(timer);
        this.#waiters.delete(waiter);
        resolve();
      };
      const waiter = { runId, wake };
      const timer = setTimeout(wake, ms);
      this.#waiters.add(waiter);
      // Held requests are bounded like readers. The oldest gets its answer early.
      const [oldest] = this.#waiters;
      if (this.#waiters.size > this.#most) oldest?.wake();
    });
  }

  /** Closes the readers whose token has expired, and returns when the next one's does. */
  expire(): number {
    let next = Infinity;
    for (const reader of this.#all) {
      const { expiresAt } = reader.grant;
      if (expiresAt !== undefined && !reader.closeIfExpired()) next = Math.min(next, expiresAt);
    }
    return next;
  }
}
