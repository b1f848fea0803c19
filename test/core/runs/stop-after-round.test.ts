import { describe, expect, test } from "vitest";
import { manualTask, manualTool, start } from "../../support/index.ts";

describe("a stop after the round", () => {
  test("lets the reply, its calls and its tasks finish, then ends the run once", async () => {
    const [save, job] = [manualTool(), manualTask()];
    const { session, model } = start({ tools: { save, job } });
    const reader = await session.socket();
    const run = await session.send();
    const reply = await model.next();
    expect(await session.abort({ when: "after_round", reason: "Closing" })).toMatchObject([{ status: "running" }]);
    expect((await session.getRun(run.id)).pendingStop).toEqual({
      by: "client",
      when: "after_round",
      reason: "Closing",
    });

    reply.call("save", "job");
    const handler = (await save.execute.next()).resolve("saved");
    (await job.start.next()).resolve({ status: "pending", handle: 1 });
    (await job.poll.next()).resolve({ status: "done", output: "exported" });

    const result = await session.result(run);
    expect(result).toMatchObject({
      stopReason: "cancelled",
      cancel: { by: "client", when: "after_round", reason: "Closing" },
      rounds: [{ calls: [{ output: "saved" }, { output: "exported" }] }],
    });
    expect(result).not.toHaveProperty("cutOffRound");
    expect(await session.getRun(run.id)).not.toHaveProperty("pendingStop");
    expect([handler.isSignalled, job.cancel.calls.length, model.requests.length]).toEqual([false, 0, 1]);
    await reader.sees("run.ended");
    expect(reader.all("run.ended")).toHaveLength(1);
  });

  test("a round that turns out to be the answer completes the run", async () => {
    const { session, model } = start();
    const run = await session.send();
    const reply = await model.next();
    await session.abort({ when: "after_round" });
    reply.say("42");
    const result = await session.result(run);
    expect(result).toMatchObject({ stopReason: "completed", text: "42" });
    expect(result).not.toHaveProperty("cancel");
  });

  test.each(["before", "after"])("a call that needs approval, asked for %s the stop, never starts", async (when) => {
    const refund = manualTool({ needsApproval: true });
    const { session, model } = start({ tools: { refund } });
    const run = await session.send();
    const reply = await model.next();
    if (when === "before") {
      reply.call("refund");
      await session.call(run, "refund", "awaiting_approval");
    }
    await session.abort({ when: "after_round" });
    if (when === "after") reply.call("refund");
    expect((await session.result(run)).rounds).toMatchObject([{ calls: [{ status: "not_started" }] }]);
    expect(refund.execute.calls).toEqual([]);
  });

  test("a failed request is not tried again", async () => {
    const { session, model } = start();
    const run = await session.send();
    const reply = await model.next();
    await session.abort({ when: "after_round" });
    reply.refuse(503);
    expect((await session.result(run)).stopReason).toBe("cancelled");
    expect(model.requests).toHaveLength(1);
  });

  test("a lost task is not started again", async () => {
    const job = manualTask({ idempotent: true });
    const { session, model } = start({ tools: { job } });
    const run = await session.send();
    (await model.next()).call("job");
    (await job.start.next()).resolve({ status: "pending", handle: 1 });
    const poll = await job.poll.next();
    await session.abort({ when: "after_round" });
    poll.resolve({ status: "lost" });
    expect((await session.result(run)).rounds).toMatchObject([{ calls: [{ status: "interrupted" }] }]);
    expect(job.start.calls).toHaveLength(1);
  });

  test("a later stop now overrides it", async () => {
    const slow = manualTool();
    const { session, model } = start({ tools: { slow } });
    await session.send();
    (await model.next()).call("slow");
    const handler = await slow.execute.next();
    await session.abort({ when: "after_round" });
    expect(handler.isSignalled).toBe(false);
    const { result } = (await session.abort())[0]!;
    expect(result).toMatchObject({ cancel: { when: "now" }, cutOffRound: { calls: [{ status: "cancelled" }] } });
    expect(handler.isSignalled).toBe(true);
  });
});

describe("cancelRun", () => {
  test("ends the run after the round, with the first reason given", async () => {
    const [leave, save] = [manualTool(), manualTool()];
    const { session, model } = start({ tools: { leave, save } });
    const run = await session.send();
    (await model.next()).call("leave", "save");
    const [leaving, saving] = [await leave.execute.next(), await save.execute.next()];
    expect(await leaving.run(({ cancelRun }) => [cancelRun("Goodbye"), cancelRun("Again")])).toEqual([
      undefined,
      undefined,
    ]);
    leaving.resolve("bye");
    await session.call(run, "leave", "completed");
    expect((await session.getRun(run)).status).toBe("running");

    saving.resolve("saved");
    expect(await session.result(run)).toMatchObject({
      stopReason: "cancelled",
      cancel: { by: "tool", when: "after_round", reason: "Goodbye" },
      rounds: [{ calls: [{ output: "bye" }, { output: "saved" }] }],
    });
    expect(model.requests).toHaveLength(1);
  });

  test("works from a handler that returns at once, and leaves the queue to run", async () => {
    const leave = manualTool({ execute: (_, { cancelRun }) => cancelRun() });
    const { session, model } = start({ tools: { leave } });
    const [first, second] = [await session.send("first"), await session.send("second")];
    (await model.next()).call("leave");
    expect((await model.next()).say("Hi").request.said).toBe("second");
    expect((await session.result(first)).stopReason).toBe("cancelled");
    expect((await session.result(second)).stopReason).toBe("completed");
  });

  test("from a run that has ended does nothing to the next", async () => {
    const [stale, work] = [manualTool(), manualTool({ execute: () => "ok" })];
    const { session, model } = start({ tools: { stale, work } });
    await session.send();
    (await model.next()).call("stale");
    const handler = await stale.execute.next();
    const next = await session.send("Next", { ifBusy: "interrupt" });
    const reply = await model.next();
    await handler.run(({ cancelRun }) => cancelRun());
    reply.call("work");
    (await model.next()).say("Done");
    expect((await session.result(next)).stopReason).toBe("completed");
  });

  test("from an abort listener does not disturb the stop that fired it", async () => {
    const slow = manualTool();
    const { session, model } = start({ tools: { slow } });
    const run = await session.send();
    (await model.next()).call("slow");
    const handler = await slow.execute.next();
    await handler.run(({ signal, cancelRun }) => signal.addEventListener("abort", () => cancelRun("Listener")));
    const next = await session.send("Next", { ifBusy: "interrupt" });
    (await model.next()).say("Done");
    expect((await session.result(run)).cancel).toEqual({ by: "newer_run", when: "now" });
    expect((await session.result(next)).stopReason).toBe("completed");
  });

  test("from an abort listener waits for the step that fired it, so events stay in order", async () => {
    const slow = manualTool();
    const { session, model } = start({ tools: { slow } });
    const reader = await session.socket();
    await session.send();
    (await model.next()).call("slow");
    const handler = await slow.execute.next();
    await handler.run(({ signal, cancelRun }) => signal.addEventListener("abort", () => cancelRun()));
    await session.cancelToolCall(handler.call.callId);
    expect((await reader.sees("run.ended")).result.cancel?.by).toBe("tool");
    expect(reader.events.map(({ seq }) => seq)).toEqual(reader.events.map((_, index) => index + 1));
  });

  test("from before an erasure does nothing to a new run of the same id", async () => {
    const stale = manualTool();
    const { session, model } = start({ tools: { stale, work: manualTool({ execute: () => "ok" }) } });
    await session.send("One", { runId: "same" });
    (await model.next()).call("stale");
    const handler = await stale.execute.next();
    await session.destroy();
    await session.send("Two", { runId: "same" });
    await handler.run(({ cancelRun }) => cancelRun());
    (await model.next()).call("work");
    (await model.next()).say("Done");
    expect((await session.result("same")).stopReason).toBe("completed");
  });

  test("is the only way for a tool to end a run: its name means nothing", async () => {
    const { session, model } = start({ tools: { end_conversation: manualTool({ execute: () => "bye" }) } });
    const run = await session.send();
    (await model.next()).call("end_conversation");
    (await model.next()).say("Still here");
    expect((await session.result(run)).stopReason).toBe("completed");
  });
});
