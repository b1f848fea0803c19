// The mock model refuses a malformed prompt, so each of these also shows that the prompt is well formed.
import { describe, expect, test } from "vitest";
import * as z from "zod";
import { tool } from "../../../src/index.ts";
import { manualTool, start } from "../../support/index.ts";

const echo = manualTool({ execute: (input) => input });
const rawCall = (toolName: string, input: string, toolCallId = "same") =>
  ({ type: "tool-call", toolCallId, toolName, input }) as const;

describe("a prompt", () => {
  test("gives each call an id of its own, though the provider repeats or omits them", async () => {
    const { session, model } = start({ tools: { echo } });
    const run = await session.send();
    (await model.next()).send(rawCall("echo", '{"n":1}'), rawCall("echo", '{"n":2}')).finish("tool-calls");
    (await model.next()).send(rawCall("echo", '{"n":3}'), rawCall("echo", '{"n":4}', "")).finish("tool-calls");
    expect((await model.next()).answers).toEqual(['{"n":1}', '{"n":2}', '{"n":3}', '{"n":4}']);
    const ids = (await session.getRun(run)).calls.map(({ id }) => id);
    expect(new Set([...ids, "same", ""]).size).toBe(6);
  });

  test("leaves out replies that were empty, blank or only reasoning", async () => {
    const { session, model } = start();
    for (const steps of [[], [" \n"], [{ reasoning: "Hmm" }]]) {
      const run = await session.send();
      (await model.next()).send(...steps).finish();
      await session.result(run);
    }
    await session.send();
    expect((await model.next()).prompt.filter(({ role }) => role !== "user")).toEqual([]);
  });

  test("holds only whole characters, whoever wrote half of one", async () => {
    const half = "🧗"[0]!;
    const { session, model } = start({ instructions: `Rule ${half}`, tools: { echo } });
    const reader = await session.socket();
    await session.send(`Input ${half}`);
    (await model.next()).call(["echo", { [half]: half }]);
    (await model.next()).text(`Partial ${half}`);
    await reader.shows("Partial");
    await session.abort();
    await session.send();
    expect((await model.next()).json).toContain("Input \uFFFD");
  });

  test("returns provider metadata on its own part", async () => {
    const { session, model } = start({ tools: { echo } });
    const signed = (signature: string) => ({ vendor: { signature } });
    await session.send();
    (await model.next())
      .send(
        { type: "reasoning-start", id: "r" },
        { type: "reasoning-delta", id: "r", delta: "Think" },
        { type: "reasoning-delta", id: "r", delta: "", providerMetadata: signed("of reasoning") },
        { type: "reasoning-end", id: "r" },
        { type: "text-start", id: "t" },
        { type: "text-delta", id: "t", delta: "Say" },
        { type: "text-end", id: "t", providerMetadata: signed("of text") },
        { ...rawCall("echo", "{}"), providerMetadata: signed("of call") },
      )
      .finish("tool-calls");
    expect((await model.next()).prompt[1]?.content).toMatchObject([
      { type: "reasoning", text: "Think", providerOptions: signed("of reasoning") },
      { type: "text", text: "Say", providerOptions: signed("of text") },
      { type: "tool-call", providerOptions: signed("of call") },
    ]);
  });

  test("holds no item id from a reply that was cut", async () => {
    const { session, model } = start();
    const reader = await session.socket();
    await session.send();
    (await model.next()).send(
      { type: "text-start", id: "t", providerMetadata: { openai: { itemId: "msg_cut" } } },
      { type: "text-delta", id: "t", delta: "Partial" },
    );
    await reader.shows("Partial");
    await session.abort();
    await session.send();
    const { json } = await model.next();
    expect(json).toContain("Partial");
    expect(json).not.toContain("msg_cut");
  });

  test("is the same after a restart", async () => {
    const { session, model } = start({ tools: { echo } });
    await session.send();
    (await model.next())
      .reasoning("Hmm")
      .text("Look")
      .call(["echo", { n: 1 }]);
    const before = await model.next();
    await session.restart();
    await session.getSession();
    expect((await model.next()).prompt).toEqual(before.prompt);
  });
});

describe("calls", () => {
  test("start only when the reply has finished, and then all at once", async () => {
    const work = manualTool();
    const { session, model } = start({ tools: { work } });
    const reader = await session.socket();
    await session.send();
    const reply = (await model.next()).send(
      { call: "work", input: { n: 1 } },
      { call: "work", input: { n: 2 } },
      "End",
    );
    await reader.shows("End");
    expect(work.execute.calls).toEqual([]);

    reply.finish();
    const [first, second] = [await work.execute.next(), await work.execute.next()];
    expect(first.call.idempotencyKey).not.toBe(second.call.idempotencyKey);
    second.resolve("two");
    await reader.sees("call.updated", ({ call }) => call.output === "two");
    first.resolve("one");
    expect((await model.next()).answers).toEqual(["one", "two"]);
  });

  test("of a reply cut by the token limit do not run, and its text is kept", async () => {
    const work = manualTool();
    const { session, model } = start({ tools: { work } });
    const run = await session.send();
    (await model.next()).send("So far", { call: "work" }).finish("length");
    expect(await session.result(run)).toMatchObject({ stopReason: "length", rounds: [{ text: "So far" }] });
    await session.send();
    expect((await model.next()).json).toContain("So far");
    expect(work.execute.calls).toEqual([]);
  });

  test.each([
    ["an unknown tool", rawCall("teleport", "{}"), /teleport/],
    ["a name that every object has", rawCall("constructor", "{}"), /constructor/],
    ["input that fails the schema", rawCall("count", '{"upTo":"ten"}'), /upTo/],
    ["input that is not JSON", rawCall("count", '{"upTo":'), /JSON/],
  ])("with %s fail, and the model can correct them", async (_, call, hint) => {
    const count = tool({
      description: "Count",
      inputSchema: z.object({ upTo: z.number() }),
      execute: ({ upTo }) => upTo,
    });
    const { session, model } = start({ tools: { count } });
    const run = await session.send();
    (await model.next()).send(call).finish("tool-calls");
    expect((await model.next()).call(["count", { upTo: 10 }]).answers[0]).toMatch(hint);
    expect((await model.next()).answers[1]).toBe("10");
    expect((await session.getRun(run)).calls.map(({ status }) => status)).toEqual(["failed", "completed"]);
  });

  test("with empty arguments get an empty object", async () => {
    const { session, model } = start({ tools: { echo } });
    await session.send();
    (await model.next()).send(rawCall("echo", "")).finish("tool-calls");
    expect((await model.next()).answers).toEqual(["{}"]);
  });
});

describe("files in an input", () => {
  const bytes = Uint8Array.from({ length: 3000 }, (_, index) => index % 251);
  const base64 = btoa(String.fromCharCode(...bytes));

  test.each([
    ["base64", { type: "file", mediaType: "image/png", data: base64 }],
    ["a data URL", { type: "image", image: `data:image/png;base64,${base64}` }],
  ] as const)("given as %s reach the model, are stored once, and are linked to", async (_, part) => {
    const { session, model } = start();
    const reader = await session.socket();
    const input = [{ type: "text", text: "What is this?" } as const, part];
    const run = await session.send(input);
    const reply = (await model.next()).say("A pattern");
    expect(reply.prompt[0]?.content).toMatchObject([
      { text: "What is this?" },
      { type: "file", mediaType: "image/png", data: { type: "data", data: base64 } },
    ]);
    await reader.sees("run.ended");

    expect(JSON.stringify([reader.frames, await session.getRun(run)])).not.toContain(base64);
    expect((await session.stored()).split(base64)).toHaveLength(2);
    const link = /files\/[\w-]+/.exec(JSON.stringify(run.input))![0];
    const response = await session.request("GET", `/${link}`);
    expect(response.headers.get("content-type")).toBe("image/png");
    expect(await response.bytes()).toEqual(bytes);
    expect((await session.send(input, { runId: run.id })).status).toBe("ended");
  });

  test("given as a URL are passed on, not fetched", async () => {
    const { session, model } = start();
    await session.send([{ type: "image", image: "http://127.0.0.1:1/cat.png" }]);
    expect((await model.next()).json).toContain('"url":"http://127.0.0.1:1/cat.png"');
  });
});

test("a result that is stored before a round starts is in its prompt, however narrowly", async () => {
  let release: (() => void) | undefined;
  let lag = 0;
  // In each turn the stopped handler returns one microtask later, counted from the start of the next prompt.
  const execute = async () => {
    await new Promise<void>((resolve) => (release = resolve));
    for (let tick = 0; tick < lag; tick++) await Promise.resolve();
    return "paid";
  };
  const charge = manualTool({ execute });
  const instructions = () => (release?.(), "Be brief.");
  const { session, model } = start({ instructions, tools: { charge } });
  const reader = await session.socket();
  const outcomes = new Set<boolean>();
  for (; lag < 20; lag++) {
    const stopped = await session.send();
    (await model.next()).call("charge");
    await session.call(stopped, "charge", "running");
    const run = await session.send("Paid?", { ifBusy: "interrupt" });
    const { answers } = (await model.next()).say("Perhaps");
    const settled = await reader.sees("call.settled", ({ runId }) => runId === stopped.id);
    const started = await reader.sees("round.started", ({ runId }) => runId === run.id);
    expect(answers.at(-1) === "paid").toBe(settled.seq < started.seq);
    outcomes.add(settled.seq < started.seq);
    await session.result(run);
  }
  expect(outcomes).toEqual(new Set([true, false]));
});
