import { createExecutionContext, evictDurableObject, runInDurableObject } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { expect, onTestFinished, vi } from "vitest";
import type { AgentFactory, AgentOptions } from "../../src/agent/options.ts";
import { createWorker } from "../../src/index.ts";
import type { Limits } from "../../src/protocol/limits.ts";
import { skipClock } from "./clock.ts";
import { Link, overLinks } from "./link.ts";
import { SessionClient, refusalIn, type WorkerConnection, type Transport } from "./session-client.ts";
import { releaseHeldCalls } from "./manual.ts";
import { WAIT_TIMEOUT_MS } from "./log.ts";
import { mockModel, type MockModel } from "./model.ts";
import { SocketReader } from "./reader.ts";
import { declarations, type Declaration } from "./worker.ts";

type Options = Partial<AgentOptions>;
export type TestAgent = Options | ((...args: Parameters<AgentFactory<Cloudflare.Env>>) => Options | Promise<Options>);

export interface Setup {
  id?: string;
  via?: Transport;
  limits?: Partial<Limits>;
  onInput?: Declaration["onInput"];
  tracing?: Declaration["tracing"];
  /** Goes to the agent and to the Worker. */
  directory?: Declaration["directory"];
  worker?: Parameters<typeof createWorker>[0];
  /** Replaces bindings and secrets, for the Worker and the object alike. */
  env?: Record<string, unknown>;
  /** False for a session that is meant to keep an alarm. */
  endsQuiet?: boolean;
}

/** A fresh session of this agent, whose model is `model` unless it names another. Call it inside a test. */
export function start(agent: TestAgent = {}, setup: Setup = {}) {
  const model = mockModel();
  const session = new TestSession(agent, model, setup);
  onTestFinished(async ({ task }) => {
    try {
      await session.tearDown();
      expect(model.faults, "malformed prompts").toEqual([]);
      if (setup.endsQuiet !== false && task.result?.state !== "fail") await session.quiet();
    } finally {
      session.disconnect();
    }
  });
  return { session, model };
}

export class TestSession extends SessionClient {
  /** What the factory gives. To simulate a deploy, change it and restart. */
  agent: TestAgent;
  /** The network from the session and its sub-agents to their directory, and back. */
  readonly reports = new Link();
  readonly pushes = new Link();
  readonly #declaration: Declaration;

  constructor(agent: TestAgent, model: MockModel, setup: Setup) {
    const id = setup.id ?? crypto.randomUUID();
    const bindings = { ...env, ...setup.env };
    super(connectionTo(createWorker({ directory: setup.directory, ...setup.worker }), bindings, id), id, setup.via);
    this.agent = agent;
    this.#declaration = {
      factory: async (...args) => ({
        model,
        ...(typeof this.agent === "function" ? await this.agent(...args) : this.agent),
      }),
      limits: setup.limits,
      onInput: setup.onInput,
      tracing: setup.tracing,
      directory: setup.directory,
      pushes: this.pushes,
      env: { ...bindings, DIRECTORY: bindings.DIRECTORY && overLinks(bindings.DIRECTORY, () => this.reports) },
      objects: new Map(),
    };
    declarations.set(id, this.#declaration);
  }

  /** A new stub each time, since a restart breaks the old one. */
  get stub() {
    return env.SESSION.getByName(this.id);
  }

  /** Local workerd has no jurisdictions. From its next start, the object's id says that it is in this one. */
  set jurisdiction(name: DurableObjectJurisdiction) {
    this.#declaration.jurisdiction = name;
  }

  /** Runs `action` inside the object, waking it if need be. */
  inside<T>(action: (state: DurableObjectState) => T | Promise<T>): Promise<T> {
    return runInDurableObject(this.stub, (_, state) => action(state));
  }

  /** Everything in the object's storage, as text to search. */
  stored() {
    return storedIn(this.stub);
  }

  /** When the alarm is due, or null. */
  alarm() {
    return this.inside(({ storage }) => storage.getAlarm());
  }

  /** Ends the object at once, with all its work and readers, as a crash or a deploy does. */
  async restart({ subAgents = false } = {}) {
    for (const stub of subAgents ? this.#stubs() : [this.stub]) await restartObject(stub);
    this.forgetSocket();
  }

  /** Evicts the object and keeps its sockets. It fails if something holds the object awake. */
  async hibernate() {
    // Only a running object can be evicted.
    await this.inside(() => {});
    await evictDurableObject(this.stub);
  }

  /** Moves the clock on, and brings the alarms that much nearer. */
  async passTime(ms: number) {
    const stubs = this.#stubs();
    // An object that wakes has to learn the old time first.
    for (const stub of stubs) await runInDurableObject(stub, () => {});
    skipClock(ms);
    for (const stub of stubs) {
      await runInDurableObject(stub, async (_, { storage }) => {
        const at = await storage.getAlarm();
        if (at !== null) await storage.setAlarm(at);
      });
    }
  }

  /** Waits until neither the session nor any of its sub-agents has an alarm. */
  async quiet() {
    const alarms = () => this.#stubs().map((stub) => runInDurableObject(stub, (_, { storage }) => storage.getAlarm()));
    await vi.waitFor(
      async () =>
        expect((await Promise.all(alarms())).filter(Boolean), "alarms of a session with nothing to do").toEqual([]),
      { timeout: WAIT_TIMEOUT_MS / 3, interval: 5 },
    );
  }

  /** Stops what the test left running, and releases the handlers that it held. */
  async tearDown() {
    this.reports.fate = this.pushes.fate = "pass";
    try {
      const owner = new SessionClient(this.connection, this.id, "rpc");
      const { run, queue } = await owner.getSession();
      if (run || queue.length) await owner.abort();
    } catch {
      // A test may leave its session refusing every request.
    } finally {
      releaseHeldCalls();
    }
  }

  #stubs() {
    return [...this.#declaration.objects.values()].map((id) => env.SESSION.get(id));
  }
}

/** Everything in an object's storage, as text to search. */
export function storedIn(stub: DurableObjectStub) {
  return runInDurableObject(stub, (_, { storage: { sql, kv } }) => {
    const tables = sql.exec<{ name: string }>("SELECT name FROM sqlite_master WHERE type = 'table'").toArray();
    const own = tables.filter(({ name }) => !name.startsWith("_"));
    const rows = own.flatMap(({ name }) => sql.exec(`SELECT * FROM "${name}"`).toArray());
    return JSON.stringify([...rows, ...kv.list()]);
  });
}

export async function restartObject(stub: DurableObjectStub) {
  await runInDurableObject(stub, async (_, state) => {
    await state.storage.sync();
    state.abort("restarted by the test");
  }).catch(() => {});
}

export function connectionTo(
  worker: ReturnType<typeof createWorker>,
  bindings: Cloudflare.Env,
  id: string,
): WorkerConnection {
  const fetch: WorkerConnection["fetch"] = async (path, init) =>
    worker.fetch(new Request(`http://127.0.0.1${path}`, init), bindings, createExecutionContext());
  return {
    fetch,
    async connect(path, protocols) {
      const headers = { upgrade: "websocket", "sec-websocket-protocol": protocols.join(", ") };
      const response = await fetch(path, { headers });
      if (!response.webSocket) throw await refusalIn(response);
      const reader = new SocketReader(response.webSocket);
      response.webSocket.accept();
      return reader;
    },
    async rpc(method, args) {
      const stub = env.SESSION.getByName(id) as unknown as Record<string, (...args: unknown[]) => Promise<unknown>>;
      // An RPC answer carries a disposer, which would make it unequal to the same answer by HTTP.
      return structuredClone(await stub[method]!(...args));
    },
  };
}
