// Each claim of docs/subclassing.md, in a Worker whose class extends defineAgent().
import { afterAll, beforeAll, expect, test } from "vitest";
import { startWorker, type WorkerProcess } from "../support/node.ts";
import type { Session } from "./subclass-worker.ts";

let worker: WorkerProcess;
beforeAll(async () => {
  worker = await startWorker({ entry: "test/durable/subclass-worker.ts" });
});
afterAll(() => worker.dispose());

function open(via: "http" | "socket" = "http") {
  const session = worker.session(undefined, via);
  async function rpc(method: keyof Session, ...args: unknown[]) {
    const init = { method: "POST", body: JSON.stringify(args) };
    const response = await fetch(`${worker.origin}/rpc/${session.id}/${method}`, init);
    const { value, error } = (await response.json()) as { value: unknown; error?: string };
    if (error) throw new Error(error);
    return value;
  }
  return { session, rpc, inspect: () => rpc("inspect") as ReturnType<Session["inspect"]> };
}

test("its own RPC method can call the session's", async () => {
  expect(await open().rpc("ask", "Hello")).toBe("Done.");
});

test("its constructor also runs in a sub-agent's object", async () => {
  const { rpc, inspect } = open();
  const before = (await inspect()).constructed;
  await rpc("ask", "helper");
  expect((await inspect()).constructed).toBe(before + 1);
});

test.each(["http", "socket"] as const)("overriding send guards RPC, and not %s", async (via) => {
  const { session, rpc } = open(via);
  await expect(rpc("send", { input: "forbidden" })).rejects.toThrow("The subclass refuses this.");
  expect((await session.result(await session.send("forbidden"))).stopReason).toBe("completed");
  session.disconnect();
});

test("its own tables and keys outlast runs. DELETE erases the keys, keeps the tables, and skips destroy()", async () => {
  const { session, rpc, inspect } = open();
  await rpc("addTag", "urgent");
  await rpc("putValue", "app/colour", JSON.stringify({ name: "red" }));
  await rpc("ask", "job");
  expect(await inspect()).toMatchObject({ tags: ["urgent"], values: { "app/colour": '{"name":"red"}' } });

  await session.destroy();
  const { tags, values, destroys } = await inspect();
  expect({ tags, values, destroys }).toEqual({ tags: ["urgent"], values: {}, destroys: 0 });
});

test("DELETE erases a value that is not a string", async () => {
  const { session, rpc, inspect } = open();
  await rpc("putValue", "app/count", 1);
  await rpc("putValue", "app/settings", { colour: "red" });
  await rpc("ask", "Hello");
  await session.destroy();
  expect((await inspect()).values).toEqual({});
});

test("its own alarm is lost at the next run", async () => {
  const { rpc, inspect } = open();
  const at = Date.now() + 3_600_000;
  await rpc("setOwnAlarm", at);
  expect((await inspect()).alarmAt).toBe(at);
  await rpc("ask", "job");
  await expect.poll(async () => (await inspect()).alarmAt, { timeout: 15_000 }).toBeNull();
});

test("an alarm() that does not call super leaves a waiting task with no alarm", async () => {
  const { session, rpc, inspect } = open();
  await rpc("swallowAlarms");
  await session.send("job");
  await expect.poll(inspect, { timeout: 15_000 }).toMatchObject({ alarms: 1, alarmAt: null });
});
