import { afterAll, expect, test } from "vitest";
import { accessibilityFaults, eventually } from "./chromium.ts";
import { PHONE, startConsole } from "./console.ts";

const { newTenant, close } = await startConsole({ WITH_GATE: true });
afterAll(close);

test("a halt's receipt fills in while it is on the screen", async () => {
  const { open, conversation } = newTenant();
  const { reply, handlers } = await conversation("Charge me");
  reply.end({ call: "charge", input: {} });
  const handler = await handlers.next();
  const desk = await open("/halt", PHONE);
  await desk.confirm("Halt this tenant", "Cancel");
  await desk.confirm("Halt this tenant", "Halt now");
  await desk.shows("It has not answered yet");
  handler.end({ output: "charged" });
  await desk.shows("It ran to its end");
  await desk.shows("Was under way");
  await desk.shows("Settled");
  expect(await accessibilityFaults(desk.page)).toEqual([]);
  expect(JSON.parse(await desk.download("Download"))).toMatchObject({ by: "first", calls: [{ outcome: "finished" }] });
});

test("a receipt's later pages are read again only when its first has changed", async () => {
  const { open, conversation, directory } = newTenant();
  for (const input of ["One", "Two"]) await conversation(input);
  await eventually(async () => (await directory.listSessions({ state: "running" })).sessions).toHaveLength(2);
  await directory.halt();
  await eventually(() => directory.getReceipt()).toMatchObject({ settled: true, runs: [{}, {}] });
  const desk = await open();
  const { page } = desk;
  let laterPages = 0;
  await page.route(/\/v1\/tenants\/.+\/halt/, (route) => {
    const url = new URL(route.request().url());
    if (url.searchParams.has("cursor")) laterPages++;
    if (route.request().method() === "GET") url.searchParams.set("limit", "1");
    return route.continue({ url: url.href });
  });
  await desk.link("Halt").click();
  await eventually(() => page.getByText("Was under way").count()).toBe(2);
  await (await page.waitForRequest((request) => request.url().endsWith("/halt"))).response();
  await desk.confirm("Lift the halt", "Lift it");
  await desk.shows("Receipt of the last halt");
  expect(await page.getByText("Was under way").count()).toBe(2);
  expect(laterPages).toBe(2);
});
