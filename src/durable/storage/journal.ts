import type { Changes } from "../../core/change.ts";
import { emptyHead } from "../../core/erase.ts";
import type { EventRecord } from "../../core/events.ts";
import type { DraftRecord } from "../../core/runs/records.ts";
import type { Head, Records, State } from "../../core/state.ts";
import type { Placement } from "../../protocol/placement.ts";
import { RowCache } from "./cache.ts";
import { ChunkedStore, type Storage } from "./chunked-store.ts";
import { upgradeHead, upgradeRecord } from "./migrations.ts";

/** Events that are written together share a row, under the seq of the last, unless they are too large for one. */
const eventKey = (seq: number): string => `event/${String(seq).padStart(12, "0")}`;
/** The first key that sorts after every event's. */
const AFTER_EVENTS = "event0";
/** A row of events ends once it is this long, since reading one event means parsing its whole row. */
const MAX_EVENT_ROW_CHARS = 32 * 1024;
/**
 * While a run is active, its latest events are kept in the head's row, which every step writes anyway. They get a row of
 * their own when it ends, or once they are this long.
 */
const MAX_RECENT_CHARS = 4096;

/** An event with its JSON, which is made only once. */
interface Encoded {
  event: EventRecord;
  json: string;
}

/** The session's records and events. Only the engine changes them. */
export class Journal implements State {
  head: Head;
  readonly #store: ChunkedStore;
  readonly #cache = new RowCache();
  readonly #draftInMemory: () => DraftRecord | undefined;
  #headJson: string;
  /** The length of the head's row, or 0 if it has none. */
  #headRowChars: number;
  /** The events that are in the head's row. They come after all the others. */
  #recent: Encoded[];
  /** For a session in an older format: the records that are upgraded with its head, until the first write stores them. */
  #upgraded?: ReadonlyMap<string, unknown>;

  /** `draftInMemory` gives the reply in progress, which is ahead of its saved copy. */
  constructor(storage: Storage, name: string, draftInMemory: () => DraftRecord | undefined = () => undefined) {
    this.#store = new ChunkedStore(storage);
    this.#draftInMemory = draftInMemory;
    const read = (key: string): unknown => parse(this.#store.read(key));
    const row = this.#store.read("head");
    this.#headRowChars = row?.length ?? 0;
    const { recentEvents = [], ...stored } = (parse(row) ?? emptyHead(name)) as { recentEvents?: EventRecord[] };
    const { head, records } = upgradeHead(stored, read);
    this.#recent = recentEvents.map(encode);
    this.head = head;
    this.#headJson = JSON.stringify(head);
    this.#upgraded = records;
  }

  get<Key extends keyof Records>(key: Key): Records[Key] | undefined {
    if (this.#cache.has(key)) return this.#cache.get(key) as Records[Key] | undefined;
    const json = this.#store.read(key);
    const record = this.#upgraded?.get(key) ?? upgradeRecord(key, parse(json));
    this.#cache.set([key], record, json?.length ?? 0);
    return record as Records[Key] | undefined;
  }

  keys(prefix: string): string[] {
    return this.#store.keys(prefix, `${prefix}\uffff`);
  }

  eventsAfter(seq: number): EventRecord[] {
    if (seq >= this.head.seq) return [];
    const key = eventKey(seq + 1);
    const isRecent = seq + 1 >= (this.#recent[0]?.event.seq ?? Infinity);
    const row = isRecent ? [] : ((this.#cache.get(key) as EventRecord[] | undefined) ?? this.#readEvents(key));
    return (row.length ? row : this.#recent.map(({ event }) => event)).filter((event) => event.seq > seq);
  }

  draft(): DraftRecord | undefined {
    return this.#draftInMemory() ?? (parse(this.#store.read("draft")) as DraftRecord | undefined);
  }

  /** This write holds back no output, and so may be lost. A draft is never deleted: the next one overwrites it. */
  saveDraft(draft: DraftRecord): void {
    this.#store.write("draft", JSON.stringify(draft), { unconfirmed: true });
  }

  /** Notes how the object was reached. It is stored with the next change to the head, so that a read writes nothing. */
  place({ jurisdiction, locationHint }: Placement): void {
    const { placement: known = {}, jobs } = this.head;
    // Sub-agents that were made outside the jurisdiction, by the first release, must stay within reach.
    const hasChildren = (): boolean => jobs.some(({ kind }) => kind === "eraseChild") || this.keys("child/").length > 0;
    const placement = {
      jurisdiction: known.jurisdiction ?? (jurisdiction && !hasChildren() ? jurisdiction : undefined),
      locationHint: known.locationHint ?? locationHint,
    };
    if (placement.jurisdiction === known.jurisdiction && placement.locationHint === known.locationHint) return;
    this.head = { ...this.head, placement };
    this.#headJson = JSON.stringify(this.head);
  }

  /** One transaction. The platform holds back all output until it is safe. A decision that changes nothing writes nothing. */
  commit({ head, records: changed, events, wipes }: Changes): void {
    const store = this.#store;
    const headJson = JSON.stringify(head);
    if (headJson === this.#headJson && !changed.size) return;

    const records = this.#upgraded && !wipes ? new Map([...this.#upgraded, ...changed]) : changed;
    const rows = Array.from(records, ([key, record]) => ({
      key,
      record,
      json: JSON.stringify(record) as string | undefined,
    }));
    const unwritten = [...this.#recent, ...events.map(encode)];
    const fitsInHead = unwritten.reduce((chars, { json }) => chars + json.length, 0) <= MAX_RECENT_CHARS;
    const [recent, eventRows] = head.active && fitsInHead ? [unwritten, []] : [[], rowsOf(unwritten)];
    const hasNewHead = headJson !== this.#headJson || this.#upgraded || wipes;
    const newHeadRow = hasNewHead ? headRow(headJson, recent) : undefined;
    store.transaction(() => {
      if (wipes) store.delete([...store.keys("", eventKey(0)), ...store.keys(AFTER_EVENTS)]);
      for (const { key, json } of rows) {
        if (!this.#isKnownAbsent(key)) store.write(key, json);
        else if (json !== undefined) store.overwrite(key, json, 0);
      }
      for (const row of eventRows) store.overwrite(row.key, row.json, 0);
      if (newHeadRow) store.overwrite("head", newHeadRow, this.#headRowChars);
    });

    this.#headRowChars = newHeadRow?.length ?? this.#headRowChars;
    this.head = head;
    this.#headJson = headJson;
    this.#recent = recent;
    this.#upgraded = undefined;
    if (wipes) this.#cache.clear();
    for (const { key, record, json } of rows) this.#cache.set([key], record, json?.length ?? 0);
    for (const row of eventRows) this.#cacheEvents(row.events, row.json);
  }

  /** Deletes the events up to this seq, which an erasure has left behind. */
  dropEventsThrough(seq: number): void {
    const keys = this.#store.keys(eventKey(0), eventKey(seq + 1));
    this.#store.delete(keys);
    if (keys.length) this.#cache.clear();
  }

  #isKnownAbsent(key: string): boolean {
    return this.#cache.has(key) && this.#cache.get(key) === undefined;
  }

  /** The first row of events at or after this key. */
  #readEvents(key: string): EventRecord[] {
    const json = this.#store.first(key, AFTER_EVENTS) ?? "[]";
    const events = JSON.parse(json) as EventRecord[];
    this.#cacheEvents(events, json);
    return events;
  }

  #cacheEvents(events: readonly EventRecord[], json: string): void {
    this.#cache.set(
      events.map(({ seq }) => eventKey(seq)),
      events,
      json.length,
    );
  }
}

function encode(event: EventRecord): Encoded {
  return { event, json: JSON.stringify(event) };
}

function headRow(headJson: string, recent: Encoded[]): string {
  return recent.length
    ? `${headJson.slice(0, -1)},"recentEvents":[${recent.map(({ json }) => json).join()}]}`
    : headJson;
}

function rowsOf(all: Encoded[]): { key: string; events: EventRecord[]; json: string }[] {
  const rows: ReturnType<typeof rowsOf> = [];
  let row = { events: [] as EventRecord[], json: "" };
  for (const { event, json } of all) {
    row.events.push(event);
    row.json += (row.json && ",") + json;
    if (row.json.length < MAX_EVENT_ROW_CHARS && event !== all.at(-1)?.event) continue;
    rows.push({ key: eventKey(event.seq), events: row.events, json: `[${row.json}]` });
    row = { events: [], json: "" };
  }
  return rows;
}

function parse(json: string | undefined): unknown {
  return json === undefined ? undefined : JSON.parse(json);
}
