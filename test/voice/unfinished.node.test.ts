// What is still on its way when a connection or a conversation ends: typed text, and requests that were not announced.
import { describe, expect, test } from "vitest";
import { until } from "../support/node.ts";
import { useVoiceWorker } from "./client.ts";
import { type OpenAiConnection, PROVIDERS } from "./realtime.ts";

const start = useVoiceWorker();

describe("onInput screens typed text", () => {
  test("which is stored in order, and neither stored nor sent if it is refused or the hook fails", async () => {
    const { mock, connect } = await start("openai", { screens: true });
    const { client, upstream } = await connect();
    const typed = async (text: string) => {
      client.send({ type: "text", text });
      const asked = await mock.tool("screen").next();
      expect(asked.body).toMatchObject({ input: text, caller: { id: expect.any(String) } });
      return asked;
    };
    const first = await typed("My card is 4242.");
    (await typed("Rude.")).reply({ refuse: "Be kind." });
    await client.sees("error");
    (await typed("Unchecked.")).fail("down");
    await client.sees("error", ({ error }) => error.code === "unavailable");
    (await typed("A picture.")).reply({ input: [{ type: "image", image: "AAAA" }] });
    (await typed("Thanks.")).reply();
    first.reply({ input: [{ type: "text", text: "My card is hidden." }] });

    await until(() => upstream.typed.length === 2);
    expect(upstream.typed).toEqual(["My card is hidden.", "Thanks."]);
    client.send({ type: "end" });
    expect((await client.sees("run.ended")).result.heard).toBe("My card is hidden.\nThanks.");
    expect(client.all("error").map(({ error }) => error)).toMatchObject([
      { code: "refused", message: "Be kind." },
      { code: "unavailable" },
      { code: "unavailable" },
    ]);
  });

  test("and hanging up does not wait for it, nor does the text reach the next conversation", async () => {
    const { mock, connect } = await start("openai", { screens: true });
    const { client } = await connect("first");
    client.send({ type: "text", text: "Late." });
    const late = await mock.tool("screen").next();
    client.send({ type: "end" });
    expect((await client.sees("run.ended")).result.heard).toBeUndefined();

    const next = await connect("second");
    late.reply();
    next.client.send({ type: "text", text: "Hello." });
    (await mock.tool("screen").next()).reply();
    await next.upstream.asked(1);
    expect([next.upstream.typed, (await next.client.sees("run.heard")).text]).toEqual([["Hello."], "Hello."]);
  });
});

describe("text that is typed while the provider is not connected", () => {
  async function typeWhileConnecting(instructions?: string) {
    const started = await start("openai", instructions ? { agent: { instructions } } : {});
    const { mock, connect } = started;
    const { client, upstream } = await connect();
    const opened = Promise.withResolvers<number | void>();
    mock.opensAfter = opened.promise;
    upstream.socket.terminate();
    await until(() => mock.attempts === 2);
    client.send({ type: "text", text: "Order 7." });
    return { ...started, client, open: opened.resolve };
  }

  test("is kept if the conversation ends first", async () => {
    const { client, open } = await typeWhileConnecting();
    client.send({ type: "end" });
    expect((await client.sees("run.ended")).result.heard).toBe("Order 7.");
    open();
  });

  test("goes to the connection that was opening, once", async () => {
    const { mock, client, open } = await typeWhileConnecting();
    await client.sees("run.heard");
    open();
    const second = await mock.next();
    await second.asked(1);
    expect([second.typed, second.instructions.includes("Order 7.")]).toEqual([["Order 7."], false]);
    expect(client.all("run.heard")).toHaveLength(1);
  });

  test("is in the instructions of a later connection, which is asked to answer it", async () => {
    const { mock, client, open } = await typeWhileConnecting();
    await client.sees("run.heard");
    mock.opensAfter = undefined;
    open(503);
    const third = await mock.next();
    await third.asked(1);
    expect(third.instructions).toContain('{"user":"Order 7."}');
    expect(third.typed).toEqual([expect.stringContaining("Carry on")]);
  });

  test("goes as a message to a later connection whose instructions have no room for it", async () => {
    const { mock, client, open } = await typeWhileConnecting("Be kind. ".repeat(6000));
    await client.sees("run.heard");
    mock.opensAfter = undefined;
    open(503);
    const third = await mock.next();
    await third.asked(1);
    expect([third.typed, third.instructions.includes("Order 7.")]).toEqual([["Order 7."], false]);
  });
});

describe("a response that the provider has not announced has an incomplete charge", () => {
  test.each(PROVIDERS)("when the conversation ends after it was asked of %s", async (provider) => {
    const { client, upstream } = await (await start(provider)).connect();
    client.send({ type: "text", text: "Hi" });
    await upstream.asked(1);
    client.send({ type: "end" });
    expect((await client.sees("run.ended")).result.usage.complete).toBe(false);
    expect(client.all("usage.recorded").map(({ estimate }) => estimate!.tokens > 0)).toEqual([true]);
  });

  test("when the connection drops, and one that was announced is charged once", async () => {
    const { mock, connect } = await start("openai");
    const { client, upstream } = await connect();
    client.send({ type: "text", text: "Hi" });
    await upstream.asked(1);
    upstream.socket.terminate();
    const second = await mock.next();
    await second.asked(1);
    second.say("Hello.");
    await client.sees("round.replied");
    client.send({ type: "end" });
    await client.sees("run.ended");
    expect(client.all("usage.recorded").map(({ usage }) => usage.complete)).toEqual([false, true]);
    expect(client.all("round.retracted")).toEqual([]);
  });

  test("when the user has finished speaking, as has the transcription of that speech", async () => {
    const { session, connect } = await start("openai");
    const { client, upstream } = await connect();
    const openAi = upstream as OpenAiConnection;
    const transcribed = openAi.transcribeLater("One.");
    openAi.transcribeLater("Two.");
    transcribed();
    await client.sees("run.heard");
    await session.abort();
    await client.sees("run.ended");
    expect(client.all("usage.recorded").map(({ model, usage }) => [model, usage.complete])).toEqual([
      ["gpt-realtime-2.1", false],
      ["gpt-realtime-whisper", false],
    ]);
  });
});

describe("a usage of zero", () => {
  const zeros = (id: string, status: string) => ({
    type: "response.done",
    response: { id, status, usage: { input_tokens: 0, output_tokens: 0 } },
  });

  test("is true of a response that produced nothing, and the next one's estimate still has its prompt", async () => {
    const { connect } = await start("openai");
    const { client, upstream } = await connect();
    const openai = upstream as OpenAiConnection;
    openai.say("Hello.");
    openai.send({ type: "response.created", response: { id: "empty" } }).send(zeros("empty", "cancelled"));
    openai.speak("More");
    await client.sees("delta", ({ text }) => text === "More");
    client.send({ type: "end" });
    await client.sees("run.ended");
    expect(client.all("usage.recorded").map(({ usage, estimate }) => [usage.complete, estimate?.tokens])).toEqual([
      [true, undefined],
      [true, undefined],
      [false, 111],
    ]);
  });

  test.each([false, true])("leaves a reply that has spoken incomplete (spoken over: %s)", async (isSpokenOver) => {
    const { connect } = await start("openai");
    const { client, upstream } = await connect();
    const openai = (upstream as OpenAiConnection).speak("Hello.");
    if (isSpokenOver) openai.bargeIn();
    openai.send(zeros("resp_1", "cancelled")).send({ type: "response.created", response: { id: "next" } });
    await client.sees("round.started", ({ round }) => round === 2);
    expect(client.all("usage.recorded").map(({ usage }) => usage.complete)).toEqual([false]);
  });
});
