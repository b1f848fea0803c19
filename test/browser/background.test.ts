// Calls that outlast their turn, replies that nobody asked for, and undo.
import { afterAll, expect, test } from "vitest";
import { accessibilityFaults, type chatOn, eventually } from "./chromium.ts";
import { openSite } from "./site.ts";

const site = await openSite();
afterAll(site.close);

type Chat = ReturnType<typeof chatOn>;

const said = ({ log }: Chat) => log.locator("[part=user-message]").allTextContents();
const announces = ({ page }: Chat, hasText: string) =>
  page.locator("[aria-live=polite]", { hasText }).waitFor({ state: "attached" });

test("background cards are decided, answered and stopped after their turn, and follow-ups have no bubble", async () => {
  const { chat, tab, model, handlers, admin } = await site.openChat();
  await chat.say("Go");
  (await model.next()).end(
    { call: "report" },
    { call: "askLater", input: { question: "Size?" } },
    { call: "locateLater" },
  );
  (await model.next()).end("I have asked.");
  await chat.shows("I have asked.");
  await chat.page.reload();
  await chat.button("Approve").click();
  const report = (await handlers.next()).write({ progress: 40 });
  await chat.card("Report").getByText("40%").waitFor();
  await announces(chat, "Report: Running");
  expect(await chat.button("Stop").count()).toBe(0);
  await chat.button("Cancel Locate later").click();
  await chat.card("Locate later").getByText("Never started").waitFor();

  // This follow-up joins the run that is active.
  await chat.say("Meanwhile");
  const reply = await model.next();
  report.end({ output: "ready" });
  await eventually(async () => (await admin.getSession()).queue.length).toBe(1);
  await chat.card("Report").getByText("Done").waitFor();
  expect(await said(chat)).toEqual(["You: Go", "You: Meanwhile"]);
  reply.end({ call: "search" });
  (await handlers.next()).end({ output: 1 });
  (await model.next()).end("The report is ready.");
  await chat.shows("The report is ready.");

  await chat.card("Ask later").getByRole("textbox").fill("Large");
  await chat.button("Continue").click();
  (await model.next()).end("Large it is.");
  await announces(chat, "Large it is.");
  for (const each of [chat, await tab()]) {
    await each.shows("Large it is.");
    expect(await said(each)).toEqual(["You: Go", "You: Meanwhile"]);
  }
});

test("a scheduled reply that came while the page was offline appears and is announced", async () => {
  const { chat, profile, admin, model } = await site.openChat();
  await profile.setOffline(true);
  await chat.is("Reconnecting");
  await admin.setSchedule("once", { input: "Remind them", at: "2020-01-01T00:00:00Z" });
  (await model.next()).end("Check your knots.");
  await eventually(async () => (await admin.getSession()).run).toBe(null);
  await profile.setOffline(false);
  await chat.shows("Check your knots.");
  await announces(chat, "Check your knots.");
  expect(await said(chat)).toEqual([]);
});

test("a card offers Undo only to someone who may, and says when a call was undone or had no effect", async () => {
  const { chat, model, handlers } = await site.openChat();
  await chat.say("Go");
  (await model.next()).end({ call: "book" }, { call: "pay" });
  for (const output of [1, 2]) (await handlers.next()).end({ output });
  (await model.next()).end("Both are done.");
  await chat.shows("Both are done.");
  expect(await chat.button("Undo Pay").count()).toBe(0);
  expect(await accessibilityFaults(chat.page)).toEqual([]);
  await chat.button("Undo Book").click();
  await chat.card("Book").getByText("Undoing").waitFor();
  (await handlers.next()).end({ output: null });
  await announces(chat, "Book: Undone");
  await chat.page.evaluate("document.querySelector('belay-chat').toggleAttribute('can-approve')");
  await chat.button("Undo Pay").waitFor();
  expect(await chat.button("Undo Book").count()).toBe(0);

  await chat.say("Again");
  (await model.next()).end({ call: "book" });
  await handlers.next();
  await chat.button("Stop").click();
  await chat.card("Book").getByText("Had no effect").waitFor();
});

test("a follow-up that waits for a handoff to end neither shows nor makes the chat busy", async () => {
  const { chat, admin, model } = await site.openChat();
  await chat.say("Go");
  (await model.next()).end({ call: "report" });
  (await model.next()).end("I have asked.");
  await chat.shows("I have asked.");
  await eventually(async () => (await admin.getSession()).run).toBe(null);
  await admin.handOff();
  await chat.button("Deny").click();
  await chat.button("Deny").click();
  await eventually(() => chat.page.evaluate("document.querySelector('belay-chat').view.runs.length")).toBe(2);
  await chat.card("Report").getByText("Denied").waitFor();
  expect(await chat.page.locator(".activity, .pending, .stop").count()).toBe(0);
  await admin.endHandoff();
  (await model.next()).end("Never mind.");
  await chat.shows("Never mind.");
});
