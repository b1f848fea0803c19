// A run's times, caller, metadata and feedback, and who decided a call.
import { describe, expect, test } from "vitest";
import { subAgent } from "../../../src/index.ts";
import { tokenClient } from "../../access/token-client.ts";
import { manualHandler, manualTool, start, TRANSPORTS } from "../../support/index.ts";

test("a run has its times, caller and metadata, which hooks, handlers and sub-agents get and no model reads", async () => {
  const [lookup, gate] = [manualTool(), manualHandler()];
  const { session, model } = start({ gate, tools: { helper: subAgent({ description: "Helps", tools: { lookup } }) } });
  const visitor = await session.withToken({ subject: "ada" });
  const metadata = { page: "/checkout" };
  const run = await visitor.send("Hi", { metadata });
  expect(run).toMatchObject({ callerId: "ada", metadata });
  expect(run).not.toHaveProperty("endedAt");
  (await model.next()).call(["helper", { task: "Look" }]);
  expect(await (await gate.next()).run((hook) => hook.metadata)).toEqual(metadata);
  gate.calls[0]!.resolve({ verdict: "allow" });
  (await model.next()).call("lookup");
  (await gate.next()).resolve({ verdict: "allow" });
  expect(await (await lookup.execute.next()).run((call) => call.metadata)).toEqual(metadata);

  await session.passTime(5000);
  await session.abort();
  await session.restart();
  const { createdAt, endedAt, ...ended } = await visitor.getRun(run);
  expect([createdAt, ended.metadata]).toEqual([run.createdAt, metadata]);
  expect(Date.parse(endedAt!) - Date.parse(createdAt!)).toBeGreaterThanOrEqual(5000);
  expect(model.requests.map(({ json }) => json).join()).not.toContain("checkout");
});

test("metadata is any JSON of up to 16 KiB", async () => {
  const { session } = start();
  const largest = "é".repeat(8191);
  await expect(session.send("Hi", { metadata: `${largest}x` })).rejects.toMatchObject({
    status: 400,
    message: expect.stringMatching(/^metadata: /),
  });
  expect(await session.stored()).toBe("[]");
  for (const metadata of [largest, null, false, 0, "", []]) {
    expect((await session.send("Hi", { metadata })).metadata).toEqual(metadata);
  }
});

describe("feedback", () => {
  test.each(TRANSPORTS)("over %s it is set, kept when the run ends, changed and removed", async (via) => {
    const { session, model } = start({}, { via });
    const reader = await (await tokenClient(session)).socket();
    const run = await session.send();
    const reply = await model.next();
    const { feedback } = await session.setFeedback(run, { rating: "down", comment: "Slow" });
    expect(feedback).toEqual({ rating: "down", comment: "Slow", by: "key", at: expect.any(String) });
    reply.say("Hello");
    const result = await session.result(run);
    await session.hibernate();
    expect((await session.getRun(run)).feedback).toEqual(feedback);

    expect((await session.setFeedback(run, { rating: "up" })).feedback).not.toHaveProperty("comment");
    const removed = await session.setFeedback(run, { rating: null });
    expect([removed.feedback, removed.result]).toEqual([undefined, result]);
    await reader.sees("run.feedback", (event) => event.feedback === null);
    expect(reader.all("run.feedback")).toMatchObject([{ runId: run.id, feedback }, { feedback: { rating: "up" } }, {}]);
  });

  test("a bad body is a 400, and an unknown run a 404", async () => {
    const { session } = start();
    for (const body of [{}, { rating: "ok" }, { rating: "up", comment: 5 }, { rating: "up", runId: "other" }]) {
      await expect(session.setFeedback("run", body as never)).rejects.toMatchObject({ status: 400 });
    }
    await expect(session.setFeedback("run", { rating: "up" })).rejects.toMatchObject({ status: 404 });
    expect(await session.stored()).toBe("[]");
  });
});

test.each(TRANSPORTS)("over %s, only the key names who decided", async (via) => {
  const { session, model } = start({ tools: { refund: manualTool({ needsApproval: true }) } }, { via });
  const run = await session.send();
  (await model.next()).call("refund");
  const call = await session.call(run, "refund", "awaiting_approval");
  const manager = await tokenClient(session, { scopes: ["read", "approve", "operate"] });
  const decision = { decision: false, by: "Grace" };
  await expect(manager.decide(call, decision)).rejects.toMatchObject({ code: "forbidden" });
  expect((await session.decide(call, decision)).approval).toMatchObject({ approved: false, by: "Grace" });
});
