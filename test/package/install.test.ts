// The package as a stranger gets it: installed into an empty folder, set up with `init`, and run by wrangler.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { SessionClient } from "../support/session-client.ts";
import { connectionTo, packageSources, withTimeout } from "../support/node.ts";
import { scriptOf, tryTheSupportDesk } from "./tutorial.ts";

const ROOT = resolve(import.meta.dirname, "../..");
const scratch = mkdtempSync(join(tmpdir(), "belay-package-"));
afterAll(() => rmSync(scratch, { recursive: true, force: true, maxRetries: 3 }));

// Nothing of this checkout may stand in for what an install leaves out.
const PATH = process.env
  .PATH!.split(delimiter)
  .filter((folder: string) => !folder.endsWith(join("node_modules", ".bin")));
const inherited = Object.entries(process.env).filter(
  ([name]) => !/^(VITEST|NODE_ENV|npm_(?!config_)|npm_config_local_prefix)/.test(name),
);
const env = {
  ...Object.fromEntries(inherited),
  PATH: PATH.join(delimiter),
  npm_config_prefer_offline: "true",
  npm_config_audit: "false",
};

async function run(cwd: string, command: string, ...args: string[]) {
  const { stdout } = await promisify(execFile)(command, args, { cwd, env }).catch((error) => {
    throw new Error(`${error.message}\n${error.stdout}`);
  });
  return stdout;
}

/** Runs `npm start` on a free port until the test ends, and gives its address. */
async function started(cwd: string) {
  const state = mkdtempSync(join(scratch, "state-"));
  const args = ["start", "--", "--port", "0", "--inspector-port", "0", "--persist-to", state];
  const server = spawn("npm", args, { cwd, env, detached: true });
  const closed = once(server, "close");
  onTestFinished(async () => {
    if (server.exitCode === null) process.kill(-server.pid!, "SIGKILL");
    await closed;
  });
  let output = "";
  const ready = new Promise<string>((found, fail) => {
    for (const stream of [server.stdout, server.stderr]) {
      stream.on("data", (chunk) => {
        const port = /Ready on \S+:(\d+)/.exec((output += chunk))?.[1];
        if (output.includes("ERROR")) fail(new Error(output));
        if (port) found(`http://127.0.0.1:${port}`);
      });
    }
  });
  return withTimeout(ready, () => `the server:\n${output}`, 60_000);
}

async function served(cwd: string, id: string) {
  return new SessionClient(connectionTo(await started(cwd)), id, "http", "dev");
}

async function stopDuring(session: SessionClient, input: string, tool: string, status: "running" | "waiting") {
  const sent = await session.send(input);
  await session.call(sent, tool, status);
  const { result } = (await session.abort())[0]!;
  expect(result).toMatchObject({ stopReason: "cancelled", cutOffRound: { calls: [{ tool, status: "cancelled" }] } });
  await session.call(sent, tool, "settled stopped");
  expect(await session.result(sent)).toEqual(result);
}

let tarball: string;
beforeAll(async () => {
  await run(ROOT, "npm", "pack", "--pack-destination", scratch);
  tarball = join(scratch, readdirSync(scratch)[0]!);
});

test("publint finds nothing wrong with the tarball", async () => {
  expect(await run(ROOT, "npx", "publint", "--strict", tarball)).toContain("All good");
});

test("the lockfile names no registry, and has one copy of the provider utilities for us and the providers", () => {
  const lockfile = readFileSync(join(ROOT, "package-lock.json"), "utf8");
  expect(lockfile).not.toContain('"resolved"');
  expect(lockfile).not.toContain("openai-compatible/node_modules/@ai-sdk/provider-utils");
});

describe.each(["tarball", "git"])("installed from a %s", (origin) => {
  const folder = join(scratch, `from-${origin}`);
  const installed = join(folder, "node_modules/belay-agents");

  beforeAll(async () => {
    mkdirSync(folder);
    await run(folder, "npm", "init", "-y");
    await run(folder, "npm", "install", origin === "git" ? `git+${pathToFileURL(ROOT).href}` : tarball);
  });

  test("it ships modules, types and source maps, and nothing of the demo or the tests", () => {
    expect(readdirSync(installed).filter((name) => !name.endsWith(".md"))).toEqual([
      "LICENSE",
      "bin",
      "dist",
      "package.json",
    ]);
    for (const extension of ["js", "d.ts", "js.map"])
      expect(readdirSync(join(installed, "dist"))).toContain(`index.${extension}`);
    const { devDependencies } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
    expect(Object.keys(devDependencies).filter((name) => existsSync(join(folder, "node_modules", name)))).toEqual([]);
  });

  test("init writes a project that type-checks, with every entry point and the RPC sample, and passes its test", async () => {
    await run(folder, "npx", "--no", "belay-agents", "init");
    await run(folder, "npm", "install");
    const entries = Object.keys(packageSources()).map((name, index) => `export * as entry${index} from "${name}";`);
    writeFileSync(join(folder, "src/entries.ts"), entries.join("\n"));
    const rpcSample = /^## RPC$.*?^```ts\n(.*?)^```/ms.exec(readFileSync(join(ROOT, "docs/http.md"), "utf8"))![1]!;
    writeFileSync(join(folder, "src/rpc.ts"), rpcSample);
    await run(folder, "npm", "run", "typecheck");
    expect(await run(folder, "npm", "test")).toContain("passed");
  });

  test("that project's run can be stopped under wrangler dev, which serves its console", async () => {
    const session = await served(folder, "first");
    await stopDuring(session, "Wait a minute", "wait", "running");
    expect(await (await session.connection.fetch("/console")).text()).toContain("Belay console");
    expect((await session.connection.fetch("/console/console.js")).status).toBe(200);
  });
});

test("the tutorial's commands and files make a support desk, where a manager approves a customer's refund", async () => {
  const page = readFileSync(join(ROOT, "docs/tutorial.md"), "utf8");
  await run(scratch, "bash", "-ec", scriptOf(page, tarball));
  await tryTheSupportDesk(await started(join(scratch, "support-desk")));
});

describe("the demo", () => {
  test("is served by npm start, with the key dev", async () => {
    const session = await served(ROOT, "demo");
    await stopDuring(session, "Export my orders", "exportOrders", "waiting");
    expect(await (await session.connection.fetch("/")).text()).toContain("<html");
    expect((await session.connection.fetch("/widget.js")).status).toBe(200);
    expect(await (await session.connection.fetch("/console")).text()).toContain("Belay console");
  });

  test("passes a dry run of npm run deploy, with Workers AI and without the local key", async () => {
    const output = await run(ROOT, "npm", "run", "deploy", "--", "--dry-run");
    expect(output).toMatch(/env\.SESSION \(Session\)/);
    expect(output).toContain("env.AI");
    expect(output).not.toContain("BELAY_API_KEY");
  });
});
