import { expect, test } from "vitest";
import type { AgentOptions } from "../../../src/index.ts";
import {
  manualHandler,
  manualTool,
  mockModel,
  type MockReply,
  type Setup,
  start,
  TRANSPORTS,
} from "../../support/index.ts";

const steer = { ifBusy: "steer" } as const;

/** The marked words of a prompt, in order. */
const wordsIn = (reply: MockReply) => reply.json.match(/[A-Z]+-\d/g)?.join(" ");

/** A session whose run is held in a call. */
async function working(agent: Partial<AgentOptions> = {}, setup?: Setup) {
  const lookup = manualTool({ idempotent: true });
  const { session, model } = start({ ...agent, tools: { lookup } }, setup);
  const host = await session.send("ASK-1");
  (await model.next()).call("lookup");
  return { session, model, lookup, host, handler: await lookup.execute.next() };
}

test.each(TRANSPORTS)("over %s, it joins after the round's answers and ahead of the queue", async (via) => {
  const { session, model, host, handler } = await working({}, { via });
  const reader = await session.events();
  await session.send("QUEUED-1");
  const [first, second] = [await session.send("STEER-1", steer), await session.send("STEER-2", steer)];
  expect([first.status, handler.isSignalled]).toEqual(["queued", false]);
  handler.resolve("FOUND-1");

  const reply = (await model.next()).say("SAY-1");
  expect(wordsIn(reply)).toBe("ASK-1 FOUND-1 STEER-1 STEER-2");
  expect(reply.prompt.map(({ role }) => role)).toEqual(["user", "assistant", "tool", "user", "user"]);
  expect(wordsIn((await model.next()).say("Done"))).toBe("ASK-1 FOUND-1 STEER-1 STEER-2 SAY-1 QUEUED-1");
  const joined = { runId: host.id, round: 2 };
  expect(await session.result(first)).toMatchObject({ stopReason: "completed", text: "", joined });
  expect((await session.getRun(host)).steering).toEqual([
    { runId: first.id, round: 2, input: "STEER-1" },
    { runId: second.id, round: 2, input: "STEER-2" },
  ]);
  await reader.sees("run.ended", ({ runId }) => runId === host.id);
  expect(reader.events.flatMap(({ runId, type }) => (runId === first.id ? type : []))).toEqual([
    "run.queued",
    "run.ended",
  ]);
  await expect(session.send("Again", { replaces: first.id })).rejects.toMatchObject({ code: "not_found" });
});

test("one that is another caller's or late is an ordinary run, and one that is stopped is never read", async () => {
  const { session, model, handler } = await working();
  const other = await (await session.withToken()).send("OTHER-1", steer);
  await session.abort({ runId: (await session.send("STOPPED-1", steer)).id });
  handler.resolve("FOUND-1");
  const last = await model.next();
  const late = await session.send("LATE-1", steer);
  expect([last.isClosed, wordsIn(last.say("SAY-1"))]).toEqual([false, "ASK-1 FOUND-1"]);

  expect(wordsIn((await model.next()).say("SAY-2"))).toBe("ASK-1 FOUND-1 SAY-1 OTHER-1");
  (await model.next()).say("SAY-3");
  expect([(await session.result(other)).text, (await session.result(late)).text]).toEqual(["SAY-2", "SAY-3"]);
});

test("a stop that waits for the round leaves it to run by itself", async () => {
  const { session, model, host, handler } = await working();
  const message = await session.send("STEER-1", steer);
  await session.abort({ runId: host.id, when: "after_round" });
  handler.resolve("FOUND-1");
  (await model.next()).say("SAY-1");
  expect((await session.result(message)).text).toBe("SAY-1");
  expect((await session.getRun(host)).steering).toBeUndefined();
});

test("it does not join a run that has no round left", async () => {
  const { session, model, host, handler } = await working({ maxRounds: 1 });
  const message = await session.send("STEER-1", steer);
  handler.resolve("FOUND-1");
  (await model.next()).say("SAY-1");
  expect([(await session.result(host)).stopReason, (await session.result(message)).text]).toEqual([
    "max_rounds",
    "SAY-1",
  ]);
});

test("it is read once, through restarts before and after it joins and a stop of its host", async () => {
  const { session, model, lookup, host } = await working();
  await session.send("STEER-1", steer);
  await session.restart();
  await session.getSession();
  (await lookup.execute.next()).resolve("FOUND-1");
  await model.next();
  await session.restart();
  await session.getSession();
  expect(wordsIn(await model.next())).toBe("ASK-1 FOUND-1 STEER-1");

  await session.abort();
  await session.send("ASK-2");
  expect(wordsIn(await model.next())).toBe("ASK-1 FOUND-1 STEER-1 ASK-2");
  expect((await session.getRun(host)).steering).toMatchObject([{ round: 2 }]);
});

test("one that comes while a request is being prepared is in that request", async () => {
  const prepareRound = manualHandler();
  const { session, model } = start({ prepareRound });
  await session.send("ASK-1");
  const hook = await prepareRound.next();
  const message = await session.send("STEER-1", steer);
  hook.resolve();
  expect(wordsIn(await model.next())).toBe("ASK-1 STEER-1");
  expect([(await session.result(message)).joined?.round, prepareRound.calls.length]).toEqual([1, 1]);
});

test("it stays queued, and can be stopped, while the run only has an image described", async () => {
  const [prepareRound, describer] = [manualHandler(), mockModel()];
  const { session, model } = start({ prepareRound, describeImages: describer });
  await session.send([{ type: "image", image: "https://shop.example/parcel.png" }]);
  const hook = await prepareRound.next();
  const message = await session.send("STEER-1", steer);
  hook.resolve();
  const description = await describer.next();
  expect(await session.abort({ runId: message.id })).toMatchObject([{ result: { stopReason: "cancelled" } }]);
  description.say("PARCEL-1");
  expect(wordsIn(await model.next())).toBe("PARCEL-1");
});

test.each([{ replaces: "run" }, { outputSchema: { type: "object" } }])("with %j it is a 400", async (more) => {
  const { session } = start();
  await expect(session.send("Hi", { ...steer, ...more })).rejects.toMatchObject({
    status: 400,
    message: expect.stringMatching(/^ifBusy: /),
  });
  expect(await session.stored()).toBe("[]");
});

test("a run that has taken in 8 MiB of text is joined by no more, and the rest run by themselves", async () => {
  const { session, model, lookup, host, handler } = await working({}, { limits: { requestBytes: 9_000_000 } });
  const joined = await session.send("STEER-1".padEnd(8_400_000), steer);
  handler.resolve("FOUND-1");
  (await model.next()).call("lookup");
  const second = await lookup.execute.next();
  const left = await session.send("STEER-2", steer);
  second.resolve("FOUND-2");
  (await model.next()).say("Done");

  expect((await session.getRun(left)).result?.joined).toBeUndefined();
  expect(wordsIn((await model.next()).say("Done"))).toMatch(/STEER-2$/);
  expect((await session.getRun(host)).steering?.map(({ runId }) => runId)).toEqual([joined.id]);
});
