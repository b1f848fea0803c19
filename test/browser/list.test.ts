// The list of conversations.
import { afterAll, expect, test } from "vitest";
import { accessibilityFaults, eventually } from "./chromium.ts";
import { openSiteWithLists, rowsIn, titlesIn } from "./list.ts";

const { site, openAsGuest, openAsOwner, ask } = await openSiteWithLists();
afterAll(site.close);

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
