import { expect, test } from "vitest";
import { subAgent } from "../../../src/index.ts";
import { scriptedModel } from "../../../src/testing/index.ts";
import { manualTask, manualTool, start, type TestSession, until } from "../../support/index.ts";

const PENDING = { status: "pending", handle: "job" } as const;
const DONE = { status: "done", output: "done" } as const;

const times = (count: number, tool: string) => Array.from({ length: count }, () => tool);
const pause = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms));

/** How many of a run's calls have each status. */
async function statuses(session: TestSession, run: { id: string }) {
  const { calls } = await session.getRun(run);
  const groups = Object.groupBy(calls, ({ status }) => status);
  return Object.fromEntries(Object.entries(groups).map(([status, all]) => [status, all.length]));
}

/** Steps that take a moment each, and the most of them that were ever in flight. */
function meter() {
  const seen = { now: 0, most: 0 };
  const step = async <T>(result: T, ms = 5) => {
    seen.most = Math.max(seen.most, ++seen.now);
    await pause(ms);
    seen.now--;
    return result;
  };
  return { seen, step };
}

test("a stop closes the calls that wait for a slot as not started, and they never start", async () => {
  const [job, pay] = [manualTask({ cancel: () => {} }), manualTool({ finishOnStop: true })];
  const { session, model } = start({ tools: { job, pay } });
  const run = await session.send();
  (await model.next()).call(...times(3, "job"), ...times(4, "pay"), ...times(3, "job"));
  await until(() => job.start.calls.length + pay.execute.calls.length === 5);

  await session.abort();
  expect(await statuses(session, run)).toEqual({ cancelled: 5, not_started: 5 });
  for (const held of [...job.start.calls, ...pay.execute.calls]) held.resolve(PENDING);
  await session.quiet();
  expect(job.start.calls.length + pay.execute.calls.length).toBe(5);
});

test("a call that waits outlives its own timeout and a restart, and is judged only once", async () => {
  const asked: string[] = [];
  const slow = manualTask({ cancel: () => {} });
  const quick = manualTask({ timeoutMs: 5000, start: () => DONE, needsApproval: () => !asked.push("needsApproval") });
  const gate = ({ tool }: { tool: string }) => (asked.push(tool), { verdict: "allow" as const });
  const { session, model } = start({ tools: { slow, quick }, gate }, { limits: { connections: 2 } });
  const run = await session.send();
  (await model.next()).call("slow", "quick");
  await slow.start.next();
  await session.call(run, "quick", ({ verdict }) => verdict);

  await session.passTime(6000);
  await session.restart();
  await session.call(run, "quick", "completed");
  expect(await statuses(session, run)).toEqual({ interrupted: 1, completed: 1 });
  expect(asked).toEqual(["slow", "quick", "needsApproval"]);
});

test("30 tasks start, are polled in turn and are cancelled, six steps at a time", async () => {
  const { seen, step } = meter();
  const polls = new Map<string, number>();
  const job = manualTask({
    start: () => step(PENDING),
    poll: (_, { callId }) => (polls.set(callId, (polls.get(callId) ?? 0) + 1), step(PENDING)),
    cancel: async () => (await pause(10), step(undefined)),
  });
  const { session, model } = start({ tools: { job } });
  const run = await session.send();
  (await model.next()).call(...times(30, "job"));
  await until(() => polls.size === 30 && Math.min(...polls.values()) >= 3);
  expect(seen.most).toBe(6);

  await session.abort();
  await session.quiet();
  const { calls } = await session.getRun(run);
  expect(calls.map(({ settlement }) => settlement?.state)).toEqual(times(30, "stopped"));
  expect(seen.most).toBe(6);
});

test("slow starts leave a slot for polls and cancels", async () => {
  const [job, slow] = [manualTask({ start: () => PENDING }), manualTask()];
  const { session, model } = start({ tools: { job, slow } });
  const run = await session.send();
  (await model.next()).call("job", ...times(8, "slow"));
  await until(() => slow.start.calls.length === 5);
  (await job.poll.next()).resolve(PENDING);
  await job.poll.next();
  await session.cancelToolCall(await session.call(run, "job", "waiting"));
  await job.cancel.next();
  expect(slow.start.calls).toHaveLength(5);
});

test("plain handlers all run at once, and take no slot from a task", async () => {
  const [look, job] = [manualTool(), manualTask()];
  const { session, model } = start({ tools: { look, job } });
  await session.send();
  (await model.next()).call(...times(10, "look"), "job");
  await job.start.next();
  expect(look.execute.calls).toHaveLength(10);
});

test("code that runs for long gives up its slot, so calls that wait for one another all start", async () => {
  const [pay, whole] = [manualTool({ finishOnStop: true }), manualTask({ signalStart: true })];
  const { session, model } = start({ tools: { pay, whole } });
  await session.send();
  (await model.next()).call(...times(3, "pay"), ...times(7, "whole"));
  const begun = () => pay.execute.calls.length + whole.start.calls.length;
  await until(() => begun() === 5);
  await session.passTime(10_000);
  await until(() => begun() === 10);
});

test("a start that ignores its stop does not hold up the next run", async () => {
  const whole = manualTask({ signalStart: true });
  const { session, model } = start({ tools: { whole } }, { limits: { connections: 1 } });
  for (const nth of [1, 2]) {
    await session.send("Go", { ifBusy: "interrupt" });
    (await model.next()).call("whole");
    await whole.start.next();
    expect(whole.start.calls).toHaveLength(nth);
  }
});

test("sub-agents take turns to start, and then all work at once", async () => {
  let working = 0;
  const child = scriptedModel(async () => {
    working++;
    while (working < 8) await pause(5);
    return ["Done."];
  });
  const helper = subAgent({ description: "Helps", model: child });
  const { session, model } = start({ tools: { helper } }, { limits: { connections: 2 } });
  const run = await session.send();
  (await model.next()).call(...times(8, "helper").map((name): [string, unknown] => [name, { task: "Work" }]));
  await model.next();
  expect(await statuses(session, run)).toEqual({ completed: 8 });
});
