import { describe, expect, test } from "vitest";
import type { AgentOptions } from "../../../src/agent/options.ts";
import { subAgent } from "../../../src/index.ts";
import { manualTool, mockModel, type MockReply, start } from "../../support/index.ts";

const LATER = { "retry-after": "60" };

function startThree(options: Partial<AgentOptions> = {}) {
  const [a, b, c] = [mockModel({ modelId: "a" }), mockModel({ modelId: "b" }), mockModel({ modelId: "c" })];
  const look = manualTool({ execute: () => "found" });
  const { session } = start({ model: a, fallbackModels: [b, c], tools: { look }, ...options });
  return { session, a, b, c, counts: () => [a, b, c].map(({ requests }) => requests.length) };
}

describe("a request goes to the next model at once", () => {
  test.each([408, 429, 500, 529, 401, 402, 404])("after a %i", async (status) => {
    const { session, a, b } = startThree();
    const run = await session.send();
    (await a.next()).refuse(status, "No", LATER);
    (await b.next()).say("Hello");
    expect((await session.result(run)).rounds).toMatchObject([{ model: "b", text: "Hello" }]);
  });

  test.each<[string, (reply: MockReply) => unknown]>([
    ["drops", (reply) => reply.break()],
    ["stalls", () => {}],
  ])("after a stream that %s, whose text is retracted", async (_, fail) => {
    const { session, a, b } = startThree({ timeouts: { idleMs: 100 } });
    const reader = await session.socket();
    await session.send();
    fail((await a.next()).text("Half"));
    (await b.next()).say("Whole");
    await reader.sees("run.ended");
    const rounds = reader.types.filter((type) => type.startsWith("round."));
    expect(rounds).toEqual(["round.started", "round.retracted", "round.replied"]);
  });

  test("after a 404 that a retry in plain text does not cure, and that retry is not kept", async () => {
    const { session, a, b } = startThree();
    const first = await session.send();
    const providerMetadata = { mock: { itemId: "item-1" } };
    (await a.next())
      .send({ type: "text-start", id: "0", providerMetadata }, { type: "text-delta", id: "0", delta: "Hi" })
      .finish();
    await session.result(first);
    const run = await session.send();
    expect((await a.next()).refuse(404).json).toContain("item-1");
    expect((await a.next()).refuse(404).json).not.toContain("item-1");
    (await b.next()).say("Hello");
    expect(await session.result(run)).not.toHaveProperty("leftOut");
  });
});

test("back-off begins when all have failed, and each gets three tries, or one after a 401", async () => {
  const { session, a, b, c, counts } = startThree();
  const run = await session.send();
  for (let pass = 1; pass <= 3; pass++) {
    (await a.next()).refuse(503, "Down", LATER);
    if (pass === 1) (await b.next()).refuse(401);
    (await c.next()).refuse(503, "Down too", LATER);
    const reader = await session.socket({ after: 0 });
    await reader.sees("usage.recorded", () => reader.all("usage.recorded").length === pass * 2 + 1);
    await session.restart();
    expect(counts()).toEqual([pass, 1, pass]);
    await session.passTime(61_000);
  }
  expect((await session.result(run)).error).toEqual({ code: "model_error", message: "Down too" });
  expect(counts()).toEqual([3, 1, 3]);
});

test("a run stays on the model that answered, the next starts with the first, and each has its own price", async () => {
  const prices = { a: { input: 1, output: 1 }, b: { input: 1000, output: 0 } };
  const { session, a, b } = startThree({ prices });
  const reader = await session.socket();
  const run = await session.send();
  (await a.next()).refuse(401);
  (await b.next()).call("look");
  (await b.next()).say("Found");
  await session.result(run);
  await reader.sees("run.ended");
  const charges = reader.all("usage.recorded").map(({ model, usage }) => [model, usage.cost]);
  expect(charges).toEqual([
    ["a", 0],
    ["b", 0.1],
    ["b", 0.1],
  ]);
  await session.send();
  await a.next();
});

test("a model that failed in one round may be asked in the next", async () => {
  const { session, a, b, c } = startThree();
  const run = await session.send();
  (await a.next()).refuse(402);
  (await b.next()).call("look");
  (await b.next()).refuse(503, "Down", LATER);
  (await c.next()).refuse(503, "Down", LATER);
  (await a.next()).say("Found");
  expect((await session.result(run)).text).toBe("Found");
});

test.each<[string, (reply: MockReply, session: ReturnType<typeof start>["session"]) => unknown]>([
  ["a refused prompt", (reply) => reply.refuse(400)],
  ["a content filter", (reply) => reply.finish("content-filter")],
  ["a stop", (_, session) => session.abort()],
  [
    "a stop that waits for the round",
    (reply, session) => session.abort({ when: "after_round" }).then(() => reply.refuse(503)),
  ],
])("%s never falls back", async (_, end) => {
  const { session, a, counts } = startThree();
  const run = await session.send();
  await end(await a.next(), session);
  await session.result(run);
  expect(counts()).toEqual([1, 0, 0]);
});

test("a fallback with a smaller window costs the first model no turn", async () => {
  const { session, a, b } = startThree();
  const turn = async (input: string, answer: () => Promise<MockReply>) => {
    const run = await session.send(input);
    const { json } = (await answer()).say("Hello");
    await session.result(run);
    return json;
  };
  for (const input of ["Oldest", "Older"]) await turn(input, a.next);
  const fallingBack = async () => {
    (await a.next()).refuse(503);
    (await b.next()).refuse(400, "The prompt is too long");
    return b.next();
  };
  expect(await turn("Now", fallingBack)).not.toContain("Oldest");
  expect(await turn("Later", a.next)).toContain("Oldest");
});

test("after a deploy has removed the fallback that a run was on, the first model's failures are its own", async () => {
  const { session, a, b, c } = startThree();
  const run = await session.send();
  (await a.next()).refuse(503, "Busy", LATER);
  (await b.next()).refuse(503, "Busy", LATER);
  await c.next();
  session.agent = { model: a };
  await session.restart();
  await session.getSession();
  (await a.next()).refuse(401, "No key");
  expect((await session.result(run)).error).toMatchObject({ code: "model_error" });
  expect(a.requests).toHaveLength(2);
});

describe("a sub-agent", () => {
  test("inherits the fallbacks with the model", async () => {
    const { session, a, b } = startThree({ tools: { helper: subAgent({ description: "Helps" }) } });
    await session.send();
    (await a.next()).call(["helper", { task: "Help" }]);
    (await a.next()).refuse(401);
    (await b.next()).say("Helped");
    expect((await a.next()).answers).toEqual(["Helped"]);
  });

  test("with a model of its own does not", async () => {
    const model = mockModel({ modelId: "own" });
    const { session, a, counts } = startThree({ tools: { helper: subAgent({ description: "Helps", model }) } });
    await session.send();
    (await a.next()).call(["helper", { task: "Help" }]);
    (await model.next()).refuse(401, "No key");
    expect((await a.next()).answers[0]).toContain("model_error");
    expect(counts()).toEqual([2, 0, 0]);
  });
});
