import { describe, expect, test } from "vitest";
import { manualHandler, manualTool, type MockReply, start, type TestAgent, until } from "../../support/index.ts";

const prices = { mock: { input: 10, output: 100 } };

function finishWith(reply: MockReply, { cacheRead = 0, cacheWrite = 0, cost = undefined as number | undefined }) {
  reply.text("Done").send({
    type: "finish",
    finishReason: { unified: "stop", raw: "stop" },
    usage: {
      inputTokens: { total: 1000, noCache: undefined, cacheRead, cacheWrite },
      outputTokens: { total: 100, text: 60, reasoning: 40 },
    },
    providerMetadata: { openrouter: { usage: { cost } } },
  });
}

async function stoppedReply(agent: TestAgent) {
  const { session, model } = start(agent);
  const reader = await session.events();
  const run = await session.send("Hello", { caller: { id: "ann" } });
  const reply = (await model.next()).text("Half a");
  await reader.shows("Half a");
  await session.abort();
  return { session, model, reader, run, reply };
}

test("every request is recorded once: refused, broken, cut by a restart, whole or stopped", async () => {
  const { session, model } = start({ prices, tools: { step: manualTool({ execute: () => 1 }) } });
  const run = await session.send();
  (await model.next()).refuse(429, "Slow down", { "retry-after": "0" });
  await model.next();
  await session.restart();
  const reader = await session.events();
  (await model.next()).call("step");
  const broken = (await model.next()).text("Half").break();
  const stopped = (await model.next()).text("Again");
  await reader.shows("Again");
  await session.abort();
  await reader.sees("run.ended");

  const records = reader.all("usage.recorded");
  expect(new Set(records.map(({ id }) => id)).size).toBe(model.requests.length);
  expect(records).toMatchObject([
    { provider: "belay", model: "mock", usage: { inputTokens: 0, complete: true } },
    { usage: { complete: false } },
    { usage: { inputTokens: 100, outputTokens: 10, cost: 0.002, complete: true } },
    { generationId: broken.id, usage: { complete: false } },
    { generationId: stopped.id, usage: { complete: false } },
  ]);
  const total = { inputTokens: 100, outputTokens: 10, cost: 0.002, complete: false };
  expect([(await session.result(run)).usage, (await session.getSession()).usage]).toEqual([total, total]);
});

describe("cost", () => {
  const cached = { cacheRead: 600, cacheWrite: 200 };
  test.for([
    ["is absent with no price", undefined, {}, undefined],
    ["comes from the model's price", prices, {}, 0.02],
    ["takes cached tokens as input unless they have a price", prices, cached, 0.02],
    ["takes them at their own price", { mock: { ...prices.mock, cachedInput: 1, cacheWrite: 20 } }, cached, 0.0166],
    ["is the provider's own where it gives one", prices, { cost: 0.5 }, 0.5],
    ["is the provider's even when that is nothing", prices, { cost: 0 }, 0],
  ] as const)("%s", async ([, given, facts, cost]) => {
    const { session, model } = start({ prices: given });
    const run = await session.send();
    finishWith(await model.next(), facts);
    const { usage, rounds } = await session.result(run);
    expect(usage).toMatchObject({ inputTokens: 1000, outputTokens: 100, reasoningTokens: 40, complete: true });
    expect([usage.cost, rounds[0]?.usage.cost]).toEqual([cost, cost]);
  });
});

describe("settleUsage", () => {
  const found = { inputTokens: 200, outputTokens: 30 };

  test("replaces a stopped reply's record and totals, and never its result", async () => {
    const settleUsage = manualHandler();
    const { session, reader, run, reply } = await stoppedReply({ prices, settleUsage });
    const result = await session.result(run);
    const asked = (await settleUsage.next()).resolve(found);
    expect([asked.input, asked.call.runId, asked.call.caller.id]).toEqual([reply.id, run.id, "ann"]);

    const usage = { ...found, cost: 0.005, complete: true };
    const late = await reader.sees("usage.recorded", (frame) => frame.usage.complete);
    expect(late).toMatchObject({ id: reader.all("usage.recorded")[0]?.id, runId: run.id, usage });
    expect(await session.getRun(run)).toMatchObject({ usage, result });
    expect(result.usage.complete).toBe(false);
    expect((await session.getSession()).usage).toEqual(usage);
  });

  test("what a provider said early is replaced, not added to", async () => {
    const { session, model } = start({ settleUsage: () => ({ ...found, cost: 0.3 }), prices });
    const reader = await session.events();
    const run = await session.send();
    const providerMetadata = { anthropic: { usage: { input_tokens: 200, output_tokens: 1 } } };
    (await model.next()).send({ type: "custom", kind: "anthropic.message_start", providerMetadata }).text("Half");
    await reader.shows("Half");
    await session.abort();
    await reader.sees("usage.recorded", (frame) => frame.usage.complete);
    expect(await session.getRun(run)).toMatchObject({
      usage: { ...found, cost: 0.3 },
      result: { usage: { inputTokens: 200, outputTokens: 1, cost: 0.0021 } },
    });
  });

  test("nothing, a throw, a malformed answer and a restart are each followed by another try", async () => {
    const settleUsage = manualHandler();
    const { session, run } = await stoppedReply({ settleUsage });
    const nextTry = async () => {
      const tries = settleUsage.calls.length;
      await until(async () => (await session.passTime(10_000), settleUsage.calls.length > tries));
      return settleUsage.next();
    };
    (await settleUsage.next()).resolve();
    (await nextTry()).reject();
    (await nextTry()).resolve({ prompt_tokens: 200 });
    await nextTry();
    await session.restart();
    (await nextTry()).resolve(found);
    await session.quiet();
    expect((await session.getRun(run)).usage).toEqual({ ...found, complete: true });
  });

  test("after ten tries the usage stays incomplete, and the session rests", async () => {
    const tries: string[] = [];
    const { session, run } = await stoppedReply({ settleUsage: (id) => void tries.push(id) });
    await until(async () => tries.length === 10 || (await session.passTime(300_000), false));
    await session.quiet();
    expect([tries.length, (await session.getRun(run)).usage.complete]).toEqual([10, false]);
  });

  test("it is not asked about a whole reply, nor about one with no id", async () => {
    const settleUsage = manualHandler();
    const { session, model } = start({ settleUsage });
    await session.send();
    await session.send();
    (await model.next()).say("Whole");
    await model.next();
    await session.abort();
    await session.quiet();
    expect(settleUsage.calls).toEqual([]);
  });

  test("a later run neither waits for it nor is reached by its cancelRun(), and a stop does not end it", async () => {
    const settleUsage = manualHandler();
    const { session, model, run } = await stoppedReply({
      settleUsage,
      tools: { step: manualTool({ execute: () => 1 }) },
    });
    const asked = await settleUsage.next();
    await session.send();
    await asked.run((hook) => hook.cancelRun());
    (await model.next()).call("step");
    await model.next();
    await session.abort();
    expect(asked.resolve(found).isSignalled).toBe(false);
    await until(async () => (await session.getRun(run)).usage.complete);
  });

  test("its cancelRun() does stop the run whose retracted reply it looks up", async () => {
    const { session, model } = start({ settleUsage: (_id, hook) => (hook.cancelRun("Too dear"), found) });
    const run = await session.send();
    (await model.next()).text("Half").break();
    expect((await session.result(run)).cancel).toMatchObject({ by: "hook", reason: "Too dear" });
  });
});

describe("an incomplete record's estimate", () => {
  const estimateIn = async (reader: Awaited<ReturnType<typeof stoppedReply>>["reader"]) =>
    (await reader.sees("usage.recorded")).estimate!;

  test("is what budgets add to it", async () => {
    const { tokens, cost } = await estimateIn((await stoppedReply({ prices })).reader);
    expect(cost).toBeCloseTo(((tokens - 2) * 10 + 2 * 100) / 1e6, 9);
    for (const budget of [{ tokens }, { cost }]) {
      const { session } = await stoppedReply({ prices, budget: { session: budget } });
      expect((await session.result(await session.send())).stopReason).toBe("budget");
    }
    const { session, model } = await stoppedReply({ prices, budget: { session: { tokens: tokens + 1 } } });
    await session.send();
    await model.next();
  });

  test("needs the inspect scope", async () => {
    const { session, reader } = await stoppedReply({ prices });
    const readAs = async (scopes: ("read" | "inspect")[]) => {
      const visitor = await (await session.withToken({ scopes })).events({ after: 0 });
      return estimateIn(visitor).finally(() => visitor.close());
    };
    expect(await readAs(["read"])).toBeUndefined();
    expect(await readAs(["read", "inspect"])).toEqual(await estimateIn(reader));
    await session.restart();
  });

  test("is gone from the record that settles it", async () => {
    const { reader } = await stoppedReply({ settleUsage: () => ({ inputTokens: 5, outputTokens: 5 }) });
    expect(await reader.sees("usage.recorded", ({ usage }) => usage.complete)).not.toHaveProperty("estimate");
  });
});
