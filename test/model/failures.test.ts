// Retries and stall clocks, apart from any one provider.
import { APICallError, JSONParseError } from "@ai-sdk/provider";
import { describe, expect, test } from "vitest";
import { failureOf } from "../../src/model/failure.ts";
import { manualTool, start, until } from "../support/index.ts";

const refusal = (statusCode: number, message: string, more = {}) =>
  new APICallError({ url: "", requestBodyValues: {}, statusCode, message, ...more });

test.each([
  ["too_long", refusal(413, "Payload too large")],
  ["too_long", refusal(400, "This model's maximum prompt length is 131072 but the request contains 537812 tokens")],
  ["too_long", refusal(400, "input length and `max_tokens` exceed context limit")],
  ["too_long", { message: "Too much", code: "context_length_exceeded" }],
  ["too_long", refusal(429, "Limit 30000, Requested 31538. The input or output tokens must be reduced")],
  ["transient", refusal(429, "Request too large for this minute's tokens")],
  ["transient", new JSONParseError({ text: '{"content":"the context window', cause: undefined })],
  ["transient", { message: "Upstream failed", code: "502" }],
  ["transient", "gone"],
  ["invalid", refusal(400, "The maximum number of tools is 128")],
  ["invalid", refusal(404, "No endpoints found that support image input")],
  ["invalid", refusal(500, "image input is not supported")],
  ["invalid", { message: "Bad schema", type: "invalid_request_error" }],
  ["fatal", refusal(402, "Add credits to use this context length")],
])("an error is %s: %o", (kind, error) => {
  expect(failureOf(error, true).kind).toBe(kind);
});

test.each([
  [1500, { responseHeaders: { "retry-after-ms": "1500", "retry-after": "2" } }],
  [2000, { responseHeaders: { "retry-after": "2" } }],
  [7500, { responseBody: '{"error":{"details":[{"retryDelay": "7.5s"}]}}' }],
  [undefined, { responseHeaders: { "retry-after": "soon" } }],
  [undefined, { responseHeaders: { "retry-after": "-5" } }],
])("the wait is %s ms for %j", (wait, more) => {
  expect(failureOf(refusal(429, "Slow down", more), false).retryAfterMs).toBe(wait);
});

describe("the wait between tries", () => {
  test("may be given as a date, and survives a restart", async () => {
    const { session, model } = start();
    const reader = await session.socket();
    const run = await session.send();
    (await model.next()).refuse(429, "Slow down", { "retry-after": new Date(Date.now() + 120_000).toUTCString() });
    await reader.sees("usage.recorded");
    await session.restart();
    await session.passTime(60_000);
    await session.getSession();
    expect(model.requests).toHaveLength(1);
    await session.passTime(60_000);
    (await model.next()).say("At last");
    expect((await session.result(run)).text).toBe("At last");
  });

  test("is ended by a stop, with nothing left of the retracted text", async () => {
    const { session, model } = start();
    const reader = await session.socket();
    await session.send();
    (await model.next())
      .text("Retracted")
      .break(refusal(429, "Slow down", { responseHeaders: { "retry-after": "60" } }));
    await reader.sees("round.retracted");
    expect((await session.abort())[0]?.result).not.toHaveProperty("partialMessage");
    await session.quiet();
    expect(model.requests).toHaveLength(1);
  });
});

describe("the stall clock", () => {
  test("waits firstChunkMs for content, whatever else comes first", async () => {
    const { session, model } = start({ timeouts: { firstChunkMs: 30 } });
    const run = await session.send();
    for (let tries = 0; tries < 3; tries++) {
      await (await model.next()).begin().closed();
      await session.passTime(2000);
    }
    expect((await session.result(run)).error?.message).toBe("The model sent nothing for 30 ms.");
  });

  test("does not run idleMs before the first content, or while a tool works", async () => {
    const work = manualTool();
    const { session, model } = start({ tools: { work }, timeouts: { idleMs: 200 } });
    const outlast = async () => {
      const later = Date.now() + 250;
      await until(() => Date.now() > later);
    };
    const run = await session.send();
    const reply = (await model.next()).begin();
    await outlast();
    reply.call("work");
    const handler = await work.execute.next();
    await outlast();
    handler.resolve("done");
    (await model.next()).say("Done");
    expect(await session.result(run)).toMatchObject({ text: "Done", usage: { complete: true } });
  });
});
