import { afterAll, expect, onTestFinished, test } from "vitest";
import { type OpenAiConnection, realtimeServer } from "../voice/realtime.ts";
import { until } from "../support/node.ts";
import { accessibilityFaults, eventually } from "./chromium.ts";
import { openSite } from "./site.ts";

const provider = await realtimeServer();
const site = await openSite(["--use-fake-device-for-media-stream"], { REALTIME: provider.origin });
afterAll(() => site.close().finally(() => provider.close()));

/** Counts the microphones that the page has open, and has opened. */
const WATCH_MICROPHONES = `{
  const tracks = [];
  const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
  navigator.mediaDevices.getUserMedia = (wanted) => open(wanted).then((stream) => (tracks.push(...stream.getTracks()), stream));
  window.microphones = () => tracks.map((track) => track.readyState);
}`;

test("a voice conversation with the fake microphone: captions, speaking over the agent, typing, a restart, and each way out", async () => {
  const { chat, admin } = await site.openChat({ attributes: "voice", permissions: ["microphone"] });
  const { page } = chat;
  const scripts = () =>
    page.evaluate<string>("performance.getEntriesByType('resource').map((entry) => entry.name).join()");
  const bar = page.getByRole("group", { name: "Voice conversation" });
  await page.evaluate(WATCH_MICROPHONES);
  expect(await scripts()).not.toContain("widget-voice.js");

  await chat.button("Start a voice conversation").click();
  const upstream = (await provider.next()) as OpenAiConnection;
  expect(await scripts()).toContain("widget-voice.js");
  await until(() => upstream.audioBytes >= 24_000, "half a second of the microphone");
  upstream.transcribe("Where is my order?").speak("It left the warehouse", 60_000);
  await Promise.all([
    chat.shows("Where is my order?"),
    chat.shows("It left the warehouse"),
    bar.getByText("Speaking").waitFor(),
  ]);
  expect(await accessibilityFaults(page)).toEqual([]);

  // The microphone and the speaker share a clock, so more recorded audio means that some of the reply has played.
  const heard = upstream.audioBytes;
  await until(() => upstream.audioBytes >= heard + 24_000, "more of the microphone");
  upstream.finish().speak("Anything else?").bargeIn();
  const [cut, queued] = await until(() => upstream.truncations.length > 1 && upstream.truncations);
  expect(cut?.ms).toSatisfy((ms: number) => ms > 0 && ms < 60_000);
  expect([cut?.itemId, queued]).toEqual(["item_1", { itemId: "item_2", ms: 0 }]);
  await bar.getByText("Listening").waitFor();
  await chat.say("Order 1042");
  await until(() => upstream.typed.includes("Order 1042"));

  await chat.shows("Order 1042");

  await chat.button("End").click();
  await Promise.all([upstream.closed(), chat.shows("Voice conversation ended")]);
  await chat.shows("Order 1042");
  await chat.button("Start a voice conversation").click();
  await provider.next();
  await site.fixture.worker.restart();
  const again = await provider.next();
  await until(() => again.audioBytes > 0, "the microphone after a restart");
  again.speak("Hello again", 60_000);
  await bar.getByText("Speaking").waitFor();
  await admin.abort();
  await Promise.all([again.closed(), bar.waitFor({ state: "hidden" })]);

  await eventually(() => page.evaluate("microphones()")).toEqual(["ended", "ended"]);
  expect((await admin.listRuns()).runs.map(({ result }) => result?.stopReason)).toEqual(["cancelled", "completed"]);
  expect(provider.faults).toEqual([]);
});

test("what is typed while the page checks who is there stays out of the voice conversation", async () => {
  const { chat } = await site.openChat({ attributes: "voice", permissions: ["microphone"] });
  await chat.button("Start a voice conversation").click();
  const upstream = (await provider.next()) as OpenAiConnection;
  await until(() => upstream.audioBytes > 0, "the microphone");
  const answer = Promise.withResolvers<undefined>();
  site.logins.set("/token", () => answer.promise);
  onTestFinished(() => void site.logins.delete("/token"));
  await chat.page.evaluate(`dispatchEvent(new Event("focus"))`);
  await chat.say("A stranger's words");
  await chat.log.getByText("A stranger's words").waitFor();
  answer.resolve(undefined);
  await upstream.closed();
  expect(upstream.typed).toEqual([]);
});

test("typed text that the server refuses is reported, and goes back into the field", async () => {
  const { chat } = await site.openChat({ attributes: "voice", permissions: ["microphone"] });
  await chat.button("Start a voice conversation").click();
  const upstream = (await provider.next()) as OpenAiConnection;
  await until(() => upstream.audioBytes > 0, "the microphone");
  upstream.transcribe("word ".repeat(3200) + "end");
  await chat.log.getByText("word word").waitFor();
  await chat.say("One too many");
  await chat.page.getByRole("alert").getByText("The message is too long").waitFor();
  expect(await chat.page.getByRole("textbox", { name: "Message" }).inputValue()).toBe("One too many");
  expect(upstream.typed).toEqual([]);
});

test("a microphone that is refused says so, and starts no run", async () => {
  const { chat, admin } = await site.openChat({ attributes: "voice", permissions: [] });
  await chat.button("Start a voice conversation").click();
  await chat.page.getByRole("alert").getByText("The microphone could not be used").waitFor();
  expect((await admin.listRuns()).runs).toEqual([]);
});
