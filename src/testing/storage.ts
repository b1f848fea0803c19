import type { Storage } from "../durable/storage/chunked-store.ts";

/** What outlasts the process, for one object. */
export interface StoredObject {
  rows: Map<string, string>;
  /** The time that its alarm is set for, or `Infinity`. */
  alarm: number;
}

export function memoryStorage(rows: StoredObject["rows"]): Storage {
  return {
    get: (key) => rows.get(key),
    put: (key, value) => void rows.set(key, value),
    delete: (key) => void rows.delete(key),
    list: ({ start, end, limit }) =>
      [...rows]
        .filter(([key]) => key >= start && key < end)
        .sort(([a], [b]) => (a < b ? -1 : 1))
        .slice(0, limit),
    transaction: (writes) => writes(),
  };
}
