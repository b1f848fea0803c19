import type { Simulation } from "./simulation.ts";

/**
 * Runs `play` with the simulation's clock, timers and ids, and this `fetch`, in place of the real ones. A schedule never yields to the event
 * loop, so no other code meets them.
 */
export async function withFakeGlobals(sim: Simulation, fetch: unknown, play: () => Promise<void>) {
  let ids = 0;
  const restore = [
    swap(Date, { now: () => sim.now }),
    swap(globalThis, {
      fetch,
      setTimeout: (run: () => void, ms = 0) => sim.current.setTimer(run, sim.now + ms),
      clearTimeout: (timer: never) => sim.current.timers.delete(timer),
    }),
    swap(crypto, { getRandomValues: (values: Uint16Array) => writeDigits(++ids, values) }),
    swap(console, { log: () => {}, warn: (line: string) => sim.trace(() => `    ${line}`) }),
    // Most of a schedule's time would go to the stacks of errors that nobody reads.
    swap(Error, { stackTraceLimit: sim.lines ? 10 : 0 }),
  ];
  try {
    await play();
  } finally {
    for (const undo of restore) undo();
  }
}

/** Resolves once every promise that can settle has. */
export function settled() {
  return new Promise<void>((resolve) => queueMicrotask(() => process.nextTick(resolve)));
}

/** An id reads as a row of A's and then its number, which a trace shortens to `#7`. */
export function shortIds(line: string) {
  return line.replaceAll(/A{5,}(?=\d)/g, "#");
}

function writeDigits(number: number, values: Uint16Array) {
  const ZERO = 52;
  for (let at = values.length - 1, rest = number; rest; at--, rest = Math.floor(rest / 10))
    values[at] = ZERO + (rest % 10);
  return values;
}

function swap(target: object, fakes: Record<string, unknown>) {
  const real = Object.fromEntries(Object.keys(fakes).map((name) => [name, Reflect.get(target, name)]));
  Object.assign(target, fakes);
  return () => Object.assign(target, real);
}
