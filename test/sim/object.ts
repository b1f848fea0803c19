import { KEY_GRANT } from "../../src/access/grant.ts";
import { schedulesOf, scheduleView } from "../../src/core/schedules/read.ts";
import { Runtime } from "../../src/durable/runtime.ts";
import { DEFAULT_LIMITS } from "../../src/protocol/limits.ts";
import { loadAgent } from "./agent.ts";
import { linkFor } from "./directory/link.ts";
import { Disk } from "./disk.ts";
import { Host } from "./host.ts";
import { post } from "./network.ts";
import { Connections } from "./connections.ts";
import { Monitor } from "./monitor.ts";
import { onInputFor } from "./screening.ts";
import type { World } from "./world.ts";

/** The object of a session or of a sub-agent, with the real runtime in it. */
export class SimObject extends Host<Runtime> {
  readonly world: World;
  readonly disk = new Disk();
  readonly monitor: Monitor;
  readonly connections = new Connections(this);

  constructor(world: World, name: string) {
    super(world.sim, name);
    this.world = world;
    this.monitor = new Monitor(this);
  }

  protected alarmRang(runtime: Runtime) {
    runtime.alarmRang();
  }

  /** A tick that is skipped has no event, and a request for the list would itself wake the session. */
  protected override turnEnded(isAlarm: boolean) {
    if (!this.world.setup.schedules) return;
    const { state } = this.runtime!;
    const listed = schedulesOf(state).map((schedule) => scheduleView(state, schedule));
    this.record(() => this.monitor.timetable.compare(listed, isAlarm));
  }

  protected override crashed() {
    this.connections.clear();
    this.monitor.crashed();
  }

  protected override atRest() {
    this.monitor.checkAtRest();
  }

  protected wake() {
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
      linkToDirectory: this.world.member && ((session) => linkFor(this, session)),
      setAlarm: (at) => this.disk.setAlarm(at),
      post: (name, endpoint, body, { depth }) => post(this, name, endpoint, body, depth),
      crash: (error) => this.fail(error),
    });
    const send = (json: string) => this.record(() => this.monitor.see(json));
    runtime.readers.add({ send, unsent: () => 0, close: () => {} }, { grant: KEY_GRANT });
    return runtime;
  }
}
