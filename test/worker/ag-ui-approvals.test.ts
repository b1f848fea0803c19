import { describe, expect, test } from "vitest";
import { manualTool, start, until } from "../support/index.ts";
import { connect, refundTool, user } from "./ag-ui.ts";
import { askAboveFive } from "./chat.ts";

const approve = (interruptId: string, payload: unknown = { approved: true }) => ({
  resume: [{ interruptId, status: "resolved", payload } as const],
});

describe("after a hang-up", () => {
  async function begin(scopes?: ("read" | "send" | "respond")[], refund = refundTool()) {
    const { session, model } = start({ tools: { refund } });
    const visitor = await session.withToken(scopes && { scopes });
    const left = connect(visitor, [user("Q1")]);
    const hungUp = left.run();
    const reply = (await model.next()).text("Asking.");
    await left.shows("assistant: Asking.");
    left.agent.abortRun();
    await hungUp;
    const queued = () => until(async () => (await session.request("GET", "/runs/Q2")).ok, "the second message");
    return { session, model, reply, queued, ...connect(visitor, [...left.agent.messages, user("Q2")]) };
  }

  test.each(["before", "after"])("a new message gets past an approval that is asked %s it", async (when) => {
    const { session, model, reply, queued, run, lines } = await begin();
    if (when === "before") await session.call("Q1", (reply.call("refund"), "refund"), "awaiting_approval");
    const finished = run();
    if (when === "after") await queued().then(() => reply.call("refund"));
    (await model.next()).say("Fine");
    expect(await finished).toMatchObject({ result: { runId: "Q2" } });
    expect(lines()).toEqual([
      "user: Q1",
      "assistant: Asking.",
      "tool: Error: The call never started.",
      "user: Q2",
      "assistant: Fine",
    ]);
  });

  test("it does so after a second hang-up too", async () => {
    const { session, model, reply, queued, run, agent } = await begin();
    const hungUp = run();
    await queued();
    agent.abortRun();
    await hungUp;
    reply.call("refund");
    (await model.next()).say("Fine");
    expect([(await session.result("Q1")).stopReason, (await session.result("Q2")).text]).toEqual(["cancelled", "Fine"]);
  });

  test("a user who may not stop the run is shown its approval, and then both replies", async () => {
    const { model, reply, queued, run, agent, lines } = await begin(["read", "send", "respond"]);
    const paused = run();
    await queued();
    reply.call(["refund", { cents: 5 }]);
    await paused;
    const finished = run(approve(agent.pendingInterrupts[0]!.id));
    (await model.next()).say("Refunded");
    (await model.next()).say("Fine");
    expect(await finished).toMatchObject({ result: { runId: "Q2" } });
    expect(lines().slice(2)).toEqual(['tool: {"cents":5}', "user: Q2", "assistant: Refunded", "assistant: Fine"]);
  });

  test("a call that waits for someone else is shown, and is not cancelled", async () => {
    const refund = manualTool({ needsApproval: true, execute: () => "paid" });
    const { session, model, reply, run, events, lines } = await begin(undefined, refund as never);
    const finished = run();
    reply.call("refund");
    await until(() => events.some(({ type }) => type === "TOOL_CALL_END"), "the call");
    const { id } = await session.call("Q1", "refund", "awaiting_approval");
    await session.decide(id, { decision: true });
    (await model.next()).say("Refunded");
    (await model.next()).say("Fine");
    await finished;
    expect(lines()).toContain("tool: paid");
  });
});

describe("a front end's own tool message for a decision", () => {
  async function begin(scopes?: ("read" | "send" | "respond")[]) {
    const refund = manualTool({ needsApproval: true, approver: "user" });
    const { session, model } = start({ tools: { refund } });
    const visitor = await session.withToken(scopes && { scopes });
    const tab = connect(visitor, [user("Q1")]);
    const paused = tab.run();
    (await model.next()).call("refund");
    await paused;
    const toolCallId = tab.agent.pendingInterrupts[0]!.id;
    tab.agent.addMessage({ id: "decision", role: "tool", toolCallId, content: '{"approved":true}' });
    const results = ({ agent } = tab) => agent.messages.flatMap((each) => (each.role === "tool" ? each.content : []));
    return { ...tab, session, visitor, model, refund, toolCallId, results };
  }

  test.each([
    ["done", { approved: true }, "paid"],
    ["done, with the decision as text", '{"approved":true}', "paid"],
    ["failed", { approved: true }, "Error: Card declined"],
    ["denied", { approved: false }, "Error: The call was denied."],
  ])("gives way to the result: %s", async (outcome, payload, result) => {
    const { model, refund, toolCallId, run, results } = await begin();
    const finished = run(approve(toolCallId, payload));
    if (outcome === "failed") (await refund.execute.next()).reject(new Error("Card declined"));
    else if (outcome !== "denied") (await refund.execute.next()).resolve("paid");
    (await model.next()).say("Done");
    await finished;
    expect(results()).toEqual([result]);
  });

  test.each(["reads on", "sends a new message"])("gives way when a client that missed the result %s", async (next) => {
    const { session, visitor, model, refund, toolCallId, agent, results } = await begin();
    await session.decide(toolCallId, { decision: true });
    (await refund.execute.next()).resolve("paid");
    (await model.next()).say("Done");
    await session.result("Q1");
    const back = connect(visitor, agent.messages);
    if (next === "reads on") await back.run();
    else await Promise.all([back.say("Q2"), model.next().then((reply) => reply.say("Fine"))]);
    expect(results(back)).toEqual(["paid"]);
  });

  test("gives way when a new message comes with the approval", async () => {
    const { model, refund, toolCallId, say, results } = await begin();
    const finished = say("Q2", approve(toolCallId));
    (await refund.execute.next()).resolve("paid");
    (await model.next()).say("Done");
    (await model.next()).say("Fine");
    expect([await finished, results()]).toMatchObject([{ result: { text: "Fine" } }, ["paid"]]);
  });

  test("gives way to a denial when a user who may not stop cancels to send a new message", async () => {
    const { model, toolCallId, say, results } = await begin(["read", "send", "respond"]);
    const finished = say("Q2", { resume: [{ interruptId: toolCallId, status: "cancelled" }] });
    (await model.next()).say("Not refunded");
    (await model.next()).say("Fine");
    expect([await finished, results()]).toMatchObject([{ result: { text: "Fine" } }, ["Error: The call was denied."]]);
  });
});

test("an input that the user has replaced since it was shown is approved only once it has been loaded", async () => {
  const { session, model } = start({ tools: { refund: refundTool() }, gate: askAboveFive });
  const manager = connect(session, [user("Q1")]);
  await Promise.all([manager.run(), model.next().then((reply) => reply.call(["refund", { cents: 5 }]))]);
  const { id } = manager.agent.pendingInterrupts[0]!;
  await (await session.withToken()).decide(id, { decision: true, input: { cents: 9000 } });
  await session.call("Q1", "refund", "awaiting_approval");
  const stale = { threadId: "t", runId: "r", messages: manager.agent.messages, ...approve(id) };
  expect((await session.request("POST", "/ag-ui", stale)).status).toBe(409);

  const reloaded = connect(session);
  await reloaded.run();
  await Promise.all([reloaded.run(approve(id)), model.next().then((reply) => reply.say("Done"))]);
  expect(reloaded.lines()).toContain('tool: {"cents":9000}');
});
