// Waits for the work in flight. Users' code may be waiting for I/O or for ever, and only real time can tell which.
import { delay } from "@ai-sdk/provider-utils";
import type { Pending } from "./process.ts";

/** Work that needs no I/O ends within this many microtasks, so a day of polls need not wait for a timer at each. */
const MAX_MICROTASKS = 300;
/** After a piece of work has ended, the next one has begun within this many. */
const QUIET_MICROTASKS = 10;

/** Returns a function that resolves once each piece of work has ended, or has had its `graceMs` in all. */
export function workWaiter(pending: () => Pending[], graceMs: number): () => Promise<void> {
  const waited = new WeakMap<Pending, { ms: number; wasAborted?: boolean }>();

  function waitedFor(piece: Pending): { ms: number } {
    const known = waited.get(piece);
    const wasAborted = piece.signal?.aborted;
    // Work that has been signalled gets its time again, to wind down.
    const entry = known && known.wasAborted === wasAborted ? known : { ms: 0, wasAborted };
    waited.set(piece, entry);
    return entry;
  }
  const awaited = (): { ms: number }[] =>
    pending()
      .map(waitedFor)
      .filter(({ ms }) => ms < graceMs);

  return async () => {
    for (;;) {
      for (let turn = 0, quiet = 0; turn < MAX_MICROTASKS; turn++) {
        await Promise.resolve();
        quiet = awaited().length ? 0 : quiet + 1;
        if (quiet === QUIET_MICROTASKS) return;
      }
      // Counting timers, and not reading the time, gives a busy machine longer.
      for (const entry of awaited()) entry.ms++;
      await delay(1);
    }
  };
}
