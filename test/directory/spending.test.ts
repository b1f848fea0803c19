import { createOpenAI } from "@ai-sdk/openai";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { subAgent } from "../../src/index.ts";
import { scriptedModel } from "../../src/testing/index.ts";
import { live } from "../../src/voice/index.ts";
import { skipClock } from "../support/clock.ts";
import { manualHandler, manualTool, mockModel, until } from "../support/index.ts";
import { allPages, type Chat, eventually, outcomeOf, startUnowned, talk, TestTenant } from "./tenant.ts";

const DAY = 86_400_000;
/** $1 for 1,000 tokens. */
const prices = { mock: { input: 1000, output: 1000 } };
const helper = subAgent({ description: "Helps" });

const today = () => new Date(Date.now()).toISOString().slice(0, 10);
const skipToNextDay = () => skipClock(DAY - (Date.now() % DAY));
const leftIn = (tenant: TestTenant) => async () => (await tenant.key.getBudget()).left;

async function withBudget(tokens: number, period: "day" | "month" = "month") {
  const tenant = new TestTenant();
  await tenant.key.setBudget({ period, total: { tokens } });
  return tenant;
}

/** Starts a reply, and returns its run once 400 characters have been written. */
async function startReply({ session, model }: Chat) {
  const reader = await session.socket();
  const run = await session.send();
  (await model.next()).text("word".repeat(100));
  await reader.shows("word");
  return { run, reader };
}

describe("a tenant's usage", () => {
  test("adds up by day, model and owner, in pages, between two days", async () => {
    skipToNextDay();
    const [tenant, first] = [new TestTenant(), today()];
    const other = mockModel({ modelId: "other" });
    const [ada, bob] = [await tenant.start("ada", { prices }), await tenant.start("bob", { model: other })];
    await talk(ada);
    await ada.session.quiet();
    skipToNextDay();
    await talk(ada);
    await talk({ ...bob, model: other });
    await eventually(() => tenant.key.getUsage()).toMatchObject({
      total: { inputTokens: 300, cost: 0.22, complete: true },
    });

    const rows = async (query: Parameters<typeof tenant.key.getUsage>[0]) =>
      (await allPages((cursor) => tenant.key.getUsage({ ...query, limit: 1, cursor })))
        .flatMap((page) => page.rows.map(({ key, usage }) => `${key} ${usage.inputTokens}`))
        .join(", ");
    expect(await rows({})).toBe(`${first} 100, ${today()} 200`);
    expect(await rows({ by: "model" })).toBe("mock 200, other 100");
    expect(await rows({ by: "owner" })).toBe("ada 200, bob 100");
    expect(await rows({ by: "owner", to: first })).toBe("ada 100");
    expect(await rows({ by: "owner", from: `${first}T23:30:00-01:00` })).toBe("ada 100, bob 100");
  });

  test("has a stopped reply as incomplete, until settleUsage replaces it", async () => {
    const tenant = await withBudget(10_000);
    const settleUsage = manualHandler();
    const chat = await tenant.start("ada", { settleUsage });
    const { reader } = await startReply(chat);
    await chat.session.abort();
    const { estimate } = await reader.sees("usage.recorded");
    await eventually(leftIn(tenant)).toEqual({ tokens: 10_000 - estimate!.tokens });
    expect((await tenant.key.getUsage()).total).toMatchObject({ inputTokens: 0, complete: false });

    (await settleUsage.next()).resolve({ inputTokens: 70, outputTokens: 7 });
    await eventually(leftIn(tenant)).toEqual({ tokens: 10_000 - 77 });
    expect((await tenant.key.getUsage()).total).toMatchObject({ inputTokens: 70, outputTokens: 7, complete: true });
  });

  test("has nothing of a reply that was stopped before its session came, even once that is settled", async () => {
    const [tenant, settleUsage] = [new TestTenant(), manualHandler()];
    const chat = startUnowned({ settleUsage });
    const { reader } = await startReply(chat);
    await chat.session.abort();
    await tenant.key.session(chat.session.id).setOwner({ tenant: tenant.id, owner: "ada" });
    (await settleUsage.next()).resolve({ inputTokens: 70, outputTokens: 7 });
    await reader.sees("usage.recorded", ({ usage }) => usage.complete);
    await eventually(async () => (await tenant.key.listSessions()).sessions).toMatchObject([
      { usage: { inputTokens: 70 } },
    ]);
    expect((await tenant.key.getUsage()).total).toMatchObject({ inputTokens: 0, complete: true });
  });
});

describe("a tenant's budget", () => {
  test("is set, read and removed", async () => {
    const { key } = new TestTenant();
    await expect(key.getBudget()).rejects.toMatchObject({ status: 404 });
    const body = { period: "month", total: { tokens: 5, cost: 2 }, perOwner: { cost: 1 } } as const;
    const budget = await key.setBudget(body);
    expect(budget).toEqual({ ...body, left: body.total, resetsAt: expect.stringMatching(/-01T00:00:00.000Z$/) });
    expect(await key.getBudget()).toEqual(budget);
    await key.removeBudget();
    await expect(key.getBudget()).rejects.toMatchObject({ status: 404 });
  });

  test("lets in only as many racing sessions as it has room for, also after a restart", async () => {
    const tenant = await withBudget(3 * 1100);
    const chats = await Promise.all(
      Array.from({ length: 12 }, (_, owner) =>
        tenant.start(`owner ${owner}`, { modelSettings: { maxOutputTokens: 1000 } }),
      ),
    );
    await Promise.all(chats.map(({ session }) => session.send()));
    await eventually(async () => (await tenant.key.listSessions({ stopReason: "budget" })).sessions).toHaveLength(9);
    expect(chats.flatMap(({ model }) => model.requests)).toHaveLength(3);

    await tenant.restart();
    expect((await outcomeOf(chats.find(({ model }) => !model.requests.length)!)).stopReason).toBe("budget");
    for (const { model } of chats) model.requests[0]?.say("Hi.");
    await eventually(leftIn(tenant)).toEqual({ tokens: 3 * 1100 - 3 * 110 });
  });

  test("reserves 4,096 tokens of output without sending that limit, at the assumed price", async () => {
    const tenant = new TestTenant();
    await tenant.key.setBudget({ period: "month", total: { tokens: 5000, cost: 1 } });
    const { session, model } = await tenant.start();
    await session.send();
    const reply = await model.next();
    expect(reply.request.maxOutputTokens).toBeUndefined();
    const { tokens, cost } = await leftIn(tenant)();
    expect(tokens).toBeLessThan(5000 - 4096);
    expect(cost).toBeCloseTo(1 - 4096 * 15e-6, 3);
    reply.say("Hi.");
    await eventually(leftIn(tenant)).toEqual({ tokens: 4890, cost: 0.99955 });
  });

  test("holds each owner to their own limit", async () => {
    const tenant = new TestTenant();
    await tenant.key.setBudget({ period: "month", perOwner: { cost: 4.2 } });
    await talk(await tenant.start("ada", { prices }));
    await eventually(() => tenant.key.getUsage()).toMatchObject({ total: { cost: 0.11 } });
    expect((await outcomeOf(await tenant.start("ada", { prices }))).stopReason).toBe("budget");
    await talk(await tenant.start("bob", { prices }));
  });

  test("counts a reply that an erasure cuts", async () => {
    const tenant = await withBudget(4200);
    const chat = await tenant.start();
    await startReply(chat);
    await chat.session.destroy({ forever: true });
    await chat.session.quiet();
    expect((await leftIn(tenant)()).tokens).toBeGreaterThan(4000);
    expect((await leftIn(tenant)()).tokens).toBeLessThan(4100);
    expect((await outcomeOf(await tenant.start())).stopReason).toBe("budget");
  });

  test("is asked by a sub-agent, whose requests count once", async () => {
    const tenant = await withBudget(10_000);
    const { session, model } = await tenant.start("ada", { tools: { helper } });
    const run = await session.send();
    (await model.next()).call(["helper", { task: "Dig" }]);
    (await model.next()).say("Dug up");
    const second = await model.next();
    await tenant.key.setBudget({ period: "month", total: { tokens: 1000 } });
    second.call(["helper", { task: "Dig more" }]);
    expect([(await session.result(run)).stopReason, model.requests.length]).toEqual(["budget", 3]);
    await eventually(leftIn(tenant)).toEqual({ tokens: 1000 - 330 });
    expect((await tenant.key.getUsage({ by: "owner" })).rows).toMatchObject([
      { key: "ada", usage: { inputTokens: 300 } },
    ]);
  });

  test("is asked before a summary", async () => {
    const tenant = await withBudget(0);
    let summaries = 0;
    const summarize = scriptedModel(() => `Summary ${++summaries}`);
    const chat = await tenant.start("ada", { contextWindow: 600, summarize });
    const messages = Array.from({ length: 12 }, (_, index) => ({
      role: index % 2 ? ("assistant" as const) : ("user" as const),
      content: "word ".repeat(80),
    }));
    await chat.session.appendMessages({ messages });
    expect([(await outcomeOf(chat)).stopReason, summaries]).toEqual(["budget", 0]);

    await tenant.key.setBudget({ period: "month", total: { tokens: 10_000 } });
    await talk(chat);
    expect(summaries).toBeGreaterThan(0);
    await eventually(leftIn(tenant)).toEqual({ tokens: 10_000 - 110 * (summaries + 1) });
  });

  test.each(["day", "month"] as const)(
    "counts what was spent before it was set, and starts again each %s",
    async (period) => {
      skipToNextDay();
      const tenant = new TestTenant();
      const chat = await tenant.start();
      await talk(chat);
      const { resetsAt } = await tenant.key.setBudget({ period, total: { tokens: 4200 } });
      skipClock(Date.parse(resetsAt) - Date.now() - 60_000);
      expect((await outcomeOf(chat)).stopReason).toBe("budget");
      skipClock(60_000);
      expect(await leftIn(tenant)()).toEqual({ tokens: 4200 });
      await talk(chat);
    },
  );

  test("that the session has heard of ends its run after 10 seconds out of reach", async () => {
    const chat = await (await withBudget(10_000)).start();
    const { session, model } = chat;
    await session.quiet();
    const { ended } = session.reports;
    session.reports.fate = "fail";
    const run = await session.send();
    await until(() => session.reports.ended > ended + 3);
    expect((await session.getRun(run)).status).toBe("running");
    skipClock(10_000);
    expect(await session.result(run)).toMatchObject({ stopReason: "error", error: { code: "directory_unavailable" } });
    expect(model.requests).toEqual([]);
    session.reports.fate = "pass";
    await talk(chat);
  });

  test("ends a voice conversation too after 10 seconds out of reach, and charges the reply that it cuts", async () => {
    const realtime = createOpenAI({ apiKey: "none", baseURL: "http://127.0.0.1/v1" }).experimental_realtime("mock");
    const { session } = await (await withBudget(10_000)).start("ada", { live: live(realtime) });
    await session.quiet();
    let ended = Infinity;
    // The directory goes down just as the provider begins a reply.
    const provider = vi.spyOn(globalThis, "fetch").mockImplementation(async () => {
      const { 0: webSocket, 1: server } = new WebSocketPair();
      ({ ended } = session.reports);
      session.reports.fate = "fail";
      server.accept();
      server.send(JSON.stringify({ type: "session.updated", session: {} }));
      server.send(JSON.stringify({ type: "response.created", response: { id: "reply" } }));
      return new Response(null, { status: 101, webSocket });
    });
    onTestFinished(() => provider.mockRestore());
    (await session.request("GET", "/live?runId=voice", undefined, { upgrade: "websocket" })).webSocket!.accept();
    await until(() => session.reports.ended > ended + 3);
    skipClock(10_000);
    await expect
      .poll(async () => (await session.getRun("voice")).result, { timeout: 8000 })
      .toMatchObject({ stopReason: "error", error: { code: "directory_unavailable" }, usage: { complete: false } });
    session.reports.fate = "pass";
  });

  test("reserves once when the answer is lost and the session asks again", async () => {
    const { session, model } = await (await withBudget(5000)).start();
    await session.quiet();
    const { ended } = session.reports;
    session.reports.fate = "lose";
    const run = await session.send();
    await until(() => session.reports.ended > ended);
    session.reports.fate = "pass";
    (await model.next()).say("Hi.");
    expect((await session.result(run)).stopReason).toBe("completed");
  });
});

describe("what the gate costs", () => {
  const tools = { look: manualTool({ execute: () => "seen" }) };
  const free = { mock: { input: 0, output: 0 } };

  async function withDollars(cost: number) {
    const tenant = new TestTenant();
    await tenant.key.setBudget({ period: "month", total: { cost } });
    return tenant;
  }

  test("counts against the budget, once for a sub-agent too, and is not usage", async () => {
    const tenant = await withDollars(10);
    const gate = () => ({ verdict: "allow", cost: 4 }) as const;
    const agent = { tools: { ...tools, helper: subAgent({ description: "Helps", tools }) }, gate, prices: free };
    const { session, model } = await tenant.start("ada", agent);
    const run = await session.send();
    (await model.next()).call(["helper", { task: "Look" }]);
    (await model.next()).call("look");
    (await model.next()).say("Seen.");
    (await model.next()).say("Done.");
    expect((await session.result(run)).gateCost).toBe(8);
    await eventually(leftIn(tenant)).toEqual({ cost: 2 });
    expect(await tenant.key.getUsage({ by: "model" })).toMatchObject({ total: { cost: 0 }, rows: [{ key: "mock" }] });

    const next = await session.send();
    (await model.next()).call("look");
    expect((await session.result(next)).stopReason).toBe("budget");
  });

  test("counts when the verdict comes after a stop, and when the session is erased before it can report", async () => {
    const tenant = await withDollars(10);
    const gate = manualHandler("gate");
    const { session, model } = await tenant.start("ada", { tools, gate, prices: free });
    await session.send();
    (await model.next()).call("look");
    const late = await gate.next();
    await session.abort();
    late.resolve({ verdict: "allow", cost: 1 });
    await eventually(leftIn(tenant)).toEqual({ cost: 9 });

    const run = await session.send();
    (await model.next()).call("look");
    const check = await gate.next();
    session.reports.fate = "fail";
    check.resolve({ verdict: "ask", cost: 2 });
    await session.call(run, "look", "awaiting_approval");
    await session.destroy();
    session.reports.fate = "pass";
    await session.passTime(5000);
    await eventually(leftIn(tenant)).toEqual({ cost: 7 });
  });
});
