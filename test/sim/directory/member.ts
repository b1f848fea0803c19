import type { FilingCommand, TenantStatus } from "../../../src/core/filing/records.ts";
import type { Report } from "../../../src/directory/messages.ts";
import { DEFAULT_TENANT } from "../../../src/protocol/directory/option.ts";
import type { Frame } from "../../../src/protocol/frames.ts";
import { must } from "../must.ts";
import type { SimObject } from "../object.ts";
import type { SeenRun } from "../seen.ts";
import { Viewer } from "../viewer.ts";
import type { World } from "../world.ts";
import { Conversation } from "./conversation.ts";
import { Erasures } from "./erasures.ts";
import type { Fleet } from "./fleet.ts";
import { checkHalted, checkStart } from "./halts.ts";
import type { Grant } from "./ledger.ts";
import type { SimDirectory } from "./object.ts";

export interface Tenancy {
  tenant: string;
  owner?: string;
}

/** The books of one session in a fleet: whose it is, and what has passed between it and its directory. */
export class Member {
  readonly fleet: Fleet;
  readonly world: World;
  readonly viewer: Viewer;
  readonly erasures = new Erasures(this);
  tenancy: Tenancy = { tenant: DEFAULT_TENANT };
  /** When the directory admitted it for its owner. */
  ownedAt = Infinity;
  /** When it left the tenant `default`. */
  movedAt = 0;
  /** Since the last erasure. */
  conversation = new Conversation();
  /** When each run was sent, and when it ended, those of sub-agents too. */
  readonly times = new Map<SeenRun, { sentAt: number; endedAt?: number }>();
  /** The runs that have made a request without leave, since the directory was out of reach. */
  readonly wentOnAlone = new Set<SeenRun>();
  /** The stamp of the last thing that it began without its directory knowing, until a later report is taken. */
  unknownSince?: number;
  /** A sub-agent stays with the tenant under which it began. */
  readonly #below = new Map<SimObject, Tenancy>();
  readonly #heard = new Map<SimObject, TenantStatus>();

  constructor(fleet: Fleet, world: World) {
    this.fleet = fleet;
    this.world = world;
    this.viewer = new Viewer(world);
    world.member = this;
  }

  get id() {
    return this.world.root.name;
  }

  get directory() {
    return this.fleet.directory(this.tenancy.tenant);
  }

  get isOwnerErased() {
    return (this.directory.erasedOwners.get(this.tenancy.owner ?? "") ?? 0) >= this.ownedAt;
  }

  tenancyOf(object: SimObject) {
    return this.#below.get(object) ?? this.tenancy;
  }

  see(object: SimObject, frame: Frame) {
    if (object === this.world.root && frame.type === "reset") {
      this.erasures.erased(this.conversation, object.monitor.erasedSeq);
      this.conversation = new Conversation();
    }
    if (!("seq" in frame)) return;
    if (object === this.world.root) this.conversation.see(frame);
    const run = object.monitor.runs.get(frame.runId)!;
    if (frame.type === "usage.recorded") this.fleet.ledger.charged(object, this.tenancyOf(object), frame);
    if (frame.type === "run.queued") this.times.set(run, { sentAt: Date.parse(frame.at) });
    if (frame.type !== "run.ended") return;
    this.times.get(run)!.endedAt = Date.parse(frame.at);
    checkHalted(this, run, frame.result);
    if (frame.result.error?.code !== "directory_unavailable") return;
    must(Date.parse(frame.at) >= this.times.get(run)!.sentAt + 10_000, "A run waits 10 seconds for its directory");
    this.world.reached("ended: directory_unavailable");
  }

  assigned({ tenant, owner, admission }: Extract<FilingCommand, { action: "setOwner" }>) {
    if (this.tenancy.owner !== undefined) {
      return must(tenant === this.tenancy.tenant && owner === this.tenancy.owner, "A session's owner never changes");
    }
    const { root } = this.world;
    if (tenant !== this.tenancy.tenant) {
      this.#heard.delete(root);
      this.movedAt = this.world.now;
      this.unknownSince = this.fleet.stamp();
      if (root.monitor.active) this.world.reached("a session moved during a run");
    }
    this.tenancy = { tenant, owner };
    this.ownedAt = admission?.at ?? this.world.now;
  }

  erasedWithOwner() {
    must(this.isOwnerErased, "A session is erased with its owner only if it was theirs by then");
    this.world.root.monitor.erasing(true);
    this.world.reached("erased with its owner");
  }

  heard(object: SimObject, status: TenantStatus) {
    if (status.tenant !== this.tenancyOf(object).tenant) return;
    if (status.version >= (this.#heard.get(object)?.version ?? 0)) this.#heard.set(object, status);
    else this.world.reached("a status came after a newer one");
  }

  reporting(object: SimObject, tenant: string, { owner, departed }: Report) {
    if (departed) return must(tenant === DEFAULT_TENANT, "A session leaves no tenant but the default");
    const isOwn = tenant === this.tenancy.tenant && owner === this.tenancy.owner;
    const isFromBeforeMove = object.monitor.depth && tenant === DEFAULT_TENANT && owner === undefined;
    must(isOwn || isFromBeforeMove, "A report goes to its session's tenant, under its owner");
    if (object.monitor.depth) this.#below.set(object, { tenant, owner });
  }

  /** `stamp` says when the report was made. */
  reportTaken(directory: SimDirectory, report: Report, stamp: number) {
    this.erasures.reportTaken(directory, report);
    if (directory === this.directory && stamp > (this.unknownSince ?? Infinity)) this.unknownSince = undefined;
  }

  /** The object has finished asking for leave to make a request. */
  asked(object: SimObject, mayGo: boolean, grant: Grant | undefined) {
    if (grant) this.heard(object, grant.status);
    if (!mayGo) {
      const { conversation, active, depth } = object.monitor;
      conversation.auxiliary.couldNotReserve(active);
      return this.world.reached(`${depth ? "a sub-agent" : "a run"} could not reserve`);
    }
    const { hasBudget, halt } = this.#heard.get(object) ?? {};
    must(
      grant ?? !(hasBudget ?? halt),
      "A session that last heard of a budget or a halt makes no request without leave",
    );
    this.fleet.ledger.prepared(object, grant);
    if (grant) return;
    this.wentOnAlone.add(object.monitor.active!);
    if (!object.monitor.depth) this.unknownSince = this.fleet.stamp();
    this.world.reached("a run went on without its directory");
  }

  /** A model request has left one of its objects. */
  requested(object: SimObject) {
    this.fleet.ledger.started(object);
    this.starting("model request");
  }

  starting(what: "model request" | "handler") {
    checkStart(this, what);
  }
}
