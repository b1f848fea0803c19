import { describe, expect, test } from "vitest";
import { subAgent } from "belay-agents";
import { manualHandler, manualTool, start } from "../support/index.ts";
import { mockModel } from "../support/model.ts";
import { Collector, startTraced } from "./collector.ts";
import { outline } from "./received.ts";

const ERROR = 2;
const DAY_MS = 86_400_000;
const prices = { mock: { input: 1000, output: 10_000 } };
const lookUp = manualTool({ execute: () => "found" });

test("a run is one trace, with a span for each request and call, and their cost", async () => {
  const { session, model, collector } = startTraced({ tools: { lookUp }, prices }, { agentName: "support" });
  const run = await session.send();
  const first = await model.next();
  first.send({ type: "response-metadata", modelId: "mock-2030" }).call("lookUp");
  (await model.next()).say("Done");
  const root = await collector.span("invoke_agent");

  expect(outline(collector.spans)).toEqual([
    "invoke_agent support",
    "  chat mock",
    "  execute_tool lookUp",
    "  chat mock",
  ]);
  expect(new Set(collector.spans.map((span) => span.traceId)).size).toBe(1);
  expect(root.attributes).toEqual({
    "gen_ai.operation.name": "invoke_agent",
    "gen_ai.agent.name": "support",
    "gen_ai.conversation.id": session.id,
    "gen_ai.usage.input_tokens": 200,
    "gen_ai.usage.output_tokens": 20,
    "belay.usage.cost": 0.4,
    "belay.usage.complete": true,
    "belay.run.id": run.id,
    "belay.run.rounds": 2,
    "belay.run.stop_reason": "completed",
  });
  expect((await collector.span("chat")).attributes).toMatchObject({
    "gen_ai.provider.name": "belay",
    "gen_ai.request.model": "mock",
    "gen_ai.response.model": "mock-2030",
    "gen_ai.response.id": first.id,
    "gen_ai.response.finish_reasons": ["tool-calls"],
    "gen_ai.response.time_to_first_chunk": expect.any(Number),
    "belay.usage.cost": 0.2,
  });
  expect((await collector.span("execute_tool")).attributes).toMatchObject({
    "gen_ai.tool.call.id": "call-0",
    "belay.call.id": (await session.getRun(run)).calls[0]!.id,
    "belay.call.status": "completed",
  });
  const reader = await session.events();
  await reader.sees("run.ended");
  expect(JSON.stringify(reader.frames)).not.toContain('"spans"');
});

test("a run that waits a day and is cut by a crash is still one trace", async () => {
  const refund = manualTool({ needsApproval: true, execute: () => "refunded" });
  const { session, model, collector } = startTraced({ tools: { refund }, timeouts: { approvalMs: 2 * DAY_MS } });
  const run = await session.send();
  (await model.next()).call("refund");
  const call = await session.call(run, "refund", "awaiting_approval");
  await collector.span("chat");
  await session.passTime(DAY_MS);
  await session.decide(call, { decision: true });
  await model.next();
  await collector.span("execute_tool");
  await session.restart();
  await session.getSession();
  (await model.next()).say("Done");

  const root = await collector.span("invoke_agent");
  const spans = [...new Map(collector.spans.map((span) => [span.spanId, span])).values()];
  expect(outline(spans)).toEqual([
    "invoke_agent agent",
    "  chat mock",
    "  execute_tool refund",
    "  chat mock",
    "  chat mock",
  ]);
  expect(spans.map((span) => span.traceId)).toEqual(spans.map(() => root.traceId));
  expect(spans.map((span) => span.attributes["error.type"])).toEqual([
    undefined,
    undefined,
    "interrupted",
    undefined,
    undefined,
  ]);
  expect(root.ms).toBeGreaterThanOrEqual(DAY_MS);
  expect(spans[1]).toMatchObject({
    attributes: { "belay.call.approved": true },
    events: [{ name: "belay.call.started" }],
  });
  expect(spans[1]!.ms).toBeGreaterThanOrEqual(DAY_MS);
});

test("the request that a run's last restart cuts is interrupted too", async () => {
  const { session, model, collector } = startTraced();
  await session.send();
  for (let count = 0; count < 5; count++) {
    await model.next();
    await session.restart();
    await session.getSession();
  }
  expect((await collector.span("invoke_agent")).attributes["error.type"]).toBe("restarted");
  expect(collector.all("chat").at(-1)?.attributes["error.type"]).toBe("interrupted");
});

test("a failed try and its fallback each have a span, and the run is no error", async () => {
  const spare = mockModel({ modelId: "spare" });
  const { session, model, collector } = startTraced({ fallbackModels: [spare] });
  await session.send();
  (await model.next()).refuse(503);
  (await spare.next()).say("Hi");
  await collector.span("invoke_agent");
  expect(collector.spans.map(({ name, status, attributes }) => [name, status.code, attributes["error.type"]])).toEqual([
    ["chat mock", ERROR, "503"],
    ["chat spare", undefined, undefined],
    ["invoke_agent agent", undefined, undefined],
  ]);
});

test("a summary has a span", async () => {
  const summarize = mockModel({ modelId: "small" });
  const { session, model, collector } = startTraced({ contextWindow: 1000, summarize });
  await session.send("word ".repeat(500));
  (await model.next()).say("Noted");
  await session.send("more ".repeat(500));
  (await summarize.next()).say("They said words.");
  (await model.next()).say("Noted");
  const { spanId } = await collector.span("invoke_agent", 1);
  expect(outline(collector.spans, spanId)).toEqual(["chat small", "chat mock"]);
  expect((await collector.span("chat small")).attributes["belay.request.purpose"]).toBe("summary");
});

test("a stop is no error, and a cut reply's usage is added when it is known", async () => {
  const settleUsage = manualHandler();
  const { session, model, collector } = startTraced({ settleUsage, prices });
  await session.send();
  const reader = await session.events();
  (await model.next()).text("One mo");
  await reader.shows("One mo");
  await session.abort();
  (await settleUsage.next()).resolve({ inputTokens: 100, outputTokens: 10 });

  const late = await collector.span("settle_usage");
  expect(outline(collector.spans)).toEqual(["invoke_agent agent", "  chat mock", "    settle_usage mock"]);
  expect(collector.spans.map((span) => span.status)).toEqual([{}, {}, {}]);
  expect(collector.spans.map((span) => span.attributes)).toMatchObject([
    { "belay.request.status": "cancelled", "belay.usage.complete": false },
    { "belay.run.stop_reason": "cancelled", "belay.cancel.by": "client", "belay.cancel.when": "now" },
    late.attributes,
  ]);
  expect(late.attributes).toMatchObject({ "gen_ai.usage.input_tokens": 100, "belay.usage.cost": 0.2 });
});

test("what verify finds after the run's end, and the undo that follows, are below the call", async () => {
  const verify = manualHandler();
  const charge = manualTool({ verify, undo: () => {} });
  const { session, model, collector } = startTraced({ tools: { charge } });
  await session.send();
  (await model.next()).call("charge");
  const handler = await charge.execute.next();
  await session.abort();
  await collector.span("invoke_agent");
  handler.reject();
  const verifying = await verify.next();
  verifying.resolve({ status: "done", output: "paid" });
  const settled = await collector.span("settle_tool");
  await session.undo(handler.call.callId);

  expect((await collector.span("undo_tool")).attributes["belay.undo.state"]).toBe("done");
  expect(outline(collector.spans).slice(2)).toEqual([
    "  execute_tool charge",
    "    settle_tool charge",
    "    undo_tool charge",
  ]);
  expect(settled.attributes).toMatchObject({ "belay.settlement.state": "completed", "belay.call.found_by": "verify" });
  const call = await collector.span("execute_tool");
  expect(call.attributes).toMatchObject({ "belay.call.status": "cancelled", "belay.settlement.state": "pending" });
  expect(collector.spans.filter((span) => span.status.code)).toEqual([]);
  expect(verifying.call.traceparent).toBe(`00-${call.traceId}-${call.spanId}-01`);
});

test("a call that is retried has one span, with its last outcome", async () => {
  const flaky = manualTool({ execute: () => Promise.reject(new Error("No")) });
  let retries = 0;
  const { session, model, collector } = startTraced({ tools: { flaky }, retryCall: () => !retries++ });
  await session.send();
  (await model.next()).call("flaky");
  (await model.next()).say("Sorry");
  await collector.span("invoke_agent");
  expect(collector.all("execute_tool")).toMatchObject([
    { status: { code: ERROR }, attributes: { "belay.call.starts": 2, "error.type": "failed" } },
  ]);
});

test("a background call stays in its run's trace, and its follow-up links to it", async () => {
  const report = manualTool({ background: { afterMs: 1 } });
  const { session, model, collector } = startTraced({ tools: { report } });
  await session.send();
  (await model.next()).call("report");
  (await model.next()).say("I will tell you.");
  const root = await collector.span("invoke_agent");
  (await report.execute.next()).resolve("ready");
  (await model.next()).say("It is ready.");

  const followUp = await collector.span("invoke_agent", 1);
  const call = await collector.span("execute_tool");
  expect(call).toMatchObject({
    traceId: root.traceId,
    parentSpanId: root.spanId,
    attributes: { "belay.call.background": true },
  });
  expect(followUp.traceId).not.toBe(root.traceId);
  expect(followUp).toMatchObject({
    links: [{ traceId: root.traceId, spanId: call.spanId }],
    attributes: { "belay.run.trigger": "call" },
  });
});

test("a steering message links to the run that it joined", async () => {
  const { session, model, collector } = startTraced({ tools: { lookUp } });
  await session.send();
  const reply = await model.next();
  await session.send("Also this", { ifBusy: "steer" });
  reply.call("lookUp");
  (await model.next()).say("Done");
  const { traceId, spanId } = await collector.span("invoke_agent", 1);
  expect((await collector.span("invoke_agent")).links).toMatchObject([{ traceId, spanId }]);
});

test("a sub-agent is below its call", async () => {
  const research = subAgent({ description: "Researches", tools: { lookUp } });
  const { session, model, collector } = startTraced({ tools: { research } });
  await session.send();
  (await model.next()).call(["research", { task: "Look" }]);
  (await model.next()).call("lookUp");
  (await model.next()).say("Found");
  (await model.next()).say("Done");
  const root = await collector.span("invoke_agent agent");
  const child = await collector.span("invoke_agent research");
  expect(outline(collector.spans)).toEqual([
    "invoke_agent agent",
    "  chat mock",
    "  execute_tool research",
    "    invoke_agent research",
    "      chat mock",
    "      execute_tool lookUp",
    "      chat mock",
    "  chat mock",
  ]);
  expect(child).toMatchObject({ traceId: root.traceId, attributes: { "gen_ai.conversation.id": session.id } });
  expect(root.attributes["gen_ai.usage.input_tokens"]).toBe(400);
});

test("a run whose factory throws is traced as an error", async () => {
  const { session, collector } = startTraced(() => Promise.reject(new Error("SECRET")));
  await session.send();
  expect(await collector.span("invoke_agent")).toMatchObject({
    status: { code: ERROR },
    attributes: { "error.type": "agent_error" },
  });
  expect(JSON.stringify(collector.spans)).not.toContain("SECRET");
});

describe("content", () => {
  async function play(captureContent: boolean) {
    const tools = {
      lookUp: manualTool({ execute: () => "SECRET result \ud800" }),
      broken: manualTool({ execute: () => Promise.reject(new Error("SECRET error")) }),
      hidden: manualTool({ private: true, execute: () => "PRIVATE" }),
    };
    const { session, model, collector } = startTraced({ tools, instructions: "PRIVATE" }, { captureContent });
    await session.send("SECRET input", { metadata: "PRIVATE", caller: { id: "PRIVATE" } });
    (await model.next()).text("SECRET reply").call(["lookUp", { q: "SECRET" }], "broken", ["hidden", { q: "PRIVATE" }]);
    const reader = await session.events();
    (await model.next()).text("SECRET start");
    await reader.shows("SECRET start");
    await session.abort({ reason: "SECRET reason" });
    await collector.span("invoke_agent");
    expect(JSON.stringify(collector.spans)).not.toContain("PRIVATE");
    return collector;
  }

  test("is left out by default", async () => {
    expect(JSON.stringify((await play(false)).spans)).not.toContain("SECRET");
  });

  test("is exported when it is asked for, except that of a private call", async () => {
    const collector = await play(true);
    const parts = (content: string) => [{ type: "text", content }];
    const { attributes } = await collector.span("invoke_agent");
    expect(JSON.parse(attributes["gen_ai.input.messages"])).toEqual([{ role: "user", parts: parts("SECRET input") }]);
    expect(JSON.parse(attributes["gen_ai.output.messages"])).toMatchObject([{ parts: parts("SECRET start") }]);
    expect(attributes["belay.cancel.reason"]).toBe("SECRET reason");
    expect(JSON.parse((await collector.span("chat")).attributes["gen_ai.output.messages"])).toEqual([
      { role: "assistant", parts: parts("SECRET reply"), finish_reason: "tool-calls" },
    ]);
    expect((await collector.span("execute_tool lookUp")).attributes).toMatchObject({
      "gen_ai.tool.call.arguments": '{"q":"SECRET"}',
      "gen_ai.tool.call.result": "SECRET result \ufffd",
    });
    expect((await collector.span("execute_tool broken")).status.message).toContain("SECRET error");
  });
});

test("an agent with no tracing stores nothing for it, sends nothing, and gives handlers no traceparent", async () => {
  const collector = new Collector();
  const slow = manualTool();
  const { session, model } = start({ tools: { slow } });
  const run = await session.send("Hi", { traceparent: `00-${"1".repeat(32)}-${"2".repeat(16)}-01` });
  (await model.next()).call("slow");
  expect((await slow.execute.next()).resolve("done").call).not.toHaveProperty("traceparent");
  (await model.next()).say("Done");
  await session.result(run);
  expect(await session.stored()).not.toMatch(/trace|spans|1{32}/);
  expect(collector.requests.all).toEqual([]);
});
