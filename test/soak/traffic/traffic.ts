// A few users at a time, in tenants that come and go, and an operator who halts tenants and erases owners.
import { setTimeout as sleep } from "node:timers/promises";
import type { Random } from "../../sim/random.ts";
import { randomFor } from "../random.ts";
import { Conversation, HALT_REASON, type Owner, type Tenant } from "./records.ts";
import { type Surroundings, User } from "./user.ts";

export const USERS = 6;
const SESSIONS_PER_TENANT = 4;
const POLL_MS = 100;
/** Across kills, a halt or an owner's erasure may need several alarms to reach every session. */
const MAX_WAIT_MS = 120_000;

export class Traffic {
  readonly tenants: Tenant[] = [];
  readonly conversations = new Map<string, Conversation>();
  readonly users = new Map<string, User>();
  /** No conversation begins while there are this many. */
  maxConversations = USERS;
  readonly #seed: number;
  readonly #random: Random;
  readonly #around: Surroundings;
  #loops: Promise<void>[] = [];
  #opening: Promise<unknown> = Promise.resolve();
  #isOver = false;

  constructor(seed: number, around: Surroundings) {
    this.#seed = seed;
    this.#random = randomFor(seed, "operator");
    this.#around = around;
  }

  start() {
    const users = Array.from({ length: USERS }, () => this.#repeat(() => this.#converse()));
    this.#loops = [...users, this.#repeat(() => this.#operate())];
  }

  async stop() {
    this.#isOver = true;
    await Promise.all(this.#loops);
  }

  async #repeat(step: () => Promise<void>) {
    try {
      while (!this.#isOver) await step();
    } catch (error) {
      this.#around.findings.add([`The traffic failed with ${String(error)}`]);
    }
  }

  async #converse() {
    // Conversations open one at a time, so that a tenant is set up before its second one opens.
    const opening = this.#opening.then(() => this.#open());
    this.#opening = opening;
    const user = await opening;
    await (user ? user.visit(() => this.#isOver) : sleep(POLL_MS));
  }

  async #open() {
    const { size } = this.conversations;
    if (size >= this.maxConversations || this.#isOver) return undefined;
    if (size % SESSIONS_PER_TENANT === 0) this.tenants.push(await this.#newTenant());
    const tenant = this.tenants.at(-1)!;
    const random = randomFor(this.#seed, `s${size + 1}`);
    // The first owner is never erased, so there is always one.
    const owner = random.oneOf(tenant.owners.filter(({ erased }) => !erased));
    const conversation = new Conversation(`s${size + 1}`, tenant, owner);
    const user = new User(conversation, random, this.#around);
    this.conversations.set(conversation.id, conversation);
    this.users.set(conversation.id, user);
    const { connection } = this.#around;
    const body = { id: conversation.id, owner: owner.id };
    await (conversation.created = connection.retry(() => connection.client(tenant.id).createSession(body)));
    return user;
  }

  /** Every third tenant has a budget, which its sessions are likely to use up. */
  async #newTenant(): Promise<Tenant> {
    const { connection } = this.#around;
    const id = `t${this.tenants.length + 1}`;
    const owners: Owner[] = [];
    for (const owner of ["a", "b"]) owners.push({ id: owner, token: await connection.ownerToken(id, owner) });
    if (this.tenants.length % 3 !== 1) return { id, owners, halts: [] };
    const total = 4000 + randomFor(this.#seed, id).below(10_000);
    const perOwner = Math.round(total * 0.7);
    const budget = { period: "month", total: { tokens: total }, perOwner: { tokens: perOwner } } as const;
    await connection.retry(() => connection.client(id).setBudget(budget));
    return { id, owners, halts: [], budget: { total, perOwner } };
  }

  async #operate() {
    const dueAt = Date.now() + 2000 + this.#random.below(14_000);
    while (Date.now() < dueAt && !this.#isOver) await sleep(POLL_MS);
    const tenant = this.#random.oneOf(this.tenants.slice(-2)) as Tenant | undefined;
    if (!tenant || this.#isOver) return;
    await (this.#random.percent(15) ? this.#eraseOwner(tenant, tenant.owners[1]!) : this.#halt(tenant));
  }

  async #halt(tenant: Tenant) {
    const { connection, findings } = this.#around;
    const client = connection.client(tenant.id);
    const sentAt = Date.now();
    await connection.retry(() => client.halt({ reason: HALT_REASON }));
    await this.#untilNone(`take the halt of ${tenant.id}`, async () => (await client.getReceipt()).pendingSessions);
    const from = Date.now();
    await sleep(this.#random.below(2000));
    tenant.halts.push({ sentAt, from, until: Date.now() });
    await connection.retry(() => client.liftHalt());
    findings.count("Requests", "halt");
  }

  async #eraseOwner(tenant: Tenant, owner: Owner) {
    const { connection, findings } = this.#around;
    owner.erased = true;
    const own = [...this.conversations.values()].filter((each) => each.owner === owner);
    for (const conversation of own) await conversation.created;
    const client = connection.client(tenant.id);
    await this.#untilNone(`leave ${tenant.id}`, async () => (await client.eraseOwner(owner.id)).remaining);
    for (const conversation of own) conversation.erased(Infinity);
    findings.count("Requests", "erase an owner");
  }

  async #untilNone(what: string, countSessions: () => Promise<number>) {
    const deadline = Date.now() + MAX_WAIT_MS;
    while (await this.#around.connection.retry(countSessions)) {
      if (Date.now() > deadline) throw new Error(`Some sessions did not ${what}.`);
      await sleep(POLL_MS);
    }
  }
}
