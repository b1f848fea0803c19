import { createOpenAI } from "@ai-sdk/openai";
import { expect, test } from "vitest";
import type { AgentOptions } from "../../src/agent/options.ts";
import { subAgent } from "../../src/index.ts";
import type { Receipt } from "../../src/protocol/directory/tenants.ts";
import { live } from "../../src/voice/index.ts";
import { skipClock } from "../support/clock.ts";
import { manualHandler, manualTask, manualTool, until } from "../support/index.ts";
import { allPages, type Chat, eventually, listed, outcomeOf, startUnowned, talk, TestTenant } from "./tenant.ts";

const CANCELLED = { stopReason: "cancelled", cancel: { by: "client", reason: "Incident" } };

const halt = (tenant: TestTenant) => tenant.key.halt({ reason: "Incident" });
const outcomes = ({ calls }: Receipt) => Object.fromEntries(calls.map(({ tool, outcome }) => [tool, outcome]));

async function receiptWith(tenant: TestTenant, fields: Partial<Receipt> = { settled: true }) {
  await eventually(() => tenant.key.getReceipt()).toMatchObject(fields);
  return tenant.key.getReceipt();
}

async function startStreaming({ session, model }: Chat) {
  const run = await session.send();
  return { run, reply: (await model.next()).text("One moment"), entry: { sessionId: session.id, runId: run.id } };
}

test("says what never started, what stopped, what finished anyway, what is unknown, and what it cost", async () => {
  const tenant = new TestTenant();
  const tools = {
    earlier: manualTool({ execute: () => "done" }),
    asking: manualTool({ needsApproval: true }),
    stubborn: manualTool(),
    job: manualTask({ poll: undefined, start: () => ({ status: "pending" }) }),
    ship: manualTask({ poll: undefined, cancel: undefined, start: () => ({ status: "pending" }) }),
  };
  const { session, model } = await tenant.start("ada", { tools, prices: { mock: { input: 1000, output: 1000 } } });
  const run = await session.send();
  (await model.next()).call("earlier");
  (await model.next()).call("asking", "stubborn", "job", "ship");
  const handler = await tools.stubborn.execute.next();
  for (const tool of ["job", "ship"]) await session.call(run, tool, "waiting");
  const queued = await session.send();

  const staff = await tenant.staff(["stop", "operate"]);
  await expect(staff.getReceipt()).rejects.toMatchObject({ status: 404 });
  const { at } = await staff.halt({ reason: "Incident" });
  const first = await receiptWith(tenant, { pendingSessions: 0 });
  expect(first).toMatchObject({ by: "sam", at, reason: "Incident", settled: false, usage: { cost: 0.22 } });
  expect(first.runs.map(({ runId }) => runId)).toEqual([run.id, queued.id]);
  expect(outcomes(first)).toEqual({ asking: "never_started", stubborn: "stopping", job: "stopping", ship: "unknown" });
  for (const each of [run, queued]) expect(await session.result(each)).toMatchObject(CANCELLED);

  handler.resolve("too late");
  (await tools.job.cancel.next()).resolve();
  const last = await receiptWith(tenant);
  expect(outcomes(last)).toEqual({ asking: "never_started", stubborn: "finished", job: "stopped", ship: "unknown" });
  expect(await tenant.key.halt({ reason: "Another" })).toEqual(last);
  expect((await staff.getReceipt()).usage).not.toHaveProperty("cost");
});

test("stops a background call whose run has ended, and a sub-agent's call, under the root's id", async () => {
  const tenant = new TestTenant();
  const [report, dig] = [manualTool({ background: { afterMs: 0 } }), manualTool()];
  const waiting = await tenant.start("ada", { tools: { report } });
  const run = await waiting.session.send();
  (await waiting.model.next()).call("report");
  (await waiting.model.next()).say("It is on its way.");
  await waiting.session.result(run);
  const parent = await tenant.start("bob", { tools: { helper: subAgent({ description: "Helps", tools: { dig } }) } });
  await parent.session.send();
  (await parent.model.next()).call(["helper", { task: "Dig" }]);
  (await parent.model.next()).call("dig");
  const handlers = [await report.execute.next(), await dig.execute.next()];

  await halt(tenant);
  await receiptWith(tenant, { pendingSessions: 0, settled: false });
  expect(handlers.map(({ isSignalled }) => isSignalled)).toEqual([true, true]);
  for (const handler of handlers) handler.resolve("done");
  const receipt = await receiptWith(tenant);
  expect(outcomes(receipt)).toEqual({ report: "finished", helper: "stopped", dig: "finished" });
  expect(receipt.calls.find(({ tool }) => tool === "dig")?.sessionId).toBe(parent.session.id);
  expect(receipt.usage.inputTokens).toBe(200);
  expect([waiting.model.requests.length, parent.model.requests.length]).toEqual([2, 2]);
});

test("says that a sub-agent was stopped, also when it hears of the halt before its parent", async () => {
  const tenant = new TestTenant();
  const dig = manualTool();
  const { session, model } = await tenant.start("ada", {
    tools: { helper: subAgent({ description: "Helps", tools: { dig } }) },
  });
  const run = await session.send();
  (await model.next()).call(["helper", { task: "Dig" }]);
  (await model.next()).call("dig");
  const handler = await dig.execute.next();
  session.pushes.fate = "fail";

  await halt(tenant);
  handler.resolve("done");
  expect(await session.result(run)).toMatchObject(CANCELLED);
  expect(outcomes(await receiptWith(tenant))).toMatchObject({ helper: "stopped" });
  expect(model.requests).toHaveLength(2);
});

test("turns away new and scheduled runs, lets an undo through, and leaves other tenants alone", async () => {
  const tenant = new TestTenant();
  const undo = manualHandler();
  const chat = await tenant.start("ada", { tools: { book: manualTool({ execute: () => "booked", undo }) } });
  const { session, model } = chat;
  const run = await session.send();
  (await model.next()).call("book");
  (await model.next()).say("Booked.");
  await session.result(run);
  await session.quiet();
  await session.request("PUT", "/schedules/reminder", { input: "Remind", at: new Date(Date.now() + 60_000) });

  expect(await halt(tenant)).toMatchObject({ settled: true, runs: [] });
  await session.passTime(60_000);
  const scheduled = await until(async () => (await session.listRuns()).find(({ trigger }) => trigger));
  const results = [await session.result(scheduled), await outcomeOf(chat), await outcomeOf(await tenant.start())];
  expect(results).toMatchObject([CANCELLED, CANCELLED, CANCELLED]);
  expect(model.requests).toHaveLength(2);
  await session.undo(await session.call(run, "book", "completed"));
  (await undo.next()).resolve();
  await talk(await new TestTenant().start());
  expect((await receiptWith(tenant)).runs).toEqual([]);
});

test("leaves out what a session did before it moved to the halted tenant", async () => {
  const tenant = new TestTenant();
  await halt(tenant);
  skipClock(10);
  const chat = startUnowned({ tools: { earlier: manualTool({ execute: () => "done" }) } });
  await talk(chat);
  const run = await chat.session.send();
  (await chat.model.next()).call("earlier");
  await chat.model.next();
  await chat.session.request("PUT", "/owner", { tenant: tenant.id, owner: "ada" });
  const { runs, calls } = await receiptWith(tenant);
  expect([runs, calls]).toEqual([[{ sessionId: chat.session.id, runId: run.id }], []]);
});

test("is lifted with its receipt kept, and the next halt starts a new one", async () => {
  const tenant = new TestTenant();
  await expect(tenant.key.liftHalt()).rejects.toMatchObject({ status: 404 });
  const chat = await tenant.start();
  const first = await startStreaming(chat);
  await halt(tenant);
  await receiptWith(tenant);
  const lifted = await tenant.key.liftHalt();
  expect(lifted).toMatchObject({ liftedAt: expect.any(String), runs: [first.entry] });
  await talk(chat);
  expect([await tenant.key.liftHalt(), await tenant.key.getReceipt()]).toEqual([lifted, lifted]);

  const second = await startStreaming(chat);
  await halt(tenant);
  expect(await receiptWith(tenant, { settled: true, runs: [second.entry] })).not.toHaveProperty("liftedAt");
});

test.each(["fail", "lose"] as const)("is sent again after pushes that %s, and restarts on both sides", async (fate) => {
  const tenant = new TestTenant();
  const { session, model } = await tenant.start("ada", { tools: { refund: manualTool({ needsApproval: true }) } });
  const run = await session.send();
  (await model.next()).call("refund");
  await eventually(() => listed(tenant.key, { state: "awaiting_approval" })).toHaveLength(1);
  session.pushes.fate = session.reports.fate = fate;
  expect(await halt(tenant)).toMatchObject({ pendingSessions: 1, settled: false });
  await until(() => session.pushes.ended);
  await Promise.all([tenant.restart(), session.restart()]);

  session.pushes.fate = "pass";
  expect(await session.result(run)).toMatchObject(CANCELLED);
  expect(outcomes(await receiptWith(tenant))).toEqual({ refund: "never_started" });
  session.reports.fate = "pass";
  await session.passTime(5000);
});

test("stops a session that went on out of reach when it next reports, and adds it to the receipt", async () => {
  const tenant = new TestTenant();
  const chat = await tenant.start();
  await chat.session.quiet();
  expect(await halt(tenant)).toMatchObject({ settled: true });
  chat.session.reports.fate = "fail";
  const { reply, entry } = await startStreaming(chat);
  chat.session.reports.fate = "pass";
  await reply.closed();
  await receiptWith(tenant, { settled: true, runs: [entry] });
});

test("does not say that a call finished if it failed before it could start", async () => {
  const tenant = new TestTenant();
  const broken = manualTool({ execute: () => Promise.reject(new Error("Broken")) });
  const { session, model } = await tenant.start("ada", {
    tools: { broken, helper: subAgent({ description: "Helps" }) },
  });
  await session.quiet();
  await halt(tenant);
  session.reports.fate = "fail";
  await session.send();
  (await model.next()).call("broken", "missing", ["helper", { task: "Go" }]);
  (await model.next()).call("missingBelow");
  (await model.next()).say("Done");
  await model.next();
  session.reports.fate = "pass";
  await session.passTime(5000);
  await eventually(async () => outcomes(await tenant.key.getReceipt())).toEqual({
    broken: "finished",
    missing: "never_started",
    helper: "finished",
    missingBelow: "never_started",
  });
});

test("that is lifted before a session has taken it still stops that session, and is not settled until then", async () => {
  const tenant = new TestTenant();
  const chat = await tenant.start();
  const { run, entry } = await startStreaming(chat);
  chat.session.pushes.fate = chat.session.reports.fate = "fail";
  await halt(tenant);
  expect(await tenant.key.liftHalt()).toMatchObject({ pendingSessions: 1, settled: false });
  chat.session.pushes.fate = chat.session.reports.fate = "pass";
  expect(await chat.session.result(run)).toMatchObject(CANCELLED);
  await receiptWith(tenant, { settled: true, runs: [entry] });
  await talk(chat);
});

test("that reaches a session after its lift spares the runs that were sent since", async () => {
  const tenant = new TestTenant();
  const chat = await tenant.start("ada", { tools: { refund: manualTool({ needsApproval: true }) } });
  const { session, model } = chat;
  const earlier = await session.send();
  (await model.next()).call("refund");
  await eventually(() => listed(tenant.key, { state: "awaiting_approval" })).toHaveLength(1);
  session.pushes.fate = "hold";
  await halt(tenant);
  await tenant.key.liftHalt();
  skipClock(10);

  const later = await session.send();
  const reply = await model.next();
  session.pushes.fate = "pass";
  const { runs } = await receiptWith(tenant);
  expect(runs.map(({ runId }) => runId)).not.toContain(later.id);
  reply.say("Hi.");
  expect((await session.result(earlier)).stopReason).toBe("cancelled");
  expect((await session.result(later)).stopReason).toBe("completed");
});

/** A session whose run has ended and left a call in the background, and which no push reaches. */
async function startInBackground(tenant: TestTenant, agent: Partial<AgentOptions> = {}) {
  const report = manualTool({ background: { afterMs: 0 } });
  const chat = await tenant.start("ada", { ...agent, tools: { ...agent.tools, report } });
  const run = await chat.session.send();
  (await chat.model.next()).call("report");
  (await chat.model.next()).say("It is on its way.");
  await chat.session.result(run);
  chat.session.pushes.fate = "fail";
  return { ...chat, handler: await report.execute.next() };
}

test("lists a background call that finished before its session heard, and none that closed before the halt", async () => {
  const tenant = new TestTenant();
  const [undo, early] = [manualHandler(), manualHandler()];
  const book = manualTool({ background: { afterMs: 0 }, execute: early, undo });
  const { session, model, handler } = await startInBackground(tenant, { tools: { book } });
  const run = await session.send();
  (await model.next()).call("book");
  (await model.next()).say("I am booking it.");
  await session.result(run);
  (await early.next()).resolve("booked");
  (await model.next()).say("Booked.");
  const booking = await session.call(run, "book", "completed");
  await eventually(() => session.getSession()).toMatchObject({ run: null });

  session.reports.fate = "fail";
  await halt(tenant);
  skipClock(10);
  await session.undo(booking);
  (await undo.next()).resolve();
  session.reports.fate = "pass";
  handler.resolve("done");
  expect(outcomes(await receiptWith(tenant))).toEqual({ report: "finished" });
});

test("lists a call that had failed by then, and was tried again before its session heard", async () => {
  const tenant = new TestTenant();
  const [charge, retryCall] = [manualTool(), manualHandler()];
  const { session, model } = await tenant.start("ada", { tools: { charge }, retryCall });
  await session.send();
  (await model.next()).call("charge");
  (await charge.execute.next()).reject();
  const retry = await retryCall.next();
  session.pushes.fate = session.reports.fate = "fail";
  await halt(tenant);
  skipClock(10);
  retry.resolve(true);
  (await charge.execute.next()).resolve("charged");
  await model.next();
  session.pushes.fate = session.reports.fate = "pass";
  expect(outcomes(await receiptWith(tenant))).toEqual({ charge: "finished" });
});

test("that reaches a session after its lift spares a run that went on out of reach since, and its calls", async () => {
  const tenant = new TestTenant();
  const [dig, later] = [manualTool(), manualTool({ background: { afterMs: 0 } })];
  const { session, model, handler } = await startInBackground(tenant, { tools: { dig, later } });
  session.reports.fate = "fail";
  await halt(tenant);
  await tenant.key.liftHalt();
  skipClock(10);

  const run = await session.send();
  (await model.next()).call("later");
  (await model.next()).call("dig");
  const spared = [await later.execute.next(), await dig.execute.next()];
  session.pushes.fate = session.reports.fate = "pass";
  const receipt = await receiptWith(tenant, { pendingSessions: 0 });
  expect([receipt.runs, outcomes(receipt)]).toEqual([[], { report: "stopping" }]);
  expect([handler, ...spared].map(({ isSignalled }) => isSignalled)).toEqual([true, false, false]);
  expect(await session.getRun(run.id)).toMatchObject({ status: "running" });
});

test("that reaches a session after its lift spares a voice conversation that began since", async () => {
  const tenant = new TestTenant();
  let isVoice = false;
  const { session } = await startInBackground(tenant, {
    live: live(createOpenAI({ apiKey: "none", baseURL: "http://127.0.0.1/v1" }).experimental_realtime("mock")),
    // The conversation waits here, and so never connects.
    instructions: () => (isVoice ? new Promise(() => {}) : "Help."),
  });
  session.reports.fate = "fail";
  await halt(tenant);
  await tenant.key.liftHalt();
  skipClock(10);

  isVoice = true;
  (await session.request("GET", "/live?runId=voice", undefined, { upgrade: "websocket" })).webSocket!.accept();
  session.pushes.fate = session.reports.fate = "pass";
  await receiptWith(tenant, { pendingSessions: 0, runs: [] });
  expect(await session.getRun("voice")).toMatchObject({ status: "running" });
  await session.abort();
});

test("is not lifted by a request that names an earlier one", async () => {
  const tenant = new TestTenant();
  const { at } = await halt(tenant);
  const lifted = await tenant.key.liftHalt({ at });
  expect(lifted).toHaveProperty("liftedAt");
  expect(await tenant.key.liftHalt({ at })).toEqual(lifted);

  await halt(tenant);
  await expect(tenant.key.liftHalt({ at })).rejects.toMatchObject({ status: 409, code: "halt_conflict" });
  for (const query of ["at=", "at=now", `id=${at}`])
    expect((await tenant.request("DELETE", `${tenant.path}/halt?${query}`)).status).toBe(400);
  expect(await tenant.key.getReceipt()).not.toHaveProperty("liftedAt");
});

test("has a receipt in pages, each with the totals of all", async () => {
  const tenant = new TestTenant();
  const chats = [await tenant.start(), await tenant.start(), await tenant.start()];
  for (const chat of chats) await startStreaming(chat);
  await halt(tenant);
  const { runs, usage } = await receiptWith(tenant);
  expect(runs).toHaveLength(3);
  expect(await allPages((cursor) => tenant.key.getReceipt({ limit: 2, cursor }))).toMatchObject([
    { runs: runs.slice(0, 2), usage, settled: true },
    { runs: runs.slice(2), usage, settled: true },
  ]);
});

test("settles when a session is erased while its call is stopping", async () => {
  const tenant = new TestTenant();
  const charge = manualTool();
  const { session, model } = await tenant.start("ada", { tools: { charge } });
  await session.send();
  (await model.next()).call("charge");
  await charge.execute.next();
  await halt(tenant);
  await receiptWith(tenant, { pendingSessions: 0, settled: false });
  await session.destroy();
  expect(outcomes(await receiptWith(tenant))).toEqual({ charge: "unknown" });
});
