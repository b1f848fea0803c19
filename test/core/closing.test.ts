import { expect, test } from "vitest";
import { manualTask, type SessionClient, start, TRANSPORTS } from "../support/index.ts";

const user = { id: "m", role: "user", content: "Hi" };
const WRITES: Parameters<SessionClient["request"]>[] = [
  ["POST", "/runs", { input: "Hi" }],
  ["POST", "/runs", { input: "Hi" }, { accept: "text/event-stream" }],
  ["POST", "/abort", { runId: "early" }],
  ["PUT", "/context", {}],
  ["PUT", "/runs/run/feedback", { rating: "up" }],
  ["POST", "/messages", { messages: [user] }],
  ["POST", "/history/select", { id: "run" }],
  ["POST", "/handoff"],
  ["DELETE", "/handoff"],
  ["POST", "/calls/c/approval", { decision: true }],
  ["POST", "/calls/c/result", { output: 1 }],
  ["POST", "/chat", { messages: [{ id: "m", role: "user", parts: [{ type: "text", text: "Hi" }] }] }],
  ["POST", "/ag-ui", { threadId: "t", runId: "r", messages: [user] }],
];

test("an id that is closed takes no write, even after a restart and a plain erasure", async () => {
  const job = manualTask({ poll: undefined });
  const { session, model } = start({ tools: { job } });
  const run = await session.send("My secret", { runId: "run" });
  (await model.next()).call("job");
  (await job.start.next()).resolve({ status: "pending", handle: 7 });
  await session.call(run, "job", "waiting");
  await session.destroy({ forever: true });
  expect((await job.cancel.next()).resolve().input).toBe(7);
  await session.quiet();
  await session.restart();
  await session.destroy();

  const stored = await session.stored();
  for (const write of WRITES) {
    const response = await session.request(...write);
    expect([response.status, await response.json()], write[1]).toMatchObject([410, { error: { code: "gone" } }]);
  }
  expect(await session.stored()).toBe(stored);
  expect(stored).not.toContain("secret");
  expect([await session.listRuns(), await session.getSession()]).toMatchObject([[], { run: null, queue: [] }]);
});

test.each(TRANSPORTS)("over %s, an id that was never used can be closed", async (via) => {
  const { session } = start({}, { via });
  await session.destroy({ forever: true });
  await session.restart();
  await expect(session.send()).rejects.toMatchObject({ code: "gone" });
});

test.each(["?forever", "?forever=1", "?forver=true", "?forEver=true"])(
  "DELETE %s is a 400, and erases nothing",
  async (query) => {
    const { session } = start();
    await session.send();
    const response = await session.request("DELETE", query);
    expect([response.status, await response.text()]).toEqual([400, expect.stringContaining("forever")]);
    expect(await session.listRuns()).toHaveLength(1);
  },
);
