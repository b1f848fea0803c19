/**
 * JSON values under one prefix of `localStorage`. What the browser will not take, because storage is full or blocked,
 * lasts as long as the page. So does everything in a store that has no prefix.
 */
export class Store {
  readonly #prefix: string | undefined;
  readonly #memory = new Map<string, unknown>();

  constructor(prefix?: string) {
    this.#prefix = prefix;
  }

  get<Value>(key: string): Value | undefined {
    if (this.#memory.has(key)) return this.#memory.get(key) as Value;
    return this.#use((prefix) => (JSON.parse(localStorage.getItem(prefix + key) ?? "null") as Value) ?? undefined);
  }

  /** If the value does not fit, the next page load finds `smaller` in its place. */
  set<Value>(key: string, value: Value, smaller?: Value): void {
    const write = (what: Value): true | undefined =>
      this.#use((prefix) => (localStorage.setItem(prefix + key, JSON.stringify(what)), true));
    this.#memory.delete(key);
    if (write(value)) return;
    this.#memory.set(key, value);
    if (smaller) write(smaller);
  }

  delete(key: string): void {
    this.#memory.delete(key);
    this.#use((prefix) => localStorage.removeItem(prefix + key));
  }

  keys(start = ""): string[] {
    const stored = this.#use((prefix) =>
      Object.keys(localStorage).flatMap((key) => (key.startsWith(prefix) ? key.slice(prefix.length) : [])),
    );
    return [...new Set([...this.#memory.keys(), ...(stored ?? [])])].filter((key) => key.startsWith(start));
  }

  /** Whether a page load would lose a value whose key starts with `start`. */
  wouldLose(start: string): boolean {
    return [...this.#memory.keys()].some((key) => key.startsWith(start));
  }

  values<Value>(start: string): Value[] {
    return this.keys(start).flatMap((key) => this.get<Value>(key) ?? []);
  }

  /** Calls the listener when another tab changes a key that starts with `start`. */
  onChange(start: string, listener: () => void, signal: AbortSignal): void {
    addEventListener("storage", ({ key }) => (key?.startsWith(this.#prefix + start) ?? true) && listener(), { signal });
  }

  #use<Result>(access: (prefix: string) => Result): Result | undefined {
    try {
      return this.#prefix === undefined ? undefined : access(this.#prefix);
    } catch {
      return undefined;
    }
  }
}

/** All that is kept for the Worker at this address, or with `user`, that user's part of it. */
export function storeFor(url: string, user?: string): Store {
  return new Store(user === undefined ? `belay:${url} ` : `belay:${url} ${encodeURIComponent(user)} `);
}
