import { describe, expect, test } from "vitest";
import type { AgentOptions } from "../../../src/agent/options.ts";
import { manualTask, manualTool, start, until, type TestSession } from "../../support/index.ts";

type TaskOptions = Parameters<typeof manualTask>[0];
const HOUR = 3_600_000;

/** A run whose task is in its `start`. */
async function starting(options: TaskOptions = {}, agent: Partial<AgentOptions> = {}) {
  const job = manualTask(options);
  const { session, model } = start({ tools: { job }, ...agent });
  const run = await session.send();
  (await model.next()).call(["job", { year: 2026 }]);
  return { job, session, model, run, started: await job.start.next() };
}

/** A run whose task has the handle "job-1", and is not polled for an hour. */
async function waiting(options: TaskOptions = {}, agent: Partial<AgentOptions> = {}) {
  const scene = await starting({ pollIntervalMs: HOUR, ...options }, agent);
  scene.started.resolve({ status: "pending", handle: "job-1" });
  return { ...scene, call: await scene.session.call(scene.run, "job", "waiting") };
}

/** The time until the next alarm, once the short alarm that guards work in flight has been replaced. */
function nextWake(session: TestSession) {
  return until(async () => {
    const ms = ((await session.alarm()) ?? 0) - Date.now();
    return ms > 10_000 && ms;
  }, "a distant alarm");
}

describe("polling", () => {
  test("carries the latest handle, shows progress, and gives the model the output", async () => {
    const { job, session, model, run, started } = await starting();
    const reader = await session.socket();
    expect(started.input).toEqual({ year: 2026 });
    expect((await session.getRun(run)).calls[0]?.status).toBe("running");

    started.resolve({ status: "pending", handle: { id: 1 } });
    (await job.poll.next()).resolve({ status: "pending", progress: 40 });
    (await job.poll.next()).resolve({ status: "pending", handle: { id: 2 } });
    const last = await job.poll.next();
    expect(await reader.sees("call.progress")).toMatchObject({ callId: started.call.callId, progress: 40 });
    expect((await session.getRun(run)).calls[0]).toMatchObject({ status: "waiting", progress: 40 });
    last.resolve({ status: "done", output: "orders.csv" });

    expect((await model.next()).answers).toEqual(["orders.csv"]);
    expect(job.poll.calls.map(({ input }) => input)).toEqual([{ id: 1 }, { id: 1 }, { id: 2 }]);
    expect(last.call.idempotencyKey).toBe(started.call.idempotencyKey);
    expect(job.cancel.calls).toEqual([]);
  });

  test.each([
    [{ status: "done", output: "cached" }, "cached"],
    [{ status: "failed", error: "No such year" }, "Error: No such year"],
  ])("is not needed after a start of %o", async (step, answer) => {
    const { job, model, started } = await starting();
    started.resolve(step);
    expect((await model.next()).answers).toEqual([answer]);
    expect([...job.poll.calls, ...job.cancel.calls]).toEqual([]);
  });

  test("is driven by the alarm, so the session can sleep in between", async () => {
    const { job, session, model } = await waiting({ pollIntervalMs: 1500 });
    await session.hibernate();
    expect((await job.poll.next()).resolve({ status: "done", output: "woke" }).input).toBe("job-1");
    expect((await model.next()).answers).toEqual(["woke"]);
  });

  test("waits for retryInMs in place of the interval", async () => {
    const { job, session, run, started } = await starting();
    started.resolve({ status: "pending", handle: 1, retryInMs: HOUR });
    await session.call(run, "job", "waiting");
    await session.passTime(HOUR - 60_000);
    expect(await nextWake(session)).toBeGreaterThan(45_000);
    expect(job.poll.calls).toEqual([]);
    await session.passTime(60_000);
    await job.poll.next();
  });

  test("of one task is not delayed by another's slow poll", async () => {
    const [slow, fast] = [manualTask(), manualTask()];
    const { session, model } = start({ tools: { slow, fast } });
    const run = await session.send();
    (await model.next()).call("slow", "fast");
    (await slow.start.next()).resolve({ status: "pending", handle: 1 });
    await slow.poll.next();
    (await fast.start.next()).resolve({ status: "pending", handle: 2 });
    (await fast.poll.next()).resolve({ status: "pending" });
    (await fast.poll.next()).resolve({ status: "done", output: "first" });
    await session.call(run, "fast", "completed");
    expect(slow.poll.calls).toHaveLength(1);
  });

  test("that throws backs off up to a minute, until the task's timeout", async () => {
    const { job, session, model } = await waiting({ pollIntervalMs: 20_000, timeoutMs: HOUR });
    let delay = 20_000;
    const delays = [];
    for (let failure = 0; failure < 4; failure++) {
      await session.passTime(delay);
      (await job.poll.next()).reject();
      delay = await nextWake(session);
      delays.push(Math.ceil(delay / 10_000) * 10);
    }
    expect(delays).toEqual([20, 40, 60, 60]);
    await session.passTime(HOUR);
    expect((await model.next()).answers[0]).toMatch(/timed out.*may have taken effect/);
    expect((await job.cancel.next()).input).toBe("job-1");
  });
});

describe("a step that throws or overruns", () => {
  const hasty = { timeouts: { stepMs: 300 } };

  test("a start that throws is interrupted, and cancelled by its key", async () => {
    const { job, session, model, run, started } = await starting();
    started.reject(new Error("Gateway timeout"));
    expect((await model.next()).answers[0]).toMatch(/interrupted.*may have taken effect/);
    const cancel = (await job.cancel.next()).resolve();
    expect([cancel.input, cancel.call.idempotencyKey]).toEqual([undefined, started.call.idempotencyKey]);
    expect((await session.call(run, "job", "settled stopped")).status).toBe("interrupted");
  });

  test("a start past stepMs is signalled, and counts as a throw", async () => {
    const { job, session, run, started } = await starting({}, hasty);
    await started.signalled();
    expect((await job.cancel.next()).resolve().input).toBeUndefined();
    expect((await session.call(run, "job", "settled stopped")).status).toBe("interrupted");

    // The cancel that went without a handle may have missed the job.
    started.resolve({ status: "pending", handle: "late" });
    expect((await job.cancel.next()).input).toBe("late");
  });

  test("a poll past stepMs is signalled, and tried again", async () => {
    const job = manualTask({ start: () => ({ status: "pending", handle: 1 }) });
    const { session, model } = start({ tools: { job }, ...hasty });
    await session.send();
    (await model.next()).call("job");
    await (await job.poll.next()).signalled();
    (await job.poll.next()).resolve({ status: "done", output: "second try" });
    expect((await model.next()).answers).toEqual(["second try"]);
  });

  test("a cancel past stepMs is signalled, and tried again", async () => {
    const job = manualTask({ start: () => ({ status: "pending", handle: 1 }), poll: undefined });
    const { session, model } = start({ tools: { job }, ...hasty });
    const run = await session.send();
    (await model.next()).call("job");
    await session.call(run, "job", "waiting");
    await session.abort();
    await (await job.cancel.next()).signalled();
    (await job.cancel.next()).resolve();
    await session.call(run, "job", "settled stopped");
  });
});

describe("a task's cancel", () => {
  test("is sent once, and polling stops", async () => {
    const { job, session, run } = await waiting({ pollIntervalMs: 10 });
    const poll = await job.poll.next();
    const { result } = (await session.abort())[0]!;
    expect(result?.cutOffRound?.calls[0]).toMatchObject({ status: "cancelled", settlement: { state: "pending" } });
    expect(poll.isSignalled).toBe(true);
    poll.resolve({ status: "pending" });

    expect((await job.cancel.next()).resolve().input).toBe("job-1");
    await session.call(run, "job", "settled stopped");
    await session.quiet();
    expect([job.poll.calls.length, job.cancel.calls.length]).toEqual([1, 1]);
  });

  test("follows cancelToolCall too", async () => {
    const { job, session, call } = await waiting();
    await session.cancelToolCall(call);
    expect((await job.cancel.next()).input).toBe("job-1");
  });

  test("can find that the work had finished", async () => {
    const { job, session, model, run } = await waiting();
    await session.abort();
    (await job.cancel.next()).resolve({ status: "done", output: "orders.csv" });
    await session.call(run, "job", "settled completed");
    await session.send();
    expect((await model.next()).answers).toEqual(["orders.csv"]);
  });

  test("waits for the handle of a start that the stop does not signal", async () => {
    const { job, session, started } = await starting();
    expect((await session.abort())[0]?.status).toBe("ended");
    expect([started.isSignalled, job.cancel.calls.length]).toEqual([false, 0]);
    started.resolve({ status: "pending", handle: "late" });
    expect((await job.cancel.next()).input).toBe("late");
    expect(job.poll.calls).toEqual([]);
  });

  test("is tried 10 times, across restarts, and then the settlement is unknown", async () => {
    let attempts = 0;
    const cancel = () => Promise.reject(new Error(`Attempt ${++attempts} failed`));
    const { session, run, call } = await waiting({ cancel });
    await session.abort();
    await until(() => attempts === 1);
    await session.restart();
    await until(async () => {
      await session.passTime(HOUR);
      return (await session.getCall(call)).settlement?.state !== "pending";
    });
    await session.call(run, "job", "settled unknown");
    expect(attempts).toBe(10);
  });

  test("is not sent for a task with no cancel, whose settlement is unknown", async () => {
    const { session, run } = await waiting({ cancel: undefined });
    await session.abort();
    await session.call(run, "job", "settled unknown");
  });

  test("outlives the session's erasure, with the context that it needs", async () => {
    const job = manualTask({ poll: undefined });
    const { session, model } = start((_, { context }) => ({ tools: context === "acme" ? { job } : undefined }));
    await session.setContext("acme");
    const run = await session.send();
    (await model.next()).call("job");
    (await job.start.next()).resolve({ status: "pending", handle: "job-1" });
    await session.call(run, "job", "waiting");

    await session.destroy();
    (await job.cancel.next()).reject();
    await session.restart();
    await session.passTime(HOUR);
    const retry = (await job.cancel.next()).resolve();
    expect([retry.input, retry.call.context]).toEqual(["job-1", "acme"]);
    await session.quiet();
    expect(await session.stored()).not.toMatch(/acme|job-1/);
  });
});

describe("a posted result", () => {
  test("is taken by the call's own token, from the moment that start is called", async () => {
    const { session, model, started } = await starting({ poll: undefined });
    const webhook = session.as(await started.run((call) => call.resultToken()));
    expect((await webhook.submitResult(started.call.callId, { output: "early" })).status).toBe("completed");
    started.resolve({ status: "pending", handle: 1 });
    expect((await model.next()).answers).toEqual(["early"]);
  });

  test("its token opens nothing else", async () => {
    const { session, started } = await starting({ poll: undefined });
    const webhook = session.as(await started.run((call) => call.resultToken()));
    const attempts = [
      () => webhook.submitResult("another-call", { output: 1 }),
      () => webhook.getCall(started.call.callId),
      () => webhook.abort(),
      () => webhook.send(),
    ];
    for (const attempt of attempts) await expect(attempt()).rejects.toMatchObject({ code: "forbidden" });
  });

  test("can be an error, which may be repeated", async () => {
    const { session, model, call } = await waiting();
    const failed = await session.submitResult(call, { error: "Disk full" });
    expect(failed).toMatchObject({ status: "failed", error: "Disk full" });
    expect(await session.submitResult(call, { error: "Disk full" })).toEqual(failed);
    expect((await model.next()).answers).toEqual(["Error: Disk full"]);
  });

  test("after a stop settles the call, and the cancel is no longer pending", async () => {
    const { job, session, run, call } = await waiting();
    const { result } = (await session.abort())[0]!;
    (await job.cancel.next()).reject();
    expect(await session.submitResult(call, { output: "made it" })).toMatchObject({
      status: "cancelled",
      settlement: { state: "completed", output: "made it" },
    });
    await session.passTime(HOUR);
    await session.quiet();
    expect(job.cancel.calls).toHaveLength(1);
    expect(await session.result(run)).toEqual(result);
  });

  test("completes a settlement that was unknown", async () => {
    const { session, run, call } = await waiting({ cancel: undefined });
    await session.abort();
    await session.call(run, "job", "settled unknown");
    expect((await session.submitResult(call, { output: 1 })).settlement).toEqual({ state: "completed", output: 1 });
  });

  test("is refused once the remote side has taken the cancel", async () => {
    const { job, session, run, call } = await waiting();
    await session.abort();
    (await job.cancel.next()).resolve();
    await session.call(run, "job", "settled stopped");
    await expect(session.submitResult(call, { output: 1 })).rejects.toMatchObject({ code: "call_closed" });
  });

  test("is refused for a call whose handler runs here", async () => {
    const local = manualTool();
    const { session, model } = start({ tools: { local } });
    await session.send();
    (await model.next()).call("local");
    const { callId } = (await local.execute.next()).call;
    await expect(session.submitResult(callId, { output: 1 })).rejects.toMatchObject({ code: "call_closed" });
    expect((await session.getCall(callId)).status).toBe("running");
  });
});
