// Only a stored stop cancels a run, whatever an error looks like.
import { describe, expect, test } from "vitest";
import { manualHandler, manualTool, start, until, type MockReply } from "../../support/index.ts";

const named = (name: string) => Object.assign(new Error("cancelled"), { name });

describe("a handler's error", () => {
  test.each([
    ["an AbortError", named("AbortError")],
    ["a TimeoutError", named("TimeoutError")],
    ["an HTTP 409", Object.assign(new Error("cancelled"), { status: 409 })],
    ["a string", "cancelled"],
  ])("that is %s fails the call, and the run goes on", async (_, error) => {
    const flaky = manualTool();
    const { session, model } = start({ tools: { flaky } });
    const run = await session.send();
    (await model.next()).call("flaky");
    (await flaky.execute.next()).reject(error);
    expect((await model.next()).say("Sorry").answers).toEqual(["Error: cancelled"]);
    expect(await session.result(run)).toMatchObject({
      stopReason: "completed",
      rounds: [{ calls: [{ status: "failed", error: "cancelled" }] }, {}],
    });
  });

  test("past its timeout, the call closes and its signal fires", async () => {
    const slow = manualTool({ timeoutMs: 60_000 });
    const { session, model } = start({ tools: { slow } });
    const run = await session.send();
    (await model.next()).call("slow");
    const handler = await slow.execute.next();
    await session.passTime(60_000);
    await handler.signalled();
    expect((await model.next()).answers[0]).toMatch(/timed out.*may have taken effect/);
    expect((await session.getRun(run)).calls[0]?.status).toBe("timed_out");
  });
});

describe("a model's error", () => {
  /** Fails every request of one run in the same way, with no wait between tries. */
  async function failing(fail: (reply: MockReply) => unknown) {
    const { session, model } = start();
    const run = await session.send();
    let failed = 0;
    const result = await until(async () => {
      for (const reply of model.requests.slice(failed)) {
        failed++;
        fail(reply);
      }
      await session.passTime(60_000);
      return (await session.getRun(run)).result;
    });
    return { result, last: model.requests.at(-1)! };
  }

  test.each<[string, (reply: MockReply) => unknown]>([
    ["an AbortError", (reply) => reply.refuse(named("AbortError"))],
    ["a TimeoutError", (reply) => reply.break(named("TimeoutError"))],
    ["an HTTP 409", (reply) => reply.refuse(409, "cancelled")],
  ])("that is %s ends the run as an error", async (_, fail) => {
    const { result } = await failing(fail);
    expect(result).toMatchObject({ stopReason: "error", error: { message: expect.stringContaining("cancelled") } });
    expect(result).not.toHaveProperty("cancel");
  });

  test("in the middle of a reply keeps the partial and its id", async () => {
    const { result, last } = await failing((reply) => reply.text("Half a").break());
    expect(result).toMatchObject({
      stopReason: "error",
      partialMessage: { text: "Half a" },
      cutOffGenerationId: last.id,
    });
  });

  test("before any content keeps the id and no partial", async () => {
    const { result, last } = await failing((reply) => reply.begin().break());
    expect(result).toMatchObject({ stopReason: "error", cutOffGenerationId: last.id });
    expect(result).not.toHaveProperty("partialMessage");
  });
});

test("a gate's AbortError ends the run as an error", async () => {
  const [gate, charge] = [manualHandler(), manualTool()];
  const { session, model } = start({ gate, tools: { charge } });
  const run = await session.send();
  (await model.next()).call("charge");
  (await gate.next()).reject(named("AbortError"));
  expect((await session.result(run)).stopReason).toBe("error");
  expect(charge.execute.calls).toEqual([]);
});

test("a reader that leaves stops nothing", async () => {
  const { session, model } = start();
  const [stream, socket] = [await session.sendStreaming("Hi", { runId: "run" }), await session.socket()];
  const reply = (await model.next()).text("One ");
  await stream.shows("One ");
  stream.close();
  socket.close();
  await socket.closed();
  reply.say("two");
  expect(await session.result("run")).toMatchObject({ stopReason: "completed", text: "One two" });
});
