/** Enough for the inputs of a full queue, which one answer can hold. */
const MAX_CHARS = 12 * 1024 * 1024;
/** What a session keeps between events. An isolate's memory is shared by hundreds of them. */
const MAX_IDLE_CHARS = 128 * 1024;

/**
 * Parsed rows. One step and the answer to it often need the same row several times, so the cache may be large until
 * the code that is running yields. It is emptied whenever it is too full, since reading a row again is cheap.
 */
export class RowCache {
  readonly #rows = new Map<string, unknown>();
  #chars = 0;
  #willShrink = false;

  has(key: string): boolean {
    return this.#rows.has(key);
  }

  get(key: string): unknown {
    return this.#rows.get(key);
  }

  /** Keeps one value under each of these keys. `chars` is the length of its JSON. */
  set(keys: string[], value: unknown, chars: number): void {
    if (this.#chars + chars > MAX_CHARS) this.clear();
    for (const key of keys) {
      this.#rows.set(key, value);
      this.#chars += key.length;
    }
    this.#chars += chars;
    if (this.#chars <= MAX_IDLE_CHARS || this.#willShrink) return;
    this.#willShrink = true;
    queueMicrotask(() => {
      this.#willShrink = false;
      this.clear();
    });
  }

  clear(): void {
    this.#rows.clear();
    this.#chars = 0;
  }
}
