/** What `localStorage` would not take, under the same keys. It outlasts a store, since each reconnect makes a new one. */
const unsaved = new Map<string, unknown>();

/**
 * JSON values under one prefix of `localStorage`. What the browser will not take, because storage is full or blocked,
 * lasts as long as the page. So does everything in a store that has no prefix.
 */
export class Store {
  readonly #prefix: string;
  readonly #memory: Map<string, unknown>;

  constructor(prefix = "") {
    this.#prefix = prefix;
    this.#memory = prefix ? unsaved : new Map();
  }

  get<Value>(key: string): Value | undefined {
    if (this.#memory.has(this.#prefix + key)) return this.#memory.get(this.#prefix + key) as Value;
    return this.#use((prefix) => (JSON.parse(localStorage.getItem(prefix + key) ?? "null") as Value) ?? undefined);
  }

  /** If the value does not fit, the next page load finds `smaller` in its place. */
  set<Value>(key: string, value: Value, smaller?: Value): void {
    const write = (what: Value): true | undefined =>
      this.#use((prefix) => (localStorage.setItem(prefix + key, JSON.stringify(what)), true));
    this.#memory.delete(this.#prefix + key);
    if (write(value)) return;
    this.#memory.set(this.#prefix + key, value);
    if (smaller) write(smaller);
  }

  delete(key: string): void {
    this.#memory.delete(this.#prefix + key);
    this.#use((prefix) => localStorage.removeItem(prefix + key));
  }

  keys(start = ""): string[] {
    const stored = this.#use(() => Object.keys(localStorage)) ?? [];
    const all = [...new Set([...this.#memory.keys(), ...stored])];
    return all.filter((key) => key.startsWith(this.#prefix + start)).map((key) => key.slice(this.#prefix.length));
  }

  /** Whether a page load would lose a value whose key starts with `start`. */
  wouldLose(start: string): boolean {
    return [...this.#memory.keys()].some((key) => key.startsWith(this.#prefix + start));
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
      return this.#prefix ? access(this.#prefix) : undefined;
    } catch {
      return undefined;
    }
  }
}

/** Drops what only this page holds for the Worker at this address, apart from the keys that contain `kept`. */
export function forgetUnsaved(url: string, kept: string): void {
  for (const key of unsaved.keys())
    if (`${key} `.startsWith(`belay:${url} `) && !key.includes(kept)) unsaved.delete(key);
}

/** All that is kept for the Worker at this address, or with `user`, that user's part of it. */
export function storeFor(url: string, user?: string): Store {
  return new Store(user === undefined ? `belay:${url} ` : `belay:${url} ${encodeURIComponent(user)} `);
}
