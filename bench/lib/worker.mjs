// One side's Worker, bundled and running in a workerd of its own.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { builtinModules } from "node:module";
import { join } from "node:path";
import { build } from "esbuild";
import { API_KEY, packageSources, serve, WorkerProcess } from "../../test/support/node.ts";
import { Chat } from "./chat.mjs";
import { Inspector } from "./inspector.mjs";

export const ROOT = join(import.meta.dirname, "../..");
const WORKERS = join(ROOT, "bench/workers");
const SHARED_PACKAGES = ["zod", "@ai-sdk/openai-compatible", "@ai-sdk/anthropic"];

/** `model` is the folder of bench/workers that has the providers, so that a bundle holds only the one that it uses. */
export async function bundle(side, { entry = side.worker, model = "chat", minify = false } = {}) {
  // An alias resolves from the root, so Belay's Worker shares the package's own zod, as an app's would.
  const fromRoot = { ...packageSources(), ...Object.fromEntries(SHARED_PACKAGES.map((name) => [name, name])) };
  const { outputFiles } = await build({
    absWorkingDir: ROOT,
    entryPoints: [join(WORKERS, entry)],
    alias: { side: join(WORKERS, side.worker), model: join(WORKERS, model), ...(!side.peer && fromRoot) },
    bundle: true,
    write: false,
    minify,
    format: "esm",
    conditions: ["workerd", "worker", "browser"],
    external: ["cloudflare:*", "node:*", ...builtinModules],
    logLevel: "silent",
  });
  return outputFiles[0].text;
}

export class Worker {
  #process;
  #inspectorPort;
  #inspector;
  #chats = [];

  constructor(side, mock) {
    this.side = side;
    this.mock = mock;
  }

  async start({ bindings, inspect, model }) {
    this.#inspectorPort = inspect ? await freePort() : undefined;
    this.#process = new WorkerProcess(await bundle(this.side, { entry: "probe.js", model }), {
      bindings: { MOCK: this.mock.origin, ...this.side.bindings, ...bindings },
      miniflare: { compatibilityFlags: ["nodejs_compat"], inspectorPort: this.#inspectorPort, ...this.side.miniflare },
    });
    await this.#process.start();
    this.origin = this.#process.origin;
    return this;
  }

  /** A socket on a new session, or on the one named. It stays open until `closeChats`. */
  async open(options) {
    const chat = new Chat(this, options);
    this.#chats.push(chat);
    await this.side.create?.(this, chat, options);
    return chat.connect();
  }

  /** A new session that has had one turn, so that creating it is not measured. */
  async openUsed(options) {
    const chat = await this.open(options);
    await chat.turn();
    return chat;
  }

  closeChats() {
    for (const chat of this.#chats.splice(0)) {
      chat.close();
      this.mock.listeners.delete(chat.name);
    }
  }

  /** What the session has been billed for so far. It needs the binding `METERED`. */
  async meter(chat) {
    const counts = await this.#probe("meter", chat);
    return { ...counts, rows: counts.sqlRows + counts.keyWrites + counts.alarmWrites };
  }

  async evict(chat) {
    const { evicted } = await this.#probe("evict", chat);
    assert(evicted, "The object was not evicted.");
  }

  /** Belay's own record of a turn. */
  storedRun(chat, turn) {
    return this.#process.session(chat.name).getRun(turn.id);
  }

  /** A request to a route of one of Belay's sessions. Resolves with its answer. */
  ask({ name }, method, path, body) {
    return this.request(method, `/v1/sessions/${name}${path}`, body);
  }

  /** A request with the API key, to any path. Resolves with its answer. */
  async request(method, path, body) {
    const init = { method, headers: { authorization: `Bearer ${API_KEY}` }, body: JSON.stringify(body) };
    const response = await fetch(this.origin + path, { ...init, signal: AbortSignal.timeout(120_000) });
    if (!response.ok) throw new Error(`${method} ${path} failed: ${await response.text()}`);
    return response.json();
  }

  /** The size of the session's database. */
  storedBytes(chat) {
    return this.#probe("weigh", chat);
  }

  /** The CPU time that workerd uses during `work`. Unlike the clock's time, it hardly grows when the machine is busy. */
  async cpuMs(work) {
    const pid = this.#process.workerdPid();
    const before = cpuMsOf(pid);
    await work();
    return cpuMsOf(pid) - before;
  }

  /** An inspector slows the Worker, so it stays only for as long as it is used. workerd allows one at a time. */
  async inspect(use) {
    if (this.#inspector) return use(this.#inspector);
    this.#inspector = await Inspector.connect(this.#inspectorPort);
    try {
      return await use(this.#inspector);
    } finally {
      this.#inspector.close();
      this.#inspector = undefined;
    }
  }

  heap() {
    return this.inspect((inspector) => inspector.heap());
  }

  /** SIGKILL, and a new process on the same storage. */
  restart() {
    return this.#process.restart();
  }

  get output() {
    return this.#process?.output ?? "";
  }

  async dispose() {
    await this.#process?.dispose();
  }

  async #probe(action, { name }) {
    const response = await fetch(`${this.origin}/${action}/${encodeURIComponent(name)}`, {
      signal: AbortSignal.timeout(60_000),
    });
    if (!response.ok) throw new Error(`Could not ${action} the session: ${await response.text()}`);
    return response.json();
  }
}

/** Linux's `ps` gives only whole seconds, and its scheduler gives nanoseconds. */
function cpuMsOf(pid) {
  if (process.platform === "linux") return parseInt(readFileSync(`/proc/${pid}/schedstat`, "utf8")) / 1e6;
  const time = execFileSync("ps", ["-o", "time=", "-p", String(pid)], { encoding: "utf8" });
  return time.split(":").reduce((seconds, part) => seconds * 60 + Number(part), 0) * 1000;
}

async function freePort() {
  const { origin, close } = await serve(() => {});
  close();
  return Number(new URL(origin).port);
}
