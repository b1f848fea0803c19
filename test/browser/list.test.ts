// The list of conversations.
import { createDirectoryClient, createToken } from "belay-agents/client";
import { afterAll, expect, test } from "vitest";
import type { Scope } from "../../src/protocol/tokens.ts";
import { API_KEY } from "../support/node.ts";
import { accessibilityFaults, type chatOn, eventually } from "./chromium.ts";
import { openSite } from "./site.ts";

const site = await openSite([], { WITH_DIRECTORY: true, GUESTS: { perHour: 100 } });
afterAll(site.close);

type Chat = ReturnType<typeof chatOn>;

const SCRIPT = `<script src="${site.fixture.url}/widget.js"></script>`;
const openAsGuest = () => site.open(`${SCRIPT}<belay-chat></belay-chat>`);
const rowsIn = ({ page }: Chat) => page.getByRole("navigation", { name: "Conversations" }).getByRole("listitem");
const titlesIn = (chat: Chat) => eventually(() => rowsIn(chat).locator(".listed > bdi").allTextContents());

async function openAsOwner(scopes?: Scope[]) {
  const tenant = crypto.randomUUID();
  const { url } = site.fixture;
  const logIn = (owner: string, ready?: Promise<void>) =>
    site.logins.set(`/${tenant}`, async () => {
      await ready;
      return createToken({ url, apiKey: API_KEY }, { tenant, owner, scopes });
    });
  logIn("alice");
  const opened = await site.open(`${SCRIPT}<belay-chat token-url="/${tenant}"></belay-chat>`);
  return { ...opened, logIn, directory: createDirectoryClient({ url, tenant, token: API_KEY }) };
}

/** Says something, and returns the session that took it. */
async function ask(chat: Chat, text: string) {
  await chat.shows("How can we help?");
  await chat.say(text);
  await eventually(() => chat.page.evaluate("document.querySelector('belay-chat').view.runs.length")).toBe(1);
  return site.fixture.session(
    await chat.page.evaluate<string>("document.querySelector('belay-chat').client.sessionId"),
  );
}

test.each([
  ["a guest", openAsGuest],
  ["an owner", () => openAsOwner(["read", "send", "stop", "respond", "delete"])],
])("%s starts, finds, renames and deletes conversations", async (_, open) => {
  const { chat, tab } = await open();
  const first = await ask(chat, "Close my account");
  (await first.model.next()).end("Asking a ＭＡＮＡＧＥＲ.", { call: "closeAccount" });
  await chat.card("Close account").getByText("Waiting for approval").waitFor();
  await chat.field.fill("A draft");
  await chat.button("New conversation").click();
  const second = await ask(chat, "Where is my rope?");
  (await second.model.next()).end("On its way.");
  await chat.button("Regenerate").waitFor();
  expect((await first.admin.getSession()).run?.calls).toMatchObject([{ status: "awaiting_approval" }]);

  await chat.page.reload();
  await chat.shows("On its way.");
  await chat.button("Conversations").click();
  await titlesIn(chat).toEqual(["Where is my rope?", "Close my account"]);
  await rowsIn(chat).last().getByText("Waiting for approval").waitFor();
  expect(await accessibilityFaults(chat.page)).toEqual([]);
  await chat.page.getByRole("searchbox").fill("manager");
  await titlesIn(chat).toEqual(["Close my account"]);
  await chat.page.getByRole("searchbox").fill("tent");
  await chat.page.getByText("No conversation matches.").waitFor();
  await chat.page.getByRole("searchbox").fill("");

  const other = await tab();
  await other.button("Conversations").click();
  await chat.button("Rename Where is my rope?").click();
  await chat.page.keyboard.type("<b>Rope</b>\n");
  await titlesIn(other).toEqual(["<b>Rope</b>", "Close my account"]);
  await rowsIn(chat).last().getByRole("button").first().click();
  await chat.card("Close account").getByText("Waiting for approval").waitFor();
  await eventually(() => chat.field.inputValue()).toBe("A draft");
  await chat.field.and(chat.page.locator(":focus")).waitFor();

  await chat.button("Conversations").click();
  await chat.button("Delete Close my account").click();
  await chat.page.getByRole("alert").getByText("waits for approval in it is cancelled").waitFor();
  expect(await accessibilityFaults(chat.page)).toEqual([]);
  await chat.button("Delete").click();
  for (const each of [chat, other]) await titlesIn(each).toEqual(["<b>Rope</b>"]);
  expect((await first.admin.getSession()).run).toBeNull();
  await chat.page.keyboard.press("Escape");
  const third = await ask(chat, "One more thing");
  expect([first.sessionId, second.sessionId]).not.toContain(third.sessionId);
});

/** A guest who has one conversation, called "Old", and has just started another. */
async function openSecondAsGuest() {
  const { chat, profile } = await openAsGuest();
  (await (await ask(chat, "Old")).model.next()).end("Hi.");
  await chat.button("Regenerate").waitFor();
  await chat.button("New conversation").click();
  await chat.shows("How can we help?");
  return { chat, profile };
}

async function openListed(chat: Chat, title: string) {
  await chat.button("Conversations").click();
  await rowsIn(chat).getByText(title, { exact: true }).click();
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

test("a guest who may start no new conversation keeps the old one running, and is told how long to wait", async () => {
  const { chat } = await openAsGuest();
  const { model } = await ask(chat, "Export my orders");
  const reply = await model.next();
  await chat.page.route("**/guests", (route) =>
    route.fulfill({
      status: 429,
      json: { error: { code: "rate_limited", message: "Too many" } },
      headers: {
        "access-control-allow-origin": site.origin,
        "access-control-expose-headers": "*",
        "retry-after": "86000",
      },
    }),
  );
  await chat.button("New conversation").click();
  await chat.page.getByRole("alert").getByText("Try again in 24 hours.").waitFor();
  reply.end("Here they are.");
  await chat.shows("Here they are.");
});

test("a guest whose budget is used up is offered a new conversation", async () => {
  const { chat } = await openAsGuest();
  const { model } = await ask(chat, "Hello");
  (await model.next()).end("Hi.", { finish: "stop", inputTokens: 300_000 });
  await chat.button("Regenerate").waitFor();
  await chat.say("More");
  await chat.shows("This conversation has reached its usage limit.");
  await chat.button("Start one").waitFor();
  expect(await accessibilityFaults(chat.page)).toEqual([]);
  await chat.button("Start one").click();
  await (await ask(chat, "More")).model.next();
});

test("a guest keeps the session that the first release stored, until signOut", async () => {
  const { chat } = await openAsGuest();
  await ask(chat, "From before");
  await chat.page.evaluate(
    `for (const key of Object.keys(localStorage)) if (key.includes(" ")) localStorage.removeItem(key)`,
  );
  await chat.page.reload();
  await chat.button("Conversations").click();
  await titlesIn(chat).toEqual(["From before"]);
  await chat.page.evaluate("document.querySelector('belay-chat').signOut()");
  await chat.shows("How can we help?");
  expect(await chat.page.evaluate("JSON.stringify(localStorage)")).not.toContain("From before");
});

test("an owner gets a session only with a message, and nobody else sees their list", async () => {
  const { chat, directory, logIn } = await openAsOwner();
  await chat.is("Online");
  expect((await directory.listSessions()).sessions).toEqual([]);
  await ask(chat, "Alice's question");
  await chat.button("Conversations").click();
  await titlesIn(chat).toEqual(["Alice's question"]);
  expect(await chat.button("Delete Alice's question").count()).toBe(0);

  for (let count = 1; count <= 21; count++) await directory.createSession({ owner: "bob", title: `Bob's ${count}` });
  const answer = Promise.withResolvers<void>();
  logIn("bob", answer.promise);
  await chat.page.evaluate(`dispatchEvent(new Event("focus"))`);
  await chat.button("Rename Alice's question").click();
  await chat.page.getByLabel("Title", { exact: true }).fill("Renamed by Bob");
  await chat.button("Save").click();
  answer.resolve();
  await chat.shows("How can we help?");
  await chat.button("Conversations").click();
  await chat.button("Show more").click();
  await titlesIn(chat).toHaveLength(21);
  expect(await chat.page.getByText("Alice").count()).toBe(0);
  expect((await directory.listSessions({ owner: "alice" })).sessions).toMatchObject([{ title: "Alice's question" }]);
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

test.each([
  ["a guest", openAsGuest],
  ["an owner", () => openAsOwner()],
])("%s is told of a reply in a conversation that they have left, until they open it", async (_, open) => {
  const { chat, tab } = await open();
  const first = await ask(chat, "Slow question");
  const slow = await first.model.next();
  await chat.button("Stop").waitFor();
  await chat.button("New conversation").click();
  (await (await ask(chat, "Quick question")).model.next()).end("Quick answer.");
  await chat.button("Regenerate").waitFor();
  await chat.page.evaluate(`document.querySelector("belay-chat").toggleAttribute("launcher")`);
  slow.end("Slow answer.");
  await chat.page.getByText("New in the chat: 1").waitFor();

  const other = await tab();
  await other.page.locator(".has-unread").click();
  expect(await accessibilityFaults(other.page)).toEqual([]);
  await rowsIn(other).filter({ hasText: "New" }).getByText("Slow question").click();
  await other.shows("Slow answer.");
  await chat.page.locator(".badge").waitFor({ state: "detached" });

  // Two tabs that show different conversations must not overwrite each other's record of what was seen.
  await chat.button("Open chat").click();
  await chat.shows("Quick answer.");
  const writes = await chat.page.evaluate(`(async () => {
    let writes = 0;
    addEventListener("storage", ({ key }) => (writes += key.includes("seen")));
    for (let frames = 0; frames < 10; frames++) await new Promise(requestAnimationFrame);
    return writes;
  })()`);
  expect(writes).toBe(0);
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

test("signOut as a page loads erases a guest's token that is being renewed, and starts a new guest", async () => {
  const { chat } = await openAsGuest();
  const { sessionId } = await ask(chat, "A secret");
  // The test's own listener comes after the widget has read each answer.
  await chat.page.addInitScript(`{
    const { text } = Response.prototype;
    Response.prototype.text = function () {
      const read = text.call(this);
      void read.then((body) => setTimeout(() => (window.read = (window.read ?? "") + body)));
      return read;
    };
  }`);
  const signedOut = Promise.withResolvers<void>();
  await chat.page.route("**/guests", (route) => signedOut.promise.then(() => route.continue()));
  await Promise.all([chat.page.waitForRequest("**/guests"), chat.page.reload()]);
  await chat.page.evaluate("document.querySelector('belay-chat').signOut()");
  signedOut.resolve();
  await eventually(() => chat.page.evaluate("window.read")).toContain(sessionId);
  expect(await chat.page.evaluate("JSON.stringify(localStorage)")).not.toContain(sessionId);
  await chat.is("Online");
});

test("a guest's search covers the messages that were last loaded", async () => {
  const { chat } = await openAsGuest();
  const { admin, model } = await ask(chat, "Title");
  (await model.next()).end("Carabiner.");
  await chat.button("Regenerate").waitFor();
  for (let count = 1; count <= 20; count++) await admin.run(`Message ${count}.`, { signal: AbortSignal.abort() });
  await chat.shows("Message 20.");
  await chat.page.reload();
  await chat.shows("Message 20.");
  await chat.button("Conversations").click();
  await chat.page.getByRole("searchbox").fill("Carabiner");
  await chat.page.getByText("No conversation matches.").waitFor();
  await chat.page.getByRole("searchbox").fill("Message 1.");
  await titlesIn(chat).toEqual(["Title"]);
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
