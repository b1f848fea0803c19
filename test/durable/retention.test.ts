import { expect, test } from "vitest";
import { type AgentOptions, subAgent } from "../../src/index.ts";
import { scriptedModel, testSession } from "../../src/testing/index.ts";
import { manualHandler, manualTool, start, type TestSession, until } from "../support/index.ts";

const HOUR = 3_600_000;
const agent: Partial<AgentOptions> = { model: scriptedModel(["secret answer"]), retention: { idleMs: 10 * HOUR } };

/** Waits without a request, which would wake the session by itself. */
function erased(session: TestSession) {
  return until(async () => !(await session.stored()).includes("secret"), "the erasure");
}

test("an idle session erases itself by alarm, tells its readers, and can be used again", async () => {
  const { session } = start(agent, { endsQuiet: false });
  await session.result(await session.send("secret question"));
  const socket = await session.socket();
  await session.hibernate();
  await session.passTime(10 * HOUR);
  await socket.sees("reset");
  await erased(session);
  await session.quiet();

  await session.result(await session.send("Afresh"));
  expect(await session.listRuns()).toHaveLength(1);
  expect(await session.alarm()).not.toBeNull();
});

test("a new run puts it off, and a read does not", async () => {
  const { session } = start(agent);
  await session.result(await session.send());
  await session.passTime(9 * HOUR);
  await session.result(await session.send());
  await session.passTime(9 * HOUR);
  expect(await session.listRuns()).toHaveLength(2);
  await session.passTime(HOUR);
  await session.quiet();
  expect(await session.listRuns()).toEqual([]);
});

test.for([
  ["lengthens", { idleMs: 20 * HOUR }, 0],
  ["removes", undefined, 1],
] as const)("a deploy that %s it reaches a session that is idle", async ([, retention, kept]) => {
  const { session } = start(agent);
  await session.result(await session.send());
  session.agent = { ...agent, retention };
  await session.restart();
  await session.passTime(10 * HOUR);
  await until(async () => ((await session.alarm()) ?? Infinity) > Date.now() + HOUR, "the agent to load");
  expect(await session.listRuns()).toHaveLength(1);
  await session.passTime(10 * HOUR);
  await session.quiet();
  expect(await session.listRuns()).toHaveLength(kept);
});

test("a factory that has begun to fail does not keep the session", async () => {
  const { session } = start(agent);
  await session.result(await session.send("secret question"));
  session.agent = () => Promise.reject(new Error("Broken"));
  await session.restart();
  await session.passTime(10 * HOUR);
  await erased(session);
});

test.for([
  ["accepted", undefined, 2],
  ["refused", { refuse: "No." }, 0],
] as const)("it waits for an input that is being screened, and is then %s", async ([, verdict, kept]) => {
  const onInput = manualHandler("onInput");
  const { session } = start(agent, { onInput });
  const first = session.send();
  (await onInput.next()).resolve(undefined);
  await session.result(await first);
  const second = session.send().catch(() => undefined);
  const hook = await onInput.next();
  await session.passTime(10 * HOUR);
  expect(await session.listRuns()).toHaveLength(1);
  hook.resolve(verdict);
  await second;
  await until(async () => (await session.listRuns()).length === kept);
  await session.destroy();
});

test("a session that only has a context is erased too", async () => {
  const { session } = start(agent);
  await session.setContext("secret");
  await until(async () => (await session.alarm())! > Date.now() + HOUR, "the agent to load");
  await session.passTime(10 * HOUR);
  await erased(session);
});

test("a run that waits for a person is in use, here or in a sub-agent", async () => {
  const tools = { refund: manualTool({ needsApproval: true, execute: () => "refunded" }) };
  const helper = subAgent({ description: "Helps", model: scriptedModel([[{ call: "refund" }], "Done"]), tools });
  const model = scriptedModel([[{ call: "helper", input: { task: "secret task" } }], "Done"]);
  const { session } = start({ ...agent, model, tools: { helper } });
  const run = await session.send();
  const call = await session.call(run, "refund", "awaiting_approval");
  await session.passTime(20 * HOUR);
  await session.decide(call, { decision: true });
  expect((await session.result(run)).text).toBe("Done");
  await session.passTime(10 * HOUR);
  await erased(session);
});

test("a retention that is spread into a sub-agent does not erase it while its session is kept", async () => {
  const tools = { refund: manualTool({ execute: () => "refunded", undo: () => {} }) };
  const helper = subAgent({
    ...agent,
    description: "Helps",
    model: scriptedModel([[{ call: "refund" }], "Done"]),
    tools,
  });
  const model = scriptedModel([[{ call: "helper", input: { task: "Refund" } }], "Done"]);
  const session = await testSession({ model, tools: { helper } });
  const { rounds } = await session.result(await session.send({ input: "Go" }));
  await session.advance(20 * HOUR);
  const callId = rounds[0]!.calls[0]!.children![0]!.id;
  await session.undo({ callId });
  await session.idle();
  expect(await session.getCall({ callId })).toMatchObject({ output: "refunded", undo: { state: "done" } });
});

test("with no retention, a session is kept and has no alarm", async () => {
  const { session } = start({ model: agent.model });
  await session.result(await session.send());
  await session.passTime(1000 * HOUR);
  expect(await session.listRuns()).toHaveLength(1);
});

test.for([{ idleMs: 0 }, { idleMs: "30d" }, { days: 30 }])("%j is an error, and erases nothing", async (retention) => {
  const { session } = start({ retention: retention as never });
  expect((await session.result(await session.send())).error?.message).toContain("retention.idleMs");
});

test("a follow-up that waits out a handoff does not keep the session", async () => {
  const report = manualTool({ background: { afterMs: 0 } });
  const { session, model } = start({ retention: agent.retention, tools: { report } }, { endsQuiet: false });
  const run = await session.send("secret question");
  (await model.next()).call("report");
  (await model.next()).say("It is on its way");
  await session.result(run);
  await session.request("POST", "/handoff", {});
  (await report.execute.next()).resolve("done");
  await until(async () => (await session.getSession()).queue.length === 1);

  await session.passTime(10 * HOUR);
  await erased(session);
  expect(await session.listRuns()).toEqual([]);
});
