// One suite for every way of reaching a session.
import { describe, expect, test } from "vitest";
import { manualTask, manualTool, start, TRANSPORTS } from "../../support/index.ts";

describe.each(TRANSPORTS)("by %s", (via) => {
  test("a run goes from input, through a tool, to its answer", async () => {
    const lookup = manualTool();
    const { session, model } = start({ instructions: "Be brief.", tools: { lookup } }, { via });
    const run = await session.send("Where is A1?");
    expect(run).toMatchObject({ status: "running", input: "Where is A1?", calls: [], result: null });

    const first = (await model.next()).text("Looking.").call(["lookup", { id: "A1" }]);
    expect(first.prompt).toMatchObject([
      { role: "system", content: "Be brief." },
      { role: "user", content: [{ text: "Where is A1?" }] },
    ]);
    expect((await lookup.execute.next()).resolve({ at: "Lyon" }).input).toEqual({ id: "A1" });
    const second = (await model.next()).say("In Lyon.");
    expect(second.answers).toEqual(['{"at":"Lyon"}']);

    const result = await session.result(run);
    expect(result).toMatchObject({ runId: run.id, stopReason: "completed", text: "In Lyon.", gateCost: 0 });
    expect(result.usage).toMatchObject({ inputTokens: 200, outputTokens: 20, complete: true });
    expect(result.rounds).toMatchObject([
      { number: 1, text: "Looking.", generationId: first.id, model: "mock", finishReason: "tool-calls" },
      { number: 2, text: "In Lyon.", generationId: second.id, calls: [], finishReason: "stop" },
    ]);
    expect(result.history.map(({ role }) => role)).toEqual(["user", "assistant", "tool", "assistant"]);
    const [call] = result.rounds[0]!.calls;
    expect(await session.getCall(call!)).toEqual(call);
    expect(call).toMatchObject({ tool: "lookup", status: "completed", output: { at: "Lyon" } });
    expect(await session.getSession()).toMatchObject({ id: session.id, run: null, queue: [], usage: result.usage });
  });

  test("a stop answers with the stored result, and closes the model's connection", async () => {
    const { session, model } = start({}, { via });
    const reader = await session.socket();
    const run = await session.send();
    const reply = (await model.next()).text("Once ", "upon");
    await reader.shows("Once upon");

    const [stopped] = await session.abort({ reason: "Enough" });
    expect(reply.isClosed).toBe(true);
    expect(stopped).toMatchObject({ id: run.id, status: "ended" });
    expect(stopped!.result).toMatchObject({
      stopReason: "cancelled",
      text: "",
      cancel: { by: "client", when: "now", reason: "Enough" },
      rounds: [],
      partialMessage: { text: "Once upon" },
      cutOffGenerationId: reply.id,
      cutOffFirstChunkMs: expect.any(Number),
      usage: { complete: false },
    });
    expect(await session.result(run)).toEqual(stopped!.result);
    expect((await reader.sees("run.ended")).result).toEqual(stopped!.result);
  });

  test("one call is cancelled while its sibling and the run go on", async () => {
    const [slow, sibling] = [manualTool(), manualTool()];
    const { session, model } = start({ tools: { slow, sibling } }, { via });
    const run = await session.send();
    (await model.next()).call("slow", "sibling");
    const [cut, kept] = [await slow.execute.next(), await sibling.execute.next()];

    expect(await session.cancelToolCall(cut.call.callId)).toEqual({ cancelled: true });
    expect([cut.isSignalled, kept.isSignalled]).toEqual([true, false]);
    expect(await session.cancelToolCall(cut.call.callId)).toEqual({ cancelled: false });
    expect(await session.cancelToolCall("unknown")).toEqual({ cancelled: false });

    kept.resolve("fine");
    expect((await model.next()).say("Done").answers).toEqual([
      expect.stringContaining("may have taken effect"),
      "fine",
    ]);
    expect((await session.result(run)).stopReason).toBe("completed");
  });

  test("the first posted result stands, and may be repeated", async () => {
    const { session, model } = start({ tools: { locate: manualTool({ execute: undefined }) } }, { via });
    const run = await session.send();
    (await model.next()).call("locate");
    const call = await session.call(run, "locate", "waiting");

    const closed = await session.submitResult(call, { output: { x: 1, y: 2 } });
    expect(closed).toMatchObject({ status: "completed", output: { x: 1, y: 2 } });
    expect(await session.submitResult(call, { output: { y: 2, x: 1 } })).toEqual(closed);
    for (const other of [{ output: "elsewhere" }, { error: "No signal" }]) {
      await expect(session.submitResult(call, other)).rejects.toMatchObject({ code: "call_closed" });
    }
    expect((await model.next()).answers).toEqual(['{"x":1,"y":2}']);
  });

  test("an approved call starts", async () => {
    const refund = manualTool({ needsApproval: true });
    const { session, model } = start({ tools: { refund } }, { via });
    const run = await session.send();
    (await model.next()).call("refund");
    const call = await session.call(run, "refund", "awaiting_approval");
    expect(refund.execute.calls).toEqual([]);
    expect((await session.decide(call, { decision: true })).approval?.approved).toBe(true);
    expect((await refund.execute.next()).call.callId).toBe(call.id);
  });

  test("a stop reaches a task's remote side", async () => {
    const job = manualTask({ poll: undefined });
    const { session, model } = start({ tools: { job } }, { via });
    const run = await session.send();
    (await model.next()).call("job");
    (await job.start.next()).resolve({ status: "pending", handle: "job-7" });
    await session.call(run, "job", "waiting");
    await session.abort({ runId: run.id });
    expect((await job.cancel.next()).resolve().input).toBe("job-7");
    await session.call(run, "job", "settled stopped");
  });

  test("a runId sent again gives the same run, unless its input differs", async () => {
    const { session, model } = start({}, { via });
    await session.send("Hi", { runId: "once" });
    expect(await session.send("Hi", { runId: "once" })).toMatchObject({ id: "once", status: "running" });
    (await model.next()).say("Hello");
    const result = await session.result("once");

    expect((await session.send("Hi", { runId: "once" })).result).toEqual(result);
    await expect(session.send("Bye", { runId: "once" })).rejects.toMatchObject({ code: "run_conflict" });
    expect(await session.listRuns()).toHaveLength(1);
    expect(model.requests).toHaveLength(1);
  });

  test("a busy session queues, rejects or is interrupted", async () => {
    const { session, model } = start({}, { via });
    const first = await session.send("first");
    const cut = await model.next();
    const queued = await session.send("queued");
    expect(queued.status).toBe("queued");
    await expect(session.send("no", { ifBusy: "reject" })).rejects.toMatchObject({ code: "busy" });

    const urgent = await session.send("urgent", { ifBusy: "interrupt" });
    expect(cut.isClosed).toBe(true);
    expect((await session.result(first)).cancel).toEqual({ by: "newer_run", when: "now" });
    expect(await session.getSession()).toMatchObject({ run: { id: urgent.id }, queue: [{ id: queued.id }] });
    expect((await model.next()).say("One").request.said).toBe("urgent");
    expect((await model.next()).say("Two").request.said).toBe("queued");
    expect((await session.result(queued)).text).toBe("Two");
  });

  test("runs are listed newest first, a page at a time", async () => {
    const { session } = start({}, { via });
    for (const runId of ["a", "b", "c", "d"]) await session.send(runId, { runId });
    const ids = async (query = {}) => (await session.listRuns(query)).map(({ id }) => id);
    expect(await ids()).toEqual(["d", "c", "b", "a"]);
    expect(await ids({ limit: 2 })).toEqual(["d", "c"]);
    expect(await ids({ before: "c", limit: 1 })).toEqual(["b"]);
    expect(await ids({ before: "a" })).toEqual([]);
  });

  test("a wait that runs out gives the run as it stands", async () => {
    const { session } = start({}, { via });
    const run = await session.send();
    expect(await session.getRun(run, { wait: 0.02 })).toMatchObject({ status: "running", result: null });
  });

  test("a misspelt field is refused by name, and stops nothing", async () => {
    const { session } = start({}, { via });
    const run = await session.send();
    await expect(session.abort({ runID: "other" } as never)).rejects.toMatchObject({
      code: "invalid_request",
      message: expect.stringContaining("runID"),
    });
    expect((await session.getRun(run)).status).toBe("running");
  });

  test("bad input and unknown ids are refused", async () => {
    const { session } = start({}, { via });
    for (const input of ["", " \n", [], 7]) {
      await expect(session.send(input as never)).rejects.toMatchObject({
        code: "invalid_request",
        message: expect.stringContaining("input"),
      });
    }
    await expect(session.send("Hi", { runId: "a/b" })).rejects.toMatchObject({ code: "invalid_request" });
    await expect(session.submitResult("x", {})).rejects.toMatchObject({ code: "invalid_request" });
    await expect(session.getRun("x")).rejects.toMatchObject({ code: "not_found" });
    await expect(session.getCall("x")).rejects.toMatchObject({ code: "not_found" });
    await expect(session.submitResult("x", { output: 1 })).rejects.toMatchObject({ code: "not_found" });
    await expect(session.decide("x", { decision: true })).rejects.toMatchObject({ code: "not_found" });
  });

  test("the context reaches the factory, and is erased with the session", async () => {
    const { session, model } = start((_, { context }) => ({ instructions: `For ${JSON.stringify(context)}` }), { via });
    await session.setContext({ tenant: "acme" });
    const run = await session.send();
    expect((await model.next()).prompt[0]?.content).toBe('For {"tenant":"acme"}');

    await session.destroy();
    await expect(session.getRun(run)).rejects.toMatchObject({ code: "not_found" });
    await session.send();
    expect((await model.next()).prompt[0]?.content).toBe("For undefined");
  });
});
