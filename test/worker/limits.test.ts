import { describe, expect, test } from "vitest";
import { createClient } from "../../src/client/index.ts";
import { subAgent } from "../../src/index.ts";
import { CLOSE } from "../../src/protocol/frames.ts";
import { API_KEY, manualTool, start, TRANSPORTS } from "../support/index.ts";

const MIB = 1024 * 1024;
const refusal = (code: string, limit: string) => ({ code, message: expect.stringContaining(limit) });
const nested = (levels: number): unknown => JSON.parse("[".repeat(levels) + "]".repeat(levels));
const echo = manualTool({ execute: ({ length }) => "x".repeat(length as number) });

describe.each(TRANSPORTS)("over %s", (via) => {
  test("requestBytes counts bytes, and the refusal names its command", async () => {
    const { session } = start({}, { via, limits: { requestBytes: 1000 } });
    await expect(session.send("語".repeat(340))).rejects.toMatchObject(refusal("too_large", "requestBytes"));
    expect(await session.stored()).toBe("[]");
    expect((await session.send("語".repeat(300))).status).toBe("running");
  });

  test("jsonDepth", async () => {
    const { session } = start({}, { via, limits: { jsonDepth: 8 } });
    const send = (levels: number) =>
      session.send("Hi", { caller: { id: "a", claims: { deep: nested(levels) as [] } } });
    await expect(send(6)).rejects.toMatchObject(refusal("invalid_request", "jsonDepth"));
    expect(await session.stored()).toBe("[]");
    expect((await send(5)).status).toBe("running");
  });

  test("queuedRuns", async () => {
    const { session } = start({}, { via, limits: { queuedRuns: 2 } });
    for (const runId of ["active", "first", "second"]) await session.send("Hi", { runId });
    await expect(session.send()).rejects.toMatchObject(refusal("rate_limited", "queuedRuns"));
    expect((await session.send("Hi", { runId: "second" })).status).toBe("queued");
    await session.abort({ runId: "first" });
    expect((await session.send()).status).toBe("queued");
  });
});

test("a body is taken at exactly requestBytes", async () => {
  const { session } = start({}, { limits: { requestBytes: 100 } });
  expect((await session.request("POST", "/runs", '{"input":"Hi"}'.padEnd(101))).status).toBe(413);
  expect((await session.request("POST", "/runs", '{"input":"Hi"}'.padEnd(100))).status).toBe(202);
});

test("the client approves a shown input that is over requestBytes, and no other", async () => {
  const input = { text: "x".repeat(2000) };
  const tools = { publish: manualTool({ needsApproval: true }) };
  const { session, model } = start({ tools }, { limits: { requestBytes: 1000 } });
  const run = await session.send("Publish");
  (await model.next()).call(["publish", input]);
  const { id } = await session.call(run, "publish", "awaiting_approval");
  const client = createClient({
    url: "https://agent.test",
    sessionId: session.id,
    token: API_KEY,
    fetch: (url, init) => session.connection.fetch(new URL(url).pathname, init),
  });
  await expect(client.decide(id, { decision: true, shownInput: { ...input, draft: true } })).rejects.toThrow(/limits/);
  expect((await client.decide(id, { decision: true, shownInput: input })).approval?.approved).toBe(true);
});

test("a body that never ends is refused", async () => {
  const { session } = start({}, { limits: { requestBytes: 1000 } });
  const body = new ReadableStream({ pull: (controller) => controller.enqueue(new Uint8Array(MIB)) });
  const init = { method: "POST", body, headers: { authorization: `Bearer ${API_KEY}` } };
  expect((await session.connection.fetch(`${session.path}/runs`, init)).status).toBe(413);
});

test("nesting that would overflow the stack is a 400", async () => {
  const { session } = start();
  expect((await session.request("PUT", "/context", "[".repeat(200_000) + "]".repeat(200_000))).status).toBe(400);
});

test("past callsPerRound, the rest fail without running", async () => {
  const { session, model } = start({ tools: { echo } }, { limits: { callsPerRound: 2 } });
  const run = await session.send();
  (await model.next()).call(["echo", { length: 1 }], ["echo", { length: 2 }], ["echo", { length: 3 }]);
  expect((await model.next()).answers).toEqual(["x", "xx", expect.stringContaining("2 calls at most")]);
  expect((await session.getRun(run)).calls.map(({ status }) => status)).toEqual(["completed", "completed", "failed"]);
});

test("past outputBytes, a call fails and says that it ran", async () => {
  const { session, model } = start({ tools: { echo } }, { limits: { outputBytes: 1000 } });
  const run = await session.send();
  (await model.next()).call(["echo", { length: 900 }], ["echo", { length: 1001 }]);
  expect((await model.next()).answers[1]).toMatch(/\bran\b/);
  expect((await session.getRun(run)).calls.map(({ status }) => status)).toEqual(["completed", "failed"]);
});

test("roundBytes holds for each round afresh", async () => {
  const { session, model } = start({ tools: { echo } }, { limits: { roundBytes: 1000 } });
  const run = await session.send();
  (await model.next()).call(["echo", { length: 600 }], ["echo", { length: 600 }]);
  (await model.next()).call(["echo", { length: 600 }]);
  await model.next();
  expect((await session.getRun(run)).calls).toMatchObject([
    { status: "completed" },
    { status: "failed", error: expect.stringMatching(/\bran\b/) },
    { status: "completed" },
  ]);
});

test("past shownChars, only getCall has the output whole", async () => {
  const { session, model } = start({ tools: { echo } }, { limits: { shownChars: 50 } });
  const socket = await session.socket();
  const run = await session.send();
  (await model.next()).call(["echo", { length: 500 }]);
  const { json } = (await model.next()).say("Done");
  await socket.sees("run.ended");
  const ended = await session.getRun(run);
  expect(ended.calls).toMatchObject([{ output: "x".repeat(50), truncated: true }]);
  expect(json).toMatch(/x{50}.*truncated/);
  expect(JSON.stringify([json, socket.frames, ended])).not.toMatch(/x{51}/);
  expect((await session.getCall(ended.calls[0]!)).output).toHaveLength(500);
});

test("past readers, the oldest is dropped, whichever its kind", async () => {
  const { session } = start({}, { limits: { readers: 2 } });
  const [socket, stream, third] = [await session.socket(), await session.events(), await session.socket()];
  expect((await socket.closed()).code).toBe(CLOSE.dropped);
  const fourth = await session.events();
  await stream.closed();
  await session.send();
  expect(await Promise.all([third, fourth].map((reader) => reader.sees("run.queued")))).toHaveLength(2);
});

test("past subAgentDepth, the call fails", async () => {
  const inner = subAgent({ description: "Helps", instructions: "Help." });
  const outer = subAgent({ description: "Helps", instructions: "Help.", tools: { inner } });
  const { session, model } = start({ tools: { outer } }, { limits: { subAgentDepth: 1 } });
  const run = await session.send();
  (await model.next()).call(["outer", { task: "Go" }]);
  (await model.next()).call(["inner", { task: "Go deeper" }]);
  expect((await session.call(run, "inner", "failed")).error).toMatch(/subAgentDepth|deep/);
});

test("a large file is stored once, in rows under 2 MB, and frames carry a link", async () => {
  const data = "QUJD".repeat(MIB);
  const { session, model } = start();
  const run = await session.send([{ type: "file", data, mediaType: "application/pdf" }]);
  (await model.next()).say("Read");
  const events = await session.events();
  await events.sees("run.ended");
  expect(JSON.stringify([events.frames, await session.getRun(run)]).length).toBeLessThan(10_000);

  const sizes = await session.inside(({ storage }) => [...storage.kv.list<string>()].map(([, row]) => row.length));
  // A UTF-16 unit takes at most three bytes.
  expect(Math.max(...sizes) * 3).toBeLessThan(2_000_000);
  expect(sizes.reduce((sum, size) => sum + size)).toBeLessThan(data.length + 20_000);
  const link = (run.input[0] as { data: string }).data;
  const file = await session.connection.fetch(link, { headers: { authorization: `Bearer ${API_KEY}` } });
  expect(await file.text()).toBe("ABC".repeat(MIB));
});
