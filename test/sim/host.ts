import type { Disk } from "./disk.ts";
import { settled } from "./globals.ts";
import type { Simulation } from "./simulation.ts";

/** Where a crash falls in a turn: after it, between its writes and its outputs, or before its writes are safe. */
export const CRASHES = ["after", "outputs lost", "writes lost"] as const;
export type Crash = (typeof CRASHES)[number];

export type HostDisk = Pick<Disk, "alarm" | "setAlarm" | "unconfirmed" | "confirm" | "keep">;

interface Timer {
  at: number;
  run: () => void;
}

/** The platform's side of one Durable Object: real code over a disk, timers and an output gate. */
export abstract class Host<Code = unknown> {
  readonly sim: Simulation;
  readonly name: string;
  abstract readonly disk: HostDisk;
  readonly timers = new Set<Timer>();
  /** Each is called once, at the next crash. */
  readonly crashListeners = new Set<() => void>();
  /** Absent while the object sleeps. */
  runtime?: Code;
  /** How deep the newest request that it has received is, in its chain of subrequests. */
  depth = 0;
  #outputGate: { run: () => void; isOutput: boolean }[] = [];
  /** Where each turn began whose writes are not yet safe. */
  #turns: { writes: number; gate: number }[] = [];
  #failure?: { error: unknown };

  constructor(sim: Simulation, name: string) {
    this.sim = sim;
    this.name = name;
    sim.hosts.push(this);
  }

  protected abstract wake(): Code;
  protected abstract alarmRang(runtime: Code): void;
  protected turnBegan() {}
  protected turnEnded(_isAlarm: boolean) {}
  protected crashed() {}
  /** All that it has done is either safe or lost. */
  protected atRest() {}

  /** One event, and all that follows from it without waiting for the outside. */
  async turn(what: string, event: (runtime: Code) => void, isAlarm = false) {
    const { sim } = this;
    const crash = sim.beginTurn(this, what);
    this.#turns.push({ writes: this.disk.unconfirmed, gate: this.#outputGate.length });
    this.turnBegan();
    if (!this.runtime) this.depth = 2;
    event((this.runtime ??= this.wake()));
    await settled();
    if (this.#failure) throw this.#failure.error;
    this.turnEnded(isAlarm);
    if (crash) this.crash(crash);
    else if (this.#outputGate.some(({ isOutput }) => isOutput) || !sim.random.percent(50)) this.confirm();
  }

  fireAlarm() {
    return this.turn(
      "the alarm fires",
      (runtime) => {
        this.disk.setAlarm(Infinity);
        this.depth = 1;
        this.alarmRang(runtime);
      },
      true,
    );
  }

  /** Something leaves the object, once the writes before it are safe. */
  output(run: () => void) {
    this.#outputGate.push({ run, isOutput: true });
  }

  /** Something goes on the world's record, unless a crash undoes this turn. */
  record(run: () => void) {
    this.#outputGate.push({ run, isOutput: false });
  }

  /** The runtime has thrown where it never should. */
  fail(error: unknown) {
    this.#failure ??= { error };
  }

  setTimer(run: () => void, at: number) {
    const timer = { at, run };
    this.timers.add(timer);
    return timer;
  }

  /** The writes are safe, and the gate opens. */
  confirm() {
    if (!this.#turns.length) return;
    this.disk.confirm();
    this.#open(Infinity);
    this.atRest();
  }

  crash(how: Crash) {
    const { random } = this.sim;
    this.sim.trace(() => `  CRASH of ${this.name} (${how})`);
    this.sim.reached(`crash: ${how}`);
    if (how === "writes lost" && this.#turns.length) {
      const firstLost = random.oneOf(this.#turns);
      this.disk.keep(firstLost.writes);
      this.#outputGate.length = firstLost.gate;
    } else {
      this.disk.confirm();
      // What is left is a draft, which holds back no output.
      this.disk.keep(random.below(this.disk.unconfirmed + 1));
    }
    const outputs = this.#outputGate.filter(({ isOutput }) => isOutput).length;
    this.#open(how === "after" ? outputs : random.calm ? 0 : random.below(outputs));
    this.runtime = undefined;
    this.timers.clear();
    for (const listener of this.crashListeners) listener();
    this.crashListeners.clear();
    this.crashed();
    this.atRest();
  }

  #open(outputs: number) {
    const gate = this.#outputGate;
    this.#outputGate = [];
    this.#turns = [];
    for (const { run, isOutput } of gate) if (!isOutput || outputs-- > 0) run();
  }
}
