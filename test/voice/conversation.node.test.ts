import { describe, expect, test } from "vitest";
import { until } from "../support/node.ts";
import { useLiveWorker } from "./phone.ts";
import { type GoogleConnection, type OpenAiConnection, PROVIDERS } from "./realtime.ts";

const start = useLiveWorker();

describe.each(PROVIDERS)("with %s", (provider) => {
  test("audio passes both ways, and the run stores rounds and transcripts but no audio or key", async () => {
    const { session, connect } = await start(provider);
    const { phone, line } = await connect();
    expect(line.instructions).toBe("You are the shop's agent.");
    expect(line.tools).toContain("lookup");
    phone.send(Buffer.alloc(960));
    await until(() => line.audioBytes === 960);

    line.hears("Where is my order?").speak("It has ", 50).speak("shipped.", 50).finish();
    await phone.sees("round.replied");
    phone.send({ type: "end" });
    const { result } = await phone.sees("run.ended");
    await Promise.all([line.closed(), phone.closed()]);

    expect(phone.audioBytes).toBe(4800);
    expect(result).toMatchObject({
      stopReason: "completed",
      usage: { inputTokens: 100, outputTokens: 10, complete: true },
    });
    expect(result.rounds).toMatchObject([{ heard: "Where is my order?", text: "It has shipped." }]);
    expect(result.history.map(({ role }) => role)).toEqual(["user", "assistant"]);
    expect(await session.result("live")).toEqual(result);
    expect(JSON.stringify(phone.messages)).not.toMatch(/AQEBAQEB|provider-secret/);
  });

  test("a conversation moves between text and voice with its history", async () => {
    const { session, connect } = await start(provider);
    await session.result(await session.send("My name is Ada."));
    const { phone, line } = await connect();
    expect(line.instructions).toContain('{"user":"My name is Ada."}');

    line.hears("I moved to Leeds.").say("Noted, Ada.");
    await phone.sees("round.replied");
    phone.send({ type: "text", text: "And I have a cat." });
    await line.asked(1);
    expect(line.typed).toEqual(["And I have a cat."]);
    phone.send({ type: "end" });
    expect((await phone.sees("run.ended")).result.heard).toBe("And I have a cat.");

    const { text } = await session.result(await session.send("What do you know?"));
    expect(text).toMatch(/I moved to Leeds.*Noted, Ada.*And I have a cat.*What do you know/);
  });

  test("calls pass the gate and approvals, and their results go back together with one request for a reply", async () => {
    const { session, mock, connect } = await start(provider);
    const { line } = await connect();
    line.call("lookup", ["save", { note: "forbidden" }], "refund");
    (await mock.tool("lookup").next()).reply("found");
    const refund = await session.call("live", "refund", "awaiting_approval");
    await session.call("live", "lookup", "completed");
    expect(line.outputs).toEqual([]);

    await session.decide(refund, { decision: true });
    (await mock.tool("refund").next()).reply("refunded");
    await line.asked(1);
    expect(line.outputs.map(({ output }) => output)).toEqual(["found", "The tool call was denied.", "refunded"]);
    line.say("Done.");
    await until(async () => (await session.getRun("live")).usage.inputTokens >= (provider === "openai" ? 200 : 100));
    expect([line.asks, mock.tool("save").all.length]).toEqual([1, 0]);
  });

  test("a task is polled, and one call can be cancelled while the conversation goes on", async () => {
    const { session, mock, connect } = await start(provider);
    const { line } = await connect();
    line.call("job", "lookup");
    const lookup = await mock.tool("lookup").next();
    await session.cancelToolCall(await session.call("live", "lookup", "running"));
    await until(() => lookup.dropped);
    (await mock.tool("poll").next()).reply({ status: "pending" });
    (await mock.tool("poll").next()).reply({ status: "done", output: "report.csv" });

    await line.asked(1);
    expect(line.outputs.map(({ output }) => output)).toEqual([
      "report.csv",
      expect.stringContaining("may have taken effect"),
    ]);
    expect((await session.getRun("live")).status).toBe("running");
  });

  test("speaking over the agent halts playback and ends the reply, and is no stop", async () => {
    const { session, connect } = await start(provider);
    const { phone, line } = await connect();
    line.speak("A long answer", 1000);
    const { speech } = await phone.sees("live.speech");
    await phone.sees("delta");
    line.bargeIn();
    expect((await phone.sees("live.halt")).speech).toBe(speech);
    expect(await phone.sees("round.replied")).toMatchObject({ text: "A long answer", finishReason: "interrupted" });
    await phone.sees("usage.recorded", ({ usage }) => usage.complete);

    line.hears("Shorter, please.").say("Yes.");
    await phone.sees("round.replied", ({ round, text }) => round === 2 && text === "Yes.");
    expect(await session.getRun("live")).toMatchObject({
      status: "running",
      usage: { inputTokens: 200, complete: true },
    });
  });

  test("a budget ends the conversation before the provider is asked again", async () => {
    const { session, connect } = await start(provider, { agent: { budget: { run: { tokens: 150 } } } });
    const { line } = await connect();
    line.say("One.").say("Two.");
    expect(await session.result("live")).toMatchObject({ stopReason: "budget", rounds: { length: 2 } });
    await line.closed();
  });
});

describe("with openai alone", () => {
  const connectOpenAi = async () => {
    const started = await start("openai");
    const { phone, line } = await started.connect();
    return { ...started, phone, line: line as OpenAiConnection };
  };

  test("an interrupted reply is cancelled and cut to the audio that was played, and its calls never run", async () => {
    const { session, mock, phone, line } = await connectOpenAi();
    line.speak("Let me refund", 1000).propose("lookup").bargeIn();
    // Audio that was already on its way.
    line.speak(" that", 500);
    const { speech } = await phone.sees("live.halt");
    phone.send({ type: "played", speech, ms: 320.6 });
    await until(() => line.truncations.length);
    await phone.sees("usage.recorded", ({ usage }) => usage.complete);

    expect([line.cancels, line.truncations]).toEqual([1, [{ itemId: "item_1", ms: 320 }]]);
    expect(phone.audioBytes).toBe(48_000);
    expect([(await session.getRun("live")).calls, mock.tool("lookup").all]).toEqual([[], []]);
  });

  test("a finished reply that is still playing is cut too, but never past its end", async () => {
    const { phone, line } = await connectOpenAi();
    for (const [index, ms] of [5000, 40].entries()) {
      line.speak("Whole.", 100).finish().bargeIn();
      const { speech } = await until(() => phone.all("live.halt")[index]);
      phone.send({ type: "played", speech, ms });
    }
    await until(() => line.truncations.length);
    expect([line.cancels, line.truncations]).toEqual([0, [{ itemId: "item_2", ms: 40 }]]);
  });

  test("calls of a response that the provider cancelled never run", async () => {
    const { session, phone, line } = await connectOpenAi();
    line.propose("lookup").finish("cancelled");
    await phone.sees("round.replied");
    expect((await session.getRun("live")).calls).toEqual([]);
  });

  test("a transcript that comes after its reply is stored before it, and its usage counts", async () => {
    const { session, phone, line } = await connectOpenAi();
    const transcribe = line.hearsLater("Hello?");
    line.say("Hi.");
    transcribe({ type: "tokens", input_tokens: 7, output_tokens: 2 });
    await phone.sees("run.heard", ({ round }) => round === 1);
    const [run] = await session.abort();
    expect(run?.result).toMatchObject({ rounds: [{ heard: "Hello?", text: "Hi." }], usage: { inputTokens: 107 } });
  });

  test("results that come during another reply wait for its end before one more is asked for", async () => {
    const { session, mock, phone, line } = await connectOpenAi();
    line.call("lookup").speak("Still looking");
    await phone.sees("delta");
    (await mock.tool("lookup").next()).reply("found");
    await session.call("live", "lookup", "completed");
    await until(() => line.outputs.length);
    line.finish();
    await line.asked(1);
    expect(line.asks).toBe(1);
  });
});

test("a call that google takes back is cancelled, and gets no result", async () => {
  const { session, mock, connect } = await start("google");
  const line = (await connect()).line as GoogleConnection;
  line.call("lookup", "save");
  const [lookup, save] = [await mock.tool("lookup").next(), await mock.tool("save").next()];
  line.send({ toolCallCancellation: { ids: ["call_1_0"] } });
  await until(() => lookup.dropped);
  save.reply("saved");
  await until(() => line.outputs.length);
  expect(line.outputs).toEqual([{ id: "call_1_1", output: "saved" }]);
  await session.call("live", "lookup", "settled stopped");
});

describe("the socket", () => {
  test("is refused while a run is active, and for a run that has ended", async () => {
    const { session, ring, connect } = await start("openai");
    await connect();
    const second = ring("other");
    expect((await second.sees("error")).error.code).toBe("busy");
    expect(await second.closed()).toBe(4409);
    await session.abort();
    expect((await ring().sees("error")).error.code).toBe("run_conflict");
  });

  test("needs the send scope", async () => {
    const { session, mock, ring } = await start("openai");
    expect(await ring("live", await session.withToken({ scopes: ["read"] })).closed()).toBe(1006);
    expect([await session.listRuns(), mock.dials]).toEqual([[], 0]);
  });

  test("answers a bad message and stays open", async () => {
    const { phone, line } = await (await start("openai")).connect();
    phone.socket.send('{"type":"text"}');
    expect((await phone.sees("error")).error).toMatchObject({ code: "invalid_request", message: /^text/ });
    phone.send({ type: "text", text: "Hi" });
    await line.asked(1);
  });

  test("says so when the agent has no live option", async () => {
    const { ring } = await start("openai", { live: false });
    expect((await ring().sees("run.ended")).result.error?.message).toContain("no `live` option");
  });
});
