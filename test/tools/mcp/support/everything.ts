import { fork } from "node:child_process";
import { once } from "node:events";
import { createRequire } from "node:module";

/** The reference server for 2025-11-25. One of its tools prints its environment, so it gets none. */
export async function startEverything() {
  const main = createRequire(import.meta.url).resolve("@modelcontextprotocol/server-everything/dist/index.js");
  const execArgv = ["--import", new URL("loopback.mjs", import.meta.url).href];
  const child = fork(main, ["streamableHttp"], { env: {}, execArgv, stdio: ["ignore", "ignore", "ignore", "ipc"] });
  const [port] = await once(child, "message");
  return {
    fetch: (request: Request) => fetch(new Request(`http://127.0.0.1:${port}/mcp`, request)),
    stop: () => void child.kill(),
  };
}
