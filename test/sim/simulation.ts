import { shortIds } from "./globals.ts";
import type { Crash, Host } from "./host.ts";
import type { Random } from "./random.ts";

/** Something that the outside world will do sooner or later. */
export interface Pending {
  happen: () => Promise<void>;
  /** It will no longer happen, for instance because the object that asked has crashed. */
  isObsolete?: () => boolean;
}

/** What all the objects of a schedule share: the clock, the order of events and the trace. */
export class Simulation {
  readonly random: Random;
  readonly hosts: Host[] = [];
  /** The trace, if one is kept. */
  readonly lines?: string[];
  /** The object whose code is running. */
  current!: Host;
  now: number;
  turns = 0;
  /** Says whether the object crashes in this turn. */
  crashIn: (turn: number) => Crash | undefined = () => undefined;
  readonly #start: number;
  readonly #seen: Set<string>;
  #pending: Pending[] = [];
  #names = 0;

  constructor(random: Random, start: number, seen: Set<string>, lines?: string[]) {
    this.random = random;
    this.now = this.#start = start;
    this.lines = lines;
    this.#seen = seen;
  }

  /** A word that nothing else in this schedule has. */
  uniqueWord(kind: string) {
    return `${kind}-${++this.#names}.`;
  }

  trace(line: () => string) {
    this.lines?.push(shortIds(line()));
  }

  /** Records that a schedule reached a situation, so that a test can check that each one is reached. */
  reached(situation: string) {
    this.#seen.add(situation);
  }

  /** From here on, nothing goes wrong. */
  endFaults() {
    this.random.calm = true;
    this.crashIn = () => undefined;
  }

  beginTurn(host: Host, what: string) {
    this.current = host;
    this.trace(() => `${((this.now - this.#start) / 1000).toFixed(3)} s  ${host.name}: ${what}`);
    return this.crashIn(this.turns++);
  }

  later(happen: Pending["happen"], isObsolete?: Pending["isObsolete"]) {
    this.#pending.push({ happen, isObsolete });
  }

  /** Takes any one of the things that are yet to happen, or when calm the oldest. */
  takePending() {
    this.#pending = this.#pending.filter(({ isObsolete }) => !isObsolete?.());
    return this.#pending.splice(this.random.calm ? 0 : this.random.below(this.#pending.length), 1)[0];
  }

  /** Lets the next thing happen, with no help from a client. False when nothing is left. */
  async step() {
    const pending = this.takePending();
    await pending?.happen();
    return pending !== undefined || this.wait();
  }

  /** Moves on to the next timer or alarm, if one comes by `limit`, and fires it. */
  async wait({ limit = Infinity, alarms = true } = {}) {
    let next: { at: number; fire: () => Promise<void> } | undefined;
    for (const host of this.hosts) {
      host.confirm();
      for (const timer of host.timers) {
        if (timer.at >= (next?.at ?? Infinity)) continue;
        next = { at: timer.at, fire: () => host.turn("a timer fires", () => host.timers.delete(timer) && timer.run()) };
      }
      const at = host.disk.alarm;
      if (alarms && at < (next?.at ?? Infinity)) next = { at, fire: () => host.fireAlarm() };
    }
    if (!next || next.at > limit) return false;
    this.now = Math.max(this.now, next.at);
    await next.fire();
    return true;
  }

  /** Time passes, while every message and answer stays on its way. */
  async pass(ms: number, { alarms = true } = {}) {
    const limit = this.now + ms;
    while (await this.wait({ limit, alarms }));
    this.now = limit;
  }
}
