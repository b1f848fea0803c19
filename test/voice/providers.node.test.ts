// What each provider does beyond the events that its adapter translates.
import { describe, expect, test } from "vitest";
import { retryAfterOf } from "../../src/voice/failures.ts";
import { until } from "../support/node.ts";
import { useVoiceWorker } from "./client.ts";
import { type GoogleConnection, type OpenAiConnection, PROVIDERS } from "./realtime.ts";

const start = useVoiceWorker();
const audio = (ms: number) => Buffer.alloc(ms * 48);

test.each(PROVIDERS)("%s is offered a tool's schema in a form that it accepts", async (provider) => {
  const inputSchema = { $ref: "#/$defs/Order", $defs: { Order: { properties: { ids: { type: "array" } } } } };
  const { upstream } = await (await start(provider, { inputSchema })).connect();
  expect(upstream.schema).toMatchObject({ type: "object", properties: { ids: { type: "array", items: {} } } });
  expect(upstream.schema).not.toHaveProperty("$ref");
});

describe("google", () => {
  test("thoughts are reasoning, and no part of the captions or the reply", async () => {
    const { session, connect } = await start("google");
    const { client, upstream } = await connect();
    const parts = [{ text: "They may be lying.", thought: true }, { text: "Well. " }];
    (upstream as GoogleConnection).send({ serverContent: { modelTurn: { parts } } }).say("Hello.");
    await client.sees("round.replied");
    client.send({ type: "end" });
    expect((await session.result("live")).rounds).toMatchObject([
      { text: "Well. Hello.", reasoning: "They may be lying." },
    ]);
    const captions = client.all("delta").flatMap(({ kind, text }) => (kind === "text" ? text : []));
    expect(captions.join("")).toBe("Well. Hello.");
  });

  const usageMetadata = { promptTokenCount: 300, thoughtsTokenCount: 7 };
  const end = { serverContent: { turnComplete: true } };
  test.each([
    ["with", [{ ...end, usageMetadata }]],
    ["before", [{ usageMetadata }, end]],
    ["after", [end, { usageMetadata }]],
  ])("an empty turn after a result is no stall, and is billed by the usage %s its end", async (_when, messages) => {
    const setup = { agent: { timeouts: { idleMs: 700 } }, live: { silenceMs: 1500 } };
    const { session, mock, connect } = await start("google", setup);
    const upstream = (await connect()).upstream as GoogleConnection;
    upstream.call("lookup").finish();
    (await mock.tool("lookup").next()).reply("found");
    await upstream.asked(1);
    for (const message of messages) upstream.send(message);
    expect(await session.result("live")).toMatchObject({
      stopReason: "completed",
      usage: { inputTokens: 400, outputTokens: 17, reasoningTokens: 7, complete: true },
    });
    expect(mock.attempts).toBe(1);
  });

  test("after goAway the turn is finished, with its calls, and the next is on a new connection", async () => {
    const { mock, connect } = await start("google");
    const { client, upstream } = await connect();
    (upstream as GoogleConnection)
      .speak("One moment.")
      .send({ goAway: { timeLeft: "50s" } })
      .call("lookup");
    (await mock.tool("lookup").next()).reply("found");
    await upstream.asked(1);
    upstream.say("Found it.");
    const second = await mock.next();
    await upstream.closed();
    expect(second.instructions).toContain("Found it.");
    expect([client.all("round.retracted"), second.typed]).toEqual([[], []]);
  });

  test("a connection that ends with goAway has not failed, and uses up none of the tries", async () => {
    const { session, mock, connect } = await start("google");
    const { client, upstream } = await connect();
    upstream.say("Hello.");
    await client.sees("round.replied");
    mock.refusesWith = 503;
    (upstream as GoogleConnection).send({ goAway: { timeLeft: "50s" } });
    expect((await session.result("live")).stopReason).toBe("error");
    expect(mock.attempts).toBe(1 + 4);
  });

  test("a provider that says goAway as each connection opens is given up", async () => {
    const { session, mock, openClient } = await start("google");
    openClient();
    for (let count = 0; count < 4; count++) ((await mock.next()) as GoogleConnection).send({ goAway: {} });
    expect((await session.result("live")).stopReason).toBe("error");
    expect(mock.attempts).toBe(4);
  });

  test("turnDetection reaches the setup, under the provider's own options", async () => {
    const turnDetection = { type: "server-vad", threshold: 0.8, silenceDurationMs: 900, prefixPaddingMs: 50 } as const;
    const providerOptions = { realtimeInputConfig: { automaticActivityDetection: { prefixPaddingMs: 20 } } };
    const { upstream } = await (await start("google", { live: { turnDetection, providerOptions } })).connect();
    expect(upstream.detection).toEqual({
      startOfSpeechSensitivity: "START_SENSITIVITY_LOW",
      silenceDurationMs: 900,
      prefixPaddingMs: 20,
    });
  });
});

describe("a rate limit", () => {
  const limited = (wait: string) =>
    `Rate limit reached on tokens per min (TPM). Please try again in ${wait}. Visit us.`;

  test.each([
    ["6s", 6000],
    ["120ms", 120],
    ["1m26.4s", 86_400],
    ["a while", undefined],
  ])("of %s is read", (wait, ms) => expect(retryAfterOf({ message: limited(wait) })).toBe(ms));

  test("is waited out on the same socket, and the reply that it refused is free", async () => {
    const { session, mock, connect } = await start("openai");
    const { client, upstream } = await connect();
    const openai = upstream as OpenAiConnection;
    const refusedAt = Date.now();
    openai.transcribe("Hello?").fail("rate_limit_exceeded", limited("400ms"));
    await upstream.asked(1);
    expect(Date.now() - refusedAt).toBeGreaterThanOrEqual(390);
    openai.send({ type: "error", error: { code: "rate_limit_exceeded", message: limited("1ms") } });
    await upstream.asked(2);
    upstream.say("Hi.");
    await client.sees("round.replied");
    client.send({ type: "end" });
    expect(await session.result("live")).toMatchObject({
      rounds: [{ heard: "Hello?", text: "Hi." }],
      usage: { inputTokens: 100, complete: true },
    });
    expect(mock.attempts).toBe(1);
  });

  test.each([
    ["that lasts too long", "2h", 1],
    ["that keeps coming", "1ms", 6],
  ])("%s ends the conversation with the provider's words", async (_name, wait, times) => {
    const { session, mock, connect } = await start("openai");
    const upstream = (await connect()).upstream as OpenAiConnection;
    for (let asks = 0; asks < times; asks++) {
      await upstream.asked(asks);
      upstream.fail("rate_limit_exceeded", limited(wait));
    }
    expect((await session.result("live")).error?.message).toBe(limited(wait));
    expect(mock.attempts).toBe(1);
  });
});

test("a failed transcription is logged by its code alone", async () => {
  const { worker, connect } = await start("openai");
  const error = { type: "transcription_error", code: "audio_unintelligible", message: "private words" };
  const upstream = (await connect()).upstream as OpenAiConnection;
  upstream.send({ type: "conversation.item.input_audio_transcription.failed", item_id: "user_1", error });
  await until(() => /"transcription.failed".*"reason":"audio_unintelligible"/.test(worker.output));
  expect(worker.output).not.toContain("private words");
});

describe.each(PROVIDERS)("with turn detection off at %s", (provider) => {
  test("a commit ends the turn, new audio interrupts, and typed text is a turn too", async () => {
    const { connect } = await start(provider, {
      live: { turnDetection: { type: "disabled", silenceDurationMs: 60_000 } },
    });
    const { client, upstream } = await connect();
    client.send({ type: "commit" });
    client.send(audio(200));
    client.send({ type: "commit" });
    await upstream.asked(1);
    expect([upstream.commits, upstream.detection]).toEqual([1, provider === "openai" ? null : { disabled: true }]);
    upstream.speak("Well");
    await client.sees("live.speech");
    client.send(audio(20));
    await client.sees("live.halt");
    client.send({ type: "text", text: "Never mind" });
    await until(() => upstream.typed.length);
    await upstream.asked(2);
  });

  test("a pause in the audio ends the turn", async () => {
    const { client, upstream } = await (await start(provider, { live: { turnDetection: null } })).connect();
    client.send(audio(100));
    await upstream.asked(1);
    expect(upstream.commits).toBe(1);
  });
});

describe("a model that cannot hold a conversation is refused by name", () => {
  test.each(["gpt-live-1", "gpt-realtime-whisper", "gpt-realtime-translate"])("%s, unasked", async (realtimeId) => {
    const { mock, openClient } = await start("openai", { realtimeId });
    const { result } = await openClient().sees("run.ended");
    expect([result.error?.message, mock.attempts]).toEqual([expect.stringContaining(realtimeId), 0]);
  });

  test("after one try, if only its provider knows", async () => {
    const { mock, openClient } = await start("google");
    mock.closesWith = [1008, "It is not supported for bidiGenerateContent."];
    const { result } = await openClient().sees("run.ended");
    expect([result.error?.message, mock.attempts]).toEqual([expect.stringMatching(/gemini-live.*not supported/), 1]);
  });
});

test("a conversation starts with the notes that no model has read, and a later turn has them once", async () => {
  const { session, mock, connect } = await start("openai", { finishOnStop: true });
  (await connect("first")).upstream.call("save");
  const save = await mock.tool("save").next();
  await session.abort();
  await session.result(await session.send("Did it save?"));
  save.reply("saved as 41");
  await session.call("first", "save", "settled completed");

  const { client, upstream } = await connect("second");
  expect(upstream.instructions).toMatch(/has finished, and returned.*saved as 41/);
  upstream.transcribe("And now?").say("It did.");
  await client.sees("round.replied");
  expect(upstream.typed).toEqual([]);
  client.send({ type: "end" });
  const { text } = await session.result(await session.send("Thanks"));
  expect(text.match(/has finished, and returned/g)).toHaveLength(1);
});
