import { text } from "node:stream/consumers";
import { afterAll, beforeAll, expect, test } from "vitest";
import { outline, type ReceivedSpan, spansIn } from "../otel/received.ts";
import { serve, until } from "../support/node.ts";
import { useVoiceWorker } from "./client.ts";
import type { OpenAiConnection } from "./realtime.ts";

const received: ReceivedSpan[] = [];
let collector: Awaited<ReturnType<typeof serve>>;
beforeAll(async () => {
  collector = await serve((request, response) => {
    void text(request).then((body) => {
      received.push(...spansIn(body));
      return response.end("{}");
    });
  });
});
afterAll(() => collector.close());
const start = useVoiceWorker(() => ({ OTLP_URL: collector.origin }));

async function converse() {
  const { session, mock, connect } = await start("openai");
  const { client, upstream } = await connect();
  const ownSpans = () => received.filter(({ attributes }) => attributes["gen_ai.conversation.id"] === session.id);
  const trace = async () => {
    await until(() => ownSpans().some(({ name }) => name.startsWith("invoke_agent")));
    return ownSpans();
  };
  return { session, mock, client, openai: upstream as OpenAiConnection, trace };
}

const endings = (spans: ReceivedSpan[]) =>
  spans
    .filter(({ name }) => name.startsWith("chat"))
    .map(({ attributes }) => [attributes["belay.request.status"], attributes["error.type"]]);

test("a conversation is one trace, whose requests add up to its usage", async () => {
  const { session, mock, client, openai, trace } = await converse();
  openai.transcribeLater("Where is it?")({ type: "tokens", input_tokens: 30, output_tokens: 4 });
  openai.call("lookup");
  (await mock.tool("lookup").next()).reply("On its way");
  await openai.asked(1);
  openai.speak("It is on").bargeIn();
  await until(() => client.all("usage.recorded").length === 4);
  client.send({ type: "end" });

  const spans = await trace();
  expect(outline(spans)).toEqual([
    "invoke_agent agent",
    "  chat gpt-realtime-whisper",
    "  chat gpt-realtime-2.1",
    "  execute_tool lookup",
    "  chat gpt-realtime-2.1",
    "    settle_usage gpt-realtime-2.1",
  ]);
  expect(endings(spans)).toEqual([
    ["completed", undefined],
    ["completed", undefined],
    ["cancelled", undefined],
  ]);
  const tokens = spans.map(({ attributes }) => attributes["gen_ai.usage.input_tokens"] ?? 0);
  expect(tokens).toEqual([30, 100, 0, 0, 100, 230]);
  expect((await session.result("live")).usage.inputTokens).toBe(230);
});

test("a reply that fails is an error, whether or not the conversation goes on", async () => {
  const { mock, openai, trace } = await converse();
  openai.transcribe("Hello?").fail("rate_limit_exceeded", "Please try again in 1ms.");
  await openai.asked(1);
  openai.speak("Hel").socket.close();
  ((await mock.next()) as OpenAiConnection).speak("Hel").fail("insufficient_quota", "No credit is left.");
  expect(endings(await trace())).toEqual([
    ["failed", "transient"],
    ["failed", "interrupted"],
    ["failed", "interrupted"],
  ]);
});
