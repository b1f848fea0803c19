import { describe, expect, test } from "vitest";
import { type Call, subAgent, type Tools } from "../../../src/index.ts";
import { scriptedModel, testSession } from "../../../src/testing/index.ts";
import { manualHandler, manualTask, manualTool, type Setup, start, TRANSPORTS, until } from "../../support/index.ts";

const isUndone = (call: Call) => call.undo?.state === "done";
const calling = (...names: string[]) =>
  scriptedModel([...names.map((call) => [{ call, input: { task: call } }]), "All done."]);

/** A tool whose undo the test answers. */
function undoable(options: Parameters<typeof manualTool>[0] = {}) {
  const undo = manualHandler("undo");
  return { ...manualTool({ execute: ({ task }) => task, ...options }), undo };
}

function helperWith(tools: Tools) {
  return subAgent({ description: "Helps", model: calling(...Object.keys(tools)), tools });
}

/** A session whose run has called each tool in turn, and has ended. */
async function having(tools: Tools, setup?: Setup) {
  const { session, model } = start({ tools }, setup);
  const run = await session.send();
  for (const name of Object.keys(tools)) (await model.next()).call([name, { task: name }]);
  (await model.next()).say("All done.");
  const result = await session.result(run);
  return { session, model, run, result, calls: (await session.getRun(run)).calls as [Call, ...Call[]] };
}

describe("the undo of one call", () => {
  test.each(TRANSPORTS)("runs once, leaves the result alone, and is told to the model (%s)", async (via) => {
    const pay = undoable();
    const { session, model, run, result, calls } = await having({ pay }, { via });
    expect(calls[0].undo).toEqual({ state: "available" });
    expect((await session.undo(calls[0])).undo).toEqual({ state: "pending", by: "key" });
    await session.undo(calls[0]);
    const held = (await pay.undo.next()).resolve();
    expect(held.input).toEqual({ input: { task: "pay" }, output: "pay" });
    expect(held.call.idempotencyKey).not.toBe(calls[0].id);
    await session.call(run, "pay", isUndone);
    expect((await session.undo(calls[0])).undo?.state).toBe("done");
    expect(await session.result(run)).toEqual(result);
    await session.send();
    expect((await model.next()).json).toMatch(/pay.{0,80}was undone/);
    expect(pay.undo.calls).toHaveLength(1);
  });

  test("needs an undo, an output and the right scope", async () => {
    const [pay, book] = [undoable({ private: true }), undoable({ userMayUndo: true })];
    const broken = undoable({ execute: () => Promise.reject(new Error("No")) });
    const { session, calls } = await having({ pay, book, broken, plain: manualTool({ execute: () => 1 }) });
    for (const call of calls.slice(2)) await expect(session.undo(call)).rejects.toMatchObject({ code: "call_closed" });
    const user = await session.withToken({ subject: "ada" });
    await expect(user.undo(calls[0])).rejects.toMatchObject({ status: 403 });
    expect((await user.undo(calls[1]!)).undo).toEqual({ state: "pending", by: "ada" });
    const hidden = await (await session.withToken({ scopes: ["read", "approve"] })).undo(calls[0]);
    expect(hidden).toEqual({ id: calls[0].id, tool: "pay", status: "completed", undo: { state: "pending" } });
  });

  test("fails after 10 tries, lets the rest go on, and can be asked for again under the same key", async () => {
    const keys: string[] = [];
    const second = manualTool({
      execute: () => 2,
      undo: (_, { idempotencyKey }) => keys.push(idempotencyKey) > 10 || Promise.reject(new Error("Down")),
    });
    const tools = { first: manualTool({ execute: () => 1, undo: () => {} }), second };
    const session = await testSession({ model: calling("first", "second"), tools });
    const { runId } = await session.result(await session.send({ input: "Go" }));
    await session.abort({ runId, undo: true });
    await session.advance(600_000);
    const { calls } = await session.getRun({ runId });
    expect(calls.map(({ undo }) => undo)).toMatchObject([{ state: "done" }, { state: "failed", error: "Down" }]);
    await session.undo({ callId: calls[1]!.id });
    await session.idle();
    expect((await session.getCall({ callId: calls[1]!.id })).undo).toEqual({ state: "done", by: "key" });
    expect([keys.length, new Set(keys).size]).toEqual([11, 1]);
  });

  test("fails at once if a deploy has removed it", async () => {
    const { session, run, calls } = await having({ pay: undoable() });
    session.agent = { tools: { pay: manualTool() } };
    await session.restart();
    await session.undo(calls[0]);
    const { undo } = await session.call(run, "pay", (call) => call.undo?.state === "failed");
    expect(undo?.error).toBe('The tool "pay" no longer has undo.');
  });
});

describe("the undo of a run", () => {
  test("goes latest first, and waits for a call that finishes after the stop", async () => {
    const execute = manualHandler("execute");
    const [first, second] = [undoable(), undoable({ execute, finishOnStop: true })];
    const { session } = start({ model: calling("first", "second"), tools: { first, second } });
    const run = await session.send();
    const handler = await execute.next();
    await expect(session.abort({ undo: true })).rejects.toMatchObject({ status: 400 });
    await session.abort({ runId: run.id, undo: true });
    handler.resolve("late");
    const latest = await second.undo.next();
    expect(latest.input).toMatchObject({ output: "late" });
    expect(first.undo.calls).toEqual([]);
    latest.resolve();
    (await first.undo.next()).resolve();
    await session.call(run, "first", isUndone);
  });

  test("reaches sub-agents at every depth, in order", async () => {
    const order: unknown[] = [];
    const step = manualTool({
      execute: ({ task }) => task,
      undo: ({ output }) => scheduler.wait(1).then(() => order.push(output)),
    });
    const helper = helperWith({ b: step, inner: helperWith({ c: step }), d: step });
    const { session, model, run } = await having({ a: step, helper, e: step });
    await session.abort({ runId: run.id, undo: true });
    await session.call(run, "a", isUndone);
    expect(order).toEqual(["e", "d", "c", "b", "a"]);
    await session.send();
    expect((await model.next()).json.match(/was undone/g)).toHaveLength(5);
  });

  test("takes what each caller may undo, also while an earlier request waits its turn", async () => {
    const [pay, book] = [undoable(), undoable({ userMayUndo: true })];
    const { session, run } = await having({ helper: helperWith({ pay }), book });
    const request = { runId: run.id, undo: true };
    await (await session.withToken({ scopes: ["stop"] })).abort(request);
    expect((await session.getRun(run)).calls[1]?.undo?.state).toBe("available");
    await (await session.withToken()).abort(request);
    const held = await book.undo.next();
    await session.abort(request);
    held.resolve();
    (await pay.undo.next()).resolve();
    expect((await session.call(run, "pay", isUndone)).undo?.by).toBe("key");
  });

  test("goes on after DELETE, with whole outputs and in sub-agents, and then leaves nothing", async () => {
    const long = { text: "secret ".repeat(400_000) };
    const [first, deep, last] = [undoable({ execute: () => long }), undoable(), undoable()];
    const { session, run } = await having({ first, helper: helperWith({ inner: helperWith({ deep }) }), last });
    await session.abort({ runId: run.id, undo: true });
    const held = await last.undo.next();
    await session.destroy();
    held.resolve();
    expect((await first.undo.next()).resolve().input).toEqual({ input: { task: "first" }, output: long });
    expect((await deep.undo.next()).resolve().input).toEqual({ input: { task: "deep" }, output: "deep" });
    await until(async () => !(await session.stored()).includes("secret"), "the output to be erased");
    await session.quiet();
    expect([first, deep, last].map(({ undo }) => undo.calls.length)).toEqual([1, 1, 1]);
  });

  test("waits for the round, and includes a task whose cancel finds it done", async () => {
    const undo = manualHandler("undo");
    const job = manualTask({ undo, poll: undefined, start: () => ({ status: "pending" }) });
    const first = undoable();
    const { session } = start({ model: calling("first", "job"), tools: { first, job } });
    const run = await session.send();
    const call = await session.call(run, "job", "waiting");
    await session.abort({ runId: run.id, undo: true, when: "after_round" });
    await session.restart();
    await session.cancelToolCall(call);
    (await job.cancel.next()).resolve({ status: "done", output: "made" });
    const held = await undo.next();
    expect([held.input, first.undo.calls]).toMatchObject([{ output: "made" }, []]);
    held.resolve();
    (await first.undo.next()).resolve();
  });

  test("waits for verify, also after DELETE", async () => {
    const [execute, verify] = [manualHandler("execute"), manualHandler("verify")];
    const pay = undoable({ execute, verify });
    const { session } = start({ model: calling("pay"), tools: { pay } });
    const run = await session.send();
    await execute.next();
    await session.abort({ runId: run.id, undo: true });
    await session.destroy({ forever: true });
    await session.restart();
    await session.getSession();
    const asked = (await verify.next()).resolve({ status: "done", output: "found" });
    expect((await pay.undo.next()).resolve().input).toEqual({ input: asked.input, output: "found" });
  });

  test("includes an output that comes after DELETE", async () => {
    const execute = manualHandler("execute");
    const pay = undoable({ execute, finishOnStop: true });
    const { session } = start({ model: calling("pay"), tools: { pay } });
    const run = await session.send();
    const handler = await execute.next();
    await session.abort({ runId: run.id, undo: true });
    await session.destroy();
    handler.resolve("late");
    expect((await pay.undo.next()).resolve().input).toEqual({ input: { task: "pay" }, output: "late" });
  });
});
