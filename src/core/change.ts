import type { LiveFrame } from "../protocol/frames.ts";
import { copy } from "../protocol/json.ts";
import type { Limits } from "../protocol/limits.ts";
import type { Trigger } from "../protocol/shapes/run.ts";
import type { CallRecord } from "./calls/records.ts";
import type { EventRecord } from "./events.ts";
import type { Ref } from "./ref.ts";
import type { DraftRecord, ModelRequest, RunEnding, RunRecord } from "./runs/records.ts";
import type { Head, Records, State } from "./state.ts";
import type { FilingCommand } from "./filing/records.ts";
import type { KnownOfRequest, RunTrace, SpanFacts, SpanRecord, TracedCall } from "./traces/records.ts";

/** What a decision hands to the journal. */
export interface Changes {
  readonly head: Head;
  /** `undefined` deletes a record. */
  readonly records: ReadonlyMap<string, unknown>;
  readonly events: readonly EventRecord[];
  /** The events with the live frames among them, in the order that readers get them. */
  readonly frames: readonly (EventRecord | LiveFrame)[];
  /** Every record but those in `records` is deleted. */
  readonly wipes: boolean;
  /** Events up to this seq are deleted. */
  readonly dropsEventsThrough: number;
}

/** What the optional parts of an agent add to its decisions. */
export interface OptionalParts {
  tracing?: TracingRules;
  filing?: FilingRules;
}

/** How spans are noted, which comes with the `tracing` setting. */
export interface TracingRules {
  /** Begins the trace of a run whose `run.queued` was just emitted. */
  beginTrace: (change: Change, parent: string | undefined, trigger?: Trigger) => RunTrace;
  /** What a change to a call means for its trace: the call's `trace` from now on, and the spans that end. */
  traceCall: (change: Change, before: CallRecord | undefined, call: CallRecord) => TracedCall;
  /** Adds a span to the event that was just emitted. */
  endSpan: (change: Change, run: RunRecord | undefined, start: number | undefined, facts: SpanFacts) => void;
  /** Ends the span of a request whose `usage.recorded` was just emitted. */
  endRequestSpan: (change: Change, runId: string, request: ModelRequest, known: KnownOfRequest) => void;
  endRunSpan: (change: Change, run: RunRecord, ending: RunEnding) => void;
  /** An erasure takes the unsent spans out of their events, so that no content waits for a collector that is down. */
  spansKeptAfterErasure: (state: State) => SpanRecord[] | undefined;
}

/** The decisions that come with the `directory` setting. They are as pure as the rest. */
export interface FilingRules {
  apply: (change: Change, command: FilingCommand) => void;
  /** Ends each decision. `before` is the state that it began with. */
  decided: (change: Change, before: State) => void;
  /** Called just before an erasure deletes every record. Returns a function that puts back what must outlast it. */
  beforeErasure: (change: Change) => () => void;
}

type NewEvent<Event = EventRecord> = Event extends unknown ? Omit<Event, "seq" | "at" | "values" | "spans"> : never;

/** A value with no more JSON than this is stored in place. */
const MAX_INLINE_CHARS = 100;

/** A decision in the making, laid over the state. It changes nothing, so a refusal only has to throw it away. */
export class Change implements State, Changes {
  /** A copy, to edit in place. All other records are replaced with `put`. */
  readonly head: Head;
  readonly records: Map<string, unknown> = new Map();
  readonly events: EventRecord[] = [];
  readonly frames: (EventRecord | LiveFrame)[] = [];
  /** The background calls that have closed in this decision, and whose follow-ups it has yet to send. */
  readonly followUpsDue: string[] = [];
  wipes = false;
  dropsEventsThrough = 0;
  readonly now: number;
  readonly limits: Limits;
  readonly tracing?: TracingRules;
  readonly filing?: FilingRules;
  readonly #state: State;
  /** The content that the next event will hold. */
  #values: unknown[] = [];

  constructor(state: State, now: number, limits: Limits, { tracing, filing }: OptionalParts = {}) {
    this.head = copy(state.head);
    this.now = now;
    this.limits = limits;
    this.tracing = tracing;
    this.filing = filing;
    this.#state = state;
  }

  get<Key extends keyof Records>(key: Key): Records[Key] | undefined {
    if (this.records.has(key)) return this.records.get(key) as Records[Key] | undefined;
    return this.wipes ? undefined : this.#state.get(key);
  }

  keys(prefix: string): string[] {
    return this.#state.keys(prefix);
  }

  eventsAfter(seq: number): EventRecord[] {
    const stored = this.#state.eventsAfter(seq);
    return stored.length ? stored : this.events.filter((event) => event.seq > seq);
  }

  draft(): DraftRecord | undefined {
    return this.#state.draft();
  }

  put<Key extends keyof Records>(key: Key, value: Records[Key] | undefined): void {
    this.records.set(key, value);
  }

  /** A run to edit in place, wherever it is kept. */
  editRun(id: string): RunRecord | undefined {
    if (this.head.active?.id === id) return this.head.active;
    const run = this.get(`run/${id}`);
    if (!run || this.records.has(`run/${id}`)) return run;
    const edited = copy(run);
    this.put(`run/${id}`, edited);
    return edited;
  }

  /** Stores content in the next event. Whoever keeps the reference must therefore emit one. */
  store<Value>(value: Value): Ref<Value> {
    const chars = typeof value === "string" ? value.length : JSON.stringify(value).length;
    return chars <= MAX_INLINE_CHARS ? { value } : { seq: this.head.seq + 1, index: this.#values.push(value) - 1 };
  }

  /** Stores an event, and returns its seq. */
  emit(event: NewEvent): number {
    const at = this.events[0]?.at ?? new Date(this.now).toISOString();
    const record: EventRecord = { ...event, seq: ++this.head.seq, at };
    if (this.#values.length) record.values = this.#values.splice(0);
    this.events.push(record);
    this.frames.push(record);
    this.head.usedAt = this.now;
    return record.seq;
  }

  /** Sends readers a frame that is not stored. */
  show(frame: LiveFrame): void {
    this.frames.push(frame);
  }

  /** Deletes every record. Those that are put afterwards stay. */
  wipe(): void {
    this.wipes = true;
    this.records.clear();
    this.#values = [];
  }
}
