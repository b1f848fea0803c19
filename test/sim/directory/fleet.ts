import { DEFAULT_TENANT } from "../../../src/protocol/directory/option.ts";
import type { Simulation } from "../simulation.ts";
import { type Setup, World } from "../world.ts";
import { Ledger } from "./ledger.ts";
import { Member } from "./member.ts";
import { SimDirectory } from "./object.ts";

/** Several sessions of one agent, and the directories of their tenants. */
export class Fleet {
  readonly sim: Simulation;
  readonly members: Member[];
  readonly directories: SimDirectory[];
  readonly ledger = new Ledger(this);
  /** This many messages between a session and a directory arrive as they should, for every 7 that do not. */
  reliability = 60;
  #stamps = 0;

  constructor(sim: Simulation, setup: Setup, sessions: number) {
    this.sim = sim;
    this.members = Array.from({ length: sessions }, (_, at) => new Member(this, new World(sim, setup, `s${at + 1}`)));
    this.directories = [DEFAULT_TENANT, "acme", "globex"].map((tenant) => new SimDirectory(this, tenant));
  }

  member(id: string) {
    return this.members.find((member) => member.id === id);
  }

  directory(tenant: string) {
    return this.directories.find(({ home }) => home.tenant === tenant)!;
  }

  /** A number that rises with each call, and so orders what happens within one millisecond. */
  stamp() {
    return ++this.#stamps;
  }

  dispose() {
    for (const { disk } of this.directories) disk.release();
  }
}
