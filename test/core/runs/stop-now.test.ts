import { describe, expect, test } from "vitest";
import { manualHandler, manualTool, start } from "../../support/index.ts";

describe("a stop in the middle of the calls", () => {
  test("waits for no handler, keeps the cut-off round, and frees the session", async () => {
    const [quick, deaf] = [manualTool(), manualTool()];
    const { session, model } = start({ tools: { quick, deaf } });
    const run = await session.send();
    (await model.next()).call("quick");
    (await quick.execute.next()).resolve("one");
    const second = (await model.next()).text("Both.").call("quick", "deaf");
    (await quick.execute.next()).resolve("two");
    const stuck = await deaf.execute.next();
    await session.call(run, "quick", ({ output }) => output === "two");

    const { result } = (await session.abort())[0]!;
    expect(stuck.isSignalled).toBe(true);
    expect(result).toMatchObject({
      stopReason: "cancelled",
      rounds: [{ number: 1 }],
      cutOffRound: {
        number: 2,
        text: "Both.",
        generationId: second.id,
        calls: [
          { status: "completed", output: "two" },
          { status: "cancelled", settlement: { state: "pending" } },
        ],
      },
      usage: { inputTokens: 200, outputTokens: 20, complete: true },
    });
    expect(result).not.toHaveProperty("partialMessage");
    expect(result!.history.map(({ role }) => role)).toEqual(["user", "assistant", "tool"]);

    const next = await session.send("Still there?");
    const reply = (await model.next()).say("Yes");
    expect(reply.answers).toEqual(["one", "two", expect.stringMatching(/stopped.*may have taken effect/)]);
    expect((await session.result(next)).text).toBe("Yes");
  });

  async function stopped(options: Parameters<typeof manualTool>[0] = {}) {
    const charge = manualTool(options);
    const { session, model } = start({ tools: { charge } });
    const reader = await session.socket();
    const run = await session.send();
    (await model.next()).call("charge");
    const handler = await charge.execute.next();
    const { result } = (await session.abort())[0]!;
    return { session, model, reader, run, handler, result };
  }

  test("a handler that finishes anyway settles its call, tells the model, and leaves the result alone", async () => {
    const { session, model, reader, run, handler, result } = await stopped();
    handler.resolve("receipt 9");
    const settlement = { state: "completed", output: "receipt 9" };
    expect((await reader.sees("call.settled")).call).toMatchObject({ status: "cancelled", settlement });
    expect(await session.getRun(run)).toMatchObject({ calls: [{ settlement }] });
    expect(await session.result(run)).toEqual(result);
    expect(model.requests).toHaveLength(1);

    await session.send();
    expect((await model.next()).answers).toEqual(["receipt 9"]);
  });

  test("a handler that throws has stopped, and may still have had an effect", async () => {
    const { session, model, run, handler } = await stopped();
    handler.reject();
    await session.call(run, "charge", "settled stopped");
    await session.send();
    expect((await model.next()).answers[0]).toContain("may have taken effect");
  });

  test("a restart makes a pending settlement unknown", async () => {
    const { session, run, result } = await stopped();
    await session.restart();
    await session.call(run, "charge", "settled unknown");
    expect(await session.result(run)).toEqual(result);
  });

  test("the timeout makes it unknown, and a later output still completes it", async () => {
    const { session, run, handler } = await stopped();
    await session.passTime(5 * 60_000);
    await session.call(run, "charge", "settled unknown");
    handler.resolve("at last");
    expect((await session.call(run, "charge", "settled completed")).settlement?.output).toBe("at last");
  });

  test("finishOnStop closes the call without firing its signal", async () => {
    const { session, run, handler, result } = await stopped({ finishOnStop: true });
    expect(result?.cutOffRound?.calls[0]?.status).toBe("cancelled");
    handler.resolve("paid");
    await session.call(run, "charge", "settled completed");
    expect(handler.isSignalled).toBe(false);
  });

  test("a failure that comes after the stop is kept, and the model reads it", async () => {
    const { session, model, run, handler } = await stopped({ finishOnStop: true });
    handler.reject(new Error("The card was declined."));
    expect((await session.call(run, "charge", "settled stopped")).error).toBe("The card was declined.");
    await session.send();
    expect((await model.next()).answers[0]).toMatch(/may have taken effect.* The card was declined/);
  });

  test("a handler that only heeds its signal leaves no error", async () => {
    const execute = (_input: unknown, { signal }: { signal: AbortSignal }) => scheduler.wait(60_000, { signal });
    const { session, model } = start({ tools: { charge: manualTool({ execute }) } });
    const run = await session.send();
    (await model.next()).call("charge");
    await session.call(run, "charge", "running");
    await session.abort();
    expect(await session.call(run, "charge", "settled stopped")).not.toHaveProperty("error");
  });

  test("finishOnStop still has its timeout", async () => {
    const { session, handler } = await stopped({ finishOnStop: true, timeoutMs: 60_000 });
    expect(handler.isSignalled).toBe(false);
    await session.passTime(60_000);
    await handler.signalled();
  });

  test("a call whose handler had not begun never starts", async () => {
    const needsApproval = manualHandler();
    const charge = manualTool({ needsApproval });
    const { session, model } = start({ tools: { charge } });
    await session.send();
    (await model.next()).call("charge");
    const check = await needsApproval.next();

    const [call] = (await session.abort())[0]!.calls;
    expect(call?.status).toBe("not_started");
    expect(call).not.toHaveProperty("settlement");
    check.resolve(false);
    await session.send();
    expect((await model.next()).answers[0]).toContain("never started");
    expect(charge.execute.calls).toEqual([]);
  });
});

describe("a stop in the middle of a reply", () => {
  test("keeps exactly what readers were sent, and tells the model that it was stopped", async () => {
    const { session, model } = start();
    const reader = await session.socket();
    await session.send("Tell me a story");
    const reply = (await model.next()).reasoning("A ghost story.").text("It was ", "a dark");
    await reader.shows("a dark");
    reply.text(" and stormy");
    const { result } = (await session.abort())[0]!;
    reply.say(" night.");

    await session.send("Go on");
    const next = await model.next();
    await reader.sees("run.ended");
    expect(result?.partialMessage).toEqual({ text: reader.text, reasoning: "A ghost story." });
    expect(result?.history).toHaveLength(1);
    expect(next.prompt.map(({ role }) => role)).toEqual(["user", "assistant", "user"]);
    expect(next.json).toMatch(/It was a dark.*stopped/);
    expect(next.json).not.toMatch(/night|ghost/);
  });

  test("ends reasoning that had started", async () => {
    const { session, model } = start();
    const reader = await session.socket();
    await session.send();
    (await model.next()).reasoning("Hmm");
    await reader.sees("delta");
    await session.abort();
    await reader.sees("run.ended");
    expect(reader.types.filter((type) => /^reasoning|run.ended/.test(type))).toEqual([
      "reasoning.started",
      "reasoning.ended",
      "run.ended",
    ]);
  });

  test("runs no call of the unfinished reply, and shows the model none", async () => {
    const charge = manualTool();
    const { session, model } = start({ tools: { charge } });
    const reader = await session.socket();
    await session.send();
    (await model.next()).send(
      { call: "charge" },
      { type: "tool-input-start", id: "half", toolName: "charge" },
      { type: "tool-input-delta", id: "half", delta: '{"cen' },
    );
    await reader.sees("delta", ({ text }) => text.includes("cen"));
    expect((await session.abort())[0]?.calls).toEqual([]);

    await session.send();
    expect((await model.next()).json).not.toContain("tool-call");
    expect(charge.execute.calls).toEqual([]);
  });

  test("before the provider has answered, keeps neither a partial nor an id", async () => {
    const { session, model } = start();
    await session.send();
    const reply = await model.next();
    const { result } = (await session.abort())[0]!;
    expect(reply.isClosed).toBe(true);
    expect(result).not.toHaveProperty("partialMessage");
    expect(result).not.toHaveProperty("cutOffGenerationId");
    expect(result).not.toHaveProperty("cutOffFirstChunkMs");
  });
});

describe("which runs a stop reaches", () => {
  async function busy() {
    const { session, model } = start();
    for (const runId of ["active", "second", "third"]) await session.send(`input ${runId}`, { runId });
    return { session, model, reply: await model.next() };
  }

  test("with no runId, the active run and the whole queue", async () => {
    const { session, model } = await busy();
    const runs = await session.abort();
    expect(runs.map(({ id, input, result }) => [id, input, result?.stopReason])).toEqual([
      ["active", "input active", "cancelled"],
      ["second", "input second", "cancelled"],
      ["third", "input third", "cancelled"],
    ]);
    await session.send("next");
    const { json } = await model.next();
    expect(json).toContain("input active");
    expect(json).not.toMatch(/second|third/);
  });

  test("a queued run alone", async () => {
    const { session, model, reply } = await busy();
    expect(await session.abort({ runId: "second" })).toMatchObject([{ id: "second", status: "ended" }]);
    expect(reply.isClosed).toBe(false);
    reply.say("Done");
    const next = await model.next();
    expect(next.request.said).toBe("input third");
    expect(next.json).not.toContain("second");
  });

  test("the active run alone, however often it is repeated", async () => {
    const { session, model } = await busy();
    const first = await session.abort({ runId: "active", reason: "first" });
    const next = await model.next();
    expect(await session.abort({ runId: "active", reason: "again" })).toEqual(first);
    expect(next.isClosed).toBe(false);
    expect(await session.getSession()).toMatchObject({ run: { id: "second" }, queue: [{ id: "third" }] });
  });

  test("a run that has ended keeps its outcome", async () => {
    const { session, reply } = await busy();
    reply.say("Done");
    const result = await session.result("active");
    expect((await session.abort({ runId: "active" }))[0]?.result).toEqual(result);
  });

  test("an idle session has nothing to stop, and its next run is not affected", async () => {
    const { session, model } = start();
    expect(await (await session.request("POST", "/abort")).json()).toEqual({ runs: [] });
    const run = await session.send();
    (await model.next()).say("Hi");
    expect((await session.result(run)).stopReason).toBe("completed");
  });

  test("a stop that overtakes its send is remembered, across a restart too", async () => {
    const { session, model } = start();
    expect(await session.abort({ runId: "late", reason: "Never mind" })).toEqual([]);
    await session.restart();
    const { result } = await session.send("Hi", { runId: "late" });
    expect(result).toMatchObject({ stopReason: "cancelled", cancel: { reason: "Never mind" } });
    expect(model.requests).toEqual([]);
  });

  test("only the last 100 such stops are remembered", async () => {
    const { session } = start({}, { via: "socket" });
    await Promise.all(Array.from({ length: 101 }, (_, index) => session.abort({ runId: `run-${index}` })));
    expect((await session.send("Hi", { runId: "run-1" })).status).toBe("ended");
    expect((await session.send("Hi", { runId: "run-0" })).status).toBe("running");
  });
});
