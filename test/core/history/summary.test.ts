import { describe, expect, test } from "vitest";
import { startUnowned } from "../../directory/tenant.ts";
import { manualTool, mockModel, start, until } from "../../support/index.ts";
import { answering, calling, user } from "./conversation.ts";
import { startLongSession, turnsIn } from "./long-session.ts";

/** A session whose seventh turn has overflowed its window, and has asked `writer` for a summary. */
async function overflow(options = {}) {
  const writer = mockModel({ modelId: "writer" });
  const setup = startLongSession({ contextWindow: 600, summarize: writer, ...options });
  await setup.addTurns(6);
  const reader = await setup.session.socket({ after: (await setup.session.getSession()).seq });
  const run = await setup.send();
  return { ...setup, writer, reader, run, summary: await writer.next() };
}

describe("a summary", () => {
  test("takes the place of the turns that go, is counted, and is not shown", async () => {
    const { session, model, reader, run, summary } = await overflow();
    summary.say("They said hello.");
    const reply = (await model.next()).say("Hello");
    expect([turnsIn(summary.json), turnsIn(reply.json)]).toEqual([
      [1, 2, 3, 4],
      [5, 6, 7],
    ]);
    expect(JSON.stringify(reply.prompt[0])).toContain("They said hello.");
    expect(await session.result(run)).toMatchObject({ rounds: [{ text: "Hello" }], usage: { inputTokens: 200 } });
    await reader.sees("run.ended");
    expect(reader.all("usage.recorded").map((event) => event.model)).toEqual(["writer", "mock"]);
    expect(JSON.stringify(reader.frames)).not.toContain("They said");
  });

  test("reads an input that follows a long note", async () => {
    const writer = mockModel({ modelId: "writer" });
    const read = manualTool({ execute: () => "text ".repeat(100) });
    const { session, model, send, addTurns } = startLongSession({
      contextWindow: 900,
      summarize: writer,
      tools: { read },
    });
    const first = await send();
    (await model.next()).call(["read", {}], ["read", {}], ["read", {}]);
    (await model.next()).say("Read");
    const edit = await session.send("Order 1042.", { replaces: first.id });
    (await model.next()).say("Noted");
    await session.result(edit);
    await addTurns();
    await send("Words. ".repeat(250));
    expect((await writer.next()).json).toMatch(/other versions.*Order 1042\./);
  });

  test("that has read a call as still finishing is followed by a note when the call settles", async () => {
    const [writer, pay] = [mockModel({ modelId: "writer" }), manualTool()];
    const { session, model, send } = startLongSession({ contextWindow: 900, summarize: writer, tools: { pay } });
    const first = await send("Pay. ".repeat(300));
    (await model.next()).call("pay");
    const handler = await pay.execute.next();
    await session.abort();
    await send("Words. ".repeat(300));
    const summary = await writer.next();
    expect(summary.json).toContain("still finishing");
    handler.resolve("Receipt 1042");
    await session.call(first, "pay", "settled completed");

    summary.say("A payment is still finishing.");
    expect((await model.next()).json).toContain("Receipt 1042");
  });

  test("reads the output of a call that settles while the directory is asked for leave", async () => {
    const [writer, pay] = [mockModel({ modelId: "writer" }), manualTool()];
    let prepared = 0;
    const instructions = () => String(prepared++);
    const { session, model } = startUnowned({ contextWindow: 900, summarize: writer, instructions, tools: { pay } });
    const first = await session.send("Pay. ".repeat(300));
    (await model.next()).call("pay");
    const handler = await pay.execute.next();
    await session.abort();
    session.reports.fate = "hold";
    prepared = 0;
    await session.send("Words. ".repeat(300));
    await until(() => prepared > 0);
    handler.resolve("Receipt 1042");
    await session.call(first, "pay", "settled completed");
    session.reports.fate = "pass";
    expect((await writer.next()).json).toContain("Receipt 1042");
  });

  test("reads that an imported call was denied", async () => {
    const writer = mockModel({ modelId: "writer" });
    const { session } = start({ contextWindow: 900, summarize: writer });
    const denial = answering("a", { type: "execution-denied" });
    const messages = [user("Pay."), calling("a"), denial, user("Pay. ".repeat(450))];
    await session.request("POST", "/messages", { messages });
    await session.send("Words. ".repeat(300));
    expect((await writer.next()).json).toContain("was denied");
  });

  test("outlives a restart, is folded into the next, and is erased with the session", async () => {
    const { session, model, writer, run, summary, addTurns, send } = await overflow();
    summary.say("First summary");
    (await model.next()).say("Hello");
    await session.result(run);
    await session.restart();
    expect((await addTurns(4)).json).toContain("First summary");
    await send();
    expect((await writer.next()).say("Second summary").json).toContain("First summary");
    expect((await model.next()).json).not.toContain("First summary");
    await session.destroy();
    expect(await session.stored()).not.toContain("Second summary");
  });

  test("can be stopped, leaves no partial, and is written by the next turn", async () => {
    const { session, model, writer, summary, send } = await overflow();
    summary.text("They sa");
    const [stopped] = await session.abort();
    await summary.closed();
    expect(stopped?.result).toMatchObject({ stopReason: "cancelled", usage: { complete: false } });
    expect(stopped?.result).not.toHaveProperty("partialMessage");

    await send();
    expect(turnsIn((await writer.next()).say("Whole").json)[0]).toBe(1);
    expect((await model.next()).json).toContain("Whole");
  });

  test("that a restart cuts is asked for again", async () => {
    const { session, writer, summary } = await overflow();
    await session.restart();
    await session.getSession();
    expect((await writer.next()).prompt).toEqual(summary.prompt);
  });

  test.each(["fails", "is empty"])("that %s gives way to trimming", async (how) => {
    const { session, model, run, summary } = await overflow();
    if (how === "fails") summary.refuse(400);
    else summary.finish();
    const reply = (await model.next()).say("Hello");
    expect(turnsIn(JSON.stringify(reply.prompt[0]))).toEqual([5]);
    expect((await session.result(run)).stopReason).toBe("completed");
  });

  test("reads the oldest turn too, when more goes than one request can hold", async () => {
    const writer = mockModel({ modelId: "writer" });
    const { model, send, addTurns } = startLongSession({ contextWindow: 600, summarize: writer });
    await addTurns(6);
    await send("Pasted. ".repeat(250));
    const pieces = [(await writer.next()).say("First"), (await writer.next()).say("Second")];
    expect(new Set(pieces.flatMap(({ json }) => turnsIn(json)))).toEqual(new Set([1, 2, 3, 4, 5, 6]));
    expect((await model.next()).json).toContain("Second");
  });

  test("by the agent's own model has its provider options", async () => {
    const modelSettings = { providerOptions: { openai: { store: false } }, temperature: 2 };
    const { model, send, addTurns } = startLongSession({ contextWindow: 600, summarize: true, modelSettings });
    await addTurns(6);
    await send();
    const { request: options, json } = await model.next();
    expect(json).toContain("Summarise");
    expect([options.providerOptions, options.temperature]).toEqual([modelSettings.providerOptions, undefined]);
  });

  test("counts against the budget", async () => {
    const { session, run, summary } = await overflow({ budget: { run: { tokens: 100 } } });
    summary.say("They said hello.");
    expect((await session.result(run)).stopReason).toBe("budget");
  });

  test("is written by the agent's own model when it refuses a prompt as too long", async () => {
    const { model, send, addTurns } = startLongSession({ summarize: true });
    await addTurns(4);
    await send();
    (await model.next()).refuse(413);
    expect(turnsIn((await model.next()).say("They said hello.").json)[0]).toBe(1);
    expect((await model.next()).json).toContain("They said hello.");
  });
});
