// The mock model refuses a prompt in which a call has lost its answer.
import { describe, expect, test } from "vitest";
import { scriptedModel } from "../../../src/testing/index.ts";
import { manualTool } from "../../support/index.ts";
import { startLongSession, turnsIn } from "./long-session.ts";
import { startStrict } from "./strict-model.ts";

const TOO_LONG = "prompt is too long: 213462 tokens > 200000 maximum";

describe("with a contextWindow", () => {
  test("whole turns go in large steps, and between steps each prompt starts with the last", async () => {
    const { session, model, addTurns } = startLongSession({ contextWindow: 1500, instructions: "Be brief." });
    await addTurns(30);
    const steps = model.requests.filter(
      ({ json }, index) => index && !json.startsWith(model.requests[index - 1]!.json.slice(0, -1)),
    );
    expect(steps).toHaveLength(2);
    for (const { prompt } of model.requests) {
      expect(prompt.slice(0, 2).map(({ role }) => role)).toEqual(["system", "user"]);
      expect(JSON.stringify(prompt.map(({ content }) => content)).length).toBeLessThan(1550 * 4);
    }
    for (const { json } of steps) expect(turnsIn(json).length).toBeGreaterThan(5);

    const runs = await session.listRuns({ limit: 30 });
    expect(runs.filter((run) => run.result?.history.length === 2)).toHaveLength(30);
  });

  test("the window stays put across a restart", async () => {
    const { session, addTurns } = startLongSession({ contextWindow: 600 });
    const before = turnsIn((await addTurns(7)).json);
    expect(before[0]).toBeGreaterThan(1);
    await session.restart();
    expect(turnsIn((await addTurns()).json)).toEqual([...before, 8]);
  });

  test("one long run keeps its input and its latest rounds, calls with their answers", async () => {
    const read = manualTool({ execute: ({ page }) => `Page ${String(page)}: ${"text ".repeat(100)}` });
    const { session, model, send } = startLongSession({ contextWindow: 1500, tools: { read } });
    const run = await send();
    for (let page = 1; page <= 12; page++) (await model.next()).call(["read", { page }], ["read", { page }]);
    const last = (await model.next()).say("Read");
    expect(turnsIn(last.json)).toEqual([1]);
    expect(last.answers.at(-1)).toContain("Page 12");
    expect(last.json).not.toContain("Page 7");
    expect((await session.result(run)).history).toHaveLength(26);
  });

  test("a steering message does not push out the answers that the model has yet to read", async () => {
    const read = manualTool({ execute: ({ page }) => `Page ${String(page)}: ${"text ".repeat(400)}` });
    const { session, model, send } = startLongSession({ contextWindow: 800, tools: { read } });
    await send();
    (await model.next()).call(["read", { page: 1 }]);
    const second = await model.next();
    await session.send("Be brief.", { ifBusy: "steer" });
    second.call(["read", { page: 2 }]);
    const { json } = await model.next();
    expect(json).toMatch(/Turn 1\..*Page 2.*Be brief\./);
    expect(json).not.toContain("Page 1");
  });

  test("a follow-up to a long run keeps that run's input and its ending", async () => {
    const read = manualTool({ execute: ({ page }) => `Page ${String(page)}: ${"text ".repeat(100)}` });
    const { session, model, send } = startLongSession({ contextWindow: 1500, tools: { read } });
    const run = await send();
    for (let page = 1; page <= 7; page++) (await model.next()).call(["read", { page }]);
    (await model.next()).say("Shall I delete branch B?");
    await session.result(run);
    await send(`Yes. ${"Please. ".repeat(120)}`);
    const { json } = await model.next();
    expect(json).toMatch(/Turn 1\..*Page 7.*branch B.*Yes\./);
    expect(json).not.toContain("Page 1");
  });

  test("an input larger than the window is sent, and left out of the next turn", async () => {
    const { session, model, send, addTurns } = startLongSession({ contextWindow: 500 });
    const run = await send("Huge ".repeat(1000));
    expect((await model.next()).say("Noted").json).toContain("Huge");
    await session.result(run);
    expect((await addTurns()).json).not.toContain("Huge");
  });
});

describe("a prompt that is refused as too long", () => {
  test("is halved until it is taken, in the same round, and stays short", async () => {
    const { session, model, send, addTurns } = startLongSession();
    await addTurns(8);
    const reader = await session.socket({ after: (await session.getSession()).seq });
    const run = await send();
    const tries = [];
    for (let refusals = 0; refusals < 2; refusals++) tries.push((await model.next()).refuse(400, TOO_LONG));
    tries.push((await model.next()).say("Short enough"));
    expect(tries.map(({ json }) => turnsIn(json)[0])).toEqual([1, 6, 8]);
    expect(await session.result(run)).toMatchObject({ text: "Short enough", usage: { complete: true } });
    await reader.sees("run.ended");
    expect(reader.all("round.started")).toHaveLength(1);
    expect(turnsIn((await addTurns()).json)).toEqual([8, 9, 10]);
  });

  test("ends its run when nothing more can go, and the session goes on", async () => {
    const { session, model, send } = startLongSession();
    const run = await send("Huge ".repeat(1000));
    (await model.next()).refuse(400, TOO_LONG);
    expect((await session.result(run)).error).toEqual({ code: "model_error", message: TOO_LONG });

    await send();
    (await model.next()).refuse(400, TOO_LONG);
    expect((await model.next()).json).not.toContain("Huge");
  });
});

test("the first summary counts towards contextWindow", async () => {
  const summarize = scriptedModel(() => "sum ".repeat(990));
  const options = { contextWindow: 8000, summarize, instructions: "rule".repeat(6600) };
  const { talk } = startStrict(() => false, undefined, options);
  const lengths = (await talk(13)).map(({ prompt }) => prompt.match(/rule|sum |Words\. /g)!.join("").length);
  expect(Math.max(...lengths) / 4).toBeLessThanOrEqual(8000);
});
