import { runInDurableObject } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { describe, expect, test } from "vitest";
import { type HookContext, type StoredEvent, subAgent } from "../../../src/index.ts";
import { manualHandler, manualTask, manualTool, mockModel, start, TRANSPORTS, until } from "../../support/index.ts";
import { delegate, faultyNetwork, stalling } from "./delegate.ts";

function storedBy({ id }: { id: string }) {
  return runInDurableObject(env.SESSION.getByName(`/${id}`), (_, { storage }) =>
    JSON.stringify([...storage.kv.list()]),
  );
}

test("it works for the root's session, context and caller, under the parent's gate", async () => {
  const [gate, lookup, instructions] = [manualHandler(), manualTool(), manualHandler()];
  const loads: unknown[] = [];
  const { session, model } = start((_env, given) => {
    loads.push(given);
    return { gate, tools: { helper: subAgent({ description: "Helps", instructions, tools: { lookup } }) } };
  });
  await session.setContext({ tenant: "acme" });
  const run = await session.send("Go", { caller: { id: "ann" } });
  (await model.next()).call(["helper", { task: "Look" }]);
  (await gate.next()).resolve({ verdict: "allow", cost: 1 });
  const briefed = (await instructions.next()).resolve("Be quick");
  (await model.next()).call("lookup");
  const judged = (await gate.next()).resolve({ verdict: "allow", cost: 2 });

  const root = { sessionId: session.id, context: { tenant: "acme" } };
  for (const { call } of [briefed, judged, await lookup.execute.next()]) {
    expect(call).toMatchObject({ ...root, caller: { id: "ann" } });
  }
  expect(loads).toEqual([root, root]);
  await session.call(run, "lookup", "running");
  expect((await session.abort())[0]?.result?.gateCost).toBe(3);
});

test("the cost of a verdict that comes after a stop counts against the root's budget", async () => {
  const gate = manualHandler();
  const { session, child, run } = await delegate(
    { gate, tools: { pay: manualTool() } },
    { budget: { session: { cost: 5 } } },
  );
  (await child.next()).call("pay");
  const asked = await gate.next();
  await session.abort();
  await session.call(run, "helper", "settled stopped");
  await until(async () => (await session.getRun(run.id)).usage.complete);
  asked.resolve({ verdict: "allow", cost: 7 });
  await until(async () => /gateCost\W+7/.test(await session.stored()), "the cost to reach the root");

  expect((await session.result(await session.send("Again"))).stopReason).toBe("budget");
});

test("it has the parent's timeouts and gate unless it sets its own", async () => {
  const own = { gate: () => ({ verdict: "ask" }) as const, tools: { pay: manualTool() } };
  const parent = { gate: () => ({ verdict: "allow" }) as const, timeouts: { approvalMs: 60_000 } };
  const { session, child, run } = await delegate(own, parent);
  (await child.next()).call("pay");
  await session.call(run, "pay", "awaiting_approval");
  await session.passTime(60_000);
  expect((await child.next()).answers).toEqual([expect.stringContaining("Nobody decided in time")]);
});

test("a gate that a condition has left `false` does not waive the parent's", async () => {
  const own: object = { gate: false, tools: { pay: manualTool({ execute: () => "paid" }) } };
  const { child } = await delegate(own, {
    gate: ({ tool }) => (tool === "pay" ? { verdict: "deny", reason: "Not today." } : { verdict: "allow" }),
  });
  (await child.next()).call("pay");
  expect((await child.next()).answers).toEqual([expect.stringContaining("Not today.")]);
});

describe("its calls' ids work on the root's routes", () => {
  async function twoDown(tools: Parameters<typeof subAgent>[0]["tools"] & {}, via?: (typeof TRANSPORTS)[number]) {
    const grandchild = mockModel();
    const deeper = subAgent({ description: "Helps", model: grandchild, tools });
    const family = await delegate({ tools: { deeper } }, {}, { via });
    (await family.child.next()).call(["deeper", { task: "Go" }]);
    (await grandchild.next()).call(...Object.keys(tools));
    return { ...family, grandchild };
  }

  test.for(TRANSPORTS)("two levels down, over %s", async (via) => {
    const refund = manualTool({ needsApproval: true, execute: () => "refunded" });
    const tools = { refund, locate: manualTool({ execute: undefined }), slow: manualTool() };
    const { session, run, grandchild } = await twoDown(tools, via);
    const asking = await session.call(run, "refund", "awaiting_approval");
    expect(await session.getCall(asking)).toEqual(asking);
    expect(await session.decide(asking, { decision: true })).toMatchObject({ id: asking.id, approval: { by: "key" } });
    await session.submitResult(await session.call(run, "locate", "waiting"), { output: "Leeds" });
    expect(await session.cancelToolCall(await session.call(run, "slow", "running"))).toEqual({ cancelled: true });
    expect((await grandchild.next()).answers).toEqual(["refunded", "Leeds", expect.stringContaining("was stopped")]);
    await expect(session.decide(asking, { decision: false })).rejects.toThrow("first decision stands");
    await expect(session.getCall(`${asking.id}x`)).rejects.toThrow("no call with that id");
  });

  test("with the same scopes, and a webhook's token", async () => {
    const job = manualTask({ poll: undefined });
    const { session, run } = await twoDown({ refund: manualTool({ needsApproval: true }), job });
    const asking = await session.call(run, "refund", "awaiting_approval");
    const visitor = await session.withToken();
    await expect(visitor.decide(asking, { decision: true })).rejects.toThrow("needs the approve scope");

    const starting = await job.start.next();
    const webhook = session.as(await starting.run((call) => call.resultToken()));
    starting.resolve({ status: "pending" });
    await expect(visitor.submitResult(starting.call.callId, { output: 1 })).rejects.toMatchObject({ status: 403 });
    expect((await webhook.submitResult(starting.call.callId, { output: 1 })).status).toBe("completed");
  });

  test("and on no other session's, and no route names its object", async () => {
    const { session, run } = await twoDown({ refund: manualTool({ needsApproval: true }) });
    const asking = await session.call(run, "refund", "awaiting_approval");
    const headers = { authorization: `Bearer ${session.credential}` };
    const statusOf = async (path: string) =>
      (await session.connection.fetch(`/v1/sessions/${path}`, { headers })).status;
    expect(await statusOf(`another/calls/${asking.id}`)).toBe(404);
    expect(await statusOf(`%2F${asking.id.split("_")[0]}`)).toBe(400);
  });
});

test("both sleep while a person decides, and wake to finish", async () => {
  const refund = manualTool({ needsApproval: true, execute: () => "refunded" });
  const { session, model, child, run } = await delegate({ tools: { refund } });
  (await child.next()).call("refund");
  const asking = await session.call(run, "refund", "awaiting_approval");
  await until(async () => (await session.alarm())! > Date.now() + 3_600_000, "the parent to have no poll to make");
  await session.restart({ subAgents: true });
  await session.decide(asking, { decision: true });
  (await child.next()).say("Refunded");
  expect((await model.next()).answers).toEqual(["Refunded"]);
});

test("an event that is lost on its way to the parent is sent again, and is counted once", async () => {
  const { network, setup } = faultyNetwork();
  const { session, model, child, run } = await delegate({}, {}, setup);
  const reply = await child.next();
  network.drops = /"reported"/;
  reply.say("In Leeds");
  await until(() => network.dropped);
  await session.restart({ subAgents: true });
  network.drops = undefined;
  await session.passTime(10_000);
  (await model.next()).say("Leeds");
  expect((await session.result(run)).usage).toEqual({ inputTokens: 300, outputTokens: 30, complete: true });
});

describe("erasing the session", () => {
  test("leaves a sub-agent closed to a start that was still on its way", async () => {
    const { session, child, run } = await delegate();
    await child.next();
    const { id: callId } = await session.call(run, "helper", "waiting");
    await session.destroy();
    await session.quiet();

    const object = env.SESSION.getByName(`/${callId}`);
    const lineage = { rootId: session.id, parent: session.stub.id.toString(), callId, path: [{ tool: "helper" }] };
    const late = { type: "adopt", lineage, caller: { id: "ann", claims: {} }, task: "Find the parcel" };
    const answer = await object.fetch("https://belay.invalid/peer", { method: "POST", body: JSON.stringify(late) });
    expect(await answer.json()).toEqual({});
    expect(await object.listRuns()).toEqual({ runs: [] });
  });

  test("stops and erases sub-agents at every depth, finished ones too, and delivers their cancels", async () => {
    const [job, grandchild] = [manualTask({ poll: undefined }), mockModel()];
    const deeper = subAgent({ description: "Helps", model: grandchild, tools: { job } });
    const { session, model, child, run } = await delegate({ tools: { deeper } });
    (await child.next()).say("secret answer");
    (await model.next()).call(["helper", { task: "secret task" }]);
    (await child.next()).call(["deeper", { task: "secret task", instructions: "secret manner" }]);
    (await grandchild.next()).call("job");
    (await job.start.next()).resolve({ status: "pending", handle: "secret handle" });
    const waiting = await session.call(run, "job", "waiting");
    const objects = [...(await session.getRun(run)).calls, await session.call(run, "deeper", "waiting")];
    for (const call of objects) expect(await storedBy(call)).toContain("secret");

    await session.destroy();
    const cancelling = (await job.cancel.next()).resolve();
    expect([cancelling.input, cancelling.call.context]).toEqual(["secret handle", { tenant: "acme" }]);
    for (const call of objects) await until(async () => !/secret|acme/.test(await storedBy(call)), "an erasure");
    await session.quiet();
    expect(await session.stored()).not.toContain("secret");
    await expect(session.getCall(waiting)).rejects.toMatchObject({ code: "not_found" });
  });

  test("cancels the job of a sub-agent that a source offers only to its caller", async () => {
    const [job, child] = [manualTask({ poll: undefined }), mockModel()];
    const helper = subAgent({ description: "Helps", model: child, tools: { job } });
    const source = { id: "staff", tools: ({ caller }: HookContext) => (caller.id === "ann" ? { helper } : {}) };
    const { session, model } = start({ toolSources: [source] });
    const run = await session.send("Go", { caller: { id: "ann" } });
    (await model.next()).call(["helper", { task: "Export" }]);
    (await child.next()).call("job");
    (await job.start.next()).resolve({ status: "pending", handle: "job-1" });
    await session.call(run, "job", "waiting");
    await session.destroy();
    expect((await job.cancel.next()).resolve().input).toBe("job-1");
  });

  test("keeps trying a sub-agent that it cannot reach", async () => {
    const { network, setup } = faultyNetwork();
    const { session, model, child, run } = await delegate({}, {}, setup);
    (await child.next()).say("secret answer");
    (await model.next()).say("Done");
    const [call] = (await session.result(run)).rounds[0]!.calls;
    network.drops = /"destroy"/;
    await session.destroy();
    await until(async () => network.dropped > 12 || (await session.passTime(300_000), false));
    network.drops = undefined;
    await until(async () => (await session.passTime(300_000), !(await storedBy(call!)).includes("secret")));
  });

  test("gives the record of the reply that it cuts to the sub-agent's own hook", async () => {
    const bills: unknown[] = [];
    const onEvent = (event: StoredEvent, { sessionId, context }: HookContext) => {
      if (event.type === "usage.recorded") bills.push([sessionId, context, event.generationId, event.usage.complete]);
    };
    const { model, begun } = stalling();
    const { session } = await delegate({ model, onEvent });
    const id = await begun.next();
    await session.destroy();
    await session.quiet();
    expect(bills).toEqual([[session.id, { tenant: "acme" }, id, false]]);
  });

  test("loses no usage if it follows a stop whose usage is complete", async () => {
    const bills = new Map<string, number>();
    const onEvent = (event: StoredEvent) => "usage" in event && bills.set(event.id, event.usage.inputTokens);
    const { model, begun } = stalling();
    const { session } = await delegate(
      { model, settleUsage: () => ({ inputTokens: 7, outputTokens: 3 }) },
      { onEvent },
    );
    await begun.next();
    await session.abort();
    await until(async () => (await session.getSession()).usage.complete);
    await session.destroy();
    await session.quiet();
    expect([...bills.values()]).toEqual([100, 7]);
  });
});
