import { describe, expect, test } from "vitest";
import * as z from "zod";
import type { AgentOptions } from "../../../src/index.ts";
import type { Tool } from "../../../src/tools/tool.ts";
import { manualHandler, manualTool, type Setup, start, TRANSPORTS } from "../../support/index.ts";
import { tokenClient } from "../../access/token-client.ts";
import { answerLate } from "../../agent/hooks/late.ts";

const HOUR = 3_600_000;
const DENIED = "The tool call was denied.";
const closed = { code: "call_closed" };

/** A session whose model has asked for a refund that now waits for a decision. */
async function waiting(
  options: Partial<Tool<Record<string, unknown>>> = {},
  agent: Partial<AgentOptions> = {},
  setup?: Setup,
) {
  const refund = manualTool({ needsApproval: true, inputSchema: z.object({ cents: z.int().positive() }), ...options });
  const { session, model } = start({ ...agent, tools: { refund } }, setup);
  const run = await session.send("Refund me");
  (await model.next()).call(["refund", { cents: 500 }]);
  return { session, model, run, refund, call: await session.call(run, "refund", "awaiting_approval") };
}

describe("what people type", () => {
  /** Decides one call with each text, and gives what the model reads of each. */
  async function answersTo(decisions: (string | boolean)[]) {
    const { session, model } = start({ tools: { act: manualTool({ needsApproval: true, execute: () => "ran" }) } });
    const run = await session.send();
    (await model.next()).call(...decisions.map((_, index): [string, unknown] => ["act", { index }]));
    for (const [index, decision] of decisions.entries()) {
      const isNext = (call: { input: unknown; status: string }) =>
        call.status === "awaiting_approval" && (call.input as { index: number }).index === index;
      await session.decide(await session.call(run, "act", isNext), { decision });
    }
    return (await model.next()).answers;
  }

  test("a plain yes approves, however it is cased, padded or closed", async () => {
    const words = ["yes", "y", "ok", "okay", "approve", "approved", "allow", "allowed", "true", "TRUE"];
    const typed = ["Yes.", " YES!! ", "ok…", "yes\r\n", "\ufeffyes", "\u00a0Approved\u00a0!", "\tOK。", "yes।"];
    const decisions = [true, ...words, ...typed];
    expect(await answersTo(decisions)).toEqual(decisions.map(() => "ran"));
  });

  test("a plain no is a denial with no reason", async () => {
    const words = ["", "no", "n", "deny", "denied", "reject", "rejected", "decline", "declined", "refuse", "refused"];
    const decisions = [false, ...words, "FALSE", " ", "\r\n", "No.", "NO!", "no\u00a0?", "..."];
    expect(await answersTo(decisions)).toEqual(decisions.map(() => DENIED));
  });

  test("any other text denies, and is the reason as it was typed", async () => {
    const nearly = ["yes, but only half", "not ok", "yes\nno", "yess", '"yes"', "ok :(", "1", "ja", "👍", "y e s"];
    const decisions = [...nearly, "No, over the limit.", "<b>non</b> — trop élevé"];
    expect(await answersTo(decisions)).toEqual(decisions.map((text) => `${DENIED} Reason: ${text}`));
  });

  test("a body that is not a decision is refused, and decides nothing", async () => {
    const { session, call } = await waiting();
    const others = [1, 0, null, ["yes"], { approved: true }, "y".repeat(10_001)].map((decision) => ({ decision }));
    for (const body of [...others, {}, { approved: true }, { decision: true, approved: "no" }]) {
      const response = await session.request("POST", `/calls/${call.id}/approval`, body);
      expect([response.status, await response.text()]).toEqual([400, expect.stringMatching(/decision|approved/)]);
    }
    expect(await session.getCall(call)).toEqual(call);
  });
});

test.for(TRANSPORTS)("over %s, the first decision stands and may be repeated", async (via) => {
  const { session, model, run, refund, call } = await waiting({}, {}, { via });
  const { approval } = await session.decide(call, { decision: true });
  expect(approval).toEqual({ approved: true, by: "key", at: expect.stringMatching(/^\d{4}-.*Z$/) });
  (await refund.execute.next()).resolve("refunded");
  (await model.next()).say("Done");
  await session.result(run);

  expect(await session.decide(call, { decision: "Yes" })).toMatchObject({ status: "completed", approval });
  await expect(session.decide(call, { decision: false })).rejects.toThrow(/first decision stands/);
  await expect(session.decide(call, { decision: true, input: { cents: 1 } })).rejects.toThrow(/first decision/);
  expect(refund.execute.calls).toHaveLength(1);
});

test("a denial records who and why, and no later yes undoes it", async () => {
  const { session, refund, call } = await waiting();
  const manager = await tokenClient(session, { subject: "manager-7", scopes: ["approve"] });
  const approval = { approved: false, by: "manager-7", reason: "Too much" };
  expect(await manager.decide(call, { decision: " Too much " })).toMatchObject({ status: "denied", approval });
  expect(await manager.decide(call, { decision: "Too much" })).toMatchObject({ approval });
  await expect(manager.decide(call, { decision: "no" })).rejects.toMatchObject(closed);
  await expect(manager.decide(call, { decision: true })).rejects.toMatchObject(closed);
  expect(refund.execute.calls).toEqual([]);
});

test("of two managers at once, one decides", async () => {
  const { session, call } = await waiting({ execute: () => "refunded" });
  const outcomes = await Promise.allSettled([
    session.decide(call, { decision: true, input: { cents: 100 } }),
    session.decide(call, { decision: true, input: { cents: 200 } }),
  ]);
  expect(outcomes.map(({ status }) => status).toSorted()).toEqual(["fulfilled", "rejected"]);
  const winner = outcomes.find((outcome) => outcome.status === "fulfilled")!;
  expect((await session.getCall(call)).input).toEqual(winner.value.input);
});

test("a call that never needed a decision takes none, and a waiting one takes no result", async () => {
  const lookup = manualTool();
  const { session, model } = start({ tools: { lookup, ask: manualTool({ needsApproval: true, execute: undefined }) } });
  const run = await session.send();
  (await model.next()).call("lookup", "ask");
  const running = await session.call(run, "lookup", "running");
  const asking = await session.call(run, "ask", "awaiting_approval");
  await expect(session.decide(running, { decision: false })).rejects.toMatchObject(closed);
  await expect(session.submitResult(asking, { output: "yes" })).rejects.toMatchObject(closed);
  await expect(session.decide("unknown", { decision: true })).rejects.toMatchObject({ code: "not_found" });
});

test("needsApproval as a function sees the input and the caller, and a throw runs nothing", async () => {
  const refund = manualTool({
    execute: ({ cents }) => `refunded ${String(cents)}`,
    needsApproval: async ({ cents }, { caller }) => {
      if (cents === 0) throw new Error("No limit is known.");
      return Number(cents) > Number(caller.claims.limit);
    },
  });
  const { session, model } = start({ tools: { refund } });
  const run = await session.send("Go", { caller: { id: "ann", claims: { limit: 100 } } });
  (await model.next()).call(["refund", { cents: 100 }], ["refund", { cents: 101 }], ["refund", { cents: 0 }]);
  await session.decide(await session.call(run, "refund", "awaiting_approval"), { decision: false });
  expect((await model.next()).answers).toEqual(["refunded 100", DENIED, "Error: No limit is known."]);
});

describe("waiting", () => {
  test("it sleeps for days with one alarm, outlives a restart, and the tool's own timeout starts after it", async () => {
    const { session, model, refund, call } = await waiting({}, { timeouts: { approvalMs: 7 * 24 * HOUR } });
    await session.hibernate();
    await session.passTime(3 * 24 * HOUR);
    await session.restart();
    expect(await session.getCall(call)).toEqual(call);
    expect((await session.alarm())! - Date.now()).toBeGreaterThan(3 * 24 * HOUR);

    await session.decide(call, { decision: true });
    (await refund.execute.next()).resolve("refunded");
    expect((await model.next()).answers).toEqual(["refunded"]);
  });

  test("after a day the call closes unstarted, and the run goes on", async () => {
    const { session, model, call } = await waiting();
    await session.passTime(24 * HOUR);
    expect((await model.next()).answers).toEqual(["The tool call never started. Nobody decided in time."]);
    expect(await session.getCall(call)).toMatchObject({ status: "not_started" });
    await expect(session.decide(call, { decision: true })).rejects.toMatchObject(closed);
  });

  test("a yes that is too late is refused even if the alarm has not rung yet", async () => {
    const { session, refund, call } = await waiting();
    await session.inside(({ storage }) => storage.deleteAlarm());
    await session.passTime(25 * HOUR);
    await expect(session.decide(call, { decision: true })).rejects.toMatchObject(closed);
    expect((await session.getCall(call)).status).toBe("not_started");
    expect(refund.execute.calls).toEqual([]);
  });

  test.for(["now", "after_round"] as const)("a stop %s closes it for good", async (when) => {
    const { session, run, refund, call } = await waiting();
    await session.abort({ when });
    expect(await session.result(run)).toMatchObject({ stopReason: "cancelled", cancel: { when } });
    await expect(session.decide(call, { decision: true })).rejects.toMatchObject(closed);
    expect((await session.getCall(call)).status).toBe("not_started");
    expect(refund.execute.calls).toEqual([]);
  });

  test("with a stop pending, a new call asks nobody", async () => {
    const { session, model } = start({ tools: { refund: manualTool({ needsApproval: true }) } });
    const run = await session.send();
    const reply = await model.next();
    await session.abort({ when: "after_round" });
    reply.call("refund");
    expect((await session.result(run)).rounds[0]?.calls).toMatchObject([{ status: "not_started" }]);
  });

  test("a tool that a deploy removes meanwhile fails clearly", async () => {
    const { session, model, call } = await waiting();
    session.agent = {};
    await session.restart();
    await session.decide(call, { decision: true });
    expect((await model.next()).answers).toEqual(['Error: The tool "refund" no longer exists.']);
  });
});

describe("a replacement input", () => {
  const gate = ({ input }: { input: unknown }) => {
    const { cents } = input as { cents: number };
    return { verdict: cents > 9000 ? "deny" : cents > 1000 ? "ask" : "allow", reason: "Over the limit" } as const;
  };

  test("is what runs and what the model reads, and the original is kept", async () => {
    const { session, model, refund, call } = await waiting();
    const edit = { decision: true, input: { cents: 250 } };
    expect(await session.decide(call, edit)).toMatchObject({ approval: { originalInput: { cents: 500 } } });
    expect((await refund.execute.next()).resolve("refunded").input).toEqual({ cents: 250 });
    expect((await model.next()).json).toContain('{"cents":250}');
    expect((await session.decide(call, edit)).status).toBe("completed");
    await expect(session.decide(call, { decision: true })).rejects.toMatchObject(closed);
  });

  test("must fit the schema", async () => {
    const { session, call } = await waiting();
    for (const input of [{ cents: "250" }, { cents: -1 }, {}]) {
      await expect(session.decide(call, { decision: true, input })).rejects.toMatchObject({
        status: 400,
        message: expect.stringContaining("cents"),
      });
    }
    await expect(session.decide(call, { decision: true, input: null })).rejects.toMatchObject({ status: 400 });
    expect(await session.getCall(call)).toEqual(call);
  });

  test("goes through the gate again, which can deny it", async () => {
    const { session, model, refund, call } = await waiting({}, { gate });
    await session.decide(call, { decision: true, input: { cents: 9999 } });
    expect((await model.next()).answers).toEqual([`${DENIED} Reason: Over the limit`]);
    expect(refund.execute.calls).toEqual([]);
  });

  test("cannot take a user past the gate's ask", async () => {
    const { session, run, refund, call } = await waiting({ approver: "user" }, { gate });
    const user = await tokenClient(session);
    await user.decide(call, { decision: true, input: { cents: 5000 } });
    expect((await session.call(run, "refund", "awaiting_approval")).approver).toBeUndefined();
    await expect(user.decide(call, { decision: true })).rejects.toMatchObject({ code: "forbidden" });
    expect(refund.execute.calls).toEqual([]);

    const { approval } = await session.decide(call, { decision: true });
    expect(approval).toMatchObject({ by: "key", originalInput: { cents: 500 } });
    expect((await refund.execute.next()).input).toEqual({ cents: 5000 });
    expect((await session.decide(call, { decision: true })).approval).toEqual(approval);
  });

  test("is ignored in a denial", async () => {
    const { session, call } = await waiting();
    expect(await session.decide(call, { decision: "no", input: null })).toMatchObject({
      status: "denied",
      input: { cents: 500 },
    });
  });

  test("does not run if a stop comes while the gate looks at it", async () => {
    const slow = manualHandler();
    const judge = (...args: Parameters<typeof gate>) => ("approval" in args[0] ? slow(...args) : gate(...args));
    const { session, refund, call } = await waiting({}, { gate: judge });
    await session.decide(call, { decision: true, input: { cents: 1 } });
    const judging = await slow.next();
    await session.abort();
    await answerLate(judging, { verdict: "allow" });
    expect((await session.getCall(call)).status).toBe("not_started");
    expect(refund.execute.calls).toEqual([]);
  });
});

describe.for(["http", "socket"] as const)("who may decide, over %s", (via) => {
  test("a visitor cannot approve their own refund", async () => {
    const { session, call } = await waiting({}, {}, { via });
    const visitor = await tokenClient(session);
    await expect(visitor.decide(call, { decision: true })).rejects.toThrow("needs the approve scope");
    expect(await session.getCall(call)).toEqual(call);
  });

  test("the user decides a call that is marked for them", async () => {
    const { session, call } = await waiting({ approver: "user" }, {}, { via });
    const visitor = await tokenClient(session, { subject: "ann" });
    expect(await visitor.decide(call, { decision: "ok" })).toMatchObject({ approval: { approved: true, by: "ann" } });
  });

  test("unless the gate said ask", async () => {
    const { session, call } = await waiting({ approver: "user" }, { gate: () => ({ verdict: "ask" }) }, { via });
    const visitor = await tokenClient(session);
    await expect(visitor.decide(call, { decision: true })).rejects.toMatchObject({ code: "forbidden" });
  });
});
