/** Ordered keys and synchronous reads and writes, as a SQLite-backed Durable Object has them. */
export interface Storage {
  get: (key: string) => string | undefined;
  put: (key: string, value: string, options?: { unconfirmed?: boolean }) => void;
  delete: (key: string) => void;
  /** From `start` up to, and not including, `end`. */
  list: (range: { start: string; end: string; limit?: number }) => Iterable<[string, string]>;
  transaction: (writes: () => void) => void;
}

/** In UTF-16 units, and so at most 512 KiB: well under the platform's 2 MB a row. */
const PIECE = 256 * 1024;
/** Pieces sort after every other key. */
const PIECES = "~";

/** Storage for JSON of any size. A long text is kept in pieces, and its own row holds `#` and their number. */
export class ChunkedStore {
  readonly #storage: Storage;

  constructor(storage: Storage) {
    this.#storage = storage;
  }

  read(key: string): string | undefined {
    return this.#join(key, this.#storage.get(key));
  }

  first(start: string, end: string): string | undefined {
    const [row] = [...this.#storage.list({ start, end, limit: 1 })];
    return row && this.#join(...row);
  }

  keys(start: string, end = PIECES): string[] {
    return Array.from(this.#storage.list({ start, end }), ([key]) => key);
  }

  /** `undefined` deletes. */
  write(key: string, json: string | undefined, options?: { unconfirmed?: boolean }): void {
    const storage = this.#storage;
    const old = storage.get(key);
    if (old === json) return;
    const pieces = json && json.length > PIECE ? Math.ceil(json.length / PIECE) : 0;
    for (let index = pieces; index < piecesIn(old); index++) storage.delete(pieceKey(key, index));
    if (json === undefined) return storage.delete(key);
    for (let index = 0; index < pieces; index++) {
      storage.put(pieceKey(key, index), json.slice(index * PIECE, (index + 1) * PIECE), options);
    }
    storage.put(key, pieces ? `#${pieces}` : json, options);
  }

  transaction(writes: () => void): void {
    this.#storage.transaction(writes);
  }

  #join(key: string, row: string | undefined): string | undefined {
    const length = piecesIn(row);
    return length ? Array.from({ length }, (_, index) => this.#storage.get(pieceKey(key, index))).join("") : row;
  }
}

function piecesIn(row: string | undefined): number {
  return row?.startsWith("#") ? Number(row.slice(1)) : 0;
}

function pieceKey(key: string, index: number): string {
  return `${PIECES}${index}/${key}`;
}
