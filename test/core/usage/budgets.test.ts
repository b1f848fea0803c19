import { expect, test } from "vitest";
import { type AgentOptions, subAgent } from "../../../src/index.ts";
import { scriptedModel } from "../../../src/testing/index.ts";
import { manualHandler, manualTool, mockModel, start, until } from "../../support/index.ts";
import { answerLate } from "../../agent/hooks/late.ts";

const tools = { step: manualTool({ execute: () => 1 }) };
/** Calls a tool for ever, at 110 tokens a round. */
const looping = scriptedModel(() => [{ call: "step" }]);
const dollarARound = { scripted: { input: 10_000, output: 0 } };

test.for<[string, Partial<AgentOptions>, number[]]>([
  ["a run's tokens", { budget: { run: { tokens: 300 } } }, [3, 3]],
  ["a session's tokens", { budget: { session: { tokens: 220 } } }, [2, 0]],
  ["a run's cost", { budget: { run: { cost: 2 } }, prices: dollarARound }, [2, 2]],
  ["both spans", { budget: { run: { cost: 2 }, session: { cost: 3 } }, prices: dollarARound }, [2, 1]],
  ["the gate's cost", { budget: { session: { cost: 2 } }, gate: () => ({ verdict: "allow", cost: 1 }) }, [2, 0]],
  ["the cost of a model with no price", { budget: { session: { cost: 0.001 } } }, [3, 0]],
  ["a budget of nothing", { budget: { session: { tokens: 0 } } }, [0, 0]],
  ["rounds that a hook grants", { budget: { run: { tokens: 300 } }, maxRounds: 1, onMaxRounds: () => 9 }, [3, 3]],
])("a budget counts %s", async ([, agent, rounds]) => {
  const { session } = start({ model: looping, tools, ...agent });
  for (const length of rounds) {
    expect(await session.result(await session.send())).toMatchObject({ stopReason: "budget", rounds: { length } });
  }
});

test.for<[object, string]>([
  [{ budget: { session: { cost: Number("5 USD") } } }, "budget.session.cost"],
  [{ budget: { run: { tokens: "1000" } } }, "budget.run.tokens"],
  [{ budget: { run: { token: 1000 } } }, "budget.run"],
  [{ budget: { cost: 5 } }, "budget"],
  [{ budget: 5 }, "budget"],
  [{ prices: { mock: { input: 1 } } }, "prices.mock.output"],
  [{ prices: { mock: { input: -1, output: 1 } } }, "prices.mock.input"],
])("%j is an error, and not the absence of a limit", async ([agent, field]) => {
  const { session, model } = start(agent);
  expect((await session.result(await session.send())).error?.message).toContain(`${field}: Expected`);
  expect(model.requests).toEqual([]);
});

test.for([{ tokens: 2500 }, { cost: 0.0075 }])("sending and stopping at once still uses up %j", async (allowance) => {
  const { session, model } = start({ budget: { session: allowance }, instructions: "x".repeat(4000) });
  for (let sent = 0; sent < 3; sent++) {
    await session.send();
    await model.next();
    await session.abort();
    await session.restart();
  }
  expect((await session.result(await session.send())).stopReason).toBe("budget");
  expect((await session.getSession()).usage).toEqual({ inputTokens: 0, outputTokens: 0, complete: false });
});

test("what a stopped reply had written counts, until its real usage takes the estimate's place", async () => {
  const settleUsage = manualHandler();
  const { session, model } = start({ budget: { session: { tokens: 1000 } }, settleUsage });
  const reader = await session.events();
  await session.send();
  (await model.next()).reasoning("x".repeat(4000)).text("So");
  await reader.shows("So");
  expect((await session.result(await session.send("Again", { ifBusy: "interrupt" }))).stopReason).toBe("budget");

  (await settleUsage.next()).resolve({ inputTokens: 10, outputTokens: 500 });
  await reader.sees("usage.recorded", ({ usage }) => usage.complete);
  const run = await session.send();
  (await model.next()).say("There is room");
  expect((await session.result(run)).stopReason).toBe("completed");
});

test("a gate that answers after a stop is still paid for", async () => {
  const gate = manualHandler();
  const { session, model } = start({ budget: { session: { cost: 1 } }, gate, tools });
  await session.send();
  (await model.next()).call("step");
  const judging = await gate.next();
  await session.abort();
  await answerLate(judging, { verdict: "allow", cost: 1 });
  expect((await session.result(await session.send())).stopReason).toBe("budget");
});

test("a retry is a request too", async () => {
  const { session, model } = start({ budget: { run: { tokens: 1000 } } });
  const run = await session.send();
  (await model.next()).text("x".repeat(4000)).break();
  expect((await session.result(run)).stopReason).toBe("budget");
  expect(model.requests).toHaveLength(1);
});

test("a sub-agent two levels down stops at the root's budget", async () => {
  const digger = subAgent({ description: "Digs", model: looping, tools });
  const delegating = (call: string) => scriptedModel([[{ call, input: { task: "Dig" } }], "Done"]);
  const lead = subAgent({ description: "Leads", model: delegating("digger"), tools: { digger } });
  const { session } = start({ model: delegating("lead"), tools: { lead }, budget: { run: { tokens: 550 } } });
  expect(await session.result(await session.send())).toMatchObject({
    stopReason: "budget",
    usage: { inputTokens: 500, outputTokens: 50, complete: true },
    rounds: [{ calls: [{ status: "failed", error: expect.stringContaining("budget") }] }],
  });
});

test("a sub-agent's own budget fails its call, and its parent goes on", async () => {
  const digger = subAgent({ description: "Digs", model: looping, tools, budget: { run: { tokens: 200 } } });
  const { session, model } = start({ tools: { digger } });
  const run = await session.send();
  (await model.next()).call(["digger", { task: "Dig" }]);
  expect((await model.next()).say("Sorry").answers[0]).toContain("ended with no answer: budget");
  expect(await session.result(run)).toMatchObject({ stopReason: "completed", usage: { inputTokens: 400 } });
});

test("a sub-agent's stopped reply counts against the session", async () => {
  const helper = mockModel();
  const digger = subAgent({ description: "Digs", model: helper, instructions: "x".repeat(4000) });
  const { session, model } = start({ tools: { digger }, budget: { session: { tokens: 1000 } } });
  const reader = await session.events();
  await session.send();
  (await model.next()).call(["digger", { task: "Dig" }]);
  await helper.next();
  await session.abort();
  await until(() => reader.all("usage.recorded").length === 2);
  expect((await session.result(await session.send())).stopReason).toBe("budget");
});
