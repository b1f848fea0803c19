import { env } from "cloudflare:workers";
import { expect, test, vi } from "vitest";
import { directory } from "../../src/directory/index.ts";
import { createWorker, subAgent } from "../../src/index.ts";
import { manualTool, start } from "../support/index.ts";

const PLACEMENT = { jurisdiction: "eu", locationHint: "weur" } as const;

/** A binding with jurisdictions, which local workerd lacks. It records how each object was asked for. */
function recordingBinding() {
  const asked: { name?: string; jurisdiction?: string; locationHint?: string }[] = [];
  const within = (jurisdiction?: string): object => ({
    jurisdiction: within,
    idFromString: (id: string) => env.SESSION.idFromString(id),
    get: (id: DurableObjectId) => (asked.push({ jurisdiction }), env.SESSION.get(id)),
    getByName: (name: string, options?: object) => {
      asked.push({ name, jurisdiction, ...options });
      return env.SESSION.getByName(name);
    },
  });
  return { asked, env: { SESSION: within() } };
}

const tools = { pay: manualTool({ needsApproval: true, execute: () => "paid" }) };
const helper = subAgent({ description: "Helps", tools: { inner: subAgent({ description: "Helps too", tools }) } });

test("sub-agents at every depth are placed as their session is, also after a restart and by RPC", async () => {
  const { asked, env: bindings } = recordingBinding();
  const { session, model } = start({ tools: { helper } }, { env: bindings, worker: PLACEMENT });
  await session.send();
  await model.next();
  await session.restart();
  await session.stub.getSession();
  (await model.next()).call(["helper", { task: "Pay" }]);
  (await model.next()).call(["inner", { task: "Pay" }]);
  await model.next();
  await session.restart({ subAgents: true });
  await session.stub.destroy();
  await session.quiet();

  const named = asked.filter(({ name }) => name);
  expect(new Set(named.map(({ name }) => name)).size).toBe(3);
  for (const each of named) expect(each).toMatchObject(PLACEMENT);
  expect(asked.filter(({ jurisdiction }) => jurisdiction !== "eu")).toEqual([]);
});

test("a session reports within its jurisdiction, even if its earlier sub-agents were made outside it", async () => {
  const jurisdiction = vi.fn(() => env.DIRECTORY);
  const DIRECTORY = { jurisdiction, getByName: (name: string) => env.DIRECTORY.getByName(name) };
  const { session, model } = start({ tools: { helper } }, { env: { DIRECTORY }, directory: directory() });
  await session.send();
  (await model.next()).call(["helper", { task: "Pay" }]);
  await model.next();
  await session.abort();
  await session.quiet();

  session.jurisdiction = "eu";
  await session.restart();
  await session.stub.setTitle({ title: "Privat" });
  expect(jurisdiction).toHaveBeenCalledWith("eu");
});

test("the guest counter is placed as sessions are", async () => {
  const { asked, env: bindings } = recordingBinding();
  const { session } = start({}, { env: bindings, worker: { ...PLACEMENT, guests: true } });
  await session.connection.fetch("/v1/guests", { method: "POST", headers: { origin: "http://127.0.0.1" } });
  expect(asked).toEqual([{ name: "/guests", ...PLACEMENT }]);
});

test("local workerd runs a placed session, and a read of it writes nothing", async () => {
  const { session, model } = start({}, { worker: PLACEMENT });
  await session.getSession();
  expect(await session.stored()).toBe("[]");
  const run = await session.send();
  (await model.next()).say("Hallo");
  expect(await session.result(run)).toMatchObject({ text: "Hallo" });
});

test("a misspelt or empty jurisdiction is an error, and never means anywhere", () => {
  expect(() => createWorker({ jurisdicton: "eu" } as never)).toThrow(/jurisdiction/);
  expect(() => createWorker({ jurisdiction: "" as never })).toThrow(/jurisdiction: Expected/);
});
