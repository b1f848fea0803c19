import { expect, onTestFinished, test, vi } from "vitest";
import { subAgent } from "../../src/index.ts";
import { API_KEY, manualTask, manualTool, start, until } from "../support/index.ts";

/** What is logged about a session from now on. */
function logsOf({ id }: { id: string }) {
  const spies = (["log", "info", "warn", "error"] as const).map((level) => vi.spyOn(console, level));
  onTestFinished(() => spies.forEach((spy) => spy.mockRestore()));
  const text = () => spies.flatMap((spy) => spy.mock.calls.map((args) => args.join(" ")));
  const lines = () =>
    text().flatMap((line): Record<string, unknown>[] => (line.includes(id) ? [JSON.parse(line)] : []));
  return { text, lines, sees: (event: string) => until(() => lines().find(({ belay }) => belay === event), event) };
}

const fails = () => Promise.reject(new RangeError("secret error"));

test("a run logs each call's end and its own, a sub-agent's under the root's session", async () => {
  const tools = { lookup: manualTool({ execute: () => "found" }) };
  const { session, model } = start({ tools: { helper: subAgent({ description: "Helps", tools }) } });
  const logs = logsOf(session);
  const run = await session.send("Go", { runId: 'a "quoted" id' });
  (await model.next()).call(["helper", { task: "Look" }]);
  (await model.next()).call("lookup");
  (await model.next()).say("Found");
  (await model.next()).say("Done");
  const helper = (await session.result(run)).rounds[0]!.calls[0]!;

  const sessionId = session.id;
  const ended = { belay: "run.ended", sessionId, stopReason: "completed", rounds: 2 };
  const closed = { belay: "call.updated", sessionId, status: "completed" };
  expect(logs.lines()).toEqual([
    { ...closed, runId: helper.id, callId: helper.children?.[0]?.id },
    { ...ended, runId: helper.id, inputTokens: 200, outputTokens: 20 },
    { ...closed, runId: run.id, callId: helper.id },
    { ...ended, runId: run.id, inputTokens: 400, outputTokens: 40 },
  ]);
});

test.for([
  [{ status: 401 }, { reason: "unauthorized", status: 401 }],
  [{ response: { status: 502 } }, { reason: "http", status: 502 }],
  [{ name: "TimeoutError" }, { reason: "timeout" }],
])("a tool source that throws %j is logged with %j", async ([facts, logged]) => {
  const tools = () => Promise.reject(Object.assign(new Error("secret"), facts));
  const { session } = start({ toolSources: [{ id: "remote", tools }] });
  const logs = logsOf(session);
  await session.send("Go");
  expect(await logs.sees("source.failed")).toMatchObject({ source: "remote", ...logged });
});

test("whatever fails is logged by its ids and its kind, and no content is", async () => {
  const job = manualTask({
    start: () => ({ status: "pending", handle: "secret handle" }),
    poll: fails,
    cancel: () => {},
  });
  const { session, model } = start({
    tools: { job, broken: manualTool({ execute: fails }), pay: manualTool({ needsApproval: true }) },
    toolSources: [{ id: "remote", tools: fails }],
    instructions: "secret instructions",
    retryCall: fails,
    settleUsage: fails,
    onEvent: ({ type }) => type === "run.ended" && fails(),
  });
  const logs = logsOf(session);
  await session.setContext("secret context");
  const visitor = await session.withToken({ subject: "secret subject" });
  const run = await visitor.send("secret question");
  (await model.next()).text("secret reply").break(new Error("secret provider text"));
  (await model.next()).call("job", ["broken", { pin: "secret input" }], "pay", "secret tool");
  await session.decide(await session.call(run, "pay", "awaiting_approval"), { decision: "secret reason" });

  const ids = { runId: run.id, error: "RangeError" };
  expect(await logs.sees("poll.failed")).toMatchObject({ ...ids, callId: expect.any(String) });
  for (const event of ["source.failed", "call.not_retried", "usage.failed"])
    expect(await logs.sees(event)).toMatchObject(ids);
  expect(await logs.sees("source.failed")).toMatchObject({ reason: "threw" });
  expect(await logs.sees("request.failed")).toMatchObject({ runId: run.id, kind: "transient" });
  await session.abort({ reason: "secret reason" });
  expect(await logs.sees("run.ended")).toMatchObject({ stopReason: "cancelled", by: "client" });
  const { seq } = await logs.sees("event.failed");
  await until(async () => (await session.passTime(86_400_000), (await session.alarm()) === null));
  expect(await logs.sees("event.skipped")).toMatchObject({ runId: run.id, seq });

  session.agent = fails;
  await session.restart();
  await session.result(await session.send());
  expect(await logs.sees("prepare.failed")).toMatchObject({ error: "RangeError" });
  for (const secret of ["secret", API_KEY, visitor.credential]) expect(logs.text().join("\n")).not.toContain(secret);
  session.agent = {};
  await until(async () => (await session.passTime(60_000), (await session.alarm()) === null));
});

test.each([
  ["depth", new Error("Subrequest depth limit exceeded. This request recursed through Workers too many times.")],
  ["subrequests", new Error("Too many subrequests by single Worker invocation.")],
  ["quota", new Error("Exceeded allowed rows written in Durable Objects free tier.")],
  ["overloaded", Object.assign(new Error("A secret that Cloudflare may one day say."), { overloaded: true })],
  ["memory", new Error("Durable Object's isolate exceeded its memory limit and was reset.")],
  ["deploy", new Error("Durable Object reset because its code was updated.")],
  ["reset", Object.assign(new Error("secret"), { durableObjectReset: true })],
  [undefined, new Error("secret")],
])("an object that cannot be reached is logged with the cause %s", async (cause, error) => {
  const SESSION = { getByName: () => ({ fetch: () => Promise.reject(error) }) };
  const { session } = start({}, { env: { SESSION } });
  const logs = logsOf(session);
  await expect(session.getSession()).rejects.toMatchObject({ code: "unavailable" });
  expect(logs.lines()).toEqual([{ belay: "session.unreachable", sessionId: session.id, endpoint: "verb", cause }]);
});

test("a platform's error is named when a handler, a task or a model request meets it", async () => {
  const error = new Error("Too many subrequests.");
  const exhausted = () => Promise.reject(new Error("secret", { cause: error }));
  const tools = { look: manualTool({ execute: exhausted }), job: manualTask({ start: exhausted, cancel: undefined }) };
  const { session, model } = start({ tools });
  const logs = logsOf(session);
  await session.send();
  (await model.next()).call("look", "job");
  (await model.next()).refuse(error);
  for (const event of ["execute.failed", "start.failed", "request.failed"]) {
    expect(await logs.sees(event)).toMatchObject({ cause: "subrequests" });
  }
  expect(logs.text().join()).not.toContain("secret");
});
