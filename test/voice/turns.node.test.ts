import { describe, expect, test } from "vitest";
import { until } from "../support/node.ts";
import { useVoiceWorker } from "./client.ts";
import { type GoogleConnection, type OpenAiConnection, PROVIDERS } from "./realtime.ts";
import type { Setup } from "./worker.ts";

const start = useVoiceWorker();

async function openAi() {
  const started = await start("openai");
  const { client, upstream } = await started.connect();
  return { ...started, client, upstream: upstream as OpenAiConnection };
}

async function google(setup?: Partial<Setup>) {
  const started = await start("google", setup);
  const { client, upstream } = await started.connect();
  return { ...started, client, upstream: upstream as GoogleConnection };
}

describe("a reply's bounds", () => {
  test("a transcript after google's turn has ended opens no round, and goes to the next", async () => {
    const { session, client, upstream } = await google();
    upstream.say("One.").send({ serverContent: { outputTranscription: { text: "And " } } });
    upstream.say("two.").say("Three.");
    await client.sees("round.replied", ({ round }) => round === 3);
    const [run] = await session.abort();
    expect(run?.result?.rounds.map(({ text }) => text)).toEqual(["One.", "And two.", "Three."]);
    expect(run?.usage).toMatchObject({ inputTokens: 300, complete: true });
  });

  test("a new response ends one that is still open, and each keeps its own usage", async () => {
    const { session, client, upstream } = await openAi();
    upstream.speak("One").propose("lookup");
    upstream.send({ type: "response.output_audio_transcript.delta", response_id: "next", item_id: "i", delta: "Two" });
    upstream.finish();
    const usage = { input_tokens: 5, output_tokens: 1 };
    upstream.send({ type: "response.done", response: { id: "next", status: "completed", usage } });
    await client.sees("round.replied", ({ round }) => round === 2);
    const [run] = await session.abort();
    expect(run?.result?.rounds).toMatchObject([{ text: "One", finishReason: "interrupted" }, { text: "Two" }]);
    expect(run).toMatchObject({ calls: [], usage: { inputTokens: 105, complete: true } });
  });

  test("a reply that the provider cuts short says why", async () => {
    const { client, upstream } = await openAi();
    upstream.speak("One").finish("incomplete", "max_output_tokens");
    upstream.speak("Two").finish("incomplete", "content_filter");
    await client.sees("round.replied", ({ round }) => round === 2);
    expect(client.all("round.replied").map(({ finishReason }) => finishReason)).toEqual(["length", "content-filter"]);
  });

  test("google's quiet while a whole reply plays is no stall", async () => {
    const { session, mock, upstream } = await google({
      agent: { timeouts: { idleMs: 400 } },
      live: { silenceMs: 1200 },
    });
    upstream.speak("A long answer.").send({ serverContent: { generationComplete: true } });
    expect((await session.result("live")).partialMessage?.text).toBe("A long answer.");
    expect(mock.attempts).toBe(1);
  });

  test("the calls of a reply that outlasts cancelRun never start", async () => {
    const { session, mock, client, upstream } = await openAi();
    upstream.call("refund", "save").speak("One more thing");
    const save = await mock.tool("save").next();
    await client.sees("delta");
    await session.decide(await session.call("live", "refund", "awaiting_approval"), { decision: true });
    (await mock.tool("refund").next()).reply("hang up");
    await session.call("live", "refund", "completed");
    upstream.call("lookup");
    await client.sees("round.replied", ({ round }) => round === 2);
    save.reply("saved");
    const { stopReason, rounds } = await session.result("live");
    expect([stopReason, mock.tool("lookup").all]).toEqual(["cancelled", []]);
    expect(rounds[1]?.calls).toMatchObject([{ status: "not_started" }]);
  });

  test("a halt cuts the speech that was playing, and all of those queued behind it", async () => {
    const { client, upstream } = await openAi();
    upstream.say("Heard.").speak("Half heard.", 5000).finish().say("Never heard.").bargeIn();
    await client.sees("live.halt");
    client.send({ type: "played", speech: client.all("live.speech")[1]!.speech, ms: 1000 });
    await until(() => upstream.truncations.length === 2);
    expect(upstream.truncations).toEqual([
      { itemId: "item_2", ms: 1000 },
      { itemId: "item_3", ms: 0 },
    ]);
  });
});

describe("a reply is asked for", () => {
  test("for a result that was sent while the last one was about to begin", async () => {
    const { mock, upstream } = await openAi();
    upstream.call("lookup").call("save");
    (await mock.tool("lookup").next()).reply("found");
    await upstream.asked(1);
    (await mock.tool("save").next()).reply("saved");
    await until(() => upstream.outputs.length === 2);
    await upstream.say("Found it.").asked(2);
    expect(upstream.asks).toBe(2);
  });

  test("again when the provider's own reply began first", async () => {
    const { mock, upstream } = await openAi();
    upstream.call("lookup");
    (await mock.tool("lookup").next()).reply("found");
    await upstream.asked(1);
    upstream.speak("Still looking.");
    upstream.send({
      type: "error",
      error: { code: "conversation_already_has_active_response", message: "One is active." },
    });
    await upstream.finish().asked(2);
    expect(upstream.asks).toBe(2);
  });

  test("for the second of two quick messages, even after speech that never stopped", async () => {
    const { client, upstream } = await openAi();
    upstream.say("Hello.").bargeIn();
    await client.sees("live.halt");
    client.send({ type: "text", text: "One" });
    await upstream.asked(1);
    client.send({ type: "text", text: "Two" });
    await until(() => upstream.typed.length === 2);
    await upstream.say("About one.").asked(2);
    expect(upstream.asks).toBe(2);
  });

  test("when a client that dropped in mid-speech comes back", async () => {
    const { mock, openClient, upstream } = await openAi();
    upstream.call("lookup").bargeIn();
    (await mock.tool("lookup").next()).reply("found");
    await until(() => upstream.outputs.length);
    expect(upstream.asks).toBe(0);
    openClient();
    await upstream.asked(1);
  });
});

describe("what the user says", () => {
  test("is bounded in each round: typed text is refused, and a transcript is cut", async () => {
    const { client, upstream } = await openAi();
    for (const letter of "ab") client.send({ type: "text", text: letter.repeat(10_000) });
    expect((await client.sees("error")).error.code).toBe("too_large");
    upstream.transcribe("c".repeat(10_000)).transcribe("More.").say("Enough.");
    await client.sees("round.replied");
    expect(client.all("run.heard").map(({ text }) => text.length)).toEqual([10_000, 16_000]);

    for (let count = 0; count <= 20; count++) client.send({ type: "text", text: "d" });
    await client.sees("error", ({ error }) => error.code === "rate_limited");
    await until(() => upstream.typed.length >= 21);
    expect(upstream.typed.join("")).toBe("a".repeat(10_000) + "d".repeat(20));
  });

  test("counts towards the next round's bound if it is typed over a reply", async () => {
    const { client, upstream } = await openAi();
    client.send({ type: "text", text: "a".repeat(10_000) });
    await upstream.asked(1);
    upstream.speak("Well");
    await client.sees("delta");
    client.send({ type: "text", text: "b".repeat(10_000) });
    expect((await client.sees("run.heard", ({ round }) => round === 2)).text).toHaveLength(10_000);
  });

  test.each(PROVIDERS)("is transcribed by %s when inputAudioTranscription is undefined", async (provider) => {
    const { upstream } = await (await start(provider)).connect();
    expect(upstream.transcribes).toBe(true);
  });

  test("reaches the provider no faster than it could be spoken", async () => {
    const { client, upstream } = await openAi();
    for (let count = 0; count < 8; count++) client.send(Buffer.alloc(240_000));
    client.send({ type: "text", text: "Done" });
    await upstream.asked(1);
    expect((await client.sees("error")).error.code).toBe("rate_limited");
    expect(upstream.audioBytes).toBe(480_000);
  });

  test("has an incomplete charge when its transcription is billed by length", async () => {
    const { session, client, upstream } = await openAi();
    upstream.transcribeLater("Hello?")({ type: "duration", seconds: 3 });
    expect((await client.sees("usage.recorded")).model).toBe("gpt-realtime-whisper");
    expect((await session.getRun("live")).usage.complete).toBe(false);
  });

  test("is in useChat's history, turn by turn", async () => {
    const { worker, session, client, upstream } = await openAi();
    upstream.say("Welcome.").transcribe("Hi.").say("Hello.").transcribe("Bye.").speak("Good");
    await client.sees("delta", ({ text }) => text === "Good");
    await session.abort();
    const response = await fetch(`${worker.origin}${session.path}/chat`, {
      headers: { authorization: `Bearer ${session.credential}` },
    });
    const { messages } = (await response.json()) as { messages: { id: string; role: string; parts: object[] }[] };
    expect(messages.map(({ role, parts }) => [role, parts.at(-1)])).toMatchObject([
      ["assistant", { text: "Welcome." }],
      ["user", { text: "Hi." }],
      ["assistant", { text: "Hello." }],
      ["user", { text: "Bye." }],
      ["assistant", { text: "Good" }],
    ]);
    expect(new Set(messages.map(({ id }) => id)).size).toBe(5);
  });
});

test("only its own caller can rejoin a conversation, and hangs up without the stop scope", async () => {
  const { session, openClient } = await start("openai");
  const as = (subject: string) => session.withToken({ subject, scopes: ["read", "send"] });
  const first = openClient("live", await as("ada"));
  await first.sees("live.ready");
  const other = openClient("live", await as("bob"));
  expect([(await other.sees("error")).error.code, await other.closed()]).toEqual(["forbidden", 4409]);
  expect(first.closeCode).toBeUndefined();

  const back = openClient("live", await as("ada"));
  await back.sees("live.ready");
  back.send({ type: "end" });
  expect((await session.result("live")).stopReason).toBe("completed");
});
