// The books of a session's schedules. Every tick runs, is skipped or was missed, once.
import type { EventOf } from "../../src/protocol/frames.ts";
import type { Schedule } from "../../src/protocol/schedules.ts";
import type { Monitor } from "./monitor.ts";
import { must } from "./must.ts";
import type { SeenRun } from "./seen.ts";

const MINUTE_MS = 60_000;

/** A schedule is due once `at` a time, or `every` so many minutes. */
export type Plan = { id: string; input: string } & ({ at: number; every?: never } | { every: number; at?: never });

type Entry = Plan & { callerId: string; nextAt: number; skipped: number; lastRun?: SeenRun; wasHeld?: boolean };

export function bodyOf({ input, at, every }: Plan) {
  return every ? { input, cron: `*/${every} * * * *` } : { input, at: new Date(at!).toISOString() };
}

export class Timetable {
  readonly entries = new Map<string, Entry>();
  readonly #monitor: Monitor;
  /** The id and time of each one-time schedule that has run. */
  readonly #fired = new Set<string>();

  constructor(monitor: Monitor) {
    this.#monitor = monitor;
  }

  get #world() {
    return this.#monitor.object.world;
  }

  set(plan: Plan, callerId: string) {
    if (this.#fired.has(`${plan.id} ${plan.at}`)) return this.#world.reached("a schedule that had run was put again");
    const known = this.entries.get(plan.id);
    const isRepeat = known && known.at === plan.at && known.every === plan.every;
    const { nextAt, skipped } = isRepeat ? known : { nextAt: plan.at ?? this.#tick(plan.every, 1), skipped: 0 };
    this.entries.set(plan.id, { ...plan, callerId, nextAt, skipped, lastRun: known?.lastRun });
    this.noteHolds();
  }

  erased() {
    must(!this.entries.size, "Retention does not erase a session that has a schedule");
    this.#fired.clear();
  }

  /** The latest tick, or with `ahead` as 1 the next. */
  #tick(every: number, ahead: number) {
    return (Math.floor(this.#world.now / (every * MINUTE_MS)) + ahead) * every * MINUTE_MS;
  }

  ran(id: string, dueAt: string, { input, callerId }: EventOf<"run.queued">, run: SeenRun) {
    const world = this.#world;
    const entry = this.entries.get(id);
    must(entry && entry.nextAt <= world.now, "A schedule sends a run only when it is due, and once");
    must(!this.#holdOn(entry), `A schedule sends no run while ${this.#holdOn(entry)}`);
    must(input === entry.input && callerId === entry.callerId, "A scheduled run has its schedule's input and caller");
    const due = entry.at ?? this.#tick(entry.every, 0);
    must(Date.parse(dueAt) === due, "A schedule runs for its latest tick");
    world.reached(entry.every ? (due > entry.nextAt ? "ticks were missed" : "a tick ran") : "a one-time schedule ran");
    if (entry.every) return void Object.assign(entry, { nextAt: this.#tick(entry.every, 1), lastRun: run });
    this.entries.delete(id);
    this.#fired.add(`${id} ${due}`);
  }

  #holdOn({ lastRun }: Entry) {
    const { handoff, isQueueFull } = this.#monitor;
    if (handoff.isOn) return "the session is handed off";
    if (lastRun && !lastRun.result) return "its last run has not ended";
    return isQueueFull ? "the queue is full" : undefined;
  }

  /** A tick is skipped with no event, so any hold during the turn may be the reason. */
  noteHolds() {
    for (const entry of this.entries.values()) entry.wasHeld ||= !!this.#holdOn(entry);
  }

  /** Compares the books with the session's list at the end of a turn. */
  compare(listed: Schedule[], hasAlarmFired: boolean) {
    const world = this.#world;
    must(listed.length === this.entries.size, "A schedule is listed until it is removed, or has run its one time");
    for (const { id, input, nextAt, skipped } of listed) {
      const entry = this.entries.get(id);
      must(entry?.input === input, "A schedule is listed as it was last set");
      if (entry.every && skipped > entry.skipped) {
        must(entry.nextAt <= world.now && entry.wasHeld, "A tick is skipped only when it is due and cannot run");
        Object.assign(entry, { nextAt: this.#tick(entry.every, 1), skipped: entry.skipped + 1 });
        world.reached("a tick was skipped");
      }
      must(Date.parse(nextAt) === entry.nextAt && skipped === entry.skipped, "Each tick runs or is skipped, once");
      entry.wasHeld = !!this.#holdOn(entry);
      if (!hasAlarmFired || entry.nextAt > world.now) continue;
      must(!entry.every && entry.wasHeld, "The alarm leaves nothing due, but a one-time schedule that must wait");
      world.reached("a one-time schedule waited");
    }
  }

  /** When the session must wake for a schedule. One that is overdue and must wait needs no alarm. */
  nextAt() {
    const waits = (entry: Entry) => !entry.every && entry.nextAt <= this.#world.now && this.#holdOn(entry);
    return Math.min(...[...this.entries.values()].map((entry) => (waits(entry) ? Infinity : entry.nextAt)));
  }
}
