// The directory's own outbox. A push is stored with the change that needs it, and is sent until its row is removed.
import { backoffMs } from "../../core/retry.ts";
import { HEARTBEAT_MS } from "../../core/wanted.ts";
import type { Report } from "../messages.ts";
import type { Database } from "./database.ts";

/**
 * `halt` and `erase` tell a session where its tenant stands, and `login` that a login it waits for has come. `register`
 * tells the registry of the tenant.
 */
export type PushReason = "halt" | "erase" | "login" | "register";

export interface Push {
  reason: PushReason;
  session: string;
  unnamed: number;
  /** The owner who is being erased. */
  owner: string | null;
  count: number;
}

/** Cloudflare lets six requests wait for an answer at once, and a few more in its queue keep those six busy. */
const MAX_IN_FLIGHT = 24;
const MAX_DELAY_MS = 60_000;

export function addPush(
  db: Database,
  reason: PushReason,
  { id, unnamed, owner }: Pick<Report, "id" | "unnamed" | "owner">,
): void {
  const statement = "INSERT OR IGNORE INTO pushes (reason, session, unnamed, owner) VALUES (?, ?, ?, ?)";
  db.all(statement, reason, id, unnamed ? 1 : 0, reason === "erase" ? (owner ?? null) : null);
}

export function removePush(db: Database, reason: PushReason, session: string): void {
  db.all("DELETE FROM pushes WHERE reason = ? AND session = ?", reason, session);
}

export function hasPush(db: Database, reason: PushReason, session: string): boolean {
  return db.all("SELECT 1 FROM pushes WHERE reason = ? AND session = ?", reason, session).length > 0;
}

/** Whether the owner has a session for which the first attempt at its erasure is not over. */
export function hasUntriedErasure(db: Database, owner: string): boolean {
  return db.all("SELECT 1 FROM pushes WHERE reason = 'erase' AND owner = ? AND count = 0 LIMIT 1", owner).length > 0;
}

export function countPushes(db: Database, reason: PushReason, owner: string | null = null): number {
  const statement = "SELECT count(*) AS count FROM pushes WHERE reason = ? AND owner IS ?";
  return db.all<{ count: number }>(statement, reason, owner)[0]?.count ?? 0;
}

export interface PushHost {
  db: Database;
  now: () => number;
  /** Makes one attempt, and removes the push if it has done its job. It never rejects. */
  attempt: (push: Push) => Promise<void>;
  /** When the host itself needs waking, or `Infinity`. */
  deadline: () => number;
  /** `Infinity` removes the alarm. */
  setAlarm: (at: number) => void;
}

/** Sends the pushes that are due, and keeps an alarm for the rest. */
export class Pusher {
  readonly #host: PushHost;
  readonly #inFlight = new Set<string>();
  #alarm: number;

  /** `alarm` is the time that the alarm is set for, or `Infinity`. */
  constructor(host: PushHost, alarm: number) {
    this.#host = host;
    this.#alarm = alarm;
  }

  alarmRang(): void {
    this.#alarm = Infinity;
    this.reconcile();
  }

  reconcile(): void {
    const now = this.#host.now();
    // A push in flight is still due in storage, so a restart sends it again.
    const statement = "SELECT * FROM pushes INDEXED BY by_due ORDER BY next_at LIMIT ?";
    const first = this.#host.db.all<Push & { next_at: number }>(statement, MAX_IN_FLIGHT + 1);
    const waiting = first.filter((push) => !this.#inFlight.has(keyOf(push)));
    const due = waiting.filter(({ next_at }) => next_at <= now).slice(0, MAX_IN_FLIGHT - this.#inFlight.size);
    for (const push of due) this.#inFlight.add(keyOf(push));
    this.#setAlarm(now, waiting.find(({ next_at }) => next_at > now)?.next_at ?? Infinity);
    for (const push of due) void this.#send(push);
  }

  #setAlarm(now: number, nextAt: number): void {
    const isBusy = this.#inFlight.size > 0;
    const at = Math.min(nextAt, this.#host.deadline(), isBusy ? now + HEARTBEAT_MS : Infinity);
    // Setting an alarm is a billed write, and any alarm that comes in time serves as the heartbeat.
    if (at === this.#alarm || (isBusy && this.#alarm > now && this.#alarm <= at)) return;
    this.#alarm = at;
    this.#host.setAlarm(at);
  }

  async #send(push: Push): Promise<void> {
    const { db, now, attempt } = this.#host;
    const count = push.count + 1;
    await attempt(push);
    this.#inFlight.delete(keyOf(push));
    const statement = "UPDATE pushes SET count = ?, next_at = ? WHERE reason = ? AND session = ?";
    db.all(statement, count, now() + backoffMs(count, MAX_DELAY_MS), push.reason, push.session);
    this.reconcile();
  }
}

function keyOf({ reason, session }: Push): string {
  return `${reason}/${session}`;
}
