// Providers and middleware do not always keep to the stream's types.
import type { LanguageModelV4CallOptions } from "@ai-sdk/provider";
import { expect, test } from "vitest";
import { AgentResult } from "../../src/protocol/shapes/result.ts";
import { scriptedModel } from "../../src/testing/index.ts";
import { start } from "../support/index.ts";

const cycle: Record<string, unknown> = {};
cycle.self = cycle;
const DEEP_TEXT = "[".repeat(20_000) + "]".repeat(20_000);
const ODD_VALUES = {
  nothing: undefined,
  null: null,
  NaN: NaN,
  "a huge number": Number.MAX_VALUE,
  "a bigint": 1n,
  "a cycle": cycle,
  "a deep array": JSON.parse(DEEP_TEXT),
  "deep JSON text": DEEP_TEXT,
  "an object with no prototype": Object.create(null),
  "two lines": "a\nb",
};

/** One reply, with the value in every field that is stored. */
function chunksWith(odd: unknown): object[] {
  const providerMetadata = { odd, mock: { odd } };
  const hosted = { toolCallId: "hosted", toolName: odd, providerMetadata };
  const tokens = { total: odd, cacheRead: odd, cacheWrite: odd, reasoning: odd };
  return [
    { type: "reasoning-delta", id: "r", delta: odd, providerMetadata: odd },
    { type: "text-delta", id: "t", delta: odd, providerMetadata },
    { type: "tool-input-start", id: "c", toolName: odd },
    { type: "tool-input-delta", id: "c", delta: odd },
    { type: "tool-call", toolCallId: odd, toolName: odd, input: odd, providerMetadata },
    { type: "tool-call", ...hosted, input: odd, providerExecuted: true },
    { type: "tool-result", ...hosted, result: odd },
    { type: "source", sourceType: "url", url: odd, title: odd, providerMetadata },
    { type: "source", sourceType: "document", title: odd, mediaType: odd, filename: odd },
    { type: "file", data: odd, mediaType: "image/png" },
    { type: "file", data: { type: "data", data: "AAAA" }, mediaType: odd },
    { type: "custom", kind: odd, providerMetadata },
    {
      type: "finish",
      finishReason: { unified: odd, raw: "tool_use" },
      usage: { inputTokens: tokens, outputTokens: tokens },
      providerMetadata: { openrouter: { usage: { cost: odd } } },
    },
  ];
}

test.each(Object.entries(ODD_VALUES))("a stream that holds %s leaves the session usable", async (_, odd) => {
  const { session, model } = start({});
  const run = await session.send();
  (await model.next()).send(...(chunksWith(odd) as never[]));
  (await model.next()).say("Done");
  const result = AgentResult.parse(await session.result(run));
  expect(result).toMatchObject({ stopReason: "completed", text: "Done" });

  await session.restart();
  const next = await session.send();
  (await model.next()).say("Still here");
  expect((await session.result(next)).text).toBe("Still here");
  expect(await session.result(run)).toEqual(result);
});

test("a token that came as a number is kept as text, and a signature outlives metadata that is not JSON", async () => {
  const { session, model } = start({});
  const run = await session.send();
  const providerMetadata = { mock: { signature: "signed", cycle } };
  (await model.next()).send({ type: "text-delta", id: "t", delta: 42, providerMetadata } as never).finish();
  expect((await session.result(run)).history[1]?.content).toEqual([
    { type: "text", text: "42", providerOptions: { mock: { signature: "signed" } } },
  ]);
});

test("a generation id that is no string gives way to the next one", async () => {
  const scripted = scriptedModel(["Hello"]);
  const doStream = async (options: LanguageModelV4CallOptions) => ({
    ...(await scripted.doStream(options)),
    response: { headers: { "x-generation-id": cycle as never } },
  });
  const { session } = start({ model: { ...scripted, doStream } });
  expect((await session.result(await session.send())).rounds[0]?.generationId).toBeTypeOf("string");
});
