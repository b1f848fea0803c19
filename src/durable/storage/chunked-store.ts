/** Ordered keys and synchronous reads and writes, as a SQLite-backed Durable Object has them. */
export interface Storage {
  get: (key: string) => string | undefined;
  put: (key: string, value: string, options?: { unconfirmed?: boolean }) => void;
  delete: (key: string) => void;
  /** From `start` up to, and not including, `end`. */
  list: (range: { start: string; end: string; limit?: number }) => Iterable<[string, string]>;
  transaction: (writes: () => void) => void;
}

/** UTF-16 units, so a chunk has at most 512 KiB, which is well under the platform's 2 MB for a row. */
const CHUNK_CHARS = 256 * 1024;
/** Chunks sort after every other key. */
const CHUNK_PREFIX = "~";

/** Storage for JSON of any size. A long text is kept in chunks, and its own row holds `#` and their number. */
export class ChunkedStore {
  readonly #storage: Storage;

  constructor(storage: Storage) {
    this.#storage = storage;
  }

  read(key: string): string | undefined {
    return this.#join(key, this.#storage.get(key));
  }

  /** The value of the first key in the range. */
  first(start: string, end: string): string | undefined {
    const [row] = [...this.#storage.list({ start, end, limit: 1 })];
    return row && this.#join(...row);
  }

  keys(start: string, end = CHUNK_PREFIX): string[] {
    return Array.from(this.#storage.list({ start, end }), ([key]) => key);
  }

  /** `undefined` deletes. A text that is already stored is not written again. */
  write(key: string, json: string | undefined, options?: { unconfirmed?: boolean }): void {
    const old = this.#storage.get(key);
    if (old !== json) this.#replace(key, chunksIn(old), json, options);
  }

  /** Writes without reading first. `oldChars` is the length of the text that the key holds now, or 0 if it has none. */
  overwrite(key: string, json: string, oldChars: number): void {
    this.#replace(key, chunksFor(oldChars), json);
  }

  delete(keys: string[]): void {
    for (const key of keys) this.write(key, undefined);
  }

  transaction(writes: () => void): void {
    this.#storage.transaction(writes);
  }

  #replace(key: string, oldChunks: number, json: string | undefined, options?: { unconfirmed?: boolean }): void {
    const storage = this.#storage;
    const chunks = chunksFor(json?.length ?? 0);
    for (let index = chunks; index < oldChunks; index++) storage.delete(chunkKey(key, index));
    if (json === undefined) return storage.delete(key);
    for (let index = 0; index < chunks; index++) {
      storage.put(chunkKey(key, index), json.slice(index * CHUNK_CHARS, (index + 1) * CHUNK_CHARS), options);
    }
    storage.put(key, chunks ? `#${chunks}` : json, options);
  }

  #join(key: string, row: string | undefined): string | undefined {
    const length = chunksIn(row);
    return length ? Array.from({ length }, (_, index) => this.#storage.get(chunkKey(key, index))).join("") : row;
  }
}

function chunksFor(chars: number): number {
  return chars > CHUNK_CHARS ? Math.ceil(chars / CHUNK_CHARS) : 0;
}

function chunksIn(row: string | undefined): number {
  // An erasure also deletes a subclass's keys, whose values can be of any type.
  return typeof row === "string" && row.startsWith("#") ? Number(row.slice(1)) : 0;
}

function chunkKey(key: string, index: number): string {
  return `${CHUNK_PREFIX}${index}/${key}`;
}
