import { expect, test } from "vitest";
import { subAgent } from "../../src/index.ts";
import type { InboxQuery } from "../../src/protocol/directory/tenants.ts";
import { manualTool } from "../support/index.ts";
import { allPages, eventually, idsOf, listed, TestTenant } from "./tenant.ts";

const refund = (options = {}) => manualTool({ needsApproval: true, execute: () => "refunded", ...options });

async function inboxOf(tenant: TestTenant, length: number, state: InboxQuery["state"] = "awaiting_approval") {
  const read = async () => (await tenant.key.listCalls({ state })).calls;
  await eventually(read).toHaveLength(length);
  return read();
}

test("has the calls that await approval, oldest first and in pages, until they are decided or stopped", async () => {
  const tenant = new TestTenant();
  const chats = [
    await tenant.start("ada", { tools: { refund: refund() } }),
    await tenant.start("bob", { tools: { refund: refund() } }),
  ];
  const runs = [];
  for (const { session, model } of chats) {
    runs.push(await session.send());
    (await model.next()).call(["refund", { order: 1 }], ["refund", { order: 2 }]);
    await session.call(
      runs.at(-1)!,
      "refund",
      (call) => call.status === "awaiting_approval" && JSON.stringify(call.input).includes("2"),
    );
  }
  const calls = await inboxOf(tenant, 4);
  expect(calls.map(({ runId }) => runId)).toEqual(runs.flatMap(({ id }) => [id, id]));
  const pages = await allPages((cursor) => tenant.key.listCalls({ state: "awaiting_approval", limit: 3, cursor }));
  expect(pages.map((page) => page.calls)).toEqual([calls.slice(0, 3), calls.slice(3)]);

  await (await tenant.staff()).session(calls[0]!.sessionId).decide(calls[0]!.call.id, { decision: true });
  await chats[1]!.session.abort();
  expect(await inboxOf(tenant, 1)).toEqual([calls[1]]);
});

test("has a sub-agent's call under the session that can decide it", async () => {
  const tenant = new TestTenant();
  const chat = await tenant.start("ada", {
    tools: { helper: subAgent({ description: "Helps", tools: { refund: refund() } }) },
  });
  const run = await chat.session.send();
  (await chat.model.next()).call(["helper", { task: "Refund" }]);
  (await chat.model.next()).call("refund");
  const [entry] = await inboxOf(tenant, 1);
  expect(entry).toMatchObject({ sessionId: chat.session.id, runId: run.id, call: { tool: "refund" } });
  expect([await listed(tenant.key), await listed(tenant.key, { state: "awaiting_approval" })]).toEqual([
    idsOf(chat),
    idsOf(chat),
  ]);

  const stranger = await new TestTenant().staff();
  const decideAs = (client: typeof stranger) =>
    client.session(entry!.sessionId).decide(entry!.call.id, { decision: true });
  await expect(decideAs(stranger)).rejects.toMatchObject({ status: 403 });
  await decideAs(await tenant.staff());
  expect((await chat.model.next()).answers).toEqual(["refunded"]);
  await inboxOf(tenant, 0);
});

test("has a background call after its run has ended", async () => {
  const tenant = new TestTenant();
  const chat = await tenant.start("ada", { tools: { refund: refund({ background: { afterMs: 0 } }) } });
  const run = await chat.session.send();
  (await chat.model.next()).call("refund");
  (await chat.model.next()).say("I have asked.");
  await chat.session.result(run);
  await eventually(() => listed(tenant.key, { state: "awaiting_approval", stopReason: "completed" })).toEqual(
    idsOf(chat),
  );
  expect(await inboxOf(tenant, 1)).toMatchObject([{ runId: run.id, call: { background: true } }]);
  await chat.session.destroy();
  await inboxOf(tenant, 0);
});

test("has a call whose outcome is unknown, until a person settles it", async () => {
  const tenant = new TestTenant();
  const charge = manualTool();
  const { session, model } = await tenant.start("ada", { tools: { charge } });
  await session.send();
  (await model.next()).call("charge");
  await charge.execute.next();
  await session.restart();
  await session.abort();
  const [entry] = await inboxOf(tenant, 1, "unknown");
  await inboxOf(tenant, 0);
  await session.settle(entry!.call, { effect: "none" });
  await inboxOf(tenant, 0, "unknown");
});

test("redacts by scope, and abridges a very large call", async () => {
  const tenant = new TestTenant();
  const { session, model } = await tenant.start("ada", {
    gate: () => ({ verdict: "ask", reason: "GATE" }),
    tools: { refund: refund(), secret: refund({ private: true }) },
  });
  await session.send();
  const padding = "x".repeat(2_500_000);
  (await model.next()).call(
    "refund",
    ["refund", { padding }],
    ["secret", { pin: "PIN" }],
    ["secret", { pin: "PIN", padding }],
  );
  const calls = await inboxOf(tenant, 4);
  expect(JSON.stringify(calls)).toMatch(/PIN/);
  expect(JSON.stringify(calls)).toMatch(/GATE/);
  expect(JSON.stringify(calls).length).toBeLessThan(110_000);
  const large = calls.find(({ abridged, call }) => abridged && call.tool === "refund")!;
  expect((await session.getCall(large.call)).input).toEqual({ padding });

  const page = await (await tenant.staff(["read", "operate"])).listCalls({ state: "awaiting_approval" });
  expect(page.calls).toHaveLength(4);
  expect(JSON.stringify(page)).not.toMatch(/PIN|GATE/);
});
