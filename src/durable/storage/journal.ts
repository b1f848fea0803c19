import type { Changes } from "../../core/change.ts";
import { emptyHead } from "../../core/erase.ts";
import { type DraftRecord, FORMAT, type Head, type Records, type State } from "../../core/records.ts";
import { Refusal } from "../../protocol/errors.ts";
import type { StoredEvent } from "../../protocol/frames.ts";
import { ChunkedStore, type Storage } from "./chunked-store.ts";

/** A commit's events share one row, under the seq of the last. */
const eventKey = (seq: number): string => `event/${String(seq).padStart(12, "0")}`;
const AFTER_EVENTS = "event0";

/** How much JSON is kept parsed in memory. Unfinished calls are read at every step, so they get more room. */
const MAX_KEPT = { quiet: 128 * 1024, withCalls: 8 * 1024 * 1024 };

/** The session's records and events. Only `commit` changes them. */
export class Journal implements State {
  head: Head;
  /** The reply in progress, which is ahead of its saved copy. */
  liveDraft?: { record: () => DraftRecord };
  readonly #store: ChunkedStore;
  readonly #kept = new Map<string, unknown>();
  #keptChars = 0;
  #headJson: string;

  constructor(storage: Storage, name: string) {
    this.#store = new ChunkedStore(storage);
    this.#headJson = this.#store.read("head") ?? JSON.stringify(emptyHead(name));
    this.head = JSON.parse(this.#headJson) as Head;
    if (this.head.format !== FORMAT) {
      const formats = `format ${this.head.format}, and this version of Belay reads format ${FORMAT}`;
      throw new Refusal("not_configured", `This session is stored in ${formats}. Deploy a newer belay-agents.`);
    }
  }

  get<Key extends keyof Records>(key: Key): Records[Key] | undefined {
    if (this.#kept.has(key)) return this.#kept.get(key) as Records[Key] | undefined;
    const json = this.#store.read(key);
    const record = parse(json) as Records[Key] | undefined;
    this.#keep(key, record, json);
    return record;
  }

  keys(prefix: string): string[] {
    return this.#store.keys(prefix, `${prefix}\uffff`);
  }

  eventsAfter(seq: number): StoredEvent[] {
    const recent = this.#kept.get(eventKey(seq + 1)) as StoredEvent[] | undefined;
    const row = !recent && seq < this.head.seq && this.#store.first(eventKey(seq + 1), AFTER_EVENTS);
    return (row ? (JSON.parse(row) as StoredEvent[]) : (recent ?? [])).filter((event) => event.seq > seq);
  }

  draft(): DraftRecord | undefined {
    return this.liveDraft?.record() ?? (parse(this.#store.read("draft")) as DraftRecord | undefined);
  }

  /** Holds back no output, and so may be lost. A draft that has ended is not deleted: the next one overwrites it. */
  saveDraft(draft: DraftRecord): void {
    this.#store.write("draft", JSON.stringify(draft), { unconfirmed: true });
  }

  /** One transaction. The platform holds back all output until it is safe. */
  commit({ head, records, events, wipes, dropsEventsThrough }: Changes): void {
    const store = this.#store;
    const headJson = JSON.stringify(head);
    if (headJson === this.#headJson && !records.size) return;

    const writes = Array.from(records, ([key, record]) => ({
      key,
      record,
      json: JSON.stringify(record) as string | undefined,
    }));
    const row = JSON.stringify(events);
    store.transaction(() => {
      const doomed = wipes ? [...store.keys("", eventKey(0)), ...store.keys(AFTER_EVENTS)] : [];
      for (const key of doomed) store.write(key, undefined);
      for (const { key, json } of writes) store.write(key, json);
      const last = events.at(-1);
      if (last) store.write(eventKey(last.seq), row);
      if (headJson !== this.#headJson) store.write("head", headJson);
      const dropped = dropsEventsThrough ? store.keys(eventKey(0), eventKey(dropsEventsThrough + 1)) : [];
      for (const key of dropped) store.write(key, undefined);
    });

    this.head = head;
    this.#headJson = headJson;
    for (const { key, record, json } of writes) this.#keep(key, record, json);
    for (const { seq } of events.slice(1)) this.#kept.set(eventKey(seq), events);
    if (events[0]) this.#keep(eventKey(events[0].seq), events, row);
    if (wipes || dropsEventsThrough) this.#forget();
  }

  #keep(key: string, value: unknown, json = ""): void {
    this.#kept.set(key, value);
    this.#keptChars += key.length + json.length;
    if (this.#keptChars > MAX_KEPT[this.head.calls.length ? "withCalls" : "quiet"]) this.#forget();
  }

  #forget(): void {
    this.#kept.clear();
    this.#keptChars = 0;
  }
}

function parse(json: string | undefined): unknown {
  return json === undefined ? undefined : JSON.parse(json);
}
