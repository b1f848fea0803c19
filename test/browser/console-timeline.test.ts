import { afterAll, expect, test } from "vitest";
import { PHONE, startConsole } from "./console.ts";

const { newTenant, close } = await startConsole({ WITH_GATE: true });
afterAll(close);

test("shows a stop that waits for its round, whoever asked for it", async () => {
  const { open, conversation } = newTenant();
  const { reply, path, admin, handlers } = await conversation("Search");
  reply.end({ call: "search", input: {} });
  const handler = await handlers.next();
  const desk = await open(path);
  await admin.abort({ when: "after_round" });
  await desk.shows("stop pending");
  await desk.page.reload();
  await desk.shows("stop pending");
  handler.end({ output: "found" });
  await desk.shows(/^Stop at/);
  expect(await desk.page.getByText("stop pending").count()).toBe(0);
});

test("is loaded again after a failure", async () => {
  const { open, conversation } = newTenant();
  const { reply, admin, run } = await conversation("Hello");
  reply.end("Hi");
  await admin.getRun(run.id, { wait: 10 });
  const desk = await open();
  // Only the timeline reads this run from its start.
  const fromStart = new RegExp(`/(ws|events)\\?after=${run.seq - 1}$`);
  await desk.page.evaluate(`{
    const Socket = WebSocket;
    window.WebSocket = function (url, protocols) {
      if (${fromStart}.test(url)) throw new Error("No socket");
      return new Socket(url, protocols);
    };
  }`);
  await desk.page.route(fromStart, (route) => route.fulfill({ status: 429 }), { times: 1 });
  await desk.link("Hello").click();
  await desk.shows("The timeline could not be loaded.");
  await desk.button("Try again").click();
  await desk.shows("Round 1");
  expect(await desk.page.getByText("could not be loaded").count()).toBe(0);
});

test("gives a stopped reply its time to the first token", async () => {
  const { open, conversation } = newTenant();
  const { reply, path } = await conversation("Tell a story");
  const desk = await open(path);
  reply.write("Once upon");
  await desk.shows("Once upon");
  await desk.button("Stop").click();
  await desk.page
    .locator("dt:text('First token') + dd")
    .getByText(/^[\d.]+ m?s$/)
    .waitFor();
});

test("tells calls of one tool apart on a phone", async () => {
  const { open, conversation } = newTenant();
  const { reply, path } = await conversation("Look everywhere");
  const places = ["Leeds", "Osaka", "Denver"].map((city) => `the large warehouse by the river in ${city}`);
  reply.end(...places.map((place) => ({ call: "search", input: { place } })));
  const timeline = (await open(path, PHONE)).page.getByRole("group", { name: "Timeline" });
  for (const place of places) {
    const isWhole = await timeline.getByText(place).evaluate((name) => {
      const { right, bottom } = name.parentElement!.getBoundingClientRect();
      return [...name.getClientRects()].every((line) => line.right <= right + 1 && line.bottom <= bottom + 1);
    });
    expect(isWhole).toBe(true);
  }
});
