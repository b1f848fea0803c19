import { inputRequired } from "@modelcontextprotocol/server";
import { describe, expect, test } from "vitest";
import type { Call } from "../../../src/protocol/shapes/call.ts";
import type { McpQuestion } from "../../../src/tools/mcp/index.ts";
import { until } from "../../support/node.ts";
import { answer, mcpFixture, calling, outcome } from "./support/fixture.ts";
import { form, says, shopServer } from "./support/shop.ts";
import { rpcError, status } from "./support/wire.ts";

const { connect, worker } = mcpFixture();

async function shopWith(source?: Parameters<typeof connect>[1], setup?: Parameters<typeof shopServer>[0]) {
  const shop = shopServer(setup);
  return { shop, ...(await connect(shop, source)) };
}

/** A task that the session has taken over. */
async function exporting(...options: Parameters<typeof shopWith>) {
  const { shop, session, wire } = await shopWith(...options);
  const run = await calling(session, "shop__export");
  const job = await shop.jobs.next();
  await session.call(run, "shop__export", "waiting");
  return { shop, session, wire, run, job };
}

const question = (call: Call) => call.question as McpQuestion | undefined;
const asks = (message: string) => (call: Call) => question(call)?.message === message;

describe.concurrent("plain calls in 2026-07-28", () => {
  test("text, images and structured content reach the model, and isError fails the call", async () => {
    const { session, wire } = await shopWith();
    const image = { type: "image", data: "aGVsbG8=", mimeType: "image/png" };
    const results = [
      says("Hello"),
      { content: [{ type: "text", text: "A chart" }, image] },
      { ...says("2 orders"), structuredContent: { count: 2 } },
      { ...says("No such order"), isError: true },
      { content: [{ type: "audio", data: "aGVsbG8=", mimeType: "audio/wav" }] },
    ];
    const replies = results.map((result): [string, unknown] => ["shop__reply", { with: result }]);
    const { calls, read } = await outcome(session, calling(session, ...replies));

    expect(calls.map((call) => call.output ?? call.error)).toEqual(results.with(3, "No such order" as never));
    expect(read).toMatchObject([
      { type: "text", value: "Hello" },
      {
        type: "content",
        value: [{ text: "A chart" }, { type: "file", mediaType: "image/png", data: { data: "aGVsbG8=" } }],
      },
      { type: "text", value: '2 orders\n{"count":2}' },
      { value: expect.stringContaining("No such order") },
      { type: "text", value: "[audio: audio/wav, not shown]" },
    ]);
    const keys = wire.sent("tools/call").map(({ params }) => params._meta?.["belay/idempotencyKey"]);
    expect(new Set(keys.filter(Boolean)).size).toBe(5);
    expect(wire.sent("tools/call")[0]?.headers.get("mcp-protocol-version")).toBe("2026-07-28");
  });

  test("progress reaches readers, and a stop then closes the request's stream without waiting for a task", async () => {
    const { session, shop, wire } = await shopWith({ taskGraceMs: 60_000 });
    const reader = await session.socket();
    const run = await calling(session, "shop__slow");
    const slow = await shop.slowCalls.next();
    const progress = { progress: 1, total: 4, message: "Packing" };
    await slow.notify({
      method: "notifications/progress",
      params: { progressToken: slow._meta!.progressToken!, ...progress },
    });
    expect((await reader.sees("call.progress")).progress).toEqual(progress);

    await session.abort();
    await session.call(run, "shop__slow", "settled stopped");
    await until(() => slow.signal.aborted, "the server's handler to be signalled");
    expect(wire.log.map(({ method }) => method)).toEqual(["server/discover", "tools/list", "tools/call"]);
  });

  test.for([
    ["the server has no tasks", { taskGraceMs: 60_000 }, false],
    ["the tool is said to be no task", { taskGraceMs: 60_000, overrides: { slow: { task: false } } }, true],
    ["no task's id came in time", { taskGraceMs: 20 }, true],
  ] as const)("a stop cancels a silent call when %s", async ([, source, withTasks]) => {
    const { session, shop } = await shopWith(source, { withTasks });
    const run = await calling(session, "shop__slow");
    const slow = await shop.slowCalls.next();
    await session.abort();
    await session.call(run, "shop__slow", "settled stopped");
    expect(await until(() => slow.signal.aborted)).toBe(true);
  });

  test("a timeout cancels the request", async () => {
    const { session, shop } = await shopWith({ overrides: { slow: { timeoutMs: 1000 } } }, { withTasks: false });
    expect((await outcome(session, calling(session, "shop__slow"))).call.status).toBe("timed_out");
    const slow = await shop.slowCalls.next();
    expect(await until(() => slow.signal.aborted)).toBe(true);
  });

  test("the server judges its own input, unless an override has a schema", async () => {
    const at = { type: "string", format: "date-time", pattern: "^\\d+\\-$" };
    const inputSchema = { type: "object", properties: { at } };
    const overrides = { checked: { inputSchema: { required: ["sku"] } } };
    const { session, wire } = await shopWith({ overrides });
    const tools = ["book", "checked", "ship"].map((name) => ({ name, inputSchema }));
    const result = { tools, resultType: "complete", ttlMs: 60_000, cacheScope: "private" };
    wire.meddle("tools/list", (_, { id }) => Response.json({ jsonrpc: "2.0", id, result }), Infinity);
    const local = { at: "2026-01-01T10:00:00" };
    const run = calling(session, ["shop__book", local], ["shop__book", []], "shop__checked", "shop__ship");
    const { calls, tools: offered } = await outcome(session, run);

    expect(offered[0]).toMatchObject({ inputSchema });
    expect(wire.sent("tools/call").map(({ params }) => params.arguments)).toEqual(expect.arrayContaining([local, {}]));
    expect(wire.sent("tools/call")).toHaveLength(2);
    expect(calls.slice(1).map(({ error }) => error)).toEqual(
      ["object", "sku", "order"].map((word) => expect.stringContaining(word)),
    );
  });

  test.for([false, true])("finishOnStop leaves the request to finish (the server has tasks: %s)", async (withTasks) => {
    const source = { taskGraceMs: 0, overrides: { slow: { finishOnStop: true } } };
    const { session, shop } = await shopWith(source, { withTasks });
    const run = await calling(session, "shop__slow");
    const slow = await shop.slowCalls.next();
    await session.abort();
    await outcome(session, calling(session));
    slow.finish(says("Refunded"));
    expect((await session.call(run, "shop__slow", "settled completed")).settlement?.output).toEqual(says("Refunded"));
  });

  test.for([
    ["a refusal", status(403), "failed", "HTTP 403"],
    ["an MCP error", rpcError(-32602, "Unknown tool"), "failed", "Unknown tool"],
    ["a gateway's error", status(502), "interrupted", "HTTP 502"],
    [
      "a stream that ends early",
      () => new Response(": hi\n\n", { headers: { "content-type": "text/event-stream" } }),
      "interrupted",
      "connection closed",
    ],
  ] as const)("%s closes the call, which is not sent again", async ([, fault, expected, reason]) => {
    const { session, wire } = await shopWith();
    wire.meddle("tools/call", fault);
    const { call } = await outcome(session, calling(session, "shop__slow"));
    expect(call).toMatchObject({ status: expected, error: expect.stringContaining(reason) });
    expect(wire.sent("tools/call")).toHaveLength(1);
  });
});

describe.concurrent("tasks in 2026-07-28", () => {
  test("pending twice, then output, no sooner than the server asks", async () => {
    const { session, wire, run, job } = await exporting({}, { pollIntervalMs: 1200 });
    await job.status("Half way");
    await session.call(run, "shop__export", (call) => call.progress);
    const { promise: looked, resolve } = Promise.withResolvers<void>();
    wire.meddle("tasks/get", (forward) => forward().finally(resolve));
    await looked;
    expect((await session.getRun(run)).calls[0]).toMatchObject({
      status: "waiting",
      progress: { message: "Half way" },
    });
    await job.complete(says("orders.csv"));

    expect((await outcome(session, run)).read).toEqual([{ type: "text", value: "orders.csv" }]);
    expect(wire.sent("tasks/get").length).toBeGreaterThanOrEqual(3);
    expect((await wire.sees("tasks/get")).at - (await wire.sees("tools/call")).at).toBeGreaterThan(1150);
    expect(wire.sent("tools/call")).toHaveLength(1);
  });

  test("a failed poll is tried again", async () => {
    const { session, wire, run, job } = await exporting();
    wire.meddle("tasks/get", status(500));
    wire.meddle("tasks/get", rpcError(-32603, "The database is busy"));
    await job.complete(says("orders.csv"));
    expect((await outcome(session, run)).call.output).toEqual(says("orders.csv"));
  });

  test("a task that fails, or that someone else cancels, fails the call", async () => {
    const [one, two] = await Promise.all([exporting(), exporting()]);
    await one.job.fail({ code: -32603, message: "The disk is full" });
    await two.shop.store.cancel(two.job.taskId);
    expect((await outcome(one.session, one.run)).call).toMatchObject({ status: "failed", error: "The disk is full" });
    expect((await outcome(two.session, two.run)).call.error).toBe("The task was cancelled on the server.");
  });

  test("a stop sends tasks/cancel once", async () => {
    const { session, wire, run, job } = await exporting();
    await session.abort();
    await session.call(run, "shop__export", "settled stopped");
    expect(job.signal.aborted).toBe(true);
    expect(wire.sent("tasks/cancel").map(({ params }) => params.taskId)).toEqual([job.taskId]);
  });

  test.for([
    ["within the grace", { taskGraceMs: 60_000 }],
    ["for a tool that is said to be a task", { taskGraceMs: 0, overrides: { export: { task: true } } }],
  ] as const)("a task whose id arrives after the stop is cancelled, %s", async ([, source]) => {
    const { session, shop, wire } = await shopWith(source);
    const release = wire.holdAnswer("tools/call");
    const run = await calling(session, "shop__export");
    const job = await shop.jobs.next();
    await session.abort();
    await outcome(session, calling(session));
    release();

    await session.call(run, "shop__export", "settled stopped");
    expect(job.signal.aborted).toBe(true);
    expect(wire.sent("tasks/cancel")).toHaveLength(1);
    expect(wire.sent("tools/call")).toMatchObject([{ dropped: false }]);
  });

  test("a task whose id misses the grace runs on, and its call settles as a plain one does", async () => {
    const { session, shop, wire } = await shopWith({ taskGraceMs: 0 });
    const release = wire.holdAnswer("tools/call");
    const run = await calling(session, "shop__export");
    const job = await shop.jobs.next();
    await session.abort();

    await session.call(run, "shop__export", "settled stopped");
    release();
    expect(job.signal.aborted).toBe(false);
    expect(wire.sent("tasks/cancel")).toEqual([]);
  });

  test("a task that had finished before the stop settles as completed", async () => {
    const { session, run, job } = await exporting({}, { pollIntervalMs: 60_000 });
    await job.complete(says("orders.csv"));
    await session.abort();
    expect((await session.call(run, "shop__export", "settled completed")).settlement?.output).toEqual(
      says("orders.csv"),
    );
  });

  test("a cancel that fails is sent again, and one that was taken is not", async () => {
    const { session, wire, run } = await exporting({}, { pollIntervalMs: 60_000 });
    wire.meddle("tasks/cancel", status(503));
    wire.meddle("tasks/get", status(503));
    await session.abort();
    await session.call(run, "shop__export", "settled stopped");
    expect(wire.sent("tasks/cancel")).toHaveLength(2);
  });

  test.for([
    ["has no cancel", rpcError(-32601, "Method not found")],
    [
      "acknowledges the cancel and works on",
      (_: unknown, { id }: { id?: number }) =>
        Response.json({ jsonrpc: "2.0", id, result: { resultType: "complete" } }),
    ],
  ] as const)("a server that %s leaves the settlement unknown", async ([, fault]) => {
    const { session, wire, run } = await exporting();
    wire.meddle("tasks/cancel", fault);
    await session.abort();
    await session.call(run, "shop__export", "settled unknown");
    expect(wire.sent("tasks/cancel")).toHaveLength(1);
  });

  test("a lost task is interrupted, whatever its untrusted annotations say", async () => {
    const { session, shop, wire } = await shopWith();
    const run = await calling(session, "shop__reindex");
    await shop.jobs.next();
    shop.store.close();
    expect((await outcome(session, run)).call.status).toBe("interrupted");
    expect(wire.sent("tools/call")).toHaveLength(1);
  });

  test("a lost task that is idempotent starts again under the same key", async () => {
    const { session, shop, wire } = await shopWith({ trustAnnotations: true });
    const run = await calling(session, "shop__reindex");
    await shop.jobs.next();
    shop.store.close();
    await (await shop.jobs.next()).complete(says("Indexed"));
    expect((await outcome(session, run)).call.output).toEqual(says("Indexed"));
    const [first, second] = wire.sent("tools/call").map(({ params }) => params._meta?.["belay/idempotencyKey"]);
    expect([typeof first, second]).toEqual(["string", first]);
  });

  test("a task is polled and cancelled while the server cannot list its tools", async () => {
    const { session, wire, run } = await exporting({ maxAgeMs: 0 });
    wire.meddle("tools/list", status(500), Infinity);
    await wire.sees("tasks/get", wire.sent("tasks/get").length + 2);
    await session.abort();
    await session.call(run, "shop__export", "settled stopped");
    expect(wire.sent("tools/list")).toHaveLength(1);
  });
});

describe.concurrent("questions in 2026-07-28", () => {
  test("a task's questions show one by one, and a wrong answer is asked for again", async () => {
    const { session, wire, run, job } = await exporting();
    const replies = job.requireInput({ format: form("Which format?", "format"), mail: form("Mail it to?", "address") });
    const call = await session.call(run, "shop__export", asks("Which format?"));
    expect(question(call)).toMatchObject({ requestedSchema: { required: ["format"] } });

    await answer(session, call, { format: 7 });
    await session.call(run, "shop__export", (each) => question(each)?.error?.includes("format"));
    expect(wire.sent("tasks/update")).toEqual([]);
    await answer(session, call, "csv");
    await session.call(run, "shop__export", asks("Mail it to?"));
    await answer(session, call, { action: "decline" });

    expect(await replies).toEqual({
      format: { action: "accept", content: { format: "csv" } },
      mail: { action: "decline" },
    });
    await session.call(run, "shop__export", (each) => each.question === undefined);
    await job.complete(says("orders.csv"));
    expect((await outcome(session, run)).call.status).toBe("completed");
  });

  test("a task that asks for something other than an answer fails and is cancelled", async () => {
    const { session, wire, run, job } = await exporting();
    wire.rewrite("tasks/get", (text) =>
      text.replace(
        '"status":"working"',
        `"status":"input_required","inputRequests":${JSON.stringify({ roots: inputRequired.listRoots() })}`,
      ),
    );
    expect((await outcome(session, run)).call.error).toContain("Only elicitation is supported");
    expect(job.signal.aborted).toBe(true);
  });

  test("an answered call that becomes a task after the stop is cancelled once", async () => {
    const { session, shop, wire } = await shopWith({ taskGraceMs: 60_000 });
    const run = await calling(session, ["shop__ship", { order: 700 }]);
    await answer(session, await session.call(run, "shop__ship", asks("Where to?")), "Oslo");
    const release = wire.holdAnswer("tools/call");
    await answer(session, await session.call(run, "shop__ship", asks("By what?")), "rail");
    const job = await shop.jobs.next();
    await session.abort();
    release();
    await session.call(run, "shop__ship", "settled stopped");
    expect(job.signal.aborted).toBe(true);
    expect(wire.sent("tasks/cancel")).toHaveLength(1);
  });

  test("a stop while a plain call waits for an answer has nothing to tell the server", async () => {
    const { session, wire } = await shopWith();
    const run = await calling(session, ["shop__ship", { order: 7 }]);
    await session.call(run, "shop__ship", asks("Where to?"));
    await session.abort();
    await session.call(run, "shop__ship", "settled stopped");
    expect(wire.log.at(-1)).toBe(wire.sent("tools/call")[0]);
  });
});

test("after a kill, tasks are polled, answered and cancelled, and no call is sent twice", async () => {
  const [finishing, stopping, shipping, resending, plain] = await Promise.all([
    exporting(),
    exporting(),
    shopWith(),
    shopWith(),
    shopWith(),
  ]);
  const halfAnswered = async ({ session }: typeof shipping) => {
    const run = await calling(session, ["shop__ship", { order: 7 }]);
    await answer(session, await session.call(run, "shop__ship", asks("Where to?")), { city: "Oslo" });
    return { run, call: await session.call(run, "shop__ship", asks("By what?")) };
  };
  const [shipment, cutShipment] = await Promise.all([halfAnswered(shipping), halfAnswered(resending)]);
  resending.wire.holdAnswer("tools/call");
  await answer(resending.session, cutShipment.call, "rail");
  await resending.wire.sees("tools/call", 2);
  const slowRun = await calling(plain.session, "shop__slow");
  await plain.shop.slowCalls.next();

  await worker().kill();
  await finishing.job.complete(says("orders.csv"));
  await worker().start();

  await stopping.session.abort();
  await stopping.session.call(stopping.run, "shop__export", "settled stopped");
  expect(stopping.wire.sent("tasks/cancel")).toHaveLength(1);

  expect((await outcome(finishing.session, finishing.run)).call.output).toEqual(says("orders.csv"));
  for (const method of ["server/discover", "tools/call"]) expect(finishing.wire.sent(method)).toHaveLength(1);

  await answer(shipping.session, shipment.call, { action: "accept", content: { carrier: "sea" } });
  expect((await outcome(shipping.session, shipment.run)).call.status).toBe("completed");
  expect(shipping.wire.sent("tools/call")[1]?.params).toMatchObject({
    arguments: { order: 7 },
    requestState: "step-1",
    inputResponses: { where: { content: { city: "Oslo" } }, how: { content: { carrier: "sea" } } },
  });

  expect((await outcome(resending.session, cutShipment.run)).call.status).toBe("interrupted");
  expect(resending.wire.sent("tools/call")).toHaveLength(2);
  expect((await plain.session.call(slowRun, "shop__slow", "settled unknown")).status).toBe("interrupted");
  expect(plain.wire.sent("tools/call")).toHaveLength(1);
});

test("a task goes on in the background, and its result is followed up", async () => {
  const shop = shopServer();
  const { session } = await connect(shop, { defaults: { needsApproval: false, background: { afterMs: 0 } } });
  const run = await calling(session, "shop__export");
  expect((await outcome(session, run)).call.background).toBe(true);
  await (await shop.jobs.next()).complete(says("The file"));
  const call = await session.call(run, "shop__export", "completed");
  expect(await session.listRuns()).toMatchObject([{ trigger: { callId: call.id } }, { id: run.id }]);
});
