import { KEY_GRANT } from "../../src/access/grant.ts";
import { schedulesOf, scheduleView } from "../../src/core/schedules/read.ts";
import { Runtime } from "../../src/durable/runtime.ts";
import { DEFAULT_LIMITS } from "../../src/protocol/limits.ts";
import { loadAgent } from "./agent.ts";
import { Disk } from "./disk.ts";
import { settled } from "./globals.ts";
import { post } from "./network.ts";
import { Connections } from "./connections.ts";
import { Monitor } from "./monitor.ts";
import { onInputFor } from "./screening.ts";
import type { World } from "./world.ts";

/** Where a crash falls in a turn: after it, between its writes and its outputs, or before its writes are safe. */
export const CRASHES = ["after", "outputs lost", "writes lost"] as const;
export type Crash = (typeof CRASHES)[number];

interface Timer {
  at: number;
  run: () => void;
}

/** The platform's side of one Durable Object: the real runtime over a disk, timers and an output gate. */
export class SimObject {
  readonly world: World;
  readonly name: string;
  readonly disk = new Disk();
  readonly monitor: Monitor;
  readonly connections = new Connections(this);
  readonly timers = new Set<Timer>();
  /** Each is called once, at the next crash. */
  readonly crashListeners = new Set<() => void>();
  /** Absent while the object sleeps. */
  runtime?: Runtime;
  /** How deep the newest request that it has received is, in its chain of subrequests. */
  depth = 0;
  #outputGate: { run: () => void; isOutput: boolean }[] = [];
  /** Where each turn began whose writes are not yet safe. */
  #turns: { writes: number; gate: number }[] = [];
  #failure?: { error: unknown };

  constructor(world: World, name: string) {
    this.world = world;
    this.name = name;
    this.monitor = new Monitor(this);
  }

  /** One event, and all that follows from it without waiting for the outside. */
  async turn(what: string, event: (runtime: Runtime) => void, isAlarm = false) {
    const { world } = this;
    const crash = world.beginTurn(this, what);
    this.#turns.push({ writes: this.disk.unconfirmed, gate: this.#outputGate.length });
    event((this.runtime ??= this.#wake()));
    await settled();
    if (this.#failure) throw this.#failure.error;
    if (world.setup.schedules) this.#listSchedules(isAlarm);
    if (crash) this.crash(crash);
    else if (this.#outputGate.some(({ isOutput }) => isOutput) || !world.random.percent(50)) this.confirm();
  }

  fireAlarm() {
    return this.turn(
      "the alarm fires",
      (runtime) => {
        this.disk.setAlarm(Infinity);
        this.depth = 1;
        runtime.alarmRang();
      },
      true,
    );
  }

  /** A tick that is skipped has no event, and a request for the list would itself wake the session. */
  #listSchedules(isAlarm: boolean) {
    const { state } = this.runtime!;
    const listed = schedulesOf(state).map((schedule) => scheduleView(state, schedule));
    this.record(() => this.monitor.timetable.compare(listed, isAlarm));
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
    this.monitor.checkAtRest();
  }

  crash(how: Crash) {
    const { random } = this.world;
    this.world.trace(() => `  CRASH of ${this.name} (${how})`);
    this.world.reached(`crash: ${how}`);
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
    this.connections.clear();
    for (const listener of this.crashListeners) listener();
    this.crashListeners.clear();
    this.monitor.crashed();
    this.monitor.checkAtRest();
  }

  #open(outputs: number) {
    const gate = this.#outputGate;
    this.#outputGate = [];
    this.#turns = [];
    for (const { run, isOutput } of gate) if (!isOutput || outputs-- > 0) run();
  }

  #wake() {
    this.depth = 2;
    const { connections = DEFAULT_LIMITS.connections, queuedRuns = DEFAULT_LIMITS.queuedRuns } = this.world.setup;
    const runtime = new Runtime({
      name: this.name,
      limits: { ...DEFAULT_LIMITS, connections, queuedRuns },
      storage: this.disk,
      alarm: this.disk.alarm,
      apiKey: undefined,
      factory: ({ context }) => loadAgent(this, context),
      onInput: this.world.setup.onInput ? onInputFor(this) : undefined,
      tracer: this.world.collector.tracer(),
      setAlarm: (at) => this.disk.setAlarm(at),
      post: (name, endpoint, body, { depth }) => post(this, name, endpoint, body, depth),
      crash: (error) => this.fail(error),
    });
    const send = (json: string) => this.record(() => this.monitor.see(json));
    runtime.readers.add({ send, unsent: () => 0, close: () => {} }, { grant: KEY_GRANT });
    return runtime;
  }
}
