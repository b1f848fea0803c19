import { describe, expect, test } from "vitest";
import type { RealtimeModel } from "../../src/voice/provider-socket.ts";
import { recap } from "../../src/voice/recap.ts";
import type { WorkContext } from "../../src/work/context.ts";
import { until } from "../support/node.ts";
import { useVoiceWorker } from "./client.ts";
import { PROVIDERS } from "./realtime.ts";

const start = useVoiceWorker();

describe("a new connection's instructions fit the provider's limit", () => {
  test.each([
    ["a history in Chinese", "Be brief.", "您的订单已经发货了。"],
    ["long instructions of the agent's own", "Be brief. ".repeat(4000), "It shipped. "],
  ])("with %s", async (_name, instructions, words) => {
    const { session, connect } = await start("openai", { agent: { instructions } });
    const { client, upstream } = await connect("first");
    upstream.say("Oldest.");
    for (let count = 0; count < 4; count++) upstream.say(words.repeat(1000));
    upstream.say("Newest.");
    await client.sees("round.replied", ({ round }) => round === 6);
    await session.abort();

    const sent = (await connect("second")).upstream.instructions;
    expect(Buffer.byteLength(sent) / 4).toBeLessThan(12_000);
    expect([instructions, words, "Newest.", "Oldest."].map((text) => sent.includes(text))).toEqual([
      true,
      true,
      true,
      false,
    ]);
  });
});

test("a long summary takes half of a recap at most", () => {
  const messages = [{ role: "user", content: [{ type: "text", text: "b".repeat(50_000) }] }];
  const ctx = { state: new Map([["summary", "要".repeat(20_000)]]), transcript: { read: () => [{ messages }] } };
  const text = recap(
    ctx as unknown as WorkContext,
    { node: { window: { depth: 1, summary: { key: "summary" } } } } as never,
    {} as RealtimeModel,
    0,
  );
  expect(Buffer.byteLength(text) / 4).toBeLessThanOrEqual(8000);
  expect(text).toMatch(/要{5000}.*b{15000}/s);
});

describe.each(PROVIDERS)("with %s", (provider) => {
  test("a result that no reply has followed goes whole to the next connection, and only until one has", async () => {
    const { session, mock, connect } = await start(provider);
    const { client, upstream } = await connect();
    upstream.call("lookup");
    const lookup = await mock.tool("lookup").next();
    upstream.transcribe("Still there?").say("One moment.");
    await client.sees("round.replied", ({ round }) => round === 2);
    const output = `${"x".repeat(5000)} found`;
    lookup.reply(output);
    await session.call("live", "lookup", "completed");
    upstream.socket.terminate();

    const second = await mock.next();
    await second.asked(1);
    expect(second.typed).toEqual([expect.stringContaining(output)]);
    second.say("Found it.");
    await client.sees("round.replied", ({ round }) => round === 3);
    second.socket.terminate();

    const third = await mock.next();
    await until(() => client.all("live.ready").length === 3);
    client.send({ type: "text", text: "Thanks" });
    await until(() => third.typed.includes("Thanks"));
    expect(third.typed).toEqual(["Thanks"]);
  });
});
