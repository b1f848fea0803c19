// Lists and results as real servers send them.
import { describe, expect, test } from "vitest";
import type { Call } from "../../../src/protocol/shapes/call.ts";
import { optionsFor } from "../../../src/tools/mcp/options.ts";
import { structuredText } from "../../../src/tools/mcp/structured.ts";
import { until } from "../../support/node.ts";
import { answer, calling, mcpFixture, outcome } from "./support/fixture.ts";
import { says, shopServer } from "./support/shop.ts";
import { status } from "./support/wire.ts";

const { connect, wireTo, worker } = mcpFixture();
const hello: [string, unknown] = ["shop__reply", { with: says("Hello") }];

function logged(sessionId: string, pattern: string) {
  return until(
    () => new RegExp(`"source.failed","sessionId":"${sessionId}".*${pattern}`).test(worker().output),
    pattern,
  );
}

describe.concurrent.for(["2025-11-25", "2026-07-28"])("in %s", (revision) => {
  async function shopWith() {
    const shop = shopServer({ withTasks: false });
    const { session, wire } = await connect(shop);
    if (revision === "2025-11-25") wire.meddle("server/discover", status(400), Infinity);
    return { shop, session, wire };
  }

  test("an odd tool is mended or left out, and costs no other", async () => {
    const { session, wire } = await shopWith();
    const odd = [
      { name: "a", inputSchema: { properties: { any: true, more: {} }, required: null } },
      { name: "b", inputSchema: { type: "object" }, outputSchema: { description: "anything" } },
      { name: "c", description: null, annotations: { readOnlyHint: "yes" }, icons: 1 },
      { name: "d", inputSchema: { type: "string" } },
      { inputSchema: { type: "object" } },
      null,
    ];
    wire.rewrite("tools/list", (text) => text.replace('"tools":[', `"tools":${JSON.stringify(odd).slice(0, -1)},`));
    const { names } = await outcome(session, calling(session));
    expect(names.slice(0, 4)).toEqual(["shop__a", "shop__b", "shop__c", "shop__export"]);
    await logged(session.id, '"reason":"invalid_tool"');
  });

  test("a tool that a call adds is offered in the next request, with no word from the server", async () => {
    const { shop, session, wire } = await shopWith();
    await outcome(session, calling(session));
    shop.extraTools.push("new");
    expect((await outcome(session, calling(session, hello))).names).toContain("shop__new");
    wire.meddle("tools/list", status(500));
    expect((await outcome(session, calling(session, hello))).names).toContain("shop__new");
  });
});

test.concurrent.for([
  ["server/discover", 401, "unauthorized"],
  ["tools/list", 401, "unauthorized"],
  ["tools/list", 502, "http"],
] as const)("a %s that gets %i is logged with the reason and status", async ([method, code, reason]) => {
  const { session, wire } = await connect(shopServer());
  for (const each of [method, "initialize"]) wire.meddle(each, status(code), Infinity);
  expect((await outcome(session, calling(session))).names).toEqual([]);
  await logged(session.id, `"reason":"${reason}","status":${code}`);
});

test.concurrent("a call that is sent again with its answers may outlast stepMs", async () => {
  const wire = await wireTo(shopServer());
  const session = worker().session();
  const sources = [{ id: "shop", url: wire.url, defaults: { needsApproval: false } }];
  await session.setContext({ sources, agent: { timeouts: { stepMs: 1500 } } });
  const run = await calling(session, ["shop__ship", { order: 7 }]);
  const asks = (words: string) =>
    session.call(run, "shop__ship", (call) => JSON.stringify(call.question)?.includes(words));
  await answer(session, await asks("Where to?"), "Oslo");
  const release = wire.holdAnswer("tools/call");
  await answer(session, await asks("By what?"), "sea");
  await wire.sees("tools/call", 2);

  // A second source that hangs serves as a timer: it began later, so its timeout shows that `stepMs` has passed.
  const timer = await connect(shopServer(), { listTimeoutMs: 1700 });
  timer.wire.holdAnswer("server/discover");
  await outcome(timer.session, calling(timer.session));
  release();
  expect((await outcome(session, run)).call.status).toBe("completed");
  session.disconnect();
});

test.concurrent("calls that are sent again free their slots once their answers stream", async () => {
  const { session, wire } = await connect(shopServer());
  const orders = [1, 2, 3, 4, 5, 6, 7];
  const run = await calling(session, ...orders.map((order): [string, unknown] => ["shop__ship", { order }]));
  await wire.sees("tools/call", orders.length);
  const headers = { "content-type": "text/event-stream" };
  wire.meddle("tools/call", () => new Response(new ReadableStream(), { headers }), Infinity);
  for (const order of orders) {
    for (const words of ["Where to?", "By what?"]) {
      const asks = ({ input, question }: Call) => JSON.stringify([input, question]).match(`"order":${order}.*${words}`);
      await answer(session, await session.call(run, "shop__ship", asks), "any");
    }
  }
  await wire.sees("tools/call", 2 * orders.length);
  expect(wire.sent("tools/call").filter(({ dropped }) => dropped)).toEqual([]);
  await session.abort();
});

const LONG = "kettle ".repeat(20);
const picture = { type: "image", mimeType: "image/png", data: "A".repeat(200) } as const;
test.for([
  ["the same JSON", says('{ "a": 1 }').content, { a: 1 }, undefined],
  ["wrapped text", says("kettle").content, { content: "kettle" }, undefined],
  ["a wrapped list", [...says("1").content, ...says("two").content], { result: [1, "two"] }, undefined],
  ["a wrapped image", [picture], { content: [picture] }, undefined],
  ["an image's data with more", [picture], { png: picture.data, width: 3 }, '{"png":"[as above]","width":3}'],
  ["a part of the text with more", says(`File:\n${LONG}`).content, { LONG, n: 1 }, '{"LONG":"[as above]","n":1}'],
  ["data that the text only sums up", says("1 found").content, { ids: [1] }, '{"ids":[1]}'],
  ["an empty list", says("Done").content, { ids: [] }, '{"ids":[]}'],
  ["all that there is", [], { a: 1 }, '{"a":1}'],
] as const)("structured content that is %s", ([, content, structured, shown]) => {
  expect(structuredText([...content], structured)).toBe(shown);
});

test.for([
  [{}, false],
  [{ trustAnnotations: true }, true],
  [{ trustAnnotations: true, defaults: { idempotent: false } }, false],
  [{ trustAnnotations: true, overrides: { find: { readOnly: false } } }, false],
] as const)("with %j, a tool with readOnlyHint has readOnly: %s", ([source, readOnly]) => {
  const tool = { name: "find", inputSchema: { type: "object" }, annotations: { readOnlyHint: true } } as const;
  expect(optionsFor(tool, { id: "shop", url: "", ...source }).readOnly).toBe(readOnly);
});
