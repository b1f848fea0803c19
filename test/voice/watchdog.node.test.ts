import { describe, expect, onTestFinished, test, vi } from "vitest";
import type { ConversationContext } from "../../src/voice/context.ts";
import { Watchdog } from "../../src/voice/watchdog.ts";
import { until } from "../support/node.ts";
import { useVoiceWorker } from "./client.ts";
import { type OpenAiConnection, PROVIDERS } from "./realtime.ts";

const start = useVoiceWorker();

describe("silence", () => {
  const live = { silenceMs: 1000 };

  test.each(PROVIDERS)("counts from the end of %s's audio", async (provider) => {
    const { client, upstream } = await (await start(provider, { live })).connect();
    const began = Date.now();
    upstream.speak("One.", 700).finish().speak("Two.", 700).finish();
    expect((await client.sees("run.ended")).result.stopReason).toBe("completed");
    expect(Date.now() - began).toBeGreaterThan(2300);
  });

  test("does not wait for audio that was halted", async () => {
    const { client, upstream } = await (await start("openai", { live })).connect();
    for (let count = 0; count < 6; count++) upstream.speak("On and on.", 5000);
    upstream.finish().transcribe("Stop.");
    expect((await client.sees("run.ended")).result.stopReason).toBe("completed");
  });

  test("does not count while the user speaks", async () => {
    const { session, connect } = await start("openai", { live });
    const { upstream } = await connect();
    upstream.bargeIn();
    // A second, silent conversation serves as a timer: it began later, so its end shows that the time has passed.
    await (await start("openai", { live: { silenceMs: 1500 } })).openClient().sees("run.ended");
    upstream.transcribe("A long story.");
    expect(await session.result("live")).toMatchObject({ stopReason: "completed", heard: "A long story." });
  });

  test("goes on counting on the connection that replaces an expired one", () => {
    vi.useFakeTimers();
    onTestFinished(() => void vi.useRealTimers());
    const end = vi.fn();
    const conversation = {
      limits: { agent: { timeouts: { idleMs: 60_000 } }, silenceMs: 900_000 },
    } as ConversationContext;
    const watch = (signal: AbortSignal) => {
      const watchdog = new Watchdog({ conversation, signal, end, fail: end });
      watchdog.update({ expectsEvents: false, speakingSince: undefined, playsUntil: 0 });
      return watchdog;
    };
    const first = new AbortController();
    const watchdog = watch(first.signal);
    vi.advanceTimersByTime(600_000);
    watchdog.handOver();
    first.abort();
    watch(new AbortController().signal);
    vi.advanceTimersByTime(299_000);
    expect(end).not.toHaveBeenCalled();
    vi.advanceTimersByTime(1000);
    expect(end).toHaveBeenCalledWith({ kind: "over", stopReason: "completed" });
  });

  test("counts after two minutes of speech that never stops", () => {
    vi.useFakeTimers();
    onTestFinished(() => void vi.useRealTimers());
    const end = vi.fn();
    const limits = { agent: { timeouts: { idleMs: 60_000 } }, silenceMs: 10_000, awayMs: 15_000 };
    const conversation = { limits } as ConversationContext;
    const watchdog = new Watchdog({ conversation, signal: new AbortController().signal, end, fail: end });
    watchdog.update({ expectsEvents: false, speakingSince: Date.now(), playsUntil: 0 });
    vi.advanceTimersByTime(125_000);
    expect(end).not.toHaveBeenCalled();
    vi.advanceTimersByTime(5000);
    expect(end).toHaveBeenCalledWith({ kind: "over", stopReason: "completed" });
  });
});

describe("a stalled provider connection is opened again", () => {
  const agent = { timeouts: { idleMs: 600 } };

  test.each(PROVIDERS)("when %s never begins the reply that was asked for", async (provider) => {
    const { mock, connect } = await start(provider, { agent });
    const { client, upstream } = await connect();
    client.send({ type: "text", text: "Hello?" });
    await upstream.asked(1);
    const again = await mock.next();
    await again.asked(1);
    expect(again.instructions).toContain("Hello?");
  });

  test("when speech gets no reply", async () => {
    const { mock, connect } = await start("openai", { agent });
    (await connect()).upstream.transcribe("Hello?");
    const again = await mock.next();
    await again.asked(1);
    expect(again.instructions).toContain("Hello?");
  });

  test("when a cancelled reply never ends", async () => {
    const { mock, connect } = await start("openai", { agent });
    const upstream = (await connect()).upstream as OpenAiConnection;
    upstream.socket.pause();
    upstream.speak("Well").bargeIn();
    await mock.next();
    expect(mock.attempts).toBe(2);
  });

  test("but not when google answers with an empty turn", async () => {
    const { session, mock, connect } = await start("google", { agent, live: { silenceMs: 2000 } });
    const { client, upstream } = await connect();
    client.send({ type: "text", text: "Say nothing." });
    await until(() => upstream.typed.length);
    upstream.finish();
    expect([(await session.result("live")).stopReason, mock.attempts]).toEqual(["completed", 1]);
  });
});
