import type { Changes } from "../../core/change.ts";
import type { State } from "../../core/state.ts";
import { eventView } from "../../core/event-view.ts";
import { CLOSE, type Frame } from "../../protocol/frames.ts";
import type { Limits } from "../../protocol/limits.ts";
import { type Encoded, type FrameSink, Reader, type ReaderSource, sharedBytes, type Subscription } from "./reader.ts";
import { SharedFrames } from "./shared-frames.ts";

/** Everyone who is listening to the session. */
export class Readers {
  /** Oldest first. */
  readonly #all = new Set<Reader>();
  readonly #waiters = new Set<{ runId: string; wake: () => void }>();
  readonly #source: ReaderSource;
  readonly #maxReaders: number;

  constructor(state: State, limits: Limits, framesInProgress: () => Frame[]) {
    this.#maxReaders = limits.readers;
    this.#source = {
      state,
      unsentBytes: limits.unsentBytes,
      shared: new SharedFrames(sharedBytes(limits)),
      framesInProgress,
      closed: (reader) => this.#all.delete(reader),
    };
  }

  add(sink: FrameSink, subscription: Subscription): Reader {
    const reader = new Reader(sink, subscription, this.#source);
    const [oldest] = this.#all.add(reader);
    if (this.#all.size > this.#maxReaders) oldest?.close(CLOSE.dropped, "The session has too many readers.");
    return reader;
  }

  publish(frame: Frame): void {
    const encoded: Encoded = new Map();
    for (const reader of this.#all) reader.push(frame, encoded);
  }

  /** Sends out what a decision has stored and shown. An event is built only if someone is there to read it. */
  publishAll({ frames }: Changes): void {
    for (const frame of frames) {
      if (this.#all.size) this.publish("seq" in frame ? eventView(this.#source.state, frame) : frame);
      if (frame.type !== "run.ended") continue;
      for (const waiter of this.#waiters) if (waiter.runId === frame.runId) waiter.wake();
    }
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
      if (this.#waiters.size > this.#maxReaders) oldest?.wake();
    });
  }

  /** Closes the readers whose token has expired, and returns when the next one's does. */
  expire(): number {
    let next = Infinity;
    for (const reader of this.#all) {
      const { expiresAt } = reader.grant;
      if (!reader.closeIfExpired() && expiresAt !== undefined) next = Math.min(next, expiresAt);
    }
    return next;
  }
}
