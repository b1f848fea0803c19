import { describe, expect, test } from "vitest";
import { supportAgent } from "../../app/agent.ts";
import type { Env } from "../../app/env.ts";
import { chooseModel } from "../../app/model.ts";
import { start } from "../support/index.ts";

const demo = () => start(supportAgent).session;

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

  test("lets a customer approve a small refund, and leaves a large one to a manager", async () => {
    const session = demo();
    const customer = await session.withToken();
    const large = await session.call(await customer.send("Refund order 2077"), "refund", "awaiting_approval");
    await expect(customer.decide(large, { decision: true })).rejects.toMatchObject({ code: "forbidden" });
    const manager = await session.withToken({ subject: "manager", scopes: ["approve"] });
    await manager.decide(large, { decision: "Still at customs" });

    const run = await customer.send("Refund order 1042");
    await customer.decide(await session.call(run, "refund", "awaiting_approval"), { decision: true });
    await session.call(run, "refund", "running");
    await customer.abort();
    expect((await session.call(run, "refund", "settled completed")).settlement?.output).toMatchObject({ dollars: 48 });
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
