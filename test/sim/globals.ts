import type { World } from "./world.ts";

/**
 * Runs `play` with the world's clock, timers, ids and collector in place of the real ones. A schedule never yields to the event
 * loop, so no other code meets them.
 */
export async function withFakeGlobals(world: World, play: () => Promise<void>) {
  let ids = 0;
  const restore = [
    swap(Date, { now: () => world.now }),
    swap(globalThis, {
      fetch: world.collector.fetch,
      setTimeout: (run: () => void, ms = 0) => world.current.setTimer(run, world.now + ms),
      clearTimeout: (timer: never) => world.current.timers.delete(timer),
    }),
    swap(crypto, { getRandomValues: (values: Uint16Array) => writeDigits(++ids, values) }),
    swap(console, { log: () => {}, warn: (line: string) => world.trace(() => `    ${line}`) }),
    // Most of a schedule's time would go to the stacks of errors that nobody reads.
    swap(Error, { stackTraceLimit: world.lines ? 10 : 0 }),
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
