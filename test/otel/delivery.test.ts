import { expect, onTestFinished, test, vi } from "vitest";
import { defineAgent } from "belay-agents";
import { otlp } from "belay-agents/otel";
import type { OtlpOptions } from "../../src/otel/options.ts";
import { manualTool, start, until } from "../support/index.ts";
import { Collector, COLLECTOR_URL, startTraced } from "./collector.ts";
import { outline } from "./received.ts";

const HOUR_MS = 3_600_000;
const headers = { authorization: "Bearer SECRET" };
const accept = () => Response.json({});
/** Asks for so long a wait that nothing is tried again until the test moves the clock. */
const busy = () => new Response("SECRET", { status: 503, headers: { "retry-after": "600" } });

function watchLog() {
  const warn = vi.spyOn(console, "warn").mockImplementation(() => {});
  onTestFinished(() => warn.mockRestore());
  const lines = () => warn.mock.calls.map(([line]) => JSON.parse(line));
  return { lines, sees: (name: string) => until(() => lines().find((line) => line.belay === name), name) };
}

/** A run whose factory throws has just one span. */
function startWithOneSpan() {
  return startTraced(() => Promise.reject(new Error("No")), { headers });
}

test.each([429, 502, 503, 504, "a lost connection"])("after %s, the same spans are sent again", async (status) => {
  const log = watchLog();
  const { session, collector } = startWithOneSpan();
  collector.answer = () => {
    collector.answer = accept;
    if (typeof status === "string") throw new Error("SECRET");
    return new Response("SECRET", { status });
  };
  await session.send();
  await log.sees("trace.failed");
  await session.passTime(1000);
  await collector.span("invoke_agent");
  expect((await collector.requests.next()).body).toBe((await collector.requests.next()).body);
  expect(JSON.stringify(log.lines())).not.toContain("SECRET");
});

test.each([307, 400, 401, 408, 413, 500])("after %i, the spans are dropped", async (status) => {
  const log = watchLog();
  const { session, collector } = startWithOneSpan();
  collector.answer = () => new Response("SECRET", { status });
  await session.send();
  expect(await log.sees("trace.rejected")).toEqual({
    belay: "trace.rejected",
    sessionId: session.id,
    spans: 1,
    status,
  });
  await session.quiet();
  expect(collector.requests.all).toHaveLength(1);
});

test.each([
  ["a partial success", '{"partialSuccess":{"rejectedSpans":"1","errorMessage":"SECRET"}}', [1]],
  ["an empty body", "", []],
])("%s is not retried", async (_name, body, rejected) => {
  const log = watchLog();
  const { session, collector } = startWithOneSpan();
  collector.answer = () => new Response(body);
  await session.send();
  await session.quiet();
  expect(collector.requests.all).toHaveLength(1);
  expect(log.lines().flatMap((line) => line.spans ?? [])).toEqual(rejected);
  expect(JSON.stringify(log.lines())).not.toContain("SECRET");
});

test.each([
  ["seconds", () => "600", 600_000],
  ["a date", () => new Date(Date.now() + 600_000).toUTCString(), 600_000],
  ["a year, which counts as an hour", () => "31536000", HOUR_MS],
])("Retry-After may be %s", async (_name, retryAfter, ms) => {
  const { session, collector } = startWithOneSpan();
  collector.answer = () => new Response(null, { status: 429, headers: { "retry-after": retryAfter() } });
  const sentAt = Date.now();
  await session.send();
  const alarm = await until(async () => (await session.alarm())! > Date.now() + 60_000 && session.alarm());
  expect(alarm).toBeGreaterThanOrEqual(sentAt + ms - 1000);
  expect(alarm).toBeLessThanOrEqual(Date.now() + ms);
  collector.answer = accept;
  await session.passTime(ms);
  await collector.span("invoke_agent");
  expect(collector.requests.all).toHaveLength(2);
});

test("a collector that stays down is tried less and less, and its spans are given up after an hour", async () => {
  const log = watchLog();
  const { session, collector } = startWithOneSpan();
  collector.answer = () => new Response(null, { status: 503 });
  const sentAt = Date.now();
  await session.send();
  const nextAt = async () =>
    JSON.parse((await session.inside(({ storage }) => storage.kv.get<string>("head")))!).outbox.traces?.retry.nextAt;
  await log.sees("trace.failed");
  await until(async () => {
    const at = await nextAt();
    if (at > Date.now()) await session.passTime(at - Date.now());
    return at === undefined;
  });
  expect(await log.sees("trace.skipped")).toMatchObject({ spans: 1 });
  expect(Date.now() - sentAt).toBeGreaterThanOrEqual(HOUR_MS);
  expect(collector.requests.all.length).toBeGreaterThan(15);
  expect(collector.requests.all.length).toBeLessThan(35);
});

test("a collector that does not answer holds up no run", async () => {
  const { session, model, collector } = startTraced({ tools: { lookUp: manualTool({ execute: () => "found" }) } });
  collector.answer = () => new Promise(() => {});
  const run = await session.send();
  (await model.next()).call("lookUp");
  (await model.next()).say("Done");
  expect((await session.result(run)).text).toBe("Done");
  expect(collector.requests.all).toHaveLength(1);

  collector.answer = accept;
  await session.restart();
  await session.getSession();
  await collector.span("invoke_agent");
  expect(collector.spans).toHaveLength(4);
});

test.each([
  ["spans", 0, 5],
  ["bytes", 15_000, 1],
])("a backlog goes in batches with a bound on their %s", async (_name, chars, rounds) => {
  const lookUp = manualTool({ execute: () => "x".repeat(chars) });
  const { session, model, collector } = startTraced({ tools: { lookUp } }, { captureContent: chars > 0 });
  collector.answer = busy;
  const run = await session.send();
  for (let round = 0; round < rounds; round++) (await model.next()).call(...Array<string>(128).fill("lookUp"));
  (await model.next()).say("Done");
  await session.result(run);
  collector.answer = accept;
  await session.passTime(600_000);
  await collector.span("invoke_agent");
  expect(collector.spans).toHaveLength(rounds * 129 + 2);
  expect(collector.requests.all.length).toBeGreaterThan(2);
  for (const { spans, body } of collector.requests.all) {
    expect(spans.length).toBeLessThanOrEqual(512);
    expect(body.length).toBeLessThan(600_000);
  }
});

test("an erasure does not wait for the collector, which later gets the trace without its content", async () => {
  const log = watchLog();
  const slow = manualTool({
    execute: (_input, { signal }) => new Promise((_, reject) => signal.addEventListener("abort", reject)),
  });
  const { session, model, collector } = startTraced({ tools: { slow } }, { captureContent: true });
  collector.answer = busy;
  const run = await session.send("SECRET ".repeat(50));
  (await model.next()).text("SECRET").call(["slow", { note: "SECRET" }]);
  await session.call(run, "slow", "running");
  await log.sees("trace.failed");
  await session.destroy();
  expect(await session.stored()).not.toContain("SECRET");

  await session.restart();
  collector.answer = accept;
  await session.passTime(600_000);
  await collector.span("invoke_agent");
  expect(outline(collector.spans)).toEqual(["invoke_agent agent", "  chat mock", "  execute_tool slow"]);
  expect(JSON.stringify(collector.spans)).not.toContain("SECRET");
  await session.quiet();
  expect(await session.stored()).not.toContain(run.id);
});

test.each<[string, () => unknown]>([
  ["url: Expected", () => ({ headers })],
  ["url: Expected", () => ({ url: "https://user:SECRET@127.0.0.1/" })],
  ["headers: Expected", () => ({ url: COLLECTOR_URL, headers: { key: "SECRET\nvalue" } })],
  ["headers: Expected", () => ({ url: COLLECTOR_URL, headers: { key: undefined } })],
  ['Did you mean "headers"', () => ({ url: COLLECTOR_URL, header: headers })],
  ["threw", () => JSON.parse("SECRET")],
])(
  "a mistake in the options is logged with %s, and a deploy that mends it saves the spans",
  async (problem, broken) => {
    const [log, collector] = [watchLog(), new Collector()];
    let configure = broken;
    const { session, model } = start({}, { tracing: otlp(() => configure() as OtlpOptions) });
    const run = await session.send();
    (await model.next()).say("Hello");
    expect((await session.result(run)).text).toBe("Hello");
    expect((await log.sees("trace.misconfigured")).problem).toContain(problem);
    expect(JSON.stringify(log.lines())).not.toContain("SECRET");

    configure = () => ({ url: COLLECTOR_URL });
    await session.restart();
    await session.passTime(60_000);
    await collector.span("invoke_agent");
  },
);

test("a deploy that turns tracing off drops the spans that wait", async () => {
  const [log, collector] = [watchLog(), new Collector()];
  let options: OtlpOptions | undefined = { url: COLLECTOR_URL };
  const { session } = start(() => Promise.reject(new Error("No")), { tracing: otlp(() => options) });
  collector.answer = busy;
  await session.send();
  await log.sees("trace.failed");
  options = undefined;
  await session.restart();
  await session.passTime(600_000);
  await session.send();
  await session.quiet();
  expect(collector.requests.all).toHaveLength(1);
});

test("a tracing setting that otlp() did not make is refused", () => {
  const factory = () => Promise.reject(new Error("Unused"));
  expect(() => defineAgent(factory, { tracing: { url: COLLECTOR_URL } as never })).toThrow(
    "tracing: Expected what otlp()",
  );
  expect(() => otlp({ url: COLLECTOR_URL } as never)).toThrow("otlp: Expected a function");
});
