import { describe, expect, test } from "vitest";
import { until } from "../support/node.ts";
import { useVoiceWorker } from "./client.ts";
import { type GoogleConnection, type OpenAiConnection, PROVIDERS } from "./realtime.ts";

const start = useVoiceWorker();

describe.each(PROVIDERS)("with %s", (provider) => {
  test("audio passes both ways, and the run stores rounds and transcripts but no audio or key", async () => {
    const { session, connect } = await start(provider);
    const { client, upstream } = await connect();
    expect(upstream.instructions).toBe("You are the shop's agent.");
    expect(upstream.tools).toContain("lookup");
    client.send(Buffer.alloc(960));
    await until(() => upstream.audioBytes === 960);

    upstream.transcribe("Where is my order?").speak("It has ", 50).speak("shipped.", 50).finish();
    await client.sees("round.replied");
    client.send({ type: "end" });
    const { result } = await client.sees("run.ended");
    await Promise.all([upstream.closed(), client.closed()]);

    expect(client.audioBytes).toBe(4800);
    expect(result).toMatchObject({
      stopReason: "completed",
      usage: { inputTokens: 100, outputTokens: 10, complete: true },
    });
    expect(result.rounds).toMatchObject([{ heard: "Where is my order?", text: "It has shipped." }]);
    expect(result.history.map(({ role }) => role)).toEqual(["user", "assistant"]);
    expect(await session.result("live")).toEqual(result);
    expect(JSON.stringify(client.messages)).not.toMatch(/AQEBAQEB|provider-secret/);
  });

  test("a conversation moves between text and voice with its history", async () => {
    const { session, connect } = await start(provider);
    await session.result(await session.send("My name is Ada."));
    const { client, upstream } = await connect();
    expect(upstream.instructions).toContain('{"user":"My name is Ada."}');

    upstream.transcribe("I moved to Leeds.").say("Noted, Ada.");
    await client.sees("round.replied");
    client.send({ type: "text", text: "And I have a cat." });
    await upstream.asked(1);
    expect(upstream.typed).toEqual(["And I have a cat."]);
    client.send({ type: "end" });
    expect((await client.sees("run.ended")).result.heard).toBe("And I have a cat.");

    const { text } = await session.result(await session.send("What do you know?"));
    expect(text).toMatch(/I moved to Leeds.*Noted, Ada.*And I have a cat.*What do you know/);
  });

  test("calls pass the gate and approvals, and their results go back together with one request for a reply", async () => {
    const { session, mock, connect } = await start(provider);
    const { upstream } = await connect();
    upstream.call("lookup", ["save", { note: "forbidden" }], "refund");
    (await mock.tool("lookup").next()).reply("found");
    const refund = await session.call("live", "refund", "awaiting_approval");
    await session.call("live", "lookup", "completed");
    expect(upstream.outputs).toEqual([]);

    await session.decide(refund, { decision: true });
    (await mock.tool("refund").next()).reply("refunded");
    await upstream.asked(1);
    expect(upstream.outputs.map(({ output }) => output)).toEqual(["found", "The tool call was denied.", "refunded"]);
    upstream.say("Done.");
    await until(async () => (await session.getRun("live")).usage.inputTokens >= (provider === "openai" ? 200 : 100));
    expect([upstream.asks, mock.tool("save").all.length]).toEqual([1, 0]);
  });

  test("a task is polled, and one call can be cancelled while the conversation goes on", async () => {
    const { session, mock, connect } = await start(provider);
    const { upstream } = await connect();
    upstream.call("job", "lookup");
    const lookup = await mock.tool("lookup").next();
    await session.cancelToolCall(await session.call("live", "lookup", "running"));
    await until(() => lookup.dropped);
    (await mock.tool("poll").next()).reply({ status: "pending" });
    (await mock.tool("poll").next()).reply({ status: "done", output: "report.csv" });

    await upstream.asked(1);
    expect(upstream.outputs.map(({ output }) => output)).toEqual([
      "report.csv",
      expect.stringContaining("may have taken effect"),
    ]);
    expect((await session.getRun("live")).status).toBe("running");
  });

  test("speaking over the agent halts playback and ends the reply, and is no stop", async () => {
    const { session, connect } = await start(provider);
    const { client, upstream } = await connect();
    upstream.speak("A long answer", 1000);
    const { speech } = await client.sees("live.speech");
    await client.sees("delta");
    upstream.bargeIn();
    expect((await client.sees("live.halt")).speech).toBe(speech);
    expect(await client.sees("round.replied")).toMatchObject({ text: "A long answer", finishReason: "interrupted" });
    await client.sees("usage.recorded", ({ usage }) => usage.complete);

    upstream.transcribe("Shorter, please.").say("Yes.");
    await client.sees("round.replied", ({ round, text }) => round === 2 && text === "Yes.");
    expect(await session.getRun("live")).toMatchObject({
      status: "running",
      usage: { inputTokens: 200, complete: true },
    });
  });

  test("a budget ends the conversation before the provider is asked again", async () => {
    const { session, connect } = await start(provider, { agent: { budget: { run: { tokens: 150 } } } });
    const { upstream } = await connect();
    upstream.say("One.").say("Two.");
    expect(await session.result("live")).toMatchObject({ stopReason: "budget", rounds: { length: 2 } });
    await upstream.closed();
  });
});

describe("with openai alone", () => {
  const connectOpenAi = async () => {
    const started = await start("openai");
    const { client, upstream } = await started.connect();
    return { ...started, client, upstream: upstream as OpenAiConnection };
  };

  test("an interrupted reply is cancelled and cut to the audio that was played, and its calls never run", async () => {
    const { session, mock, client, upstream } = await connectOpenAi();
    upstream.speak("Let me refund", 1000).propose("lookup").bargeIn();
    // Audio that was already on its way.
    upstream.speak(" that", 500);
    const { speech } = await client.sees("live.halt");
    client.send({ type: "played", speech, ms: 320.6 });
    await until(() => upstream.truncations.length);
    await client.sees("usage.recorded", ({ usage }) => usage.complete);

    expect([upstream.cancels, upstream.truncations]).toEqual([1, [{ itemId: "item_1", ms: 320 }]]);
    expect(client.audioBytes).toBe(48_000);
    expect([(await session.getRun("live")).calls, mock.tool("lookup").all]).toEqual([[], []]);
  });

  test("a finished reply that is still playing is cut too, but never past its end", async () => {
    const { client, upstream } = await connectOpenAi();
    for (const [index, ms] of [5000, 40].entries()) {
      upstream.speak("Whole.", 100).finish().bargeIn();
      const { speech } = await until(() => client.all("live.halt")[index]);
      client.send({ type: "played", speech, ms });
    }
    await until(() => upstream.truncations.length);
    expect([upstream.cancels, upstream.truncations]).toEqual([0, [{ itemId: "item_2", ms: 40 }]]);
  });

  test("calls of a response that the provider cancelled never run", async () => {
    const { session, client, upstream } = await connectOpenAi();
    upstream.propose("lookup").finish("cancelled");
    await client.sees("round.replied");
    expect((await session.getRun("live")).calls).toEqual([]);
  });

  test("a transcript that comes after its reply is stored before it, and its usage counts", async () => {
    const { session, client, upstream } = await connectOpenAi();
    const transcribe = upstream.transcribeLater("Hello?");
    upstream.say("Hi.");
    transcribe({ type: "tokens", input_tokens: 7, output_tokens: 2 });
    await client.sees("run.heard", ({ round }) => round === 1);
    const [run] = await session.abort();
    expect(run?.result).toMatchObject({ rounds: [{ heard: "Hello?", text: "Hi." }], usage: { inputTokens: 107 } });
  });

  test("results that come during another reply wait for its end before one more is asked for", async () => {
    const { session, mock, client, upstream } = await connectOpenAi();
    upstream.call("lookup").speak("Still looking");
    await client.sees("delta");
    (await mock.tool("lookup").next()).reply("found");
    await session.call("live", "lookup", "completed");
    await until(() => upstream.outputs.length);
    upstream.finish();
    await upstream.asked(1);
    expect(upstream.asks).toBe(1);
  });
});

test("a call that google takes back is cancelled, and gets no result", async () => {
  const { session, mock, connect } = await start("google");
  const upstream = (await connect()).upstream as GoogleConnection;
  upstream.call("lookup", "save");
  const [lookup, save] = [await mock.tool("lookup").next(), await mock.tool("save").next()];
  upstream.send({ toolCallCancellation: { ids: ["call_1_0"] } });
  await until(() => lookup.dropped);
  save.reply("saved");
  await until(() => upstream.outputs.length);
  expect(upstream.outputs).toEqual([{ id: "call_1_1", output: "saved" }]);
  await session.call("live", "lookup", "settled stopped");
});

describe("the socket", () => {
  test("is refused while a run is active, and for a run that has ended", async () => {
    const { session, openClient, connect } = await start("openai");
    await connect();
    const second = openClient("other");
    expect((await second.sees("error")).error.code).toBe("busy");
    expect(await second.closed()).toBe(4409);
    await session.abort();
    expect((await openClient().sees("error")).error.code).toBe("run_conflict");
  });

  test("needs the send scope", async () => {
    const { session, mock, openClient } = await start("openai");
    expect(await openClient("live", await session.withToken({ scopes: ["read"] })).closed()).toBe(1006);
    expect([await session.listRuns(), mock.attempts]).toEqual([[], 0]);
  });

  test("answers a bad message and stays open", async () => {
    const { client, upstream } = await (await start("openai")).connect();
    client.socket.send('{"type":"text"}');
    expect((await client.sees("error")).error).toMatchObject({ code: "invalid_request", message: /^text/ });
    client.send({ type: "text", text: "Hi" });
    await upstream.asked(1);
  });

  test("says so when the agent has no live option", async () => {
    const { openClient } = await start("openai", { live: false });
    expect((await openClient().sees("run.ended")).result.error?.message).toContain("no `live` option");
  });
});
