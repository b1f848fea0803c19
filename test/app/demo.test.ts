import { env } from "cloudflare:workers";
import { describe, expect, test } from "vitest";
import { supportAgent } from "../../app/agent.ts";
import type { Env } from "../../app/env.ts";
import { chooseModel } from "../../app/model.ts";
import { describe as inWords } from "../../app/replies.ts";
import { ORDERS } from "../../app/shop.ts";
import { start } from "../support/index.ts";

const demo = () => start(supportAgent).session;

/** The demo's tools and gate, with a model that the test directs. */
function withManualModel() {
  const id = crypto.randomUUID();
  const { tools, gate } = supportAgent(env, { sessionId: id });
  return start({ tools, gate }, { id });
}

type Session = ReturnType<typeof demo>;

const ask = async (session: Session, input: string) => (await session.result(await session.send(input))).text;

/** Starts a refund that the customer approves, and waits until the shop is paying it. */
async function startRefund(session: Session) {
  const customer = await session.withToken();
  const run = await customer.send("Refund order 1042");
  const call = await session.call(run, "refund", "awaiting_approval");
  expect(call.input).toEqual({ orderId: "1042", dollars: 48 });
  await customer.decide(call, { decision: true });
  await expect.poll(() => refundOf(session, "1042"), { timeout: 20_000 }).toBe("on its way");
  return { customer, run, call };
}

const refundOf = async (session: Session, orderId: string) => env.BOOKS.getByName(session.id).refundOf(orderId);

describe("the offline demo", () => {
  test.each([
    ["Where is order 1042?", "Order 1042 (chalk bag and belay device, $48) is **out for delivery**."],
    ["Show my order history", "| 2077 | 70 m rope<br>harness<br>12 quickdraws | $640 | held at customs |"],
    ["Refund order 9999", "There is no order 9999. Your orders are 1042 and 2077."],
    ["I want a refund", "Which order is it?"],
    ["What happened?", "Nothing yet"],
    ["Hello", "I am a scripted model"],
  ])("answers %j in a shop's words, and asks for no approval", async (question, answer) => {
    const text = await ask(demo(), question);
    expect(text).toContain(answer);
    expect(text).not.toMatch(/[{}]/);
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
    expect((await session.result(await session.send("What happened?"))).text).toContain(
      "The count of rope in Osaka was stopped",
    );
  });

  test("says that a stopped refund is still finishing, then that it finished, and then that it was undone", async () => {
    const session = demo();
    const { customer, run, call } = await startRefund(session);
    await customer.abort();
    expect(await ask(session, "What happened?")).toContain("still finishing");

    await session.call(run, "refund", "settled completed");
    const later = await ask(session, "What happened?");
    expect(later).toContain("I have refunded **$48** for order 1042");
    expect(later).not.toContain("still finishing");

    await customer.request("POST", `/calls/${call.id}/undo`);
    await session.call(run, "refund", ({ undo }) => undo?.state === "done");
    expect(await ask(session, "What happened?")).toContain("was undone");
    expect(await ask(session, "Where is order 1042?")).not.toContain("refunded");
  });

  test("asks the books about a refund that a restart cut, and pays an order only once", async () => {
    const session = demo();
    const { run } = await startRefund(session);
    await session.restart();
    expect((await session.result(run)).text).toContain("I have refunded **$48**");

    expect(await ask(session, "Refund order 1042")).toContain("already been refunded");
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
    expect((await session.result(run)).text).toContain("The $640 refund for order 2077 is with a manager");
    expect((await session.result(await session.send("Refund order 2077"))).text).toContain("is with a manager");
    expect((await session.getSession()).backgroundCalls).toHaveLength(1);
    const call = await session.call(run, "largeRefund", "awaiting_approval");
    await expect(customer.decide(call, { decision: true })).rejects.toMatchObject({ code: "forbidden" });
    expect(await ask(session, "Where is order 1042?")).toContain("out for delivery");

    const manager = await session.withToken({ subject: "manager", scopes: ["approve"] });
    await manager.decide(call, { decision: "Still at customs" });
    await reader.shows("Still at customs");
    expect(await ask(session, "What happened?")).toContain("was declined");
  });

  test.each([
    ["refund", "2077", 640, "needs a manager"],
    ["refund", "2077", 48, "The total of order 2077 is $640"],
    ["largeRefund", "9999", 640, "There is no order 9999"],
  ])("denies a model's %s of order %s for $%i", async (tool, orderId, dollars, reason) => {
    const { session, model } = withManualModel();
    await session.send("Refund it");
    (await model.next()).call([tool, { orderId, dollars }]);
    expect((await model.next()).json).toContain(reason);
  });

  test("denies a model's second refund of an order before anyone is asked", async () => {
    const { session, model } = withManualModel();
    const run = await session.send("Refund it");
    const refund = ["refund", { orderId: "1042", dollars: 48 }] as const;
    (await model.next()).call([...refund]);
    await session.decide(await session.call(run, "refund", "awaiting_approval"), { decision: true });
    (await model.next()).call([...refund]);
    expect((await model.next()).json).toMatch(/was denied.*already been refunded/);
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
    expect(supportAgent({ OPENAI_API_KEY: "key" } as Env, { sessionId: "any" }).live).toBeUndefined();
    expect(
      supportAgent({ OPENAI_API_KEY: "key", REALTIME_MODEL: "gpt-realtime-2.1" } as Env, { sessionId: "any" }).live,
    ).toBeDefined();
  });

  test("say what is missing", () => {
    expect(() => chooseModel({ MODEL_BASE_URL: "http://127.0.0.1:1/v1" } as Env)).toThrow("Set MODEL");
  });
});

test("the order history does not call an order refunded while its refund is on its way", () => {
  const output = [{ ...ORDERS[0], refund: "on its way" }];
  const table = inWords({ tool: "listOrders", input: {}, outcome: "done", output, reason: "", isNew: true });
  expect(table).toContain("| refund on its way |");
});
