/** How long a test waits for something before it fails, saying what it waited for. */
export const WAIT_TIMEOUT_MS = 15_000;

export async function withTimeout<T>(promise: Promise<T>, what: () => string, ms = WAIT_TIMEOUT_MS): Promise<T> {
  const late = Promise.withResolvers<never>();
  const error = new Error();
  const timer = setTimeout(() => late.reject(Object.assign(error, { message: `Gave up waiting for ${what()}` })), ms);
  try {
    return await Promise.race([promise, late.promise]);
  } finally {
    clearTimeout(timer);
  }
}

type Nothing = undefined | null | false;

const pause = () => new Promise((wake) => setTimeout(wake, 2));

/**
 * The first truthy value of `find`. It polls, because under the test runner a promise resumes its waiter in the
 * context that resolved it, where the waiter's own storage and sockets cannot be used.
 */
export async function until<Found>(
  find: () => Found | Nothing | Promise<Found | Nothing>,
  what: string | (() => string) = "a condition",
): Promise<Found> {
  for (const began = performance.now(); performance.now() - began < WAIT_TIMEOUT_MS; await pause()) {
    const found = await find();
    if (found) return found;
  }
  throw new Error(`Gave up waiting for ${typeof what === "string" ? what : what()}`);
}

/** Things in the order they happened. A test and a Durable Object can share one. */
export class Log<T> {
  readonly all: T[] = [];
  readonly #name: string;
  #taken = 0;

  constructor(name: string) {
    this.#name = name;
  }

  push(item: T) {
    this.all.push(item);
  }

  /** The oldest item not yet taken. */
  async next(): Promise<T> {
    const index = this.#taken++;
    await until(() => index < this.all.length, `${this.#name} number ${index + 1}`);
    return this.all[index]!;
  }

  /** As `next`, with no time limit. Once `abandoned` is true it never settles, and lets its object sleep. */
  async take(abandoned = () => false): Promise<T> {
    const index = this.#taken++;
    while (index >= this.all.length) await (abandoned() ? new Promise(() => {}) : pause());
    return this.all[index]!;
  }
}

/** A plain copy of a signal: workerd lets only the object that made a signal read it. */
export class SignalWatch {
  fired: boolean;

  constructor(signal: AbortSignal | undefined) {
    this.fired = signal?.aborted ?? false;
    signal?.addEventListener("abort", () => (this.fired = true));
  }

  async wait(what: string) {
    await until(() => this.fired, what);
  }
}
