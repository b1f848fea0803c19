import { expect, test } from "vitest";
import * as z from "zod";
import { subAgent, tool } from "../../../src/index.ts";
import { manualHandler, manualTask, manualTool, mockModel, start, TRANSPORTS, until } from "../../support/index.ts";
import { AT_ONCE, followUps, leftOpen, leftRunning, wordsIn } from "./background.ts";

const DAY = 86_400_000;

test("a call that closes in time is ordinary", async () => {
  const job = manualTool({ background: { afterMs: DAY } });
  const { session, model } = start({ tools: { job } });
  const run = await session.send();
  (await model.next()).call("job");
  (await job.execute.next()).resolve("OUT-1");
  expect((await model.next()).say("Done").answers).toEqual(["OUT-1"]);
  expect((await session.result(run)).rounds[0]!.calls[0]).not.toHaveProperty("background");
  expect(await followUps(session)).toEqual([]);
});

test("a call that closes while another holds the round is ordinary", async () => {
  const [job, slow] = [manualTool(AT_ONCE), manualTool()];
  const { session, model } = start({ tools: { job, slow } });
  const run = await session.send();
  (await model.next()).call("job", "slow");
  (await job.execute.next()).resolve("OUT-1");
  expect(await session.call(run, "job", "completed")).not.toHaveProperty("background");
  (await slow.execute.next()).resolve("OUT-2");
  expect((await model.next()).answers).toEqual(["OUT-1", "OUT-2"]);
});

test.each(TRANSPORTS)("over %s, an approval outlives its run and a restart", async (via) => {
  const approved = manualTool({ background: { afterMs: 200 }, needsApproval: true });
  const { session, model, job, run, second, call } = await leftOpen(approved, {}, { via });
  expect(second.answers).toEqual([expect.stringContaining("waiting for approval")]);
  expect(call).toMatchObject({ status: "awaiting_approval", background: true });
  const result = await session.result(run);
  await session.restart();

  const reader = await session.events({ after: (await session.getSession()).seq });
  await session.decide(call, { decision: true });
  (await job.execute.next()).resolve("OUT-1");
  const told = (await model.next()).say("Paid");
  expect([told.answers, wordsIn(told)]).toEqual([second.answers, "ASK-1 SAY-1 OUT-1"]);
  await reader.sees("run.ended");
  expect(reader.all("run.queued")).toMatchObject([{ trigger: { type: "call", callId: call.id } }]);
  expect(reader.all("call.updated")).toEqual([]);
  expect(reader.all("call.settled").map(({ call }) => call.status)).toEqual(["checking", "running", "completed"]);
  expect(await session.result(run)).toEqual(result);
});

test("a task is polled and asks its question across a restart", async () => {
  const { session, model, job, call } = await leftOpen(manualTask({ ...AT_ONCE, pollIntervalMs: 60_000 }));
  (await job.start.next()).resolve({ status: "pending", handle: "job-1", question: "Which?" });
  await until(async () => (await session.getCall(call)).question);
  await session.restart();
  await session.request("POST", `/calls/${call.id}/answer`, { answer: "This" });
  const poll = (await job.poll.next()).resolve({ status: "done", output: "OUT-1" });
  expect([poll.input, poll.call.answer]).toEqual(["job-1", "This"]);
  expect(wordsIn(await model.next())).toBe("ASK-1 SAY-1 OUT-1");
});

test("a client's result closes a client tool", async () => {
  const { session, model, run, call } = await leftOpen(
    tool({ ...AT_ONCE, description: "Asks", inputSchema: z.object({}) }),
  );
  await session.call(run, "job", "waiting");
  await (await session.withToken()).submitResult(call, { output: "OUT-1" });
  expect(wordsIn(await model.next())).toBe("ASK-1 SAY-1 OUT-1");
});

test("a restart that cuts the handler is followed up", async () => {
  const { session, model, call } = await leftRunning();
  await session.restart();
  expect((await session.getCall(call)).status).toBe("interrupted");
  expect((await model.next()).json).toContain("may have taken effect");
  expect(await followUps(session)).toHaveLength(1);
});

test("a failure that retryCall retries is followed up once, at the end", async () => {
  const { session, model, job, handler } = await leftRunning({}, { retryCall: () => true });
  handler.reject(new Error("ERROR-1"));
  (await job.execute.next()).resolve("OUT-1");
  expect(wordsIn(await model.next())).toBe("ASK-1 SAY-1 OUT-1");
  expect(await followUps(session)).toHaveLength(1);
});

test("a gate that throws fails the call, and not the run that is active", async () => {
  const gate = manualHandler("gate");
  const { session, model, run } = await leftOpen(manualTool(AT_ONCE), { gate });
  const other = await session.send("ASK-2");
  const reply = await model.next();
  (await gate.next()).reject(new Error("SECRET-1"));
  expect((await session.call(run, "job", "failed")).error).toBe("The agent's own code failed (gate_error).");
  reply.say("SAY-2");
  expect((await session.result(other)).stopReason).toBe("completed");
});

test("a factory that throws after an approval fails the call", async () => {
  const { session, run, call } = await leftOpen(manualTool({ ...AT_ONCE, needsApproval: true }));
  session.agent = () => Promise.reject(new Error("Broken"));
  await session.restart();
  await session.decide(call, { decision: true });
  await session.call(run, "job", "failed");
  expect((await session.result((await followUps(session))[0]!)).error?.code).toBe("agent_error");
});

test("a new context's gate is asked before an approved call starts", async () => {
  const gate = (_: unknown, { context }: { context?: unknown }) => ({ verdict: context ? "deny" : "ask" }) as const;
  const { session, model, job, call } = await leftOpen(manualTool(AT_ONCE), { gate });
  await session.setContext({ frozen: true });
  await session.decide(call, { decision: true });
  expect((await model.next()).json).toContain("was denied");
  expect(job.execute.calls).toEqual([]);
});

test("retention waits for an open call, and an approval that expires is followed up", async () => {
  const job = manualTool({ ...AT_ONCE, needsApproval: true });
  const { session, model, call } = await leftOpen(job, { retention: { idleMs: 60_000 } }, { endsQuiet: false });
  await session.passTime(DAY / 2);
  expect((await session.getCall(call)).status).toBe("awaiting_approval");
  await session.passTime(DAY);
  expect((await model.next()).json).toContain("Nobody decided in time");
});

type Running = Awaited<ReturnType<typeof leftRunning>>;
test.each<[string, (running: Running) => Promise<unknown>]>([
  ["names the call", ({ session, call }) => session.cancelToolCall(call)],
  ["names its ended run", ({ session, run }) => session.abort({ runId: run.id })],
  ["names no run", ({ session }) => session.abort()],
  ["waits for a round", ({ session, run }) => session.abort({ runId: run.id, when: "after_round" })],
  ["comes from cancelRun", ({ handler }) => handler.run((call) => call.cancelRun())],
])("a stop that %s reaches the call, and only a note follows", async (_, stop) => {
  const running = await leftRunning();
  const { session, model, run, handler } = running;
  await stop(running);
  await handler.signalled();
  handler.resolve("OUT-1");
  expect((await session.call(run, "job", "settled completed")).status).toBe("cancelled");
  await session.send("ASK-2");
  expect(wordsIn(await model.next())).toBe("ASK-1 SAY-1 ASK-2 OUT-1");
  expect(await followUps(session)).toEqual([]);
});

test("stopping, interrupting or handing off another run leaves the call alone", async () => {
  const { session, call, handler } = await leftRunning();
  await session.abort({ runId: (await session.send()).id });
  await session.send();
  await session.send("Now", { ifBusy: "interrupt" });
  await session.handOff();
  expect([(await session.getCall(call)).status, handler.isSignalled]).toEqual(["running", false]);
});

test("a handoff that waits for the round lets a background call ask for approval", async () => {
  const [job, refund, gate] = [manualTool(AT_ONCE), manualTool(AT_ONCE), manualHandler()];
  const { session, model } = start({
    tools: { job, refund },
    gate: (call, invocation) => (call.tool === "refund" ? gate(call, invocation) : { verdict: "allow" }),
  });
  const run = await session.send();
  (await model.next()).call("job", "refund");
  const reply = await model.next();
  await (await job.execute.next()).run((call) => call.handOff());
  (await gate.next()).resolve({ verdict: "ask" });
  await session.call(run, "refund", "awaiting_approval");
  reply.say("Done");
  expect((await session.result(run)).stopReason).toBe("completed");
  await session.decide(await session.call(run, "refund", "awaiting_approval"), { decision: false });
  expect(await session.call(run, "refund", "denied")).toMatchObject({ background: true });
});

test("a run that is interrupted takes its own call with it", async () => {
  const job = manualTool(AT_ONCE);
  const { session, model } = start({ tools: { job } });
  await session.send();
  (await model.next()).call("job");
  await model.next();
  await session.send("Now", { ifBusy: "interrupt" });
  await (await job.execute.next()).signalled();
  expect(await followUps(session)).toEqual([]);
});

test("a stop that waits for the round keeps the call in it", async () => {
  const job = manualTool({ background: { afterMs: 5000 } });
  const { session, model } = start({ tools: { job } });
  const run = await session.send();
  (await model.next()).call("job");
  const handler = await job.execute.next();
  await session.abort({ when: "after_round" });
  await session.passTime(6000);
  await session.setContext("Any command makes the session decide again");
  handler.resolve("OUT-1");
  const [call] = (await session.result(run)).rounds[0]!.calls;
  expect([call!.status, call!.background]).toEqual(["completed", undefined]);
});

test("DELETE stops the call, and its late output leaves no trace", async () => {
  const { session, handler } = await leftRunning();
  await session.destroy();
  await handler.signalled();
  handler.resolve("OUT-1");
  await session.quiet();
  expect(await session.stored()).not.toMatch(/[A-Z]+-1"/);
  expect(await session.listRuns()).toEqual([]);
});

test("a sub-agent spends for its own run, and its own calls never go to the background", async () => {
  const [inner, step] = [mockModel(), manualTool(AT_ONCE)];
  const job = subAgent({ ...AT_ONCE, description: "Researches", model: inner, tools: { step } });
  const { session, model } = start({ tools: { job }, budget: { run: { tokens: 300 } } });
  const run = await session.send("ASK-1");
  (await model.next()).call(["job", { task: "Look" }]);
  (await model.next()).say("SAY-1");
  await session.result(run);
  (await inner.next()).call("step");
  const handler = await step.execute.next();
  expect(await session.call(run, "step", "running")).not.toHaveProperty("background");
  handler.resolve("OUT-1");
  expect((await model.next()).json).toContain("no answer: budget");
  expect((await session.getRun(run)).usage.inputTokens).toBe(300);
});

test("a sub-agent's call is approved after the parent's run has ended, and a stop still reaches it", async () => {
  const [inner, step] = [mockModel(), manualTool({ needsApproval: true })];
  const job = subAgent({ ...AT_ONCE, description: "Researches", model: inner, tools: { step } });
  const { session, model } = start({ tools: { job } });
  const run = await session.send();
  (await model.next()).call(["job", { task: "Look" }]);
  (await model.next()).say("Asked");
  await session.result(run);
  (await inner.next()).call("step");
  await session.decide(await session.call(run, "step", "awaiting_approval"), { decision: true });
  const handler = await step.execute.next();
  await session.abort({ runId: run.id, when: "after_round" });
  await handler.signalled();
  handler.reject();
  await session.call(run, "job", "settled stopped");
  expect(await followUps(session)).toEqual([]);
});
