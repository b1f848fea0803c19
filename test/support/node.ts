import { execFileSync, fork, type ChildProcess } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { build, type Plugin } from "esbuild";
import { API_KEY, SessionClient, type WorkerConnection } from "./session-client.ts";
import { SocketReader } from "./reader.ts";

export { API_KEY, type SessionClient } from "./session-client.ts";
export { Log, until, withTimeout } from "./log.ts";

const ROOT = resolve(import.meta.dirname, "../..");

/** Each of the package's entry points, and the source file that it is built from. */
export function packageSources(): Record<string, string> {
  const { paths } = JSON.parse(readFileSync(join(ROOT, "tsconfig.json"), "utf8")).compilerOptions;
  return Object.fromEntries(Object.keys(paths).map((name) => [name, join(ROOT, paths[name][0])]));
}

/** Bundles a Worker, given by its path from the repository's root. It may import "belay-agents". */
export async function bundle(entry: string, plugins: Plugin[] = []): Promise<string> {
  const { outputFiles } = await build({
    entryPoints: [resolve(ROOT, entry)],
    bundle: true,
    write: false,
    format: "esm",
    conditions: ["workerd", "worker", "browser"],
    external: ["cloudflare:*", "node:*"],
    alias: packageSources(),
    plugins,
    logLevel: "error",
  });
  return outputFiles[0]!.text;
}

export interface WorkerSetup {
  /** A module that exports the class `Session`, and the Worker as its default. */
  entry: string;
  /** Besides `BELAY_API_KEY`. */
  bindings?: Record<string, unknown>;
  /** Any other Miniflare options. */
  miniflare?: Record<string, unknown>;
}

/** Runs a Worker in workerd, in a child process. The caller must `dispose()` of it. */
export async function startWorker(setup: WorkerSetup) {
  const worker = new WorkerProcess(await bundle(setup.entry), setup);
  await worker.start();
  return worker;
}

export class WorkerProcess {
  /** The same after a restart. */
  origin = "";
  /** All that the Worker has logged. */
  output = "";
  /** To simulate a deploy, change either and restart. */
  script: string;
  bindings: Record<string, unknown>;
  readonly state = mkdtempSync(join(tmpdir(), "belay-state-"));
  readonly #miniflare: WorkerSetup["miniflare"];
  #child: ChildProcess | undefined;

  constructor(script: string, { bindings, miniflare }: Omit<WorkerSetup, "entry"> = {}) {
    this.script = script;
    this.bindings = { BELAY_API_KEY: API_KEY, ...bindings };
    this.#miniflare = miniflare;
  }

  session(id: string = crypto.randomUUID(), via: "http" | "socket" = "http") {
    return new SessionClient(connectionTo(this.origin), id, via, String(this.bindings.BELAY_API_KEY));
  }

  async start() {
    const child = fork(join(import.meta.dirname, "host.mjs"), { detached: true, execArgv: [], silent: true });
    this.#child = child;
    for (const stream of [child.stdout, child.stderr]) stream?.on("data", (chunk) => (this.output += chunk));
    child.send({
      name: "test",
      cf: false,
      host: "127.0.0.1",
      port: this.origin ? Number(new URL(this.origin).port) : 0,
      modules: true,
      script: this.script,
      compatibilityDate: "2026-12-01",
      durableObjects: { SESSION: { className: "Session", useSQLite: true } },
      resourcePersistencePath: this.state,
      bindings: this.bindings,
      ...this.#miniflare,
    });
    this.origin = await new Promise((ready, fail) => {
      child.once("message", ready);
      child.once("exit", () => fail(new Error(`The Worker did not start:\n${this.output}`)));
    });
  }

  workerdPid() {
    const rows = execFileSync("ps", ["-A", "-o", "ppid=,pid="], { encoding: "utf8" }).trim().split("\n");
    const [, pid] = rows
      .map((row) => row.trim().split(/\s+/).map(Number))
      .find(([parent]) => parent === this.#child?.pid)!;
    return pid!;
  }

  /** The memory that workerd has in use, inside and outside its heap. */
  residentBytes() {
    return Number(execFileSync("ps", ["-o", "rss=", "-p", String(this.workerdPid())], { encoding: "utf8" })) * 1024;
  }

  /** Makes the server hang: its connections stay open, and it answers nothing until the returned function is called. */
  freeze() {
    const group = -this.#child!.pid!;
    process.kill(group, "SIGSTOP");
    return () => process.kill(group, "SIGCONT");
  }

  /** SIGKILL: nothing gets to clean up. */
  async kill() {
    const child = this.#child;
    if (!child || child.exitCode !== null || child.signalCode !== null) return;
    // The pipes close only once workerd, which shares the group, has gone too.
    const closed = once(child, "close");
    process.kill(-child.pid!, "SIGKILL");
    await closed;
  }

  async restart() {
    await this.kill();
    await this.start();
  }

  async dispose() {
    await this.kill();
    rmSync(this.state, { recursive: true, force: true, maxRetries: 3 });
  }
}

export function connectionTo(origin: string): WorkerConnection {
  return {
    fetch: (path, init) => fetch(origin + path, init),
    connect: (path, protocols) =>
      new Promise((opened, fail) => {
        const socket = new WebSocket(origin.replace("http", "ws") + path, protocols);
        const reader = new SocketReader(socket);
        socket.addEventListener("open", () => opened(reader));
        socket.addEventListener("error", () => fail(new Error(`The socket to ${path} was refused.`)));
      }),
  };
}

/** An HTTP server on a free loopback port, to stand for a provider or a remote service. */
export async function serve(listener: RequestListener) {
  const server = createServer(listener).listen(0, "127.0.0.1");
  await once(server, "listening");
  const close = () => server.close().closeAllConnections();
  return { server, origin: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, close };
}
