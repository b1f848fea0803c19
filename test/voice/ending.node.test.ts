import { describe, expect, test } from "vitest";
import { until } from "../support/node.ts";
import { useVoiceWorker } from "./client.ts";
import { PROVIDERS } from "./realtime.ts";

const start = useVoiceWorker();

describe.each(PROVIDERS)("with %s", (provider) => {
  test("a tool ends the conversation after its group, and again the next time", async () => {
    const { session, mock, connect } = await start(provider);
    for (const runId of ["first", "second"]) {
      const { client, upstream } = await connect(runId);
      upstream.speak("Goodbye.").call("goodbye", "save");
      const save = await mock.tool("save").next();
      await session.call(runId, "goodbye", "completed");
      expect((await session.getRun(runId)).status).toBe("running");
      save.reply("saved");
      await Promise.all([upstream.closed(), client.closed()]);

      const [ended, ...more] = client.all("run.ended");
      expect(ended?.result).toMatchObject({
        stopReason: "cancelled",
        cancel: { by: "tool", when: "after_round", reason: "said goodbye" },
        rounds: [{ text: "Goodbye.", calls: [{ output: "bye" }, { output: "saved" }] }],
      });
      expect([more, upstream.asks, upstream.outputs]).toEqual([[], 0, []]);
    }
  });

  test("a hook ends it the same way, and nothing is retried meanwhile", async () => {
    const { session, mock, connect } = await start(provider);
    const { upstream } = await connect();
    upstream.call("lookup");
    (await mock.tool("lookup").next()).fail("flaky");
    (await mock.tool("lookup").next()).reply("found");
    await upstream.asked(1);

    upstream.call(["save", { note: "hang up" }]);
    (await mock.tool("save").next()).fail("flaky");
    const { cancel, rounds } = await session.result("live");
    expect([cancel?.by, rounds[1]?.calls[0]?.status, mock.tool("save").all.length]).toEqual(["hook", "failed", 1]);
  });

  test("overlapping groups end it once, when the group that asked has finished", async () => {
    const { session, mock, connect } = await start(provider);
    const { client, upstream } = await connect();
    upstream.call("lookup");
    const lookup = await mock.tool("lookup").next();
    upstream.call("goodbye", "save");
    const save = await mock.tool("save").next();
    await session.call("live", "goodbye", "completed");
    lookup.reply("found");
    await session.call("live", "lookup", "completed");
    expect((await session.getRun("live")).status).toBe("running");

    save.reply("saved");
    await Promise.all([upstream.closed(), client.closed()]);
    expect(client.all("run.ended")).toMatchObject([{ result: { rounds: { length: 2 } } }]);
    expect(upstream.asks).toBe(0);
  });

  test("an earlier group's task does not hold the connection open: it is cancelled", async () => {
    const { session, mock, connect } = await start(provider);
    const { upstream } = await connect();
    upstream.call("job");
    await session.call("live", "job", "waiting");
    upstream.call("goodbye");
    const { cutOffRound, rounds } = await session.result("live");
    expect([cutOffRound?.calls[0]?.status, rounds[0]?.calls[0]?.output]).toEqual(["cancelled", "bye"]);
    (await mock.tool("cancel").next()).reply();
    await session.call("live", "job", "settled stopped");
  });

  test("abort ends it at once, also for an agent with no tools", async () => {
    const { session, connect } = await start(provider, { noTools: true });
    const { client, upstream } = await connect();
    upstream.speak("Well, ");
    await client.sees("delta");
    const [run] = await session.abort();
    expect(run?.result).toMatchObject({
      stopReason: "cancelled",
      partialMessage: { text: "Well, " },
      usage: { complete: false },
    });
    await Promise.all([upstream.closed(), client.closed()]);
  });

  test("a dropped provider socket is opened again with the history, and a result still arrives", async () => {
    const { session, mock, connect } = await start(provider);
    const { client, upstream } = await connect();
    upstream.transcribe("Find my order.").call("lookup").speak("Just a mo");
    const lookup = await mock.tool("lookup").next();
    await client.sees("delta");
    upstream.socket.terminate();

    const again = await mock.next();
    await client.sees("round.retracted");
    expect(again.instructions).toMatch(/Find my order.*Called lookup/s);
    expect(again.instructions).not.toContain("Just a mo");
    lookup.reply("found it");
    await until(() => again.typed.some((text) => text.includes("found it")));
    again.say("Found.");
    await client.sees("round.replied", ({ round, text }) => round === 2 && text === "Found.");
    expect([(await session.getRun("live")).status, mock.tool("lookup").all.length]).toEqual(["running", 1]);
  });
});

test("a restart reconnects with the history, and the client comes back to the same run", async () => {
  const { worker, session, mock, openClient, connect } = await start("openai");
  const { client, upstream } = await connect();
  upstream.transcribe("I am Ada.").say("Hello, Ada.");
  await client.sees("round.replied");
  client.send({ type: "text", text: "Hello?" });
  await upstream.asked(1);
  await worker.restart();

  const back = openClient();
  const again = await mock.next();
  expect(again.instructions).toMatch(/I am Ada.*Hello, Ada/s);
  await back.sees("live.ready");
  again.say("Still here.");
  await back.sees("round.replied", ({ round }) => round === 2);
  // The second is the response that the restart cut before the provider had announced it.
  expect(back.all("usage.recorded").map(({ usage }) => usage.complete)).toEqual([true, false, true]);
  expect(await session.listRuns()).toMatchObject([{ id: "live", status: "running" }]);
});

test("a socket that has fallen silent is given up, and what it says later is ignored", async () => {
  const { session, mock, connect } = await start("openai", { agent: { timeouts: { idleMs: 400 } } });
  const { client, upstream } = await connect();
  // It reads nothing more, so it does not see that its socket has been closed.
  upstream.socket.pause();
  upstream.speak("Hm");
  const again = await mock.next();
  upstream.call("lookup");
  again.say("Here.");
  await client.sees("round.replied");
  const [run] = await session.abort();
  expect([run?.result?.rounds.map(({ text }) => text), run?.calls]).toEqual([["Here."], []]);
});

test.each([
  [503, 4],
  [401, 1],
])("a provider that answers %i is tried %i times, and the run ends as an error", async (status, attempts) => {
  const { mock, openClient } = await start("openai");
  mock.refusesWith = status;
  const { result } = await openClient().sees("run.ended");
  expect([result.error?.message, mock.attempts]).toEqual([expect.stringContaining(String(status)), attempts]);
});

test("a client that comes back carries on, and one that stays away ends the conversation", async () => {
  const { session, mock, openClient, connect } = await start("openai", { live: { awayMs: 1500 } });
  const { client, upstream } = await connect();
  client.socket.terminate();
  const back = openClient();
  await back.sees("live.ready");
  upstream.say("Welcome back.");
  await until(() => back.audioBytes);

  back.socket.terminate();
  expect((await session.result("live")).stopReason).toBe("completed");
  await upstream.closed();
  expect(mock.attempts).toBe(1);
});

test("a client that does not come back after a restart ends the conversation", async () => {
  const { worker, session, connect } = await start("openai", { live: { awayMs: 300 } });
  await connect();
  await worker.restart();
  expect((await session.result("live")).stopReason).toBe("completed");
});

test("a long silence ends the conversation", async () => {
  const { openClient } = await start("openai", { live: { silenceMs: 300 } });
  expect((await openClient().sees("run.ended")).result.stopReason).toBe("completed");
});

test("a conversation has a limit on its rounds", async () => {
  const { session, connect } = await start("openai", { live: { maxRounds: 2 } });
  (await connect()).upstream.say("One.").say("Two.");
  expect((await session.result("live")).stopReason).toBe("max_rounds");
});

test.each([
  ["budget", { agent: { budget: { session: { tokens: 150 } } } }, "budget"],
  ["maxRounds", { live: { maxRounds: 2 } }, "max_rounds"],
  ["silenceMs", { live: { silenceMs: 300 } }, "completed"],
])("a conversation follows the %s of a new context", async (_name, setup, stopReason) => {
  const { session, mock, connect } = await start("openai");
  const { client, upstream } = await connect();
  upstream.say("One.");
  await client.sees("round.replied");
  await session.setContext({ origin: mock.origin, provider: "openai", ...setup });
  upstream.say("Two.");
  expect([(await client.sees("run.ended")).result.stopReason, mock.attempts]).toEqual([stopReason, 1]);
});
