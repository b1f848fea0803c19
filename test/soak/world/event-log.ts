// What one agent's `onEvent` has delivered. It outlasts an erasure, and reading it wakes no session.
import { isDeepStrictEqual } from "node:util";
import { isOpen, mergeCall } from "../../../src/protocol/calls.ts";
import type { EventOf, StoredEvent } from "../../../src/protocol/frames.ts";
import type { Call } from "../../../src/protocol/shapes/call.ts";

export interface LoggedCall extends Call {
  runId: string;
  /** The seq of its latest event. */
  seq: number;
  closedAt?: number;
}

export class EventLog {
  readonly sessionId: string;
  /** For a sub-agent, the id of its parent's call. */
  readonly parentCallId: string | undefined;
  readonly events: StoredEvent[] = [];
  /** Each call as it last stood. */
  readonly calls = new Map<string, LoggedCall>();
  readonly #bySeq = new Map<number, StoredEvent>();

  constructor(sessionId: string, parentCallId?: string) {
    this.sessionId = sessionId;
    this.parentCallId = parentCallId;
  }

  /** Returns what is wrong with the delivery, if anything. */
  add(event: StoredEvent): string[] {
    const which = `${this.sessionId}: onEvent got event ${event.seq} of run ${event.runId}`;
    const copy = this.#bySeq.get(event.seq);
    if (copy) return isDeepStrictEqual(copy, event) ? [] : [`${which} twice, with different contents.`];
    if (event.seq < (this.events.at(-1)?.seq ?? 0)) return [`${which} out of order.`];
    this.#bySeq.set(event.seq, event);
    this.events.push(event);
    if ("call" in event) {
      const { call, runId, seq, at } = event;
      const known = this.calls.get(call.id);
      const closedAt = isOpen(call) ? undefined : (known?.closedAt ?? Date.parse(at));
      this.calls.set(call.id, { ...mergeCall(known, call), runId, seq, closedAt });
    }
    return [];
  }

  all<Type extends StoredEvent["type"]>(type: Type, after = 0) {
    return this.events.filter((event): event is EventOf<Type> => event.type === type && event.seq > after);
  }

  unendedRuns() {
    const ended = new Set(this.all("run.ended").map(({ runId }) => runId));
    return this.all("run.queued").filter(({ runId }) => !ended.has(runId));
  }

  /** The calls that have changed since this seq, with those of their sub-agents. */
  callsAfter(after: number): Call[] {
    return [...this.calls.values()].filter(({ seq }) => seq > after).flatMap(withChildren);
  }

  isHandedOff(after: number) {
    const last = this.events.findLast(({ type, seq }) => seq > after && type.startsWith("handoff."));
    return last?.type === "handoff.started";
  }
}

export const withChildren = (call: Call): Call[] => [call, ...(call.children ?? [])];
