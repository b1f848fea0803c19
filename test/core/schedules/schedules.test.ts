import { expect, onTestFinished, test } from "vitest";
import { type AgentOptions, subAgent } from "../../../src/index.ts";
import type { Schedule } from "../../../src/protocol/schedules.ts";
import { manualTool, mockModel, type SessionClient, type Setup, start, until } from "../../support/index.ts";
import { asAnn, AT_ONCE, leftOpen } from "../calls/background.ts";

const HOUR = 3_600_000;
const PAST = "2020-01-01T00:00:00.000Z";
const HOURLY = { input: "TICK-1", cron: "0 * * * *" };
const inHours = (hours: number) => new Date(Date.now() + hours * HOUR).toISOString();

const put = (session: SessionClient, id: string, body: object) => session.request("PUT", `/schedules/${id}`, body);
const set = async (session: SessionClient, id: string, body: object) => (await put(session, id, body)).json<Schedule>();
const list = async (session: SessionClient) =>
  (await (await session.request("GET", "/schedules")).json<{ schedules: Schedule[] }>()).schedules;
const skips = (session: SessionClient, count: number) => until(async () => (await list(session))[0]?.skipped === count);

function started(agent?: Partial<AgentOptions>, setup?: Setup) {
  const made = start(agent, setup);
  onTestFinished(() => made.session.destroy());
  return made;
}

test("a one-time schedule outlives a stop, retention and a restart, and runs once, as a note", async () => {
  const { session, model } = started({ retention: { idleMs: HOUR } });
  await session.abort({ runId: (await session.send()).id });
  const staff = await session.withToken({ subject: "sam", scopes: ["operate"] });
  const body = { input: "REMIND-1", at: inHours(5) };
  expect(await set(staff, "a", body)).toEqual({ ...body, id: "a", nextAt: body.at, skipped: 0, callerId: "sam" });
  await session.abort();
  await session.passTime(4 * HOUR);
  await session.restart();
  expect(await list(session)).toHaveLength(1);

  await session.passTime(2 * HOUR);
  await until(() => model.requests.at(-1)?.json.match(/<app_note>\\nREMIND-1/));
  expect(await set(session, "a", body)).toMatchObject({ id: "a", nextAt: body.at });
  expect(await list(session)).toEqual([]);
  expect(await session.listRuns()).toMatchObject([
    { callerId: "sam", trigger: { type: "schedule", id: "a", dueAt: body.at } },
    { result: { stopReason: "cancelled" } },
  ]);
});

test("it keeps the token budget of whoever made it", async () => {
  const { session, model } = started();
  const first = await session.send();
  (await model.next()).say("Hello");
  await session.result(first);
  await put(await asAnn(session, 50), "a", { input: "Go", at: PAST });
  expect((await session.result((await session.listRuns())[0]!)).stopReason).toBe("budget");
});

test("RPC and a socket set, list and remove schedules", async () => {
  const { session } = started();
  const socket = await session.socket();
  await session.connection.rpc!("setSchedule", ["a", HOURLY]);
  await socket.command("setSchedule", { scheduleId: "b", ...HOURLY });
  expect(await session.connection.rpc!("listSchedules", [])).toMatchObject({ schedules: [{ id: "a" }, { id: "b" }] });
  await session.connection.rpc!("removeSchedule", ["a"]);
  await socket.command("removeSchedule", { scheduleId: "b" });
  expect(await list(session)).toEqual([]);
  await session.quiet();
});

test("after an outage the latest tick runs, and a tick is skipped while that run goes on", async () => {
  const { session, model } = started();
  await set(session, "a", HOURLY);
  await session.passTime(100 * HOUR);
  await model.next();
  const [{ nextAt, skipped }] = (await list(session)) as [Schedule];
  const dueAt = new Date(Date.parse(nextAt) - HOUR).toISOString();
  expect([skipped, await session.listRuns()]).toMatchObject([0, [{ trigger: { dueAt } }]]);
  await session.passTime(HOUR);
  await skips(session, 1);
  expect((await set(session, "a", HOURLY)).skipped).toBe(1);
  expect(await session.listRuns()).toHaveLength(1);
});

test.each(["a handoff", "a full queue"])("in %s a tick is skipped, and a one-time schedule waits", async (why) => {
  const { session } = started({}, { limits: { queuedRuns: 1 } });
  await (why === "a handoff" ? session.handOff() : session.send().then(() => session.send()));
  await set(session, "tick", HOURLY);
  await set(session, "once", { input: "Go", at: PAST });
  await session.passTime(HOUR);
  await skips(session, 1);
  expect(await list(session)).toHaveLength(2);
  await (why === "a handoff" ? session.endHandoff() : session.abort());
  expect((await session.getSession()).run?.trigger).toEqual({ type: "schedule", id: "once", dueAt: PAST });
});

test.each([
  [{ at: PAST }, "input"],
  [{ input: " ", at: PAST }, "input"],
  [{ input: "Go" }, "at or cron"],
  [{ ...HOURLY, at: PAST }, "at or cron"],
  [{ input: "Go", at: "2030-01-01T09:00:00" }, "at:"],
  [{ input: "Go", at: "2030-02-30T09:00:00Z" }, "at:"],
  [{ input: "Go", at: PAST, timeZone: "UTC" }, "timeZone:"],
  [{ ...HOURLY, timeZone: "Mars/Base" }, "timeZone:"],
  [{ ...HOURLY, cron: "* * * * * *" }, "cron:"],
  [{ ...HOURLY, cron: "61 * * * *" }, "cron:"],
  [{ ...HOURLY, cron: "0 0 30 2 *" }, "never fires"],
  [{ ...HOURLY, every: 5 }, "every"],
])("%j is a 400 that says %s", async (body, words) => {
  const { session } = started();
  const response = await put(session, "a", body);
  expect([response.status, await response.text()]).toEqual([400, expect.stringContaining(words)]);
  expect(await list(session)).toEqual([]);
});

test.each([
  ["operate", [200, 403, 403]],
  ["read", [403, 200, 403]],
  ["stop", [403, 403, 204]],
  ["send", [403, 403, 403]],
] as const)("a token with %s sets, lists and removes with %j", async (scope, statuses) => {
  const user = await started().session.withToken({ scopes: [scope] });
  const responses = [put(user, "a", HOURLY), user.request("GET", "/schedules"), user.request("DELETE", "/schedules/a")];
  expect((await Promise.all(responses)).map(({ status }) => status)).toEqual(statuses);
});

test("the 101st is a 429, a replacement is not, and DELETE removes them all", async () => {
  const { session } = started();
  const body = { input: "Go", at: inHours(50) };
  for (let id = 1; id <= 100; id++) await session.connection.rpc!("setSchedule", [String(id), body]);
  expect([(await put(session, "101", body)).status, (await put(session, "1", HOURLY)).status]).toEqual([429, 200]);
  await session.destroy();
  expect(await list(session)).toEqual([]);
  await session.quiet();
});

test("a handler changes only its own caller's schedules, and none after DELETE", async () => {
  const remind = manualTool();
  const { session, model } = started({ tools: { remind } });
  await set(session, "staff", HOURLY);
  await (await session.withToken({ subject: "ann" })).send();
  (await model.next()).call("remind");
  const handler = await remind.execute.next();

  expect(await handler.run(({ schedule }) => schedule(HOURLY))).toMatchObject({
    id: handler.call.callId,
    callerId: "ann",
  });
  await expect(handler.run(({ schedule }) => schedule({ ...HOURLY, id: "staff" }))).rejects.toThrow("Another caller");
  await expect(handler.run(({ schedule }) => schedule({ input: "Go", at: "soon" }))).rejects.toThrow("at:");
  expect(await handler.run(({ unschedule }) => unschedule("staff"))).toBe(false);
  expect(await handler.run(({ unschedule, callId }) => unschedule(callId))).toBe(true);
  expect(await list(session)).toMatchObject([{ id: "staff" }]);

  await session.destroy();
  await expect(handler.run(({ schedule }) => schedule(HOURLY))).rejects.toThrow("erased");
  await expect(handler.run(({ unschedule }) => unschedule("staff"))).rejects.toThrow("erased");
});

test("neither RPC nor a handler can set one with an id that no URL could remove", async () => {
  const remind = manualTool({ execute: (_, { schedule }) => schedule({ ...HOURLY, id: ".." }) });
  const { session, model } = started({ tools: { remind } });
  await expect(session.connection.rpc!("setSchedule", ["..", HOURLY])).rejects.toThrow("No URL can carry");
  await session.send();
  (await model.next()).call("remind");
  expect((await model.next()).answers).toEqual([expect.stringContaining("No URL can carry")]);
});

test("a sub-agent's handler cannot set one", async () => {
  const [inner, remind] = [mockModel(), manualTool()];
  const { session, model } = started({
    tools: { helper: subAgent({ description: "Helps", model: inner, tools: { remind } }) },
  });
  await session.send();
  (await model.next()).call(["helper", { task: "Remind" }]);
  (await inner.next()).call("remind");
  await expect((await remind.execute.next()).run(({ schedule }) => schedule(HOURLY))).rejects.toThrow("sub-agent");
});

test("a session that waits for an approval and a schedule sleeps, with one alarm, and writes nothing", async () => {
  const { session, run } = await leftOpen(manualTool({ ...AT_ONCE, needsApproval: true }));
  await session.call(run, "job", "awaiting_approval");
  const { nextAt } = await set(session, "a", { input: "Go", at: inHours(5) });
  const stored = await session.stored();
  await session.hibernate();
  await session.passTime(4 * HOUR);
  await session.getSession();
  await session.hibernate();
  expect([await session.stored(), await session.alarm()]).toEqual([stored, Date.parse(nextAt)]);
  await session.destroy();
});
