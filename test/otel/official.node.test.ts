// What is sent over real HTTP, held against OpenTelemetry's own packages.
import { text } from "node:stream/consumers";
import { defaultTextMapGetter, ROOT_CONTEXT, SpanKind, trace } from "@opentelemetry/api";
import { parseTraceParent, W3CTraceContextPropagator } from "@opentelemetry/core";
import { JsonTraceSerializer } from "@opentelemetry/otlp-transformer";
import { resourceFromAttributes } from "@opentelemetry/resources";
import * as conventions from "@opentelemetry/semantic-conventions/incubating";
import { expect, onTestFinished, test } from "vitest";
import { hash } from "../../src/otel/ids.ts";
import { validTraceparent } from "../../src/protocol/traceparent.ts";
import { bundle, serve, startWorker, until } from "../support/node.ts";
import { outline, type ReceivedSpan, spansIn } from "./received.ts";

const IDS = "4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7";
const [TRACE_ID, PARENT_ID] = IDS.split("-") as [string, string];

type SdkSpan = Parameters<typeof JsonTraceSerializer.serializeRequest>[0][number];

/** What the official exporter would send for these spans. */
function officialRequest(spans: ReceivedSpan[]) {
  const resource = resourceFromAttributes({ [conventions.ATTR_SERVICE_NAME]: "shop" });
  const time = (nanos: string): [number, number] => [Number(nanos.slice(0, -9)), Number(nanos.slice(-9))];
  const sdkSpans = spans.map(({ traceId, spanId, parentSpanId, ...span }): SdkSpan => ({
    name: span.name,
    kind: span.name.startsWith("chat") ? SpanKind.CLIENT : SpanKind.INTERNAL,
    spanContext: () => ({ traceId, spanId, traceFlags: 1 }),
    parentSpanContext: parentSpanId
      ? { traceId, spanId: parentSpanId, traceFlags: 1, isRemote: parentSpanId === PARENT_ID }
      : undefined,
    startTime: time(span.startTimeUnixNano),
    endTime: time(span.endTimeUnixNano),
    duration: [0, 0],
    ended: true,
    status: { code: 0, ...span.status },
    attributes: span.attributes,
    events: span.events?.map(({ name, timeUnixNano }) => ({ name, time: time(timeUnixNano) })) ?? [],
    links: span.links?.map((link) => ({ context: { ...link, traceFlags: 1 } })) ?? [],
    resource,
    instrumentationScope: { name: "belay-agents" },
    droppedAttributesCount: 0,
    droppedEventsCount: 0,
    droppedLinksCount: 0,
  }));
  return new TextDecoder().decode(JsonTraceSerializer.serializeRequest(sdkSpans));
}

test("a trace that spans a real kill is sent as the official exporter would send it", async () => {
  const requests: { body: string; headers: object }[] = [];
  let passedOn = {};
  let isUp = false;
  const { origin, close } = await serve(async (request, response) => {
    const body = await text(request);
    if (request.url === "/refund") passedOn = request.headers;
    else requests.push({ body, headers: request.headers });
    if (isUp) response.end("{}");
  });
  onTestFinished(close);
  const worker = await startWorker({ entry: "test/otel/worker.ts", bindings: { ORIGIN: origin } });
  onTestFinished(() => worker.dispose());
  const session = worker.session();

  await session.request("POST", "/runs", { input: "Refund me", runId: "r" }, { traceparent: `00-${IDS}-01` });
  const call = await session.call("r", "refund", "awaiting_approval");
  await session.result("r");
  await until(() => requests.length);
  await worker.restart();
  const unanswered = requests.splice(0).flatMap(({ body }) => spansIn(body));
  isUp = true;
  await session.decide(call, { decision: true });
  const received = () => requests.flatMap(({ body }) => spansIn(body));
  await until(() => received().some((span) => span.links));

  const spans = received().filter((span) => span.traceId === TRACE_ID);
  expect(spans).toEqual(expect.arrayContaining(unanswered));
  expect(outline(spans, PARENT_ID).slice(0, 5)).toEqual([
    "invoke_agent agent",
    "  chat scripted",
    "  execute_tool missing",
    "  chat scripted",
    "  execute_tool refund",
  ]);
  for (const { body, headers } of requests) {
    expect(headers).toMatchObject({ "content-type": "application/json", authorization: "Bearer SECRET" });
    // JavaScript's exporter cannot tell a whole double from an integer.
    expect(JSON.parse(body.replaceAll(/"doubleValue"(?=:\d+})/g, '"intValue"'))).toEqual(
      JSON.parse(officialRequest(spansIn(body))),
    );
  }
  const known = new Set<unknown>(Object.values(conventions));
  const names = received().flatMap((span) => Object.keys(span.attributes));
  expect(names.filter((name) => !name.startsWith("belay.") && !known.has(name))).toEqual([]);

  const context = new W3CTraceContextPropagator().extract(ROOT_CONTEXT, passedOn, defaultTextMapGetter);
  const { spanId } = spans.find((span) => span.name === "execute_tool refund")!;
  expect(trace.getSpanContext(context)).toMatchObject({ traceId: TRACE_ID, spanId, traceFlags: 1 });
  expect(worker.output).not.toContain("SECRET");
});

test.each([
  `00-${IDS}-01`,
  `00-${IDS}-00`,
  `00-${IDS}-ff`,
  ` 00-${IDS}-01 `,
  `cc-${IDS}-01-more`,
  `cc-${IDS}-01.more`,
  `00-${IDS}-01-more`,
  `ff-${IDS}-01`,
  `00-${IDS.toUpperCase()}-01`,
  `00-${"0".repeat(32)}-${PARENT_ID}-01`,
  `00-${TRACE_ID}-${"0".repeat(16)}-01`,
  `00-${IDS}-1`,
  `00-${IDS}-01, 00-${IDS}-01`,
  "",
])("the traceparent %j is read as the official propagator reads it", (header) => {
  const official = parseTraceParent(header);
  expect(validTraceparent(header)).toBe(
    official ? `00-${official.traceId}-${official.spanId}-0${official.traceFlags & 0b11}` : undefined,
  );
});

test("every digit of an id is evenly spread, even over keys that hardly differ", () => {
  const ids = Array.from({ length: 8000 }, (_, seq) => hash(`trace/session/${seq}`));
  expect(new Set(ids.map((id) => id.slice(16))).size).toBe(ids.length);
  for (let place = 0; place < 32; place++) {
    const counts = Object.values(Object.groupBy(ids, (id) => id[place]!)).map((group) => group!.length);
    expect(Math.min(...counts)).toBeGreaterThan(400);
    expect(Math.max(...counts)).toBeLessThan(600);
  }
});

test("an agent with no tracing does not bundle the exporter", async () => {
  expect((await bundle("src/index.ts")).includes("resourceSpans")).toBe(false);
  expect((await bundle("test/otel/worker.ts")).includes("resourceSpans")).toBe(true);
});
