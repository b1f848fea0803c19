import { afterAll, expect, test } from "vitest";
import { accessibilityFaults, eventually } from "./chromium.ts";
import { startConsole } from "./console.ts";

const { newTenant, close } = await startConsole({ WITH_GATE: true });
afterAll(close);

test("the list is live, and its filters and pages are in the URL", async () => {
  const { open, conversation, directory } = newTenant();
  for (let number = 0; number < 50; number++) await directory.createSession({ owner: "many", title: `Old ${number}` });
  const desk = await open();
  const { page } = desk;
  await desk.shows("Old 49");
  const rope = await conversation("Where is my rope?", "climber");
  const boots = await conversation("Do these boots fit?");
  await page.getByLabel("State").selectOption("Running");
  await eventually(desk.titles).toEqual(["Do these boots fit?", "Where is my rope?"]);
  await boots.admin.abort();
  await eventually(desk.titles).toEqual(["Where is my rope?"]);
  rope.reply.end("It is in Osaka.");

  await desk.link("Clear filters").click();
  await page.getByLabel("Search").fill("OSAKA");
  await page.getByLabel("Owner").fill("climber");
  await page.getByLabel("Time").selectOption("Last hour");
  await eventually(() => new URL(page.url()).searchParams.size).toBe(3);
  await page.reload();
  await eventually(desk.titles).toEqual(["Where is my rope?"]);
  expect(await page.getByLabel("Search").inputValue()).toBe("OSAKA");
  expect(await accessibilityFaults(page)).toEqual([]);
  await page.getByLabel("Outcome").selectOption("Stopped");
  await desk.shows("No conversation matches");

  await desk.link("Clear filters").click();
  await desk.link("Next page").click();
  await page.reload();
  await eventually(async () => (await desk.titles()).length).toBe(2);
  await desk.link("Previous page").click();
  await desk.shows("Where is my rope?");
  await page.getByLabel("Search").fill(boots.sessionId);
  await eventually(desk.titles).toEqual(["Do these boots fit?"]);
  await desk.shows("0+ tokens");
  await page.getByLabel("State").selectOption("Running");
  await desk.shows("No conversation matches");
});

test("a search of more conversations than one page reads finds a pasted id, and does not deny what it found", async () => {
  const { open, conversation } = newTenant();
  const { sessionId } = await conversation("Where is my rope?");
  const desk = await open();
  await desk.shows("Where is my rope?");
  // Each page of a search has more behind it, until the tenth.
  await desk.page.route(/\/sessions\?.*q=/, async (route) => {
    const page = Number(new URL(route.request().url()).searchParams.get("cursor"));
    const found = page ? { sessions: [] } : await (await route.fetch()).json();
    await route.fulfill({ json: { ...found, cursor: page < 10 ? `${page + 1}` : undefined } });
  });
  await desk.page.route(
    /\/sessions\?.*id=/,
    async (route) => {
      await desk.page
        .getByText(/Loading older|No conversation/)
        .or(desk.link("Next page"))
        .waitFor();
      await route.continue();
    },
    { times: 1 },
  );
  await desk.page.getByLabel("Search").fill(sessionId);
  await desk.page.waitForURL(/q=/);
  await desk.link("Next page").waitFor();
  expect(await desk.titles()).toEqual(["Where is my rope?"]);
  await desk.link("Next page").click();
  await desk.shows("No more conversations");
  await desk.link("Previous page").click();
  await desk.shows("Where is my rope?");
  await desk.page.unrouteAll({ behavior: "ignoreErrors" });
});
