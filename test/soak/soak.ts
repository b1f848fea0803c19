// One soak: traffic and kills, then calm, then the audit.
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Random } from "../sim/random.ts";
import { auditDirectory } from "./audit/directory.ts";
import { check, recordsOf } from "./audit/record.ts";
import { auditDisk, auditSession } from "./audit/stored.ts";
import { TRUTH } from "./audit/truth.ts";
import { needsPerson, UNFINISHED } from "./audit/unfinished.ts";
import { Findings } from "./findings.ts";
import { secretsIn } from "./messages.ts";
import { randomFor } from "./random.ts";
import { Connection } from "./traffic/connection.ts";
import type { Tenant } from "./traffic/records.ts";
import { Traffic, USERS } from "./traffic/traffic.ts";
import { Workerd } from "./workerd.ts";
import { World } from "./world/world.ts";

/** The longest that things may take to come to rest. Each kill can double the wait of a retry that it cuts. */
const CALM_MS = 90_000;
/** Things are at rest when the world has had no request for this long. */
const QUIET_MS = 2500;
/** A process lives for a number of requests to the world, so that a slow machine does as much between two kills. */
const MAX_REQUESTS = 250;
const MAX_LIFE_MS = 2500;
const KILL_POINTS = ["model", "execute", "start", "poll", "cancel", "verify", "undo", "mcp", "event", "traces"];
const KEPT_LOG_LINES = 5000;

export class Soak {
  readonly findings = new Findings();
  readonly #folder: string;
  readonly #killer: Random;
  readonly #fate: Random;
  readonly #world: World;
  readonly #workerd: Workerd;
  readonly #connection: Connection;
  readonly #traffic: Traffic;
  readonly #log: string[] = [];
  #stage = "starting";
  #kills = 0;

  /** `folder` is an empty one, for the Worker's state. */
  constructor(seed: number, folder: string) {
    const { findings } = this;
    this.#folder = folder;
    this.#killer = randomFor(seed, "kills");
    this.#fate = randomFor(seed, "world");
    this.#world = new World(this.#fate, findings);
    this.#workerd = new Workerd(folder, (line) => this.#takeLog(line));
    this.#connection = new Connection(this.#workerd);
    this.#traffic = new Traffic(seed, { connection: this.#connection, world: this.#world, findings });
  }

  get progress() {
    const { model, service } = this.#world;
    const counts = `${this.#traffic.conversations.size} sessions, ${model.requests.size} model requests`;
    return `${this.#kills} kills, ${counts}, ${service.accounts.size} calls at the service (${this.#stage})`;
  }

  async run(kills: number) {
    await this.#workerd.deploy(await this.#world.listen());
    this.#stage = "killing";
    this.#traffic.start();
    while (this.#kills < kills && !this.findings.faults.size) {
      await this.#awaitInstant();
      await this.#workerd.restart();
      this.#traffic.maxConversations = USERS + ++this.#kills;
    }
    this.#fate.calm = true;
    await this.#traffic.stop();
    await this.#calmDown();
    await this.#audit();
  }

  /** Writes the world's record and the end of the Worker's log beside its state. */
  save() {
    const plain = (_key: string, value: unknown) => (value instanceof Map || value instanceof Set ? [...value] : value);
    const lines = this.#records().map((record) => JSON.stringify(record, plain));
    writeFileSync(join(this.#folder, "sessions.jsonl"), lines.join("\n"));
    writeFileSync(join(this.#folder, "faults.txt"), [...this.findings.faults].join("\n"));
    writeFileSync(join(this.#folder, "workerd.log"), this.#log.join("\n"));
  }

  /** Some kills cut the recovery from the last one, and some follow a request, between an effect and its record. */
  async #awaitInstant() {
    const random = this.#killer;
    const began = Date.now();
    const wanted = this.#world.requests + random.below(MAX_REQUESTS);
    await sleep(random.below(300));
    if (random.percent(15)) return;
    while (this.#world.requests < wanted && Date.now() - began < MAX_LIFE_MS) await sleep(10);
    if (!random.percent(40)) return;
    const signal = AbortSignal.timeout(500);
    await once(this.#world.arrivals, random.oneOf(KILL_POINTS), { signal }).catch(() => {});
    await sleep(random.below(30));
  }

  async #calmDown() {
    this.#stage = "waiting for sessions to finish by their own alarms";
    const unattended = () => this.#records().filter((record) => !needsPerson(record));
    if (!(await this.#untilAtRest(async () => [...check(unattended(), this.#world, UNFINISHED)]))) return;
    await this.#auditDirectories();

    this.#stage = "deciding approvals and ending handoffs";
    await this.#untilAtRest(async () => {
      const waiting = this.#records().filter(needsPerson);
      for (const { conversation } of waiting) await this.#traffic.users.get(conversation.id)!.attend();
      return [...check(this.#records(), this.#world, UNFINISHED)];
    });
  }

  async #audit() {
    this.#stage = "auditing";
    if (!this.findings.faults.size) await this.#auditDirectories();
    const records = this.#records();
    this.findings.add(check(records, this.#world, TRUTH));
    for (const record of records) this.findings.add(await auditSession(this.#connection, record));
    await this.#workerd.kill();
    this.findings.add(auditDisk(this.#workerd, records));

    for (const { logs, calls } of records) {
      for (const { result } of logs.flatMap((log) => log.all("run.ended")))
        this.findings.count("Runs", result.stopReason);
      for (const { status, settlement, isErased } of calls) {
        this.findings.count("Calls", status);
        if (settlement && !isErased)
          this.findings.count("Settlements", settlement.effect ? "no effect" : settlement.state);
      }
    }
  }

  /** A directory is a copy, so one that differs gets time to catch up. */
  async #auditDirectories() {
    let differing: Tenant[] = this.#traffic.tenants;
    await this.#untilAtRest(async () => {
      const byTenant = Map.groupBy(this.#records(), ({ conversation }) => conversation.tenant);
      const faults = new Map<Tenant, string[]>();
      for (const tenant of differing)
        faults.set(tenant, await auditDirectory(this.#connection, tenant, byTenant.get(tenant) ?? []));
      differing = differing.filter((tenant) => faults.get(tenant)!.length);
      return [...faults.values()].flat();
    });
  }

  /** Resolves with whether the faults went away in time. Those that did not are findings. */
  async #untilAtRest(findFaults: () => Promise<string[]>) {
    for (const deadline = Date.now() + CALM_MS; ; await sleep(500)) {
      const faults = await findFaults();
      if (Date.now() - this.#world.lastRequestAt < QUIET_MS) faults.push("The Worker is still making requests.");
      if (!faults.length) return true;
      if (Date.now() < deadline) continue;
      this.findings.add(faults);
      return false;
    }
  }

  #records() {
    return recordsOf(this.#traffic.conversations.values(), this.#world);
  }

  #takeLog(line: string) {
    if (this.#log.push(line) > KEPT_LOG_LINES) this.#log.shift();
    if (secretsIn(line).length) this.findings.add([`The Worker logged content: ${line}`]);
    const event = /^\{"belay":"([\w.]+)"/.exec(line)?.[1];
    if (event === "session.crashed") this.findings.add([`A session crashed: ${line}`]);
    if (event && !/^(run|call|prompt)\./.test(event)) this.findings.count("Warnings", event);
  }
}
