import { env } from "cloudflare:workers";
import { describe, expect, test } from "vitest";
import { supportAgent } from "../../app/agent.ts";
import type { Env } from "../../app/env.ts";
import { chooseModel } from "../../app/model.ts";
import { start } from "../support/index.ts";

const demo = () => start(supportAgent).session;
type Session = ReturnType<typeof demo>;

const ask = async (session: Session, input: string) => (await session.result(await session.send(input))).text;

/** Starts a refund that the customer approves, and waits until the shop is paying it. */
async function startRefund(session: Session) {
  const customer = await session.withToken();
  const run = await customer.send("Refund order 1042");
  const call = await session.call(run, "refund", "awaiting_approval");
  await customer.decide(call, { decision: true });
  await expect.poll(() => refundOf(session, "1042"), { timeout: 20_000 }).toBe("on its way");
  return { customer, run, call };
}

const refundOf = async (session: Session, orderId: string) => env.BOOKS.getByName(session.id).refundOf(orderId);

describe("the offline demo", () => {
  test("looks up an order, and says that its model is scripted", async () => {
    const session = demo();
    const { text } = await session.result(await session.send("Where is order 1042?"));
    expect(text).toMatch(/scripted model.*out for delivery/s);
  });

  test("tells a story that can be stopped in the middle", async () => {
    const session = demo();
    const reader = await session.socket();
    await session.send("Tell me the story of the shop");
    await reader.shows("story");
    expect((await session.abort())[0]?.result?.partialMessage?.text).toBe(reader.text);
  });

  test("stops its warehouse checks, and can then say what happened", async () => {
    const session = demo();
    const run = await session.send("Check every warehouse for rope");
    await session.call(run, "checkWarehouse", ({ progress }) => progress);
    expect((await session.abort())[0]?.calls).toHaveLength(3);
    await session.call(run, "checkWarehouse", "settled stopped");
    expect((await session.result(await session.send("What happened?"))).text).toContain("may have taken effect");
  });

  test("says that a stopped refund is still finishing, then that it finished, and then that it was undone", async () => {
    const session = demo();
    const { customer, run, call } = await startRefund(session);
    await customer.abort();
    expect(await ask(session, "What happened?")).toContain("still finishing");

    await session.call(run, "refund", "settled completed");
    const later = await ask(session, "What happened?");
    expect(later).toMatch(/has finished.*"dollars":48/);
    expect(later).not.toContain("still finishing");

    await customer.request("POST", `/calls/${call.id}/undo`);
    await session.call(run, "refund", ({ undo }) => undo?.state === "done");
    expect(await ask(session, "What happened?")).toContain("was undone");
    expect(await ask(session, "Where is order 1042?")).toContain('"refund":"none"');
  });

  test("asks the books about a refund that a restart cut, and pays an order only once", async () => {
    const session = demo();
    const { run } = await startRefund(session);
    await session.restart();
    expect((await session.result(run)).text).toContain('"dollars":48');

    const again = await session.send("Refund order 1042");
    await session.decide(await session.call(again, "refund", "awaiting_approval"), { decision: true });
    expect((await session.result(again)).text).toContain("already been refunded");
  });

  test("has books in which a refund that was found absent can no longer be paid", async () => {
    const books = env.BOOKS.getByName(crypto.randomUUID());
    await books.draft("key", "1042");
    expect(await books.find("key")).toBe("none");
    await expect(async () => books.pay("key")).rejects.toThrow("discarded");
  });

  test("goes on chatting while a manager decides a large refund, and then says how it went", async () => {
    const session = demo();
    const customer = await session.withToken();
    const reader = await session.socket();
    const run = await customer.send("Refund order 2077");
    expect((await session.result(run)).text).toContain("waiting for approval");
    const call = await session.call(run, "largeRefund", "awaiting_approval");
    await expect(customer.decide(call, { decision: true })).rejects.toMatchObject({ code: "forbidden" });
    expect(await ask(session, "Where is order 1042?")).toContain("out for delivery");

    const manager = await session.withToken({ subject: "manager", scopes: ["approve"] });
    await manager.decide(call, { decision: "Still at customs" });
    await reader.shows("Still at customs");
    expect(await ask(session, "What happened?")).not.toContain("waiting for approval");
  });

  test("does not let a model get a large refund past the manager", async () => {
    const { tools, gate } = supportAgent(env);
    const { session, model } = start({ tools, gate });
    const run = await session.send("Refund it");
    (await model.next()).call(["refund", { orderId: "2077" }]);
    await session.call(run, "refund", "denied");
  });

  test("gives a reminder when it is due", async () => {
    const session = demo();
    const reader = await session.socket();
    await ask(session, "Remind me to check my knots in 3 days");
    await session.passTime(3 * 86_400_000);
    await reader.shows("Here is your reminder: check my knots");
  });

  test("finishes an export across a restart", async () => {
    const session = demo();
    const run = await session.send("Export my orders");
    await session.call(run, "exportOrders", "waiting");
    await session.restart();
    await session.passTime(30_000);
    expect((await session.result(run)).text).toContain("orders.csv");
  });

  test("passes a stop down to its investigator", async () => {
    const session = demo();
    const run = await session.send("Investigate order 2077");
    await session.call(run, "lookupOrder", "completed");
    await session.abort();
    await session.call(run, "checkWarehouse", "cancelled");
  });

  test("ends the run from a tool on goodbye", async () => {
    const session = demo();
    expect((await session.result(await session.send("Goodbye"))).cancel).toMatchObject({ by: "tool" });
  });
});

describe("the demo's settings", () => {
  test.each([
    [{}, /^belay$/, "scripted"],
    [{ OPENAI_API_KEY: "key" }, /^openai/, "gpt-6.1-sol"],
    [{ ANTHROPIC_API_KEY: "key", MODEL: "other" }, /^anthropic/, "other"],
    [{ MODEL_BASE_URL: "http://127.0.0.1:1/v1", MODEL: "local", OPENAI_API_KEY: "key" }, /^custom/, "local"],
    [{ AI: {} }, /^workersai/, expect.stringMatching(/^@cf\//)],
  ])("%j choose the model", (env, provider, modelId) => {
    expect(chooseModel(env as Env)).toMatchObject({ provider: expect.stringMatching(provider), modelId });
  });

  test("offer voice only with a realtime model", () => {
    expect(supportAgent({ OPENAI_API_KEY: "key" } as Env).live).toBeUndefined();
    expect(supportAgent({ OPENAI_API_KEY: "key", REALTIME_MODEL: "gpt-realtime-2.1" } as Env).live).toBeDefined();
  });

  test("say what is missing", () => {
    expect(() => chooseModel({ MODEL_BASE_URL: "http://127.0.0.1:1/v1" } as Env)).toThrow("Set MODEL");
  });
});
