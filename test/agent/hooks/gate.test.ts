import { describe, expect, test } from "vitest";
import { manualHandler, manualTool, start } from "../../support/index.ts";
import { answerLate } from "./late.ts";

async function judging(options: Parameters<typeof manualTool>[0] = {}) {
  const gate = manualHandler("gate");
  const pay = manualTool({ execute: () => "paid", ...options });
  const { session, model } = start({ gate, tools: { pay } });
  await session.setContext({ tenant: "acme" });
  const run = await session.send("Pay", { caller: { id: "ann" } });
  (await model.next()).call(["pay", { cents: 5 }]);
  return { session, model, run, gate, asked: await gate.next() };
}

describe("gate", () => {
  test("sees the call before it runs, and its cost is the run's", async () => {
    const { session, model, run, gate, asked } = await judging();
    expect(asked.input).toMatchObject({ tool: "pay", input: { cents: 5 }, status: "checking" });
    const who = { runId: run.id, sessionId: session.id, context: { tenant: "acme" }, caller: { id: "ann" } };
    expect(asked.call).toMatchObject(who);
    asked.resolve({ verdict: "allow", cost: 0.1 });
    (await model.next()).call("pay", "pay");
    (await gate.next()).resolve({ verdict: "deny", reason: "Paid already", cost: 0.2 });
    (await gate.next()).resolve({ verdict: "deny", cost: NaN });
    const last = (await model.next()).say("Done");

    const denied = "The tool call was denied.";
    expect(last.answers).toEqual(["paid", `${denied} Reason: Paid already`, denied]);
    const { gateCost, rounds } = await session.result(run);
    expect(gateCost).toBe(0.3);
    expect(rounds.flatMap(({ calls }) => calls.map(({ verdict }) => verdict))).toEqual(["allow", "deny", "deny"]);
  });

  test.for([
    ["ask", false],
    ["allow", true],
  ] as const)(
    "%s with needsApproval %s waits for a person, and is not asked twice",
    async ([verdict, needsApproval]) => {
      const { session, model, run, gate, asked } = await judging({ needsApproval });
      asked.resolve({ verdict });
      await session.decide(await session.call(run, "pay", "awaiting_approval"), { decision: true });
      expect((await model.next()).answers).toEqual(["paid"]);
      expect(gate.calls).toHaveLength(1);
    },
  );

  test.for([undefined, true, "allow", { verdict: "ALLOW" }])("returning %j lets nothing through", async (odd) => {
    const { session, run, asked } = await judging();
    asked.resolve(odd);
    expect(await session.result(run)).toMatchObject({
      stopReason: "error",
      error: { code: "gate_error", message: expect.stringContaining("Expected { verdict") },
      cutOffRound: { calls: [{ status: "not_started" }] },
    });
  });

  test("a throw is an error, even one that looks like a stop", async () => {
    const { session, run, asked } = await judging();
    asked.reject(new DOMException("Gave up", "AbortError"));
    expect(await session.result(run)).toMatchObject({ stopReason: "error", error: { code: "gate_error" } });
  });

  test("a stop does not wait for it, and its late allow starts nothing", async () => {
    const { session, run, asked } = await judging();
    const [stopped] = await session.abort();
    expect(stopped?.result).toMatchObject({
      stopReason: "cancelled",
      cutOffRound: { calls: [{ status: "not_started" }] },
    });
    await asked.signalled();
    await answerLate(asked, { verdict: "allow" });
    expect((await session.getRun(run)).calls).toMatchObject([{ status: "not_started" }]);
  });

  test("the cost of a cut-off round's verdict counts", async () => {
    const { session, run, asked } = await judging({ execute: manualHandler() });
    asked.resolve({ verdict: "allow", cost: 0.25 });
    await session.call(run, "pay", "running");
    await session.abort();
    expect((await session.result(run)).gateCost).toBe(0.25);
  });

  test.for([
    ["allow", "completed"],
    ["deny", "denied"],
    ["ask", "not_started"],
  ])("cancelRun() and %s leave the call %s, and end the run after its round", async ([verdict, status]) => {
    const { session, model, run, asked } = await judging();
    await asked.run((hook) => hook.cancelRun("Looks wrong"));
    asked.resolve({ verdict });
    expect(await session.result(run)).toMatchObject({
      cancel: { by: "hook", when: "after_round", reason: "Looks wrong" },
      rounds: [{ calls: [{ status }] }],
    });
    expect(model.requests).toHaveLength(1);
  });

  test("its error stays out of a call that was to start again, which users can read", async () => {
    const execute = manualHandler();
    const { session, model, run, gate, asked } = await judging({ execute, idempotent: true });
    asked.resolve({ verdict: "allow" });
    await execute.next();
    await session.setContext({ tenant: "globex" });
    await session.restart();
    await session.getSession();
    (await gate.next()).reject(new Error("Wrong key sk-secret"));
    (await model.next()).say("Sorry");
    await session.result(run);

    const seen = await (await session.withToken({ scopes: ["read"] })).getRun(run);
    expect(JSON.stringify(seen)).not.toContain("sk-secret");
    expect(seen.calls).toMatchObject([{ status: "interrupted", error: expect.stringContaining("gate_error") }]);
  });

  test("it is asked again after a restart", async () => {
    const { session, model, gate } = await judging();
    await session.restart();
    await session.getSession();
    (await gate.next()).resolve({ verdict: "allow" });
    expect((await model.next()).answers).toEqual(["paid"]);
  });
});
