// Someone else comes to the page, and gets nothing of the last user's.
import { createDirectoryClient, createToken } from "belay-agents/client";
import { afterAll, expect, test } from "vitest";
import { API_KEY } from "../support/node.ts";
import { eventually } from "./chromium.ts";
import { type Chat, expectCleared, inputsOf, leave, onElement, openSiteWithLogins, returnTo } from "./login.ts";

const { site, withAlice } = await openSiteWithLogins();
afterAll(site.close);

test("what the next customer writes while the page checks who they are reaches neither session", async () => {
  const { chat, alice, bob, logIn } = await withAlice();
  const answer = Promise.withResolvers<void>();
  logIn(bob, answer.promise);
  await returnTo(chat);
  await chat.say("Bob's card number");
  await chat.log.getByText("Bob's card number").waitFor();
  answer.resolve();
  await expectCleared(chat);
  await chat.say("Hello");
  await bob.model.next();

  logIn(alice);
  await chat.page.reload();
  await chat.say("Back again");
  await alice.model.next();
  expect([await inputsOf(alice), await inputsOf(bob)]).toEqual([["Back again", "Alice's secret"], ["Hello"]]);
});

test("a page that comes back from the back/forward cache is empty until it knows who is there", async () => {
  const { chat, profile, bob, logIn } = await withAlice();
  await bob.admin.run("Bob's own", { signal: AbortSignal.abort() });
  await onElement(
    chat,
    `
    window.shown = () => chat.shadowRoot.querySelector("[role=log]").textContent + chat.shadowRoot.querySelector("textarea").value;
    addEventListener("pageshow", ({ persisted }) => (window.restored = { persisted, shown: shown() }));`,
  );
  await chat.page.goto(`${site.origin}/?html=Goodbye`);
  logIn(bob);
  // Playwright does not follow a page that is restored, so this one is read through the debugging protocol.
  const debug = await profile.newCDPSession(chat.page);
  const read = async (expression: string) =>
    (await debug.send("Runtime.evaluate", { expression, returnByValue: true })).result.value;
  await read("history.back()");
  await eventually(() => read("window.restored")).toEqual({ persisted: true, shown: "" });
  await eventually(() => read("shown()")).toContain("Bob's own");
  expect(await read("shown()")).not.toContain("Alice");
});

/** Only the first request for these credentials is answered, so a check stays under way. */
async function showUnchecked(chat: Chat, credentials: { sessionId: string; token: string; userId?: string }) {
  const answer = JSON.stringify(credentials);
  await onElement(chat, `let asked = 0; chat.credentials = () => (asked++ ? new Promise(() => {}) : ${answer})`);
  await eventually(() => onElement(chat, "chat.client?.sessionId")).toBe(credentials.sessionId);
  await chat.is("Online");
}

test.each([
  ["keeps the draft if it is the same owner's", "alice", "A draft"],
  ["drops the draft if it is another owner's", "bob", ""],
])("showing another conversation during a check %s", async (_, nextOwner, draft) => {
  const { chat } = await site.openChat();
  const [{ url }, tenant] = [site.fixture, crypto.randomUUID()];
  const directory = createDirectoryClient({ url, tenant, token: API_KEY });
  const first = await directory.createSession({ owner: "alice" });
  const second = await directory.createSession({ owner: nextOwner });
  async function show(sessionId: string, owner: string) {
    const { token } = await createToken({ url, apiKey: API_KEY }, { tenant, owner });
    await showUnchecked(chat, { sessionId, token });
  }
  await show(first.id, "alice");
  await chat.field.fill("A draft");
  await returnTo(chat);
  await show(second.id, nextOwner);
  await show(first.id, "alice");
  await eventually(() => chat.field.inputValue()).toBe(draft);
});

test.each([
  ["keeps the draft if `userId` is the same", "alice", "A draft"],
  ["drops the draft if `userId` is another", "bob", ""],
])("with a token that names no owner, showing another conversation during a check %s", async (_, nextUser, draft) => {
  const { chat } = await site.openChat();
  const [first, second] = [site.fixture.session(), site.fixture.session()];
  await showUnchecked(chat, { sessionId: first.sessionId, token: await first.token(), userId: "alice" });
  await chat.field.fill("A draft");
  await returnTo(chat);
  await showUnchecked(chat, { sessionId: second.sessionId, token: await second.token(), userId: nextUser });
  await showUnchecked(chat, { sessionId: first.sessionId, token: await first.token(), userId: "alice" });
  await eventually(() => chat.field.inputValue()).toBe(draft);
});

test.each(["the next customer", "nobody"])(
  "what is written during a check is dropped after a reload that finds %s",
  async (who) => {
    const { chat, tab, alice, bob, logIn } = await withAlice();
    const other = await tab();
    await other.shows("Noted.");
    logIn(bob, new Promise(() => {}));
    await returnTo(chat);
    await chat.say("Bob's card number");
    await chat.field.fill("Bob's draft");
    // The other tab has had no reason to ask who is there, and must not deliver it.
    await other.log.getByText("Bob's card number").waitFor();
    logIn(who === "nobody" ? undefined : bob);
    await chat.page.reload();
    await chat.is(who === "nobody" ? "Signed out" : "Online");

    logIn(alice);
    await chat.page.reload();
    await chat.shows("Noted.");
    expect(await chat.field.inputValue()).toBe("");
    await chat.say("Back again");
    await alice.model.next();
    expect([await inputsOf(alice), await inputsOf(bob)]).toEqual([["Back again", "Alice's secret"], []]);
  },
);

test("what is written during a check is sent by itself only if the answer comes before its writer leaves", async () => {
  const { chat, alice, logIn } = await withAlice();
  /** Writes while a check is under way, and returns the function that lets the site answer with Alice. */
  async function write(text: string, startCheck: () => Promise<unknown>) {
    const answer = Promise.withResolvers<void>();
    logIn(alice, answer.promise);
    await Promise.all([chat.page.waitForRequest(/login/), startCheck()]);
    await chat.say(text);
    await chat.log.getByText(text).waitFor();
    return answer.resolve;
  }
  async function expectHeld() {
    await Promise.all([chat.is("Online"), chat.shows("Noted."), chat.shows("Not sent.")]);
    expect(await inputsOf(alice)).toEqual(["Alice's secret"]);
  }

  for (const startCheck of [() => returnTo(chat), () => chat.page.reload()]) {
    const answer = await write("A stranger's words", startCheck);
    await leave(chat);
    answer();
    await expectHeld();
    await chat.button("Remove").click();
  }
  await write("Whose is this?", () => returnTo(chat));
  logIn(alice);
  await chat.page.reload();
  await expectHeld();

  await chat.button("Try again").click();
  (await alice.model.next()).end("Yours.");
  await chat.shows("Yours.");
  (await write("Still here", () => returnTo(chat)))();
  expect((await alice.model.next()).asked.said).toBe("Still here");
});

test("a stranger's Try again does not send their message once the user is back", async () => {
  const { chat, alice, logIn } = await withAlice();
  const answer = Promise.withResolvers<void>();
  logIn(alice, answer.promise);
  await returnTo(chat);
  await chat.say("A stranger's words");
  await leave(chat);
  await returnTo(chat);
  await chat.button("Try again").click();
  await leave(chat);
  await returnTo(chat);
  answer.resolve();
  await Promise.all([chat.page.getByRole("alert").waitFor(), chat.shows("Not sent.")]);
  expect(await inputsOf(alice)).toEqual(["Alice's secret"]);
});

test("an answer to a check from before the next customer came does not vouch for them", async () => {
  const { chat, alice, bob, logIn } = await withAlice();
  const answer = Promise.withResolvers<void>();
  const asked = Promise.withResolvers<void>();
  const { sessionId } = alice;
  site.logins.set(`/login/${sessionId}`, async () => {
    asked.resolve();
    await answer.promise;
    return { sessionId, token: await alice.token() };
  });
  await Promise.all([returnTo(chat), asked.promise]);
  await leave(chat);
  logIn(bob);
  await returnTo(chat);
  await chat.say("Bob's card number");
  answer.resolve();
  await expectCleared(chat);
  expect(await inputsOf(alice)).toEqual(["Alice's secret"]);
});

test("the next customer cannot approve the last one's refund while the page checks who they are", async () => {
  const { chat, alice, bob, logIn } = await withAlice();
  await chat.say("Alice's refund");
  (await alice.model.next()).end({ call: "refund", input: { to: "safe\u202egnp.exe" } });
  await chat.button("Approve").waitFor();
  await chat.shows("safe\\u202egnp.exe");
  const answer = Promise.withResolvers<void>();
  logIn(bob, answer.promise);
  await returnTo(chat);
  await chat.button("Approve").click();
  answer.resolve();
  await chat.shows("How can we help?");
  expect((await alice.admin.getSession()).run?.calls).toMatchObject([{ status: "awaiting_approval" }]);
});
