import { describe, expect, test } from "vitest";
import { manualHandler, manualTask, manualTool, start } from "../../support/index.ts";
import { answerLate } from "./late.ts";

describe("retryCall", () => {
  async function failing(calls = 1) {
    const retryCall = manualHandler("retryCall");
    const flaky = manualTool();
    const { session, model } = start({ retryCall, tools: { flaky } });
    const run = await session.send();
    (await model.next()).call(...Array<string>(calls).fill("flaky"));
    return { session, model, run, retryCall, execute: flaky.execute };
  }

  test("reruns a failed call under its key, and the model reads only the last outcome", async () => {
    const { model, retryCall, execute } = await failing();
    const first = (await execute.next()).reject(new Error("Busy"));
    expect((await retryCall.next()).resolve(true).input).toMatchObject({ status: "failed", error: "Busy" });
    expect((await execute.next()).resolve("done").call.idempotencyKey).toBe(first.call.idempotencyKey);
    expect((await model.next()).answers).toEqual(["done"]);
  });

  test("a call starts three times at most", async () => {
    let starts = 0;
    const flaky = manualTool({ execute: () => Promise.reject(new Error(`Failure ${++starts}`)) });
    const { session, model } = start({ retryCall: () => true, tools: { flaky } });
    await session.send();
    (await model.next()).call("flaky");
    expect((await model.next()).answers).toEqual(["Error: Failure 3"]);
  });

  test("anything but true, and a throw, leave the failure as it is", async () => {
    const { model, retryCall, execute } = await failing(3);
    for (let call = 0; call < 3; call++) (await execute.next()).reject(new Error("Busy"));
    (await retryCall.next()).resolve(false);
    (await retryCall.next()).resolve("no");
    (await retryCall.next()).reject();
    expect((await model.next()).answers).toEqual(Array(3).fill("Error: Busy"));
    expect(execute.calls).toHaveLength(3);
  });

  test("a failed task starts again, and one that may have taken effect does not", async () => {
    const job = manualTask();
    const { session, model } = start({ retryCall: () => true, tools: { job } });
    await session.send();
    (await model.next()).call("job");
    (await job.start.next()).resolve({ status: "failed", error: "Queue full" });
    (await job.start.next()).reject();
    expect((await model.next()).answers).toEqual([expect.stringContaining("may have taken effect")]);
    expect(job.start.calls).toHaveLength(2);
  });

  test("a posted error stands, so that its second delivery starts nothing", async () => {
    const job = manualTask({ poll: undefined });
    const { session, model } = start({ retryCall: () => true, tools: { job } });
    const run = await session.send();
    (await model.next()).call("job");
    (await job.start.next()).resolve({ status: "pending" });
    const waiting = await session.call(run, "job", "waiting");
    for (let delivery = 0; delivery < 2; delivery++) {
      expect((await session.submitResult(waiting, { error: "Out of disk" })).status).toBe("failed");
    }
    expect((await model.next()).answers).toEqual(["Error: Out of disk"]);
    expect(job.start.calls).toHaveLength(1);
  });

  describe.for([1, 3])("with %i calls", (calls) => {
    test("it is not asked once a stop is pending", async () => {
      const { session, run, retryCall, execute } = await failing(calls);
      for (let call = 0; call < calls; call++) await execute.next();
      await session.abort({ when: "after_round" });
      for (const handler of execute.calls) handler.reject();
      expect((await session.result(run)).stopReason).toBe("cancelled");
      expect(retryCall.calls).toEqual([]);
    });

    test.for(["now", "after_round", "cancelRun"] as const)("a stop by %s inside it retries nothing", async (how) => {
      const { session, run, retryCall, execute } = await failing(calls);
      for (let call = 0; call < calls; call++) (await execute.next()).reject();
      for (let call = 0; call < calls; call++) await retryCall.next();
      if (how === "cancelRun") await retryCall.calls[0]!.run((hook) => hook.cancelRun());
      else await session.abort({ when: how });

      expect((await session.result(run)).cancel?.by).toBe(how === "cancelRun" ? "hook" : "client");
      for (const asked of retryCall.calls) await answerLate(asked, true);
      expect(retryCall.calls.every(({ isSignalled }) => isSignalled)).toBe(true);
      expect(execute.calls).toHaveLength(calls);
      expect((await session.getRun(run)).calls.map(({ status }) => status)).toEqual(Array(calls).fill("failed"));
    });
  });

  test("a hook that stops the run and says yes in one breath retries nothing", async () => {
    const flaky = manualTool();
    const retryCall = (_call: unknown, { cancelRun }: { cancelRun: () => void }) => (cancelRun(), true);
    const { session, model } = start({ retryCall, tools: { flaky } });
    const run = await session.send();
    (await model.next()).call("flaky");
    (await flaky.execute.next()).reject();
    expect((await session.result(run)).rounds[0]?.calls).toMatchObject([{ status: "failed" }]);
    expect(flaky.execute.calls).toHaveLength(1);
  });
});

describe("onMaxRounds", () => {
  async function outOfRounds() {
    const onMaxRounds = manualHandler("onMaxRounds");
    const { session, model } = start({ maxRounds: 1, onMaxRounds, tools: { step: manualTool({ execute: () => 1 }) } });
    const run = await session.send();
    (await model.next()).call("step");
    return { session, model, run, onMaxRounds, asked: await onMaxRounds.next() };
  }

  test("grants rounds, which outlive a restart, and is asked again when they are used", async () => {
    const { session, model, run, onMaxRounds, asked } = await outOfRounds();
    asked.resolve(2);
    await model.next();
    await session.restart();
    await session.getSession();
    (await model.next()).call("step");
    (await model.next()).call("step");
    (await onMaxRounds.next()).resolve();
    expect(await session.result(run)).toMatchObject({ stopReason: "max_rounds", rounds: { length: 3 } });
  });

  test.for([0, -1, 0.5, NaN, "3", true])("%s grants none", async (odd) => {
    const { session, run, asked } = await outOfRounds();
    asked.resolve(odd);
    expect((await session.result(run)).stopReason).toBe("max_rounds");
  });

  test("a throw ends the run, and names the hook", async () => {
    const { session, run, asked } = await outOfRounds();
    asked.reject(new Error("No answer"));
    expect((await session.result(run)).error).toEqual({
      code: "agent_error",
      message: "onMaxRounds failed: No answer",
    });
  });

  test.for(["client", "hook"])("a stop by the %s inside it wins over its grant", async (by) => {
    const { session, model, run, asked } = await outOfRounds();
    await (by === "hook" ? asked.run((hook) => hook.cancelRun()) : session.abort());
    expect(await session.result(run)).toMatchObject({ cancel: { by }, rounds: { length: 1 } });
    await asked.signalled();
    await answerLate(asked, 5);
    expect(model.requests).toHaveLength(1);
  });
});

test.for(["client", "hook"])("a stop by the %s inside the instructions makes no request", async (by) => {
  const instructions = manualHandler();
  const { session, model } = start({ instructions });
  const run = await session.send();
  const asked = await instructions.next();
  await (by === "hook" ? asked.run((hook) => hook.cancelRun()) : session.abort());
  expect(await session.result(run)).toMatchObject({ cancel: { by }, usage: { complete: true } });
  await answerLate(asked, "Be brief");
  expect(model.requests).toEqual([]);
});
