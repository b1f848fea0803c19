import { describe, expect, test } from "vitest";
import { subAgent } from "../../../src/index.ts";
import { tokenClient } from "../../access/token-client.ts";
import { manualTool, mockModel, start, TRANSPORTS, until } from "../../support/index.ts";
import { delegate } from "../sub-agents/delegate.ts";

const HANDED_OFF = { stopReason: "completed", text: "", handedOff: true };

test.each(TRANSPORTS)("over %s, no model is asked meanwhile, and afterwards it reads who said what", async (via) => {
  const { session, model } = start({}, { via });
  const reader = await (await tokenClient(session)).events();
  const active = await session.send("ASK-1");
  const reply = await model.next();
  const queued = await session.send("ASK-2");
  const steering = await session.send("ASK-3", { ifBusy: "steer" });
  const { handoff } = await session.handOff({ reason: "Upset" });
  await reply.closed();
  expect(handoff).toEqual({ by: "key", at: expect.any(String), reason: "Upset" });
  expect((await session.result(active)).cancel).toMatchObject({ by: "client", when: "now" });
  expect([await session.result(queued), await session.result(steering)]).toMatchObject([HANDED_OFF, HANDED_OFF]);
  expect(await session.handOff({ reason: "Another" })).toEqual({ handoff });

  await session.request("POST", "/messages", { messages: [{ role: "assistant", content: "STAFF-1", author: "Sam" }] });
  expect((await session.send("ASK-4", { ifBusy: "reject" })).result).toMatchObject(HANDED_OFF);
  await session.endHandoff();
  await session.endHandoff();
  await reader.sees("handoff.ended");
  expect(reader.events.filter(({ type }) => type.startsWith("handoff"))).toMatchObject([
    { type: "handoff.started", runId: "", handoff },
    { type: "handoff.ended", runId: "" },
  ]);
  expect([(await session.getSession()).handoff, model.requests.length]).toEqual([undefined, 1]);

  await session.send("ASK-5");
  expect((await model.next()).json).toMatch(/ASK-1.*ASK-2.*ASK-3.*Sam.*STAFF-1.*ASK-4.*ASK-5/);
});

test("it outlasts a restart and a stop, refuses to rewind, and ends with an erasure", async () => {
  const { session } = start();
  const staff = await session.withToken({ subject: "sam", scopes: ["operate"] });
  await staff.handOff();
  const run = await session.send();
  await session.restart();
  await session.abort();
  expect((await session.getSession()).handoff?.by).toBe("sam");
  await expect(session.send("Again", { replaces: run.id })).rejects.toMatchObject({ status: 409, code: "busy" });
  expect((await session.request("POST", "/history/select", { id: run.id })).status).toBe(409);
  await session.destroy();
  expect((await session.getSession()).handoff).toBeUndefined();
});

test.each([{ reason: 5 }, { reason: "x".repeat(2001) }, { by: "boss" }])("a bad body is a 400", async (body) => {
  const { session } = start();
  await expect(session.handOff(body as never)).rejects.toMatchObject({
    status: 400,
    message: expect.stringContaining(Object.keys(body)[0]!),
  });
  expect(await session.stored()).toBe("[]");
});

describe("from a handler", () => {
  async function escalating() {
    const escalate = manualTool();
    const { session, model } = start({ tools: { escalate } });
    const run = await session.send();
    (await model.next()).call("escalate");
    return { session, model, run, handler: await escalate.execute.next() };
  }

  test("it begins once the round has finished", async () => {
    const { session, model, run, handler } = await escalating();
    await handler.run((call) => call.handOff("Needs a person"));
    const queued = await session.send("Hello?");
    expect([(await session.getSession()).handoff, handler.isSignalled]).toEqual([undefined, false]);
    handler.resolve("Ticket 7");
    expect(await session.result(run)).toMatchObject({
      cancel: { by: "tool", when: "after_round" },
      rounds: [{ calls: [{ output: "Ticket 7" }] }],
    });
    expect(await session.result(queued)).toMatchObject(HANDED_OFF);
    expect((await session.getSession()).handoff).toMatchObject({ by: "tool", reason: "Needs a person" });
    expect(model.requests).toHaveLength(1);
  });

  test.each(["a stop", "a newer run", "a restart"])("it begins even if %s ends the run", async (how) => {
    const { session, model, run, handler } = await escalating();
    await handler.run((call) => call.handOff());
    if (how === "a stop") await session.abort();
    else if (how === "a restart") await session.restart();
    else await session.send("Never mind", { ifBusy: "interrupt" });
    await session.result(run);
    expect([(await session.getSession()).handoff?.by, model.requests.length]).toEqual(["tool", 1]);
  });

  test("a handler that outlives its run can still hand off, but not after an erasure", async () => {
    const { session, handler } = await escalating();
    await session.abort();
    await handler.run((call) => call.handOff());
    expect((await session.getSession()).handoff?.by).toBe("tool");
    await session.destroy();
    await handler.run((call) => call.handOff());
    expect((await session.getSession()).handoff).toBeUndefined();
  });

  test.each(["finishes", "is stopped"])("two sub-agents deep, it hands off the root if the run %s", async (how) => {
    const [escalate, grandchild] = [manualTool(), mockModel()];
    const inner = subAgent({ description: "Inner", model: grandchild, tools: { escalate } });
    const { session, model, child, run } = await delegate({ tools: { inner } });
    (await child.next()).call(["inner", { task: "Look" }]);
    (await grandchild.next()).call("escalate");
    const handler = await escalate.execute.next();
    await handler.run((call) => call.handOff("Needs a person"));
    if (how === "finishes") handler.resolve("Ticket 7");
    else await session.abort();

    expect(await until(async () => (await session.getSession()).handoff)).toMatchObject({ reason: "Needs a person" });
    expect((await session.result(run)).stopReason).toBe("cancelled");
    expect([model, child, grandchild].map(({ requests }) => requests.length)).toEqual([1, 1, 1]);
  });
});

test("an earlier run's background sub-agent works on, until a stop reaches it", async () => {
  const lookup = manualTool();
  const { session, model, child, run } = await delegate({ background: { afterMs: 0 }, tools: { lookup } });
  (await model.next()).say("I have asked.");
  await session.result(run);
  (await child.next()).call("lookup");
  const handler = await lookup.execute.next();

  await session.handOff();
  handler.resolve("found");
  const reply = await child.next();
  await session.abort();
  await reply.closed();
  await session.call(run, "helper", "settled stopped");
  expect(model.requests).toHaveLength(2);
});
