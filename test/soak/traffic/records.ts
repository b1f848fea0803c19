// What the users asked for, and which answers they got. The audit holds Belay to each answer.
import type { StoredEvent } from "../../../src/protocol/frames.ts";

export const HALT_REASON = "A drill";

/** A time in which nothing may start: from an answer, until the request that ends it is sent. */
export interface Pause {
  from: number;
  until: number;
}

export interface Tenant {
  id: string;
  /** In tokens. It is set before the first session. */
  budget?: { total: number; perOwner: number };
  owners: Owner[];
  halts: (Pause & { sentAt: number })[];
}

export interface Owner {
  id: string;
  token: string;
  /** Set before the erasure is asked for. */
  erased?: true;
}

export class Conversation {
  readonly id: string;
  readonly tenant: Tenant;
  readonly owner: Owner;
  /** Resolves once the session exists. */
  created: Promise<unknown> = Promise.resolve();
  title: string | undefined;
  erasures = 0;
  /** The seq of the latest erasure, or `Infinity` if the id is closed for ever. */
  erasedSeq = 0;
  /** The runs that were accepted. */
  readonly runs: string[] = [];
  /** The appended messages and one-time schedules that were accepted, and have not been removed or erased. */
  readonly messages = new Set<string>();
  readonly schedules = new Set<string>();
  /** When a stop was answered, by the id of each run or call that it reached. */
  readonly stops = new Map<string, number>();
  readonly stopsAfterRound = new Map<string, number>();
  readonly handoffs: Pause[] = [];
  /** The calls for which an approval has been sent. */
  readonly approvals = new Set<string>();
  /** The runs and calls for which an undo has been sent, and whether that was accepted. */
  readonly undos = new Map<string, boolean>();
  /** What its reader has been sent since the last reset. */
  seen: StoredEvent[] = [];

  constructor(id: string, tenant: Tenant, owner: Owner) {
    this.id = id;
    this.tenant = tenant;
    this.owner = owner;
  }

  get isClosed() {
    return this.erasedSeq === Infinity;
  }

  stopped(ids: string[], stops = this.stops) {
    for (const id of ids) if (!stops.has(id)) stops.set(id, Date.now());
  }

  /** Call this before anything that ends a handoff is sent. */
  endHandoffs() {
    for (const handoff of this.handoffs) handoff.until = Math.min(handoff.until, Date.now());
  }

  erased(seq: number) {
    this.stopped(this.runs);
    this.erasedSeq = Math.max(this.erasedSeq, seq);
    this.erasures++;
    this.title = undefined;
    this.messages.clear();
    this.schedules.clear();
  }
}

export const isDuring = (pauses: Pause[], at: number) => pauses.some(({ from, until }) => from < at && at < until);
