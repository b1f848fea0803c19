import { expect, test } from "vitest";
import { compatible } from "../model/dialects/chat.ts";
import { google } from "../model/dialects/google.ts";
import { Wire } from "../model/wire.ts";
import { useVoiceWorker } from "./client.ts";

const start = useVoiceWorker();

test("strict text providers take a conversation that began with a call and went on during it", async () => {
  const { connect, session, mock } = await start("openai", { modelId: "mistral-large" });
  const { client, upstream } = await connect();
  upstream.call("lookup");
  const lookup = await mock.tool("lookup").next();
  upstream.transcribe("Still there?").say("One moment.");
  await client.sees("round.replied", ({ round }) => round === 2);
  lookup.reply("found");
  await upstream.asked(1);
  upstream.call("save");
  (await mock.tool("save").next()).reply("saved");
  await upstream.asked(2);
  client.send({ type: "end" });
  await session.result("live");

  const { text } = await session.result(await session.send("Thanks"));
  expect(text).toMatch(/found.*Still there.*One moment.*saved.*Thanks/);
  for (const dialect of [compatible, google]) {
    const wire = new Wire(dialect).say({ text: "Welcome" });
    await wire.model.doStream({ prompt: JSON.parse(text) });
    expect(wire.faults).toEqual([]);
  }
});

test("a call in a voice conversation never goes to the background", async () => {
  const { connect, session, mock } = await start("openai", { background: { afterMs: 0 } });
  const { client, upstream } = await connect();
  upstream.call("lookup");
  const lookup = await mock.tool("lookup").next();
  upstream.transcribe("Still there?").say("One moment.");
  await client.sees("round.replied", ({ round }) => round === 2);
  lookup.reply("found");
  await upstream.asked(1);
  expect(await session.call("live", "lookup", "completed")).not.toHaveProperty("background");
  expect(await session.listRuns()).toHaveLength(1);
});

test("the next run gets a note when a call that only a voice model has read is settled", async () => {
  const { connect, session, mock } = await start("openai", { finishOnStop: true });
  const { client, upstream } = await connect();
  upstream.call("save");
  const save = await mock.tool("save").next();
  await session.cancelToolCall(await session.call("live", "save", "running"));
  await upstream.asked(1);
  upstream.say("It may not have been saved.");
  await client.sees("round.replied", ({ round }) => round === 2);
  save.reply("saved as 41");
  await session.call("live", "save", "settled completed");

  client.send({ type: "end" });
  await session.result("live");
  expect((await session.result(await session.send("Thanks"))).text).toMatch(/<app_note>[^<]*save.*saved as 41/);
});

test("the next run gets a note when a call in the recap is settled before the conversation's first reply", async () => {
  const { connect, session, mock } = await start("openai", { finishOnStop: true });
  const first = await connect();
  first.upstream.call("save");
  const save = await mock.tool("save").next();
  first.client.send({ type: "end" });
  await session.result("live");

  const { client, upstream } = await connect("again");
  save.reply("saved as 41");
  await session.call("live", "save", "settled completed");
  upstream.say("It is still being saved.");
  await client.sees("round.replied");
  client.send({ type: "end" });
  await session.result("again");
  expect((await session.result(await session.send("Thanks"))).text).toMatch(/<app_note>[^<]*save.*saved as 41/);
});
