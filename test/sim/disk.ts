import type { Storage } from "../../src/durable/storage/chunked-store.ts";

/** One object's rows and alarm. A write can be taken back until it is confirmed. */
export class Disk implements Storage {
  readonly rows = new Map<string, string>();
  alarm = Infinity;
  readonly #undo: { undo: () => void; holdsOutput: boolean }[] = [];

  get(key: string) {
    return this.rows.get(key);
  }

  put(key: string, value: string | undefined, { unconfirmed = false } = {}) {
    const old = this.rows.get(key);
    this.#undo.push({ undo: () => this.#set(key, old), holdsOutput: !unconfirmed });
    this.#set(key, value);
  }

  delete(key: string) {
    this.put(key, undefined);
  }

  list({ start, end, limit }: Parameters<Storage["list"]>[0]) {
    const keys: string[] = [];
    for (const key of this.rows.keys()) if (key >= start && key < end) keys.push(key);
    const first = keys.sort().slice(0, limit);
    return first.map((key): [string, string] => [key, this.rows.get(key)!]);
  }

  /** A whole turn is kept or lost as one, so a transaction has nothing to add. */
  transaction(writes: () => void) {
    writes();
  }

  setAlarm(at: number) {
    const old = this.alarm;
    this.#undo.push({ undo: () => (this.alarm = old), holdsOutput: true });
    this.alarm = at;
  }

  /** How many writes could still be lost. */
  get unconfirmed() {
    return this.#undo.length;
  }

  /** Makes safe every write that an output has to wait for, and so all before it. */
  confirm() {
    this.#undo.splice(0, this.#undo.findLastIndex((write) => write.holdsOutput) + 1);
  }

  /** Keeps the oldest `count` of the unconfirmed writes for good, and loses the rest. */
  keep(count: number) {
    while (this.#undo.length > count) this.#undo.pop()!.undo();
    this.#undo.length = 0;
  }

  #set(key: string, value: string | undefined) {
    if (value === undefined) this.rows.delete(key);
    else this.rows.set(key, value);
  }
}
