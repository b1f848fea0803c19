import type { Clock } from "../protocol/clock.ts";

/** A clock that stands still until it is moved. */
export class ManualClock implements Clock {
  readonly #timers = new Set<{ at: number; ring: () => void }>();
  #time: number;

  constructor(time: number) {
    this.#time = time;
  }

  readonly now = (): number => this.#time;

  readonly setTimer: Clock["setTimer"] = (ring, ms) => {
    const timer = { at: this.#time + Math.max(ms, 0), ring };
    this.#timers.add(timer);
    return () => void this.#timers.delete(timer);
  };

  /** Moves to the earliest timer that is due by `until`, and rings it. With none, moves to `until` and returns false. */
  ringNext(until: number): boolean {
    const [next] = [...this.#timers].filter(({ at }) => at <= until).sort((a, b) => a.at - b.at);
    this.#time = next?.at ?? until;
    if (!next) return false;
    this.#timers.delete(next);
    next.ring();
    return true;
  }
}
