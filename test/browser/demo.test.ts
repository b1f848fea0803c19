import { resolve } from "node:path";
import { createClient } from "belay-agents/client";
import type { Page } from "playwright-core";
import { afterAll, expect, test } from "vitest";
import { API_KEY, startWorker } from "../support/node.ts";
import { accessibilityFaults, chatOn, eventually, launch, newProfile } from "./chromium.ts";
import { consoleOn } from "./console.ts";

const assets = { directory: resolve(import.meta.dirname, "../../app/public"), routerConfig: { has_user_worker: true } };
const durableObjects = {
  SESSION: { className: "Session", useSQLite: true },
  DIRECTORY: { className: "Directory", useSQLite: true },
  BOOKS: { className: "Books", useSQLite: true },
};
const [worker, browser] = await Promise.all([
  startWorker({ entry: "app/index.ts", bindings: { GUESTS: "on" }, miniflare: { assets, durableObjects } }),
  launch(),
]);
afterAll(() => Promise.all([browser.close(), worker.dispose()]));

test("the inspector shows where the stop fell, the settlements and the stored result, also after a refresh", async () => {
  const page = await (await newProfile(browser, { viewport: { width: 1360, height: 800 } })).newPage();
  const chat = chatOn(page);
  await page.goto(worker.origin);
  await page.getByText("Scripted model, no AI").waitFor();
  await page.getByRole("button", { name: "One call of three" }).click();
  await chat.card("Osaka").getByRole("progressbar").waitFor();
  await page.keyboard.press("Escape");
  await chat.card("Osaka").getByText("Stopped").waitFor();
  await page.reload();

  const timeline = page.getByRole("group", { name: "Timeline" });
  await timeline.getByText(/^Stop at/).waitFor();
  await eventually(() => timeline.getByText("stopped", { exact: true }).count()).toBe(3);
  const result = JSON.parse(await page.locator("#result").innerText());
  expect(result).toMatchObject({ stopReason: "cancelled", cancel: { by: "client" }, cutOffRound: { number: 1 } });
  expect(await accessibilityFaults(page)).toEqual([]);

  await page.getByRole("button", { name: "From inside a tool" }).click();
  await page.getByText("tool, after round").waitFor();
});

async function openDemo() {
  const profile = await newProfile(browser, { viewport: { width: 1360, height: 800 } });
  async function tab() {
    const page = await profile.newPage();
    await page.goto(worker.origin);
    await chatOn(page).is("Online");
    return { ...chatOn(page), timeline: page.getByRole("group", { name: "Timeline" }) };
  }
  return { tab, chat: await tab() };
}

/** Follows the demo's own link and hint to the console's inbox. */
async function openConsole(page: Page) {
  const opened = page.waitForEvent("popup");
  await page.getByRole("link", { name: "the console's inbox" }).click();
  const desk = consoleOn(await opened);
  await desk.signInWithKey(API_KEY, "Manager");
  return desk;
}

test("the manager decides in the console while the chat goes on, and the inspector follows the call", async () => {
  const { chat, tab } = await openDemo();
  await chat.say("Refund order 2077");
  await chat.log.getByText("Meanwhile, ask me anything.").waitFor();
  await chat.say("Remind me in 1 second to check my knots");
  await chat.shows("Here is your reminder: check my knots");

  const second = await tab();
  await second.page.getByLabel("Run", { exact: true }).selectOption({ label: "Refund order 2077" });
  await second.timeline.getByText("awaiting approval").waitFor();
  await second.timeline.getByText("Run ended").waitFor();
  expect(await accessibilityFaults(second.page)).toEqual([]);
  const desk = await openConsole(second.page);
  await desk.button("Approve").click();
  await second.timeline.getByText("completed", { exact: true }).waitFor();
  await chat.log.getByText("I have refunded $640").waitFor();
  expect(await chat.page.locator("#runs option").allTextContents()).toContain("Follow-up to a call");
  expect(await chat.page.getByRole("button", { name: /^Undo/ }).count()).toBe(0);
});

test("a refund that a kill cuts is found in the shop's books, and can be undone", async () => {
  const { chat } = await openDemo();
  await chat.say("Refund order 1042");
  await chat.page.getByText("$48.00").waitFor();
  expect(await accessibilityFaults(chat.page)).toEqual([]);
  await chat.button("Approve").click();
  await chat.card("Refund").getByText("Running").waitFor();
  await worker.restart();
  await chat.log.getByText("I have refunded $48").waitFor();
  await chat.button("Undo Refund").click();
  await chat.timeline.getByText("undone").waitFor();
});

test("deleting a conversation leaves no call or reminder waiting in it", async () => {
  const { chat } = await openDemo();
  await chat.say("Refund order 2077");
  await chat.say("Remind me in 3 days to check my knots");
  await chat.log.getByText("Your reminder is set.").waitFor();
  const sessionId = await chat.page.evaluate<string>("document.querySelector('belay-chat').client.sessionId");
  const old = createClient({ url: worker.origin, sessionId, token: API_KEY });
  expect((await old.getSession()).backgroundCalls).toHaveLength(1);
  await chat.button("Conversations").click();
  await chat.button("Delete Refund order 2077").click();
  await chat.button("Delete").click();
  await eventually(() => old.listSchedules()).toEqual({ schedules: [] });
  expect((await old.getSession()).backgroundCalls).toBeUndefined();
});

test("a manager approves a refund, takes over, hands back, halts the tenant and reads the receipt", async () => {
  const { chat } = await openDemo();
  await chat.say("Refund order 2077");
  const desk = await openConsole(chat.page);
  await desk.button("Approve").click();
  await desk.shows("Approved by Manager (you)");
  await chat.log.getByText("I have refunded $640").waitFor();

  await desk.link("Refund order 2077").click();
  await desk.button("Take over").click();
  await desk.reply("The money is on its way.");
  await chat.shows("The money is on its way.");
  await chat.say("Thank you");
  await desk.shows("Thank you");
  await desk.button("Hand back").click();
  await desk.button("Take over").waitFor();
  await chat.say("Export my orders");
  await desk.call("exportOrders").getByText("Waiting").waitFor();

  await desk.link("Halt").click();
  await desk.confirm("Halt this tenant", "Halt now", { Reason: "Checking the books" });
  await desk.shows("Settled");
  await desk.page.getByRole("row", { name: "exportOrders" }).getByText("Stopped").waitFor();
  expect(await accessibilityFaults(desk.page)).toEqual([]);
  await desk.link("Conversations").click();
  await desk.shows("This tenant is halted, so no agent answers.");
  await desk.link("See the receipt").click();
  await desk.confirm("Lift the halt", "Lift it");
  await desk.shows("Receipt of the last halt");
  await chat.say("Where is order 1042?");
  await chat.card("Look up order").last().getByText("Done").waitFor();
});

test("a message that is removed from the queue leaves the inspector with the run that goes on", async () => {
  const { chat } = await openDemo();
  await chat.say("Export my orders");
  await chat.timeline.getByText("exportOrders").waitFor();
  await chat.page.evaluate(async () => {
    const { client } = document.querySelector("belay-chat") as any;
    await client.abort({ runId: (await client.send({ input: "Never mind" })).id });
  });
  await chat.page.waitForFunction("document.querySelector('belay-chat').view.runs.some((run) => run.unstarted)");
  expect(await chat.page.locator("#runs option").allTextContents()).toEqual(["Export my orders"]);

  await chat.button("Stop after this round").click();
  await chat.page.getByText("stop pending").waitFor();
  await chat.timeline.getByText("exportOrders").waitFor();
});
