import { resolve } from "node:path";
import { createClient } from "belay-agents/client";
import { afterAll, expect, test } from "vitest";
import { API_KEY, startWorker } from "../support/node.ts";
import { accessibilityFaults, chatOn, eventually, launch, newProfile } from "./chromium.ts";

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

test("the manager decides in a second tab while the chat goes on, and the inspector follows the call", async () => {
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
  await second.button("Approve as manager").click();
  await chat.log.getByText("I have refunded $640").waitFor();
  expect(await chat.page.locator("#runs option").allTextContents()).toContain("Follow-up to a call");
  expect(await chat.page.getByRole("button", { name: /^Undo|as manager$/ }).count()).toBe(0);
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

test("the manager's route decides nothing outside guest sessions", async () => {
  const body = JSON.stringify({ sessionId: "demo", callId: "any", approved: true });
  expect((await fetch(`${worker.origin}/manager/decisions`, { method: "POST", body })).status).toBe(400);
});
