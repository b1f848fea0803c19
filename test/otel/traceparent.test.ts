import { expect, test } from "vitest";
import { createClient } from "belay-agents/client";
import { API_KEY } from "../support/session-client.ts";
import { manualHandler, manualTool, type start, TRANSPORTS } from "../support/index.ts";
import { startTraced } from "./collector.ts";

const [traceId, parentSpanId] = ["4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"];
const traceparent = `00-${traceId}-${parentSpanId}-01`;

type Session = ReturnType<typeof start>["session"];
const post =
  (path: string, body: object, headers = {}) =>
  (session: Session) =>
    session.request("POST", path, body, { traceparent, ...headers }).then((response) => response.text());
const client = ({ connection, id }: Session) =>
  createClient({
    url: "http://127.0.0.1",
    token: API_KEY,
    sessionId: id,
    fetch: (url, init) => connection.fetch(String(url).replace("http://127.0.0.1", ""), init),
  });

test.each<[string, (session: Session) => Promise<unknown>]>([
  ["POST /runs", post("/runs", { input: "Hi" })],
  ["POST /runs?wait", post("/runs?wait=10", { input: "Hi" })],
  ["POST /runs as a stream", post("/runs", { input: "Hi" }, { accept: "text/event-stream" })],
  [
    "POST /runs, whose field wins",
    post("/runs", { input: "Hi", traceparent }, { traceparent: traceparent.replace("4b", "5c") }),
  ],
  [
    "POST /chat",
    post("/chat", { id: "c", messages: [{ id: "m", role: "user", parts: [{ type: "text", text: "Hi" }] }] }),
  ],
  ["POST /ag-ui", post("/ag-ui", { threadId: "t", runId: "r", messages: [{ id: "m", role: "user", content: "Hi" }] })],
  ["the client's send", (session) => client(session).send({ input: "Hi", traceparent })],
  ["the client's run", (session) => client(session).run("Hi", { traceparent })],
])("the traceparent of %s becomes the parent", async (_name, send) => {
  const { session, model, collector } = startTraced();
  const sent = send(session);
  (await model.next()).say("Hello");
  await sent;
  expect(await collector.span("invoke_agent")).toMatchObject({ traceId, parentSpanId });
});

test("the traceparent of a voice conversation's upgrade becomes the parent", async () => {
  const { session, collector } = startTraced();
  const { webSocket } = await session.request("GET", "/live", undefined, { upgrade: "websocket", traceparent });
  webSocket!.accept();
  expect(await collector.span("invoke_agent")).toMatchObject({ traceId, parentSpanId });
});

test.each(TRANSPORTS)("over %s, handlers and hooks get the traceparent of their own span", async (via) => {
  const [lookUp, prepareRound] = [manualTool(), manualHandler()];
  const { session, model, collector } = startTraced({ tools: { lookUp }, prepareRound }, {}, { via });
  await session.send("Hi", { traceparent });
  const hook = (await prepareRound.next()).resolve();
  (await model.next()).call("lookUp");
  const handler = await lookUp.execute.next();
  await session.abort();

  const root = await collector.span("invoke_agent");
  expect(root).toMatchObject({ traceId, parentSpanId });
  expect(hook.call.traceparent).toBe(`00-${traceId}-${root.spanId}-01`);
  expect(handler.call.traceparent).toBe(`00-${traceId}-${(await collector.span("execute_tool")).spanId}-01`);
});

test("runs that share a parent have spans of their own, and a repeated send keeps its first parent", async () => {
  const { session, model, collector } = startTraced();
  await session.send("Hi", { runId: "a", traceparent });
  await session.send("Hi", { runId: "a", traceparent: traceparent.replace("4b", "5c") });
  await session.send("Hi", { runId: "b", traceparent });
  (await model.next()).say("One");
  (await model.next()).say("Two");
  await collector.span("invoke_agent", 1);
  expect(collector.spans.map((span) => span.traceId)).toEqual(Array(4).fill(traceId));
  expect(new Set(collector.spans.map((span) => span.spanId)).size).toBe(4);
});

test.each(["header", "field"])("an invalid %s is ignored, and the run begins a trace", async (place) => {
  const { session, model, collector } = startTraced();
  const invalid = { traceparent: `00-${traceId}-${"0".repeat(16)}-01` };
  const [body, headers] = place === "header" ? [{}, invalid] : [invalid, {}];
  expect((await session.request("POST", "/runs", { input: "Hi", ...body }, headers)).status).toBe(202);
  (await model.next()).say("Hello");
  const root = await collector.span("invoke_agent");
  expect(root.traceId).not.toBe(traceId);
  expect(root.parentSpanId).toBeUndefined();
});

test("a trace that is not sampled is not exported, and handlers pass that on", async () => {
  const lookUp = manualTool();
  const { session, model, collector } = startTraced({ tools: { lookUp } });
  await session.send("Hi", { traceparent: `00-${traceId}-${parentSpanId}-00` });
  (await model.next()).call("lookUp");
  const handler = (await lookUp.execute.next()).resolve("found");
  (await model.next()).say("Done");
  await session.quiet();
  expect(handler.call.traceparent).toMatch(RegExp(`^00-${traceId}-[\\da-f]{16}-00$`));
  expect(collector.requests.all).toEqual([]);
});

test("a page on a listed origin may send the header", async () => {
  const origin = "https://shop.example";
  const { session } = startTraced({}, {}, { worker: { origins: [origin] } });
  const asked = { origin, "access-control-request-headers": "authorization,traceparent,tracestate" };
  const { headers } = await session.request("OPTIONS", "/runs", undefined, asked);
  expect(headers.get("access-control-allow-headers")).toContain("traceparent,tracestate");
});
