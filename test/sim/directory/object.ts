import type { Home, Report } from "../../../src/directory/messages.ts";
import { Tenant } from "../../../src/directory/tenant/tenant.ts";
import { RequestDepth } from "../../../src/durable/depth.ts";
import { SYSTEM_CLOCK } from "../../../src/protocol/clock.ts";
import type { BudgetBody } from "../../../src/protocol/directory/tenants.ts";
import { toJson } from "../../../src/protocol/json.ts";
import { Host } from "../host.ts";
import { must } from "../must.ts";
import { type Fate, transmit } from "../network.ts";
import type { Fleet } from "./fleet.ts";
import type { SeenHalt } from "./halts.ts";
import { SqlDisk } from "./sql-disk.ts";

interface Awake {
  tenant: Tenant;
  depth: RequestDepth;
}

const RESUME_MS = 61_000;

/** One tenant's object, with the real directory in it, and the books of what its operators have done. */
export class SimDirectory extends Host<Awake> {
  readonly fleet: Fleet;
  readonly home: Home;
  readonly disk = SqlDisk.take();
  /** What becomes of every message to it or from it, while it is out of reach. */
  outage?: "lost" | "hangs";
  budget?: BudgetBody;
  readonly halts: SeenHalt[] = [];
  /** When each owner was last erased. */
  readonly erasedOwners = new Map<string, number>();
  /** What its receipt says, while a halt is in force. */
  pendingSessions?: number;
  isRegistered = false;
  /** When each report that has reached it was made. */
  readonly stamps = new WeakMap<Report, number>();

  constructor(fleet: Fleet, tenant: string) {
    super(fleet.sim, `directory of ${tenant}`);
    this.fleet = fleet;
    this.home = { sessions: "SESSION", directories: "DIRECTORY", tenant };
  }

  get haltInForce() {
    const last = this.halts.at(-1);
    return last?.liftedAt === undefined ? last : undefined;
  }

  /** The directory as it is stored, for a look that neither wakes it nor counts as a turn. */
  get stored() {
    return this.#open(new RequestDepth(() => {}));
  }

  fate(): Fate {
    const { random } = this.sim;
    const odds = { arrives: this.fleet.reliability, lost: 2, "seems lost": 2, "arrives twice": 2, hangs: 1 };
    return this.outage ?? random.weighted(odds);
  }

  protected wake() {
    const depth = new RequestDepth(() => tenant.pusher.reconcile());
    const tenant: Tenant = this.#open(depth);
    const take = tenant.report.bind(tenant);
    tenant.report = (body, home) => {
      const { report } = body;
      this.record(() => this.fleet.member(report.id)?.reportTaken(this, report, this.stamps.get(report)!));
      return take(body, home);
    };
    // An answer goes to the instance that asked, so this one must be in place before it sends anything.
    this.runtime = { tenant, depth };
    tenant.pusher.reconcile();
    return this.runtime;
  }

  protected alarmRang({ tenant, depth }: Awake) {
    depth.alarmRang();
    tenant.pusher.alarmRang();
  }

  protected override turnBegan() {
    this.disk.beginTurn();
  }

  protected override turnEnded() {
    const pushes = this.disk.all<{ reason: string }>("SELECT reason FROM pushes");
    const { alarm } = this.disk;
    must(!pushes.length || alarm <= this.sim.now + RESUME_MS, "A push that is still to be taken has an alarm");
    const pendingSessions = pushes.filter(({ reason }) => reason === "halt").length;
    this.record(() => (this.pendingSessions = this.haltInForce && pendingSessions));
  }

  protected override atRest() {
    for (const member of this.fleet.members) member.erasures.check(this);
  }

  #open(depth: RequestDepth) {
    return new Tenant({
      db: this.disk,
      clock: SYSTEM_CLOCK,
      alarm: this.disk.alarm,
      setAlarm: (at) => this.disk.setAlarm(at),
      deadline: () => depth.alarmAt,
      watchers: { listChanged: () => {}, ownerErased: () => {} },
      register: () => this.#register(),
      push: (_home, { session }, status) => depth.send((stated) => this.#push(session, toJson(status), stated)),
    });
  }

  /** The registry is one row for each tenant, so only whether it is reached is played. */
  async #register() {
    if (this.sim.random.percent(10)) throw new Error("Network connection lost.");
    this.record(() => (this.isRegistered = true));
  }

  async #push(name: string, status: unknown, depth: number) {
    const member = this.fleet.member(name);
    must(member, `Only a session is pushed to, and not ${name}`);
    const { root } = member.world;
    const { report, stamp } = await transmit(this, {
      what: "push",
      name,
      to: () => root,
      fate: () => this.fate(),
      receive: async (runtime) => {
        runtime.depth.received(depth);
        const report = (await runtime.needDirectory().receive({ action: "hear", status })) as Report;
        return { report, stamp: this.fleet.stamp() };
      },
    });
    this.stamps.set(report, stamp);
    return report;
  }
}
