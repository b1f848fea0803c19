/** Where a session reads the time and sets its timeouts. The testing kit has one that a test moves. */
export interface Clock {
  now: () => number;
  /** Calls `ring` after `ms`. Returns a function that cancels that. */
  setTimer: (ring: () => void, ms: number) => () => void;
}

/** A longer delay overflows, and fires at once. */
const MAX_DELAY_MS = 2 ** 31 - 1;

export const SYSTEM_CLOCK: Clock = {
  now: () => Date.now(),
  setTimer(ring, ms) {
    const timer = setTimeout(ring, Math.min(ms, MAX_DELAY_MS));
    return () => clearTimeout(timer);
  },
};

export function sleep(clock: Clock, ms: number): Promise<void> {
  return new Promise((resolve) => clock.setTimer(resolve, ms));
}
