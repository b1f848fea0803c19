// What the user has written and not yet delivered, when they leave a conversation or it is deleted.
import { afterAll, expect, test } from "vitest";
import { eventually } from "./chromium.ts";
import { type Chat, openListed, openSiteWithLists, rowsIn, titlesIn } from "./list.ts";

const { site, openAsGuest, openAsOwner, ask } = await openSiteWithLists();
afterAll(site.close);

/** A guest who has one conversation, called "Old", and has just started another. */
async function openSecondAsGuest() {
  const { chat, profile } = await openAsGuest();
  (await (await ask(chat, "Old")).model.next()).end("Hi.");
  await chat.button("Regenerate").waitFor();
  await chat.button("New conversation").click();
  await chat.shows("How can we help?");
  return { chat, profile };
}

async function deleteSecond(chat: Chat) {
  await ask(chat, "Second");
  await chat.button("Conversations").click();
  await chat.button("Delete Second").click();
  await chat.button("Delete").click();
  await titlesIn(chat).toEqual(["Old"]);
  await chat.page.keyboard.press("Escape");
  await chat.shows("How can we help?");
}

test("a guest gets back to a new conversation that holds only a draft", async () => {
  const { chat } = await openSecondAsGuest();
  await chat.field.fill("A long question");
  await openListed(chat, "Old");
  await chat.shows("Hi.");
  await openListed(chat, "Untitled");
  await eventually(() => chat.field.inputValue()).toBe("A long question");
  await chat.field.press("Enter");
  await chat.button("Conversations").click();
  await titlesIn(chat).toEqual(["A long question", "Old"]);
});

test.each([
  ["has a session", async () => {}],
  ["follows a deletion", deleteSecond],
])("a guest gets back to a conversation that %s, and was left with its first message unsent", async (_, prepare) => {
  const { chat, profile } = await openSecondAsGuest();
  await prepare(chat);
  await profile.setOffline(true);
  await chat.say("Written offline");
  await chat.shows("Sends when the connection is back");
  await openListed(chat, "Old");
  await profile.setOffline(false);
  await eventually(() => chat.page.evaluate("JSON.stringify(localStorage)")).not.toContain("outbox message");
  await chat.button("Conversations").click();
  await rowsIn(chat).filter({ hasText: "Working…" }).getByText("Untitled").click();
  await chat.shows("Written offline");
});

test("what a guest types after deleting the conversation on show outlasts a reload and a switch", async () => {
  const { chat } = await openSecondAsGuest();
  await deleteSecond(chat);
  await chat.field.fill("A long question");
  await chat.page.reload();
  await eventually(() => chat.field.inputValue()).toBe("A long question");
  await openListed(chat, "Old");
  await chat.button("New conversation").click();
  await eventually(() => chat.field.inputValue()).toBe("A long question");
  await chat.field.press("Enter");
  await chat.button("Conversations").click();
  await titlesIn(chat).toEqual(["A long question", "Old"]);
});

test("an owner's first message outlasts an outage and a reload, and an erased conversation gives way", async () => {
  const { chat, directory } = await openAsOwner();
  const titles = () => eventually(async () => (await directory.listSessions()).sessions.map(({ title }) => title));
  const first = await ask(chat, "Old");
  await chat.button("New conversation").click();
  await chat.page.route("**/v1/sessions", (route) => route.abort());
  await chat.say("Written offline");
  await chat.shows("Sends when the connection is back");
  const url = chat.page.url();
  await chat.page.goto("about:blank");
  await chat.page.unrouteAll();
  await chat.page.goto(url);
  await titles().toEqual(["Written offline", "Old"]);

  const { sessions } = await directory.listSessions();
  await directory.session(sessions.find(({ id }) => id !== first.sessionId)!.id).destroy({ forever: true });
  await titles().toEqual(["Old"]);
  await chat.page.reload();
  await chat.shows("Old");
});

test("a first message that is stopped before its conversation has a session is kept, and not sent", async () => {
  const { chat } = await openAsOwner();
  const stopped = Promise.withResolvers<void>();
  await chat.page.route("**/v1/sessions", (route) => stopped.promise.then(() => route.continue()));
  await chat.shows("How can we help?");
  await chat.say("A long question");
  await chat.button("Stop").click();
  stopped.resolve();
  const sessionId = () => chat.page.evaluate<string>("document.querySelector('belay-chat').client?.sessionId");
  await eventually(sessionId).toBeDefined();
  await Promise.all([chat.shows("A long question"), chat.shows("Not sent.")]);
  const { admin, model } = site.fixture.session(await sessionId());
  expect((await admin.listRuns()).runs).toEqual([]);
  await chat.button("Try again").click();
  expect((await model.next()).asked.said).toBe("A long question");
});

test("a guest gets back to a conversation that was left before it showed their first message", async () => {
  const { chat } = await openSecondAsGuest();
  await chat.page.route("**/events?*", (route) => route.abort());
  await chat.page.routeWebSocket(/\/ws/, (socket) => socket.close());
  await chat.page.reload();
  await chat.is("Reconnecting");
  await chat.say("Delivered, but not shown");
  await eventually(() => chat.page.evaluate("JSON.stringify(localStorage)")).not.toContain("outbox message");
  await openListed(chat, "Old");
  await chat.shows("Hi.");
  await chat.button("Conversations").click();
  await titlesIn(chat).toEqual(["Untitled", "Old"]);
});

test.each([
  ["a guest", openAsGuest],
  ["an owner", () => openAsOwner(["read", "send", "stop", "respond", "delete"])],
])("%s goes on in a new conversation once another tab has deleted theirs", async (_, open) => {
  const { chat, tab } = await open();
  (await (await ask(chat, "Old")).model.next()).end("Hi.");
  await chat.button("Regenerate").waitFor();
  await chat.field.fill("A draft");
  const other = await tab();
  await other.button("Conversations").click();
  await other.button("Delete Old").click();
  await other.button("Delete").click();
  await titlesIn(other).toEqual([]);
  await chat.page.bringToFront();
  await chat.shows("How can we help?");
  await chat.field.press("End");
  await chat.page.keyboard.type(", finished\n");
  await titlesIn(other).toEqual(["A draft, finished"]);
  await chat.page.reload();
  await chat.shows("A draft, finished");
});

test("a second chat on the page leaves a deleted conversation too, with its draft", async () => {
  const { chat } = await openAsGuest();
  (await (await ask(chat, "Old")).model.next()).end("Hi.");
  await chat.button("Regenerate").waitFor();
  await chat.page.evaluate(`document.body.append(document.createElement("belay-chat"))`);
  await chat.log.nth(1).getByText("Hi.").waitFor();
  await chat.field.last().fill("A draft");
  await chat.button("Conversations").first().click();
  await chat.button("Delete Old").click();
  await chat.button("Delete").click();
  await chat.page.locator("belay-chat").last().getByText("How can we help?").waitFor();
  await chat.page.reload();
  await eventually(() => chat.field.inputValue()).toBe("A draft");
});
