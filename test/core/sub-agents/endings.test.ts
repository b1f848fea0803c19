import { describe, expect, test } from "vitest";
import { subAgent } from "../../../src/index.ts";
import { manualHandler, manualTask, manualTool, mockModel, start, until } from "../../support/index.ts";
import { delegate, faultyNetwork, stalling } from "./delegate.ts";

const track = manualTool({ execute: () => "in Leeds" });
const STARTED = "The sub-agent had started these calls:";

test("its answer is the call's output, and its calls and usage are the parent's run's", async () => {
  const prices = { child: { input: 10_000, output: 0 } };
  const { session, model, child, run } = await delegate({ tools: { track }, instructions: "Be quick" }, { prices });
  const reader = await session.events();
  const first = (await child.next()).call("track");
  expect(first.prompt).toMatchObject([{ content: "Be quick" }, { content: [{ text: "Find the parcel" }] }]);
  expect(first.tools).toEqual(["track"]);
  (await child.next()).say("It is in Leeds");
  expect((await model.next()).say("Leeds").answers).toEqual(["It is in Leeds"]);

  expect(await session.result(run)).toMatchObject({
    usage: { inputTokens: 400, outputTokens: 40, cost: 2, complete: true },
    rounds: [{ calls: [{ output: "It is in Leeds", children: [{ tool: "track", output: "in Leeds" }] }] }, {}],
  });
  await reader.sees("run.ended");
  const records = reader.all("usage.recorded").map((record) => [record.model, record.runId]);
  expect(records).toEqual(["mock", "child", "child", "mock"].map((name) => [name, run.id]));
  expect(reader.text).toBe("Leeds");
});

test.for([
  [undefined, "From the task"],
  ["Its own", "Its own"],
])("with the instructions %j, it follows %j", async ([instructions, followed]) => {
  const { session, model } = start({
    instructions: "The parent's",
    tools: { helper: subAgent({ description: "Helps", instructions }) },
  });
  await session.send();
  const asking = (await model.next()).call(["helper", { task: "Go", instructions: "From the task" }]);
  expect(JSON.stringify(asking.request.tools).includes('"instructions"')).toBe(instructions === undefined);
  expect((await model.next()).prompt).toMatchObject([{ role: "system", content: followed }, { role: "user" }]);
});

test("a blank task, and one past the depth limit, are failed calls", async () => {
  const deeper = subAgent({ description: "Helps" });
  const { model, child } = await delegate({ tools: { deeper } }, {}, { limits: { subAgentDepth: 1 } });
  (await child.next()).call(["deeper", { task: "Go" }]);
  expect((await child.next()).say("Done").answers).toEqual(["Error: Sub-agents may be nested 1 deep at most."]);
  (await model.next()).call(["helper", { task: " " }]);
  expect((await model.next()).answers.at(-1)).toContain("task: Must not be empty");
});

describe("with no answer, the call fails and lists what it had started", () => {
  test("out of rounds", async () => {
    const { model, child } = await delegate({ tools: { track }, maxRounds: 1 });
    (await child.next()).call(["track", { id: 7 }]);
    expect((await model.next()).answers).toEqual([
      `Error: The sub-agent ended with no answer: max_rounds.\n${STARTED}\n- track({"id":7}): completed`,
    ]);
  });

  test("but for a call that failed before it could start, which is no effect after an edit either", async () => {
    const { session, model, child, run } = await delegate({ tools: { track }, maxRounds: 1 });
    (await child.next()).call("missing", ["track", "a bad input"], "track");
    expect((await model.next()).say("Sorry").answers[0]?.split("\n").slice(1)).toEqual([
      STARTED,
      "- track({}): completed",
    ]);
    await session.result(run);
    const { calls } = await (await session.withToken({ scopes: ["read"] })).getRun(run);
    // A call to an unknown tool is private.
    expect(calls[0]?.children?.map((call) => call.unstarted)).toEqual([undefined, true, undefined]);

    await session.send("Again", { replaces: run.id });
    const { json } = await model.next();
    expect(json).toContain("track");
    expect(json).not.toMatch(/missing|a bad input/);
  });

  test("a failed model request, whose text only its own hook gets", async () => {
    const events: unknown[] = [];
    const { session, model, child, run } = await delegate({ onEvent: (event) => events.push(event) });
    (await child.next()).refuse(401, "The provider's words");
    expect((await model.next()).say("Sorry").answers).toEqual([expect.stringContaining("error (model_error)")]);
    expect((await session.result(run)).stopReason).toBe("completed");
    await until(() => JSON.stringify(events).includes("The provider's words"));
  });

  test("the token limit", async () => {
    const { model, child } = await delegate();
    (await child.next()).text("It is in").finish("length");
    expect((await model.next()).answers).toEqual([expect.stringContaining("no answer: length")]);
  });

  test("its own cancelRun(), which stops nothing above it and is not retried", async () => {
    const quit = manualTool({ execute: (_input, call) => call.cancelRun("Not my field") });
    const retryCall = manualHandler();
    const { session, model, child, run } = await delegate({ tools: { quit } }, { retryCall });
    (await child.next()).call("quit");
    expect((await model.next()).say("I will look").answers[0]).toContain(`cancelled (Not my field).\n${STARTED}`);
    expect(await session.result(run)).toMatchObject({
      stopReason: "completed",
      rounds: [{ calls: [{ status: "failed" }] }, {}],
    });
    expect(retryCall.calls).toEqual([]);
  });
});

describe("a stop from above", () => {
  test("reaches its handler and its task, and the next prompt tells what became of each", async () => {
    const [book, job] = [manualTool(), manualTask({ poll: undefined })];
    const { session, model, child, run } = await delegate({
      tools: { book, job, pay: manualTool({ needsApproval: true }) },
    });
    (await child.next()).call("book", "job", "pay");
    const booking = await book.execute.next();
    (await job.start.next()).resolve({ status: "pending", handle: "job-1" });
    await session.call(run, "job", "waiting");
    expect((await session.abort())[0]?.calls).toMatchObject([{ status: "cancelled" }]);

    await booking.signalled();
    booking.resolve("booked");
    expect((await job.cancel.next()).resolve().input).toBe("job-1");
    await session.call(run, "book", "settled completed");
    await session.call(run, "helper", "settled stopped");
    await session.send("Well?");
    expect((await model.next()).answers[0]?.split("\n").slice(1)).toEqual([
      STARTED,
      "- book({}): completed",
      "- job({}): may have taken effect",
    ]);
  });

  test("cuts its reply, whose real usage reaches the parent later", async () => {
    const settleUsage = manualHandler();
    const { model, begun } = stalling();
    const { session, run } = await delegate({ model, settleUsage });
    const reader = await session.events();
    const id = await begun.next();
    await session.abort();
    expect((await session.result(run)).usage.complete).toBe(false);

    expect((await settleUsage.next()).resolve({ inputTokens: 7, outputTokens: 3 }).input).toBe(id);
    await until(async () => (await session.getRun(run)).usage.complete);
    expect((await session.getSession()).usage).toEqual({ inputTokens: 107, outputTokens: 13, complete: true });
    await reader.sees("usage.recorded", ({ generationId, usage }) => generationId === id && usage.complete);
  });

  test("of its call alone leaves the parent's run going", async () => {
    const { session, model, child, run } = await delegate();
    const reply = await child.next();
    await session.cancelToolCall(await session.call(run, "helper", "waiting"));
    await reply.closed();
    expect((await model.next()).answers).toEqual([expect.stringContaining("was stopped")]);
  });

  test("comes by its timeout too", async () => {
    const { session, model, child, run } = await delegate({ timeoutMs: 60_000 });
    const reply = await child.next();
    await session.call(run, "helper", "waiting");
    await session.passTime(60_000);
    await reply.closed();
    expect((await model.next()).answers).toEqual([expect.stringContaining("timed out")]);
  });

  test("after the round lets it finish", async () => {
    const { session, child, run } = await delegate({ tools: { track } });
    const reply = await child.next();
    await session.abort({ when: "after_round" });
    reply.call("track");
    (await child.next()).say("In Leeds");
    expect(await session.result(run)).toMatchObject({
      stopReason: "cancelled",
      rounds: [{ calls: [{ output: "In Leeds" }] }],
    });
  });

  test("after the round closes approvals and ends retries, at every depth and in sub-agents yet to start", async () => {
    const [refund, flaky, grandchild] = [manualTool({ needsApproval: true }), manualTool(), mockModel()];
    const deeper = subAgent({
      description: "Helps",
      model: grandchild,
      retryCall: () => true,
      tools: { refund, flaky },
    });
    const { session, child, run } = await delegate({ tools: { deeper } });
    (await child.next()).call(["deeper", { task: "Go" }]);
    (await grandchild.next()).call("refund", "flaky");
    await session.call(run, "refund", "awaiting_approval");
    await session.abort({ when: "after_round" });
    await session.call(run, "refund", "not_started");
    (await flaky.execute.next()).reject(new Error("Busy"));
    const neverStarted = expect.stringContaining("never started");
    expect((await grandchild.next()).say("No luck").answers).toEqual([neverStarted, "Error: Busy"]);

    (await child.next()).call(["deeper", { task: "Again" }]);
    (await grandchild.next()).call("refund");
    expect((await grandchild.next()).say("No luck").answers).toEqual([neverStarted]);
    (await child.next()).say("Not refunded");
    expect((await session.result(run)).rounds).toMatchObject([{ calls: [{ output: "Not refunded" }] }]);
  });

  describe("that has not reached it yet", () => {
    const STOPS = /"stop":/;

    test("keeps it from another model request, two levels down", async () => {
      const { network, setup } = faultyNetwork();
      const [slow, grandchild] = [manualTool(), mockModel()];
      const deeper = subAgent({ description: "Helps", model: grandchild, tools: { slow } });
      const { session, child, run } = await delegate({ tools: { deeper } }, {}, setup);
      (await child.next()).call(["deeper", { task: "Go" }]);
      (await grandchild.next()).call("slow");
      const handler = await slow.execute.next();
      network.drops = STOPS;
      await session.abort();
      handler.resolve("done");
      await session.call(run, "deeper", "settled stopped");
      expect([child.requests.length, grandchild.requests.length]).toEqual([1, 1]);
    });

    test.for(["now", "after_round"] as const)("cannot be overtaken by an approval (%s)", async (when) => {
      const { network, setup } = faultyNetwork();
      const refund = manualTool({ needsApproval: true });
      const { session, child, run } = await delegate({ tools: { refund } }, {}, setup);
      (await child.next()).call("refund");
      const call = await session.call(run, "refund", "awaiting_approval");
      network.drops = STOPS;
      await session.abort({ when });
      await session.restart();
      network.drops = undefined;
      await expect(session.decide(call, { decision: true })).rejects.toMatchObject({ code: "call_closed" });
      expect(refund.execute.calls).toEqual([]);
    });

    test.for([
      ["settles", true],
      ["completes", false],
    ] as const)("is no error, and a note tells of a call below that %s meanwhile", async ([, isCancelled]) => {
      const { network, setup } = faultyNetwork();
      const [pay, slow] = [manualTool(), manualTool()];
      const { session, model, child, run } = await delegate({ tools: { pay, slow } }, {}, setup);
      (await child.next()).call("pay", "slow");
      const handler = await pay.execute.next();
      const call = await session.call(run, "pay", "running");
      if (isCancelled) await session.cancelToolCall(call);
      network.drops = STOPS;
      await session.abort();
      await session.send("What happened?");
      (await model.next()).say("Not yet known.");
      handler.resolve("paid");
      await session.call(run, "pay", isCancelled ? "settled completed" : "completed");

      await session.send("And now?");
      const { json } = await model.next();
      network.drops = undefined;
      expect(json).toMatch(/Its sub-agent's .{0,60}has finished/);
      expect(json).not.toContain("gave an error");
    });

    test("leaves an answer that came first as the call's settlement", async () => {
      const { network, setup } = faultyNetwork();
      const { session, child, run } = await delegate({}, {}, setup);
      const reply = await child.next();
      network.drops = STOPS;
      await session.abort();
      reply.say("In Leeds");
      const settlement = { output: "In Leeds" };
      expect(await session.call(run, "helper", "settled completed")).toMatchObject({ status: "cancelled", settlement });
    });
  });
});
