// Look-ups in the journal that decisions, views and prompts share.
import type { EventRecord } from "./events.ts";
import type { Ref } from "./ref.ts";
import type { Head, Records, State } from "./state.ts";

/** The session that users know, also from inside a sub-agent. */
export function sessionIdOf(head: Head): string {
  return head.lineage?.rootId ?? head.name;
}

/** A record that another one points to. */
export function need<Key extends keyof Records>(state: State, key: Key): Records[Key] {
  const record = state.get(key);
  if (record === undefined) throw new Error("The journal lacks a record that it points to.");
  return record;
}

/** The content behind a reference. It is shared, so it must be copied before a user's code gets it. */
export function deref<Value>(state: State, ref: Ref<Value>): Value;
export function deref<Value>(state: State, ref: Ref<Value> | undefined): Value | undefined;
export function deref<Value>(state: State, ref: Ref<Value> | undefined): Value | undefined {
  if (!ref || "value" in ref) return ref?.value;
  return eventAt(state, ref.seq).values?.[ref.index] as Value;
}

export function eventAt(state: State, seq: number): EventRecord {
  const [event] = state.eventsAfter(seq - 1);
  if (event?.seq !== seq) throw new Error("The journal lacks an event that it points to.");
  return event;
}

export function* allEventsAfter(state: State, seq: number): Generator<EventRecord> {
  for (let page = state.eventsAfter(seq); page.length; page = state.eventsAfter(page.at(-1)?.seq ?? Infinity)) {
    yield* page;
  }
}
