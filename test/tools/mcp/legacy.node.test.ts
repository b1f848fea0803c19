import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { until } from "../../support/node.ts";
import { mcpFixture, calling, outcome } from "./support/fixture.ts";
import { startEverything } from "./support/everything.ts";
import { says, shopServer } from "./support/shop.ts";
import { status, type Wire } from "./support/wire.ts";

const { connect, wireTo, sessionWith, worker } = mcpFixture();
let everything: Awaited<ReturnType<typeof startEverything>>;
beforeAll(async () => void (everything = await startEverything()));
afterAll(() => everything.stop());

const RESEARCH = "shop__simulate-research-query";
const LONG = "shop__trigger-long-running-operation";
const report = { content: [{ text: expect.stringContaining("# Research Report: tides") }] };

/** A task of four seconds that the session has taken over. */
async function researching(prepare?: (wire: Wire) => void, input = {}) {
  const { session, wire } = await connect(everything);
  prepare?.(wire);
  const run = await calling(session, [RESEARCH, { topic: "tides", ...input }]);
  await session.call(run, RESEARCH, "waiting");
  return { session, wire, run };
}

/** This server asks questions only of a client that declares elicitation, which ours does not. */
function declareElicitation(wire: Wire) {
  wire.meddle("initialize", (forward, { params }) =>
    forward({ params: { ...params, capabilities: { elicitation: {} } } }),
  );
}

/** Sends to the server directly, bypassing the proxy, in the MCP session that the proxy last saw. */
function directly(wire: Wire, init: RequestInit) {
  return everything.fetch(new Request(wire.url, { ...init, headers: wire.log.at(-1)!.headers }));
}

async function statusOnServer(wire: Wire, taskId: unknown) {
  const body = JSON.stringify({ jsonrpc: "2.0", id: crypto.randomUUID(), method: "tasks/get", params: { taskId } });
  return /"status":"(\w+)"/.exec(await (await directly(wire, { method: "POST", body })).text())?.[1];
}

describe.concurrent("tasks in 2025-11-25", () => {
  test("pending twice, then output, through a failed poll", async () => {
    const { session, wire, run } = await researching((each) => each.meddle("tasks/get", status(500)));
    await session.call(run, RESEARCH, (call) => JSON.stringify(call.progress)?.includes("..."));
    expect((await outcome(session, run)).call.output).toMatchObject(report);
    expect(wire.sent("tasks/get").length).toBeGreaterThanOrEqual(3);
    expect(wire.sent("tools/call")).toMatchObject([
      { params: { task: { ttl: 86_400_000 }, _meta: { "belay/idempotencyKey": expect.any(String) } } },
    ]);
    expect(wire.sent("initialize")).toMatchObject([{ params: { protocolVersion: "2025-11-25" } }]);
  });

  test("a task that had finished before the stop settles as completed", async () => {
    const { session, wire, run } = await researching((each) => each.holdAnswer("tasks/get"));
    const { taskId } = (await wire.sees("tasks/get")).params;
    await vi.waitUntil(async () => (await statusOnServer(wire, taskId)) === "completed", {
      timeout: 15_000,
      interval: 200,
    });
    await session.abort();
    expect((await session.call(run, RESEARCH, "settled completed")).settlement?.output).toMatchObject(report);
    expect(wire.sent("notifications/cancelled")).toEqual([]);
  });

  test("a task that asks for input fails with the reason, and is cancelled", async () => {
    const { session, wire, run } = await researching(declareElicitation, { ambiguous: true });
    expect((await outcome(session, run)).call).toMatchObject({
      status: "failed",
      error: expect.stringMatching(/asked for input.*2026-07-28/),
    });
    expect(wire.sent("tasks/cancel")).toHaveLength(1);
  });

  test("a stop sends tasks/cancel once, also when the task's id arrives after it", async () => {
    const { session, wire } = await connect(everything, { taskGraceMs: 0 });
    const release = wire.holdAnswer("tools/call");
    const run = await calling(session, [RESEARCH, { topic: "tides" }]);
    await wire.sees("tools/call");
    await session.abort();
    await outcome(session, calling(session));
    release();

    await session.call(run, RESEARCH, "settled stopped");
    expect(wire.sent("tasks/cancel")).toHaveLength(1);
    expect(wire.sent("notifications/cancelled")).toEqual([]);
    expect(await statusOnServer(wire, wire.sent("tasks/cancel")[0]?.params.taskId)).toBe("cancelled");
  });

  test("a server with no cancel is sent none, and the settlement is unknown", async () => {
    const { session, wire, run } = await researching((each) =>
      each.rewrite("initialize", (text) => text.replace('"cancel":{},', "")),
    );
    await session.abort();
    await session.call(run, RESEARCH, "settled unknown");
    expect(wire.sent("tasks/cancel")).toEqual([]);
  });

  test("erasing the session cancels its task, in the MCP session that made it", async () => {
    const { session, wire } = await researching();
    await session.destroy();
    const [call, cancel] = [await wire.sees("tools/call"), await wire.sees("tasks/cancel")];
    expect(cancel.headers.get("mcp-session-id")).toBe(call.headers.get("mcp-session-id"));
  });

  test("a task that is lost with its session is interrupted", async () => {
    const { session, wire, run } = await researching();
    await directly(wire, { method: "DELETE" });
    expect((await outcome(session, run)).call.status).toBe("interrupted");
    expect(wire.sent("tools/call")).toHaveLength(1);
  });
});

describe.concurrent("plain calls in 2025-11-25", () => {
  test("calls that share a session each get their own result", async () => {
    const { session, wire } = await connect(everything);
    const { calls, read } = await outcome(
      session,
      calling(
        session,
        [LONG, { duration: 0.2, steps: 1 }],
        ["shop__echo", { message: "hi" }],
        "shop__get-tiny-image",
        ["shop__get-structured-content", { location: "Chicago" }],
        ["shop__get-resource-reference", { resourceId: 0.5 }],
      ),
    );
    expect(read).toMatchObject([
      { value: expect.stringContaining("Long running operation completed") },
      { type: "text", value: "Echo: hi" },
      { type: "content", value: [{ type: "text" }, { type: "file", mediaType: "image/png" }, { type: "text" }] },
      { type: "text", value: expect.stringMatching(/^\{"temperature"[^\n]*$/) },
      { value: expect.stringContaining("Invalid resourceId") },
    ]);
    expect(calls[3]?.output).toMatchObject({ structuredContent: { temperature: expect.any(Number) } });
    expect(calls[4]?.status).toBe("failed");
    expect(new Set(wire.sent("tools/call").map(({ id }) => id)).size).toBe(5);
    expect(wire.sent("initialize")).toHaveLength(1);
  });

  test("progress reaches readers, and a stop sends notifications/cancelled once", async () => {
    const { session, wire } = await connect(everything);
    const reader = await session.socket();
    const run = await calling(session, [LONG, { duration: 30, steps: 300 }]);
    expect((await reader.sees("call.progress")).progress).toEqual({ progress: 1, total: 300 });
    await session.abort();
    await session.call(run, LONG, "settled stopped");
    const request = await wire.sees("tools/call");
    expect(wire.sent("notifications/cancelled")).toMatchObject([{ params: { requestId: request.id }, dropped: false }]);
    await until(() => request.dropped, "the request's stream to close");
  });

  test("a cancellation that does not get through leaves the settlement unknown", async () => {
    const { session, wire } = await connect(everything);
    wire.meddle("notifications/cancelled", status(429));
    const run = await calling(session, [LONG, { duration: 30, steps: 1 }]);
    await wire.sees("tools/call");
    await session.abort();
    expect((await session.call(run, LONG, (call) => call.settlement?.state !== "pending")).settlement?.state).toBe(
      "unknown",
    );
  });

  test("a call that asks for input fails with the reason", async () => {
    const { session, wire } = await connect(everything);
    declareElicitation(wire);
    const { call } = await outcome(session, calling(session, "shop__trigger-elicitation-request"));
    expect(call).toMatchObject({ status: "failed", error: expect.stringContaining("asked for input") });
  });

  test("a session that the server forgot is renewed once", async () => {
    const { session, wire } = await connect(everything);
    await outcome(session, calling(session));
    await directly(wire, { method: "DELETE" });
    for (const message of ["one", "two"]) {
      const { call } = await outcome(session, calling(session, ["shop__echo", { message }]));
      expect(call.output).toEqual(says(`Echo: ${message}`));
    }
    expect(wire.sent("initialize")).toHaveLength(2);
  });

  test("a server that keeps no sessions is greeted once", async () => {
    const wire = await wireTo(shopServer({ withTasks: false }));
    wire.meddle("server/discover", status(400));
    const session = await sessionWith([{ url: wire.url }]);
    const { call } = await outcome(session, calling(session, ["shop__reply", { with: says("Hello") }]));
    expect(call.output).toEqual(says("Hello"));
    expect(wire.log.map(({ method }) => method).slice(1)).toEqual([
      "initialize",
      "notifications/initialized",
      "tools/list",
      "tools/call",
      "tools/list",
    ]);
  });

  test("a list of several pages is read to its end", async () => {
    const { session, wire } = await connect(everything, { include: ["first", "echo"] });
    const result = { tools: [{ name: "first", inputSchema: { type: "object" } }], nextCursor: "2" };
    wire.meddle("tools/list", (_, { id }) => Response.json({ jsonrpc: "2.0", id, result }));
    expect((await outcome(session, calling(session))).names).toEqual(["shop__echo", "shop__first"]);
    expect(wire.sent("tools/list")[1]?.params.cursor).toBe("2");
  });
});

test("after a kill in mid-task, a saved task is polled or cancelled in its old session, and never sent again", async () => {
  const [finishing, stopping] = await Promise.all([researching(), researching()]);
  await worker().restart();

  await stopping.session.abort();
  // The task takes four seconds, which a slow restart can outlast.
  await stopping.session.call(stopping.run, RESEARCH, (call) => /stopped|completed/.test(call.settlement?.state ?? ""));
  expect((await outcome(finishing.session, finishing.run)).call.output).toMatchObject(report);
  for (const { wire } of [finishing, stopping]) {
    for (const method of ["initialize", "tools/call"]) expect(wire.sent(method)).toHaveLength(1);
  }
});
