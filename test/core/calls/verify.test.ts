import { describe, expect, test } from "vitest";
import { subAgent, type Tools } from "../../../src/index.ts";
import { scriptedModel, testSession } from "../../../src/testing/index.ts";
import {
  manualHandler,
  manualTask,
  manualTool,
  mockModel,
  type Setup,
  start,
  TRANSPORTS,
} from "../../support/index.ts";

const ABSENT = { status: "absent" } as const;
const NO_EFFECT = { state: "stopped", effect: "none" };
const done = (output: unknown) => ({ status: "done", output }) as const;
const never = () => new Promise<never>(() => {});

/** A session whose model has called `pay`. */
async function paying(pay: Tools[string], setup?: Setup) {
  const { session, model } = start({ tools: { pay } }, setup);
  const run = await session.send("Pay");
  (await model.next()).call(["pay", { cents: 5 }]);
  async function nextPrompt() {
    const next = await session.send("What happened?");
    const { json } = (await model.next()).say("I looked.");
    await session.result(next);
    return json;
  }
  return { session, model, run, nextPrompt };
}

/** The same in memory, with a clock that moves. */
async function payingInMemory(pay: Tools[string]) {
  const session = await testSession(
    { model: scriptedModel([[{ call: "pay" }], "Done."]), tools: { pay } },
    { graceMs: 2 },
  );
  const { id } = await session.send({ input: "Pay" });
  await session.idle();
  return { session, call: async () => (await session.getRun({ runId: id })).calls[0]! };
}

describe("after a restart", () => {
  test("the call stays open, and done completes it", async () => {
    const verify = manualHandler("verify");
    const pay = manualTool({ verify, idempotent: true });
    const { session, model, run } = await paying(pay);
    const { idempotencyKey } = (await pay.execute.next()).call;
    await session.restart();
    expect((await session.getRun(run)).calls).toMatchObject([{ status: "running" }]);
    const asked = await verify.next();
    expect([asked.input, asked.call.idempotencyKey]).toEqual([{ cents: 5 }, idempotencyKey]);
    asked.resolve(done("paid"));
    expect((await model.next()).answers).toEqual(["paid"]);
    expect(pay.execute.calls).toHaveLength(1);
  });

  test("absent starts it again under the same key, 3 times in all", async () => {
    const pay = manualTool({ verify: () => ABSENT });
    const { session, model, run } = await paying(pay);
    for (let starts = 0; starts < 3; starts++) {
      await pay.execute.next();
      await session.restart();
      await session.getSession();
    }
    expect((await model.next()).answers[0]).toContain("had no effect");
    const call = await session.call(run, "pay", "interrupted");
    expect(call.settlement).toEqual(NO_EFFECT);
    expect(pay.execute.calls.map((held) => held.call.idempotencyKey)).toEqual([call.id, call.id, call.id]);
  });

  test.each(["now", "after_round"] as const)("absent starts nothing after a stop (%s)", async (when) => {
    const verify = manualHandler("verify");
    const pay = manualTool({ verify });
    const { session, run } = await paying(pay);
    await pay.execute.next();
    await session.restart();
    await session.abort({ when });
    (await verify.next()).resolve(ABSENT);
    expect((await session.call(run, "pay", "settled stopped")).settlement).toEqual(NO_EFFECT);
    expect((await session.result(run)).stopReason).toBe("cancelled");
    expect(pay.execute.calls).toHaveLength(1);
  });

  test.each([
    ["pending", () => ({ status: "pending" })],
    ["a throw", () => Promise.reject(new Error("Down"))],
    ["no status", () => true],
  ])("%s is tried 10 times, across restarts, and then nothing is known", async (_, answer) => {
    const times: number[] = [];
    const verify = () => (times.push(session.now()), answer() as never);
    const { session, call } = await payingInMemory(manualTool({ execute: never, verify, timeoutMs: 3_600_000 }));
    for (let restarts = 0; restarts < 3; restarts++) {
      session.restart();
      await session.advance(100_000);
      expect((await call()).status).toBe("running");
    }
    await session.advance(600_000);
    expect(times.slice(1).map((at, index) => (at - times[index]!) / 1000)).toEqual([1, 2, 4, 8, 16, 32, 64, 128, 256]);
    expect(await call()).toMatchObject({ status: "interrupted", settlement: { state: "unknown" } });
  });

  test("a background call starts again after its run has ended, and has one follow-up", async () => {
    const pay = manualTool({ verify: () => ABSENT, background: { afterMs: 0 } });
    const { session, model, run } = await paying(pay);
    await pay.execute.next();
    (await model.next()).say("It is under way.");
    await session.result(run);
    await session.restart();
    await session.getSession();
    (await pay.execute.next()).resolve("paid");
    expect((await model.next()).say("Paid.").json.match(/has finished/g)).toHaveLength(1);
    expect(await session.listRuns()).toHaveLength(2);
  });

  test.each([true, false])("a task's start is verified, and a stop cancels it if it can (%s)", async (cancels) => {
    const [verify, cancel] = [manualHandler("verify"), manualHandler("cancel")];
    const pay = manualTask({ verify, cancel: cancels ? cancel : undefined });
    const { session, run } = await paying(pay);
    await pay.start.next();
    await session.restart();
    await session.getSession();
    const first = await verify.next();
    await session.abort();
    if (cancels) (await cancel.next()).resolve();
    (cancels ? await verify.next() : first).resolve(done("paid"));
    const call = await session.call(run, "pay", "settled completed");
    expect([call.status, pay.start.calls.length]).toEqual(["cancelled", 1]);
  });

  test("DELETE ends verify", async () => {
    const verify = manualHandler("verify");
    const pay = manualTool({ verify });
    const { session } = await paying(pay);
    await pay.execute.next();
    await session.restart();
    await session.getSession();
    const asked = await verify.next();
    await session.destroy();
    await asked.signalled();
    await session.quiet();
    expect(await session.stored()).not.toContain("cents");
  });

  test("the call's timeout closes it, and verify goes on", async () => {
    let answer: object = { status: "pending" };
    const pay = manualTool({ execute: never, verify: () => answer as never, timeoutMs: 5000 });
    const { session, call } = await payingInMemory(pay);
    session.restart();
    await session.advance(6000);
    expect(await call()).toMatchObject({ status: "timed_out", settlement: { state: "pending" } });
    answer = done("paid");
    await session.advance(2000);
    expect((await call()).settlement).toEqual({ state: "completed", output: "paid" });
  });

  test.each([
    [{}, "no longer exists"],
    [{ pay: manualTool() }, "no longer has verify"],
  ])("a deploy that removes the code closes the call, and says why (%#)", async (tools, why) => {
    const pay = manualTool({ verify: () => ABSENT });
    const { session, run } = await paying(pay);
    await pay.execute.next();
    session.agent = { tools };
    await session.restart();
    expect((await session.call(run, "pay", "settled unknown")).error).toContain(why);
  });
});

describe("after a stop", () => {
  test("the model reads that the call is still finishing, and later a note that stays", async () => {
    const pay = manualTool({ finishOnStop: true, verify: () => ABSENT });
    const { session, run, nextPrompt } = await paying(pay);
    const handler = await pay.execute.next();
    await session.abort();
    expect(await nextPrompt()).toMatch(/still finishing, and may have taken effect/);
    handler.resolve("paid");
    await session.call(run, "pay", "settled completed");
    for (let turn = 0; turn < 2; turn++) {
      const prompt = await nextPrompt();
      expect(prompt.match(/pay[^\n]{0,40}has finished/g)).toHaveLength(1);
      expect(prompt).not.toContain("still finishing");
    }
  });

  test("a handler that throws is verified, and the model reads that it had no effect", async () => {
    const verify = manualHandler("verify");
    const pay = manualTool({ verify });
    const { session, run, nextPrompt } = await paying(pay);
    const handler = await pay.execute.next();
    await session.abort();
    handler.reject();
    const asked = await verify.next();
    expect(await nextPrompt()).toContain("still finishing");
    asked.resolve(ABSENT);
    expect((await session.call(run, "pay", "settled stopped")).settlement).toEqual(NO_EFFECT);
    expect(await nextPrompt()).toMatch(/and had no effect.*The earlier call to .{0,40}had no effect/);
  });

  test("no note goes on saying that a call is still finishing once it has settled", async () => {
    const pay = manualTask();
    const { session, run, nextPrompt } = await paying(pay);
    const started = await pay.start.next();
    await session.abort();
    await nextPrompt();
    started.reject();
    const cancel = await pay.cancel.next();
    expect(await nextPrompt()).toMatch(/still finishing.*The earlier call to .{0,40}gave an error/);
    cancel.resolve(undefined);
    await session.call(run, "pay", "settled stopped");
    expect(await nextPrompt()).not.toContain("still finishing");
  });

  test("a task is verified after its cancel", async () => {
    const verify = manualHandler("verify");
    const pay = manualTask({ verify, poll: undefined });
    const { session, run } = await paying(pay);
    (await pay.start.next()).resolve({ status: "pending", handle: 1 });
    await session.call(run, "pay", "waiting");
    await session.abort();
    const cancel = await pay.cancel.next();
    expect(verify.calls).toEqual([]);
    cancel.resolve();
    (await verify.next()).resolve(done("paid"));
    expect((await session.call(run, "pay", "settled completed")).settlement?.output).toBe("paid");
  });

  test("a late output overrides absent", async () => {
    const pay = manualTool({ verify: () => ABSENT, timeoutMs: 20 });
    const { session, model, run } = await paying(pay);
    const handler = await pay.execute.next();
    (await model.next()).say("It timed out.");
    await session.call(run, "pay", "settled stopped");
    handler.resolve("paid");
    const { settlement } = await session.call(run, "pay", "settled completed");
    expect(settlement).toEqual({ state: "completed", output: "paid" });
  });

  test("what is learned of a sub-agent's call is told in a note", async () => {
    const [pay, own] = [manualTool({ finishOnStop: true }), mockModel()];
    const { session, model } = start({
      tools: { helper: subAgent({ description: "Pays", model: own, tools: { pay } }) },
    });
    const run = await session.send();
    (await model.next()).call(["helper", { task: "Pay" }]);
    (await own.next()).call("pay");
    const handler = await pay.execute.next();
    await session.abort();
    await session.call(run, "pay", "settled pending");
    await session.call(run, "helper", "settled stopped");
    await session.send("What happened?");
    expect((await model.next()).say("Not yet known.").answers[0]).toContain("pay({}): still finishing");
    handler.resolve("paid");
    await session.call(run, "pay", "settled completed");
    await session.send("And now?");
    expect((await model.next()).json).toMatch(/Its sub-agent's .{0,60}has finished/);
  });
});

describe("a person's settlement", () => {
  async function interrupted(setup?: Setup) {
    const pay = manualTool();
    const paid = await paying(pay, setup);
    await pay.execute.next();
    await paid.session.restart();
    const call = await paid.session.call(paid.run, "pay", "settled unknown");
    (await paid.model.next()).say("I cannot tell.");
    return { ...paid, call };
  }

  test.each(TRANSPORTS)("is recorded, can be repeated, and is told to the model (%s)", async (via) => {
    const { session, call, nextPrompt } = await interrupted({ via });
    for (const body of [{ effect: "none" }, { output: null }] as const) {
      const settled = await session.settle(call, body);
      expect(settled.settlement).toEqual({ state: "effect" in body ? "stopped" : "completed", by: "key", ...body });
      expect(await session.settle(call, body)).toEqual(settled);
      expect(await nextPrompt()).toContain("effect" in body ? "had no effect" : "has finished");
    }
    for (const body of [{ effect: "none" }, { output: 1 }] as const) {
      await expect(session.settle(call, body)).rejects.toMatchObject({ code: "call_closed" });
    }
  });

  test("reaches a sub-agent's call, which can then be undone", async () => {
    const undo = manualHandler("undo");
    const [pay, own] = [manualTool({ timeoutMs: 20, undo }), scriptedModel([[{ call: "pay" }], "I cannot tell."])];
    const { session, model } = start({
      tools: { helper: subAgent({ description: "Pays", model: own, tools: { pay } }) },
    });
    const run = await session.send();
    (await model.next()).call(["helper", { task: "Pay" }]);
    (await model.next()).say("Nobody can tell.");
    const call = await session.call(run, "pay", "settled unknown");
    await expect(session.undo(call)).rejects.toMatchObject({ code: "call_closed" });
    expect((await session.settle(call, { output: "paid" })).undo).toEqual({ state: "available" });
    await session.undo(call);
    expect((await undo.next()).resolve().input).toEqual({ input: {}, output: "paid" });
    await session.call(run, "pay", (each) => each.undo?.state === "done");
    await session.send();
    expect((await model.next()).json).toContain("was undone");
  });

  test("a bad one changes nothing", async () => {
    const { session, call } = await interrupted({ limits: { outputBytes: 100 } });
    for (const body of [{}, { output: 1, effect: "none" }, { effect: "some" }]) {
      await expect(session.settle(call, body as never)).rejects.toMatchObject({ status: 400 });
    }
    await expect(session.settle(call, { output: "x".repeat(200) })).rejects.toMatchObject({ code: "too_large" });
    expect(await session.getCall(call)).toEqual(call);
  });

  test("is refused while the call is open or its settlement is pending", async () => {
    const { session, run } = await paying(manualTool());
    const call = await session.call(run, "pay", "running");
    await expect(session.settle(call, { output: 1 })).rejects.toMatchObject({ status: 409 });
    await session.abort();
    await expect(session.settle(call, { output: 1 })).rejects.toThrow("pending");
  });
});
