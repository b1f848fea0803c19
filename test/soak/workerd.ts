// Runs workerd by itself. Under Miniflare, starting it again would take most of the soak's time.
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { DatabaseSync } from "node:sqlite";
import type { Readable } from "node:stream";
import { API_KEY, bundle } from "../support/node.ts";

const BINARY: string = createRequire(import.meta.resolve("miniflare"))("workerd").default;

const configOf = (world: string) => `using Workerd = import "/workerd/workerd.capnp";
const config :Workerd.Config = (
  sockets = [(name = "http", http = (), service = "belay")],
  services = [
    (name = "internet", network = (allow = ["127.0.0.1/32"])),
    (name = "state", disk = (path = "state", writable = true)),
    (name = "belay", worker = (
      modules = [(name = "worker.js", esModule = embed "worker.js")],
      compatibilityDate = "2026-12-01",
      durableObjectStorage = (localDisk = "state"),
      durableObjectNamespaces = [
        (className = "Session", uniqueKey = "sessions", enableSql = true),
        (className = "Directory", uniqueKey = "directories", enableSql = true),
      ],
      bindings = [
        (name = "SESSION", durableObjectNamespace = "Session"),
        (name = "DIRECTORY", durableObjectNamespace = "Directory"),
        (name = "BELAY_API_KEY", text = "${API_KEY}"),
        (name = "WORLD", text = "${world}"),
      ],
    )),
  ],
);`;

export class Workerd {
  /** Resolves while the process is listening. */
  up: Promise<void> = Promise.resolve();
  readonly #folder: string;
  readonly #onLog: (line: string) => void;
  #port = 0;
  #child: ChildProcess | undefined;

  constructor(folder: string, onLog: (line: string) => void) {
    this.#folder = folder;
    this.#onLog = onLog;
    process.on("exit", () => this.#child?.kill("SIGKILL"));
  }

  /** The same after a restart. */
  get url() {
    return `http://127.0.0.1:${this.#port}`;
  }

  /** Starts the soak's Worker, which finds the outside world at this origin. */
  async deploy(world: string) {
    mkdirSync(join(this.#folder, "state"));
    writeFileSync(join(this.#folder, "worker.js"), await bundle("test/soak/worker.ts"));
    writeFileSync(join(this.#folder, "config.capnp"), configOf(world));
    await this.#start();
  }

  restart() {
    return (this.up = this.kill().then(() => this.#start()));
  }

  async kill() {
    const child = this.#child!;
    if (!child.kill("SIGKILL")) throw new Error(`workerd ended by itself, with ${child.signalCode ?? child.exitCode}.`);
    await once(child, "close");
  }

  /** The text of every row of every object. Call it once the process is gone. */
  *rows(): Generator<{ file: string; text: string }> {
    const state = join(this.#folder, "state");
    for (const file of readdirSync(state, { recursive: true, encoding: "utf8" })) {
      if (!file.endsWith(".sqlite")) continue;
      const db = new DatabaseSync(join(state, file));
      for (const { name } of db.prepare("SELECT name FROM sqlite_master WHERE type = 'table'").all()) {
        const select = db.prepare(`SELECT * FROM "${name as string}"`);
        select.setReadBigInts(true);
        for (const row of select.iterate()) yield { file, text: Object.values(row).map(textOf).join("\n") };
      }
      db.close();
    }
  }

  async #start() {
    const flags = ["--socket-addr", `http=127.0.0.1:${this.#port}`, "--control-fd", "3"];
    const child = spawn(BINARY, ["serve", "config.capnp", ...flags], {
      cwd: this.#folder,
      stdio: ["ignore", "pipe", "pipe", "pipe"],
    });
    this.#child = child;
    const [, stdout, stderr, control] = child.stdio as unknown as Readable[];
    for (const input of [stdout!, stderr!]) createInterface(input).on("line", this.#onLog);
    this.#port = await new Promise((listening, fail) => {
      createInterface(control!).once("line", (line) => listening(JSON.parse(line).port));
      child.once("close", () => fail(new Error("workerd did not start.")));
    });
  }
}

/** A stored string has one or two bytes a character. Without the zeros, ASCII reads the same in both. */
function textOf(value: unknown) {
  return value instanceof Uint8Array ? Buffer.from(value).toString("latin1").replaceAll("\0", "") : String(value);
}
