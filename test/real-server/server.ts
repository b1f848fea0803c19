import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll } from "vitest";
import { serve, until } from "../support/node.ts";
import { type Odds, tinyModel } from "./tiny-model.ts";

const PROGRAM = process.env.LLAMA_SERVER ?? "llama-server";
/** With the default samplers, a token with low odds would never be chosen. */
const FLAGS = "--host 127.0.0.1 --parallel 1 --threads 1 --jinja --offline --no-webui --top-k 0 --top-p 1 --min-p 0";

/** llama.cpp's server with a tiny model, for the tests of one `describe`. `window` is in tokens. */
export function useServer(odds: Odds, window: number) {
  const server = { origin: "" };
  let stop = async () => {};
  afterAll(() => stop());
  beforeAll(async () => {
    const folder = mkdtempSync(join(tmpdir(), "belay-model-"));
    const model = join(folder, "tiny.gguf");
    writeFileSync(model, tinyModel(odds));
    const { origin, close } = await serve(() => {});
    close();

    const own = ["--model", model, "--port", new URL(origin).port, "--ctx-size", String(window)];
    const child = spawn(PROGRAM, [...own, ...FLAGS.split(" ")], { stdio: ["ignore", "ignore", "pipe"] });
    let log = "";
    child.stderr.on("data", (chunk) => (log = (log + chunk).slice(-2000)));
    const exited = once(child, "close").then(
      () => `${PROGRAM} has exited:\n${log}`,
      (error) => `${error.message}. Put llama-server on your PATH, or its path in LLAMA_SERVER. See docs/models.md.`,
    );
    stop = async () => {
      child.kill("SIGKILL");
      await exited;
      rmSync(folder, { recursive: true });
    };

    let failure: string | undefined;
    void exited.then((reason) => (failure = reason));
    const isHealthy = async () => (await fetch(`${origin}/health`).catch(() => undefined))?.ok;
    await until(async () => failure ?? (await isHealthy()), "llama-server to start");
    if (failure) throw new Error(failure);
    server.origin = origin;
  });
  return server;
}
