// Signing in and out, and what the chat says while it cannot tell who is there.
import { afterAll, expect, test } from "vitest";
import { accessibilityFaults, eventually } from "./chromium.ts";
import { expectCleared, inputsOf, onElement, openSiteWithLogins, returnTo, SIGN_IN, type User } from "./login.ts";

const { site, SCRIPT, withAlice } = await openSiteWithLogins();
afterAll(site.close);

test("a renewal shows nothing, and a refused one clears the chat and asks the visitor to sign in", async () => {
  const { chat, alice, logIn } = await withAlice(2);
  await onElement(
    chat,
    `window.seen = new Set(); chat.addEventListener("belay-change", (e) => seen.add(e.detail.connection))`,
  );
  await chat.page.waitForEvent("websocket");
  await alice.admin.appendMessages({ messages: [{ role: "assistant", content: "Still here." }] });
  await chat.shows("Still here.");
  expect(await chat.page.evaluate("[...seen]")).toEqual(["open"]);

  logIn(undefined);
  await chat.page.getByRole("alert").getByText(SIGN_IN).waitFor();
  await expectCleared(chat);
  expect(await accessibilityFaults(chat.page)).toEqual([]);
  logIn(alice);
  await returnTo(chat);
  await chat.shows("Noted.");
});

test("signOut clears every tab and the browser's storage, even while the token is good", async () => {
  const { chat, tab } = await withAlice();
  const other = await tab();
  await other.shows("Noted.");
  await onElement(other, "chat.signOut()");
  for (const each of [chat, other]) {
    await each.page.getByText(SIGN_IN).waitFor();
    await expectCleared(each);
  }
  expect(await chat.page.evaluate("localStorage.length")).toBe(0);
});

test("a token in an attribute does not sign its user back in after signOut", async () => {
  const { sessionId, token } = site.fixture.session();
  const { chat } = await site.open(
    `${SCRIPT}<belay-chat session-id="${sessionId}" token="${await token()}"></belay-chat>`,
  );
  await chat.is("Online");
  await onElement(chat, "chat.signOut()");
  await chat.button("Try again").click();
  await chat.page.getByText(SIGN_IN).waitFor();
});

test("a draft outlasts a reload, and stays with its user when `credentials` changes", async () => {
  const { chat, alice, bob } = await withAlice();
  const become = async ({ sessionId, token }: User) =>
    onElement(chat, `chat.credentials = () => (${JSON.stringify({ sessionId, token: await token() })})`);
  await chat.page.reload();
  await eventually(() => chat.field.inputValue()).toBe("Alice's draft");
  await become(bob);
  await chat.shows("How can we help?");
  await expectCleared(chat);
  await become(alice);
  await eventually(() => chat.field.inputValue()).toBe("Alice's draft");
});

test("what is typed before the page knows the user is added to their draft", async () => {
  const { chat, alice, logIn } = await withAlice();
  const known = Promise.withResolvers();
  logIn(alice, known.promise);
  await chat.page.reload();
  await chat.field.fill("And more");
  known.resolve(undefined);
  await eventually(() => chat.field.inputValue()).toBe("Alice's draft\nAnd more");
});

test("a `token-url` that hangs is reported, and asked again", async () => {
  const { chat, alice, logIn } = await withAlice();
  logIn(alice, new Promise(() => {}));
  await chat.page.clock.install();
  const asked = chat.page.waitForRequest(/login/);
  await Promise.all([chat.page.reload(), asked, chat.is("Connecting")]);
  await chat.page.clock.runFor(6000);
  await chat.page.getByText("The chat cannot connect yet.").waitFor();
  expect(await accessibilityFaults(chat.page)).toEqual([]);
  logIn(alice);
  await chat.page.clock.runFor(6000);
  await Promise.all([chat.is("Online"), chat.shows("Noted.")]);
});

test("a server that hangs does not read as online", async () => {
  const { chat } = await site.openChat();
  await chat.page.clock.install();
  await chat.page.reload();
  await chat.is("Online");
  const thaw = site.fixture.worker.freeze();
  try {
    await chat.page.clock.runFor(29_000);
    await chat.is("Reconnecting");
  } finally {
    thaw();
  }
  await chat.is("Online");
});

test("a visitor who is signed out is promised no delivery, and keeps what they typed", async () => {
  const { chat, logIn } = await withAlice();
  logIn(undefined);
  await returnTo(chat);
  await chat.is("Signed out");
  await chat.say("Hello?");
  expect([await chat.field.inputValue(), await chat.button("Send").isDisabled()]).toEqual(["Hello?", true]);
});

const BLOCK_STORAGE = `Object.defineProperty(window, "localStorage", { get() { throw new DOMException("", "SecurityError"); } })`;

test("with storage blocked, a draft and an unsent message outlast a reconnect, and stay with their user", async () => {
  const { chat, alice, bob } = await withAlice();
  const become = async ({ sessionId, token }: User) =>
    onElement(chat, `chat.credentials = () => (${JSON.stringify({ sessionId, token: await token() })})`);
  await chat.page.evaluate(`void ${BLOCK_STORAGE}`);
  await chat.page.route("**/runs", (route) => route.abort());
  await chat.say("Alice's unsent");
  await chat.shows("Sends when the connection is back");
  await chat.field.fill("Alice's next draft");
  await become(bob);
  await chat.shows("How can we help?");
  await expectCleared(chat);
  await chat.page.unroute("**/runs");
  await become(alice);
  await chat.shows("Noted.");
  expect(await chat.field.inputValue()).toBe("Alice's next draft");
  await eventually(() => inputsOf(alice)).toEqual(["Alice's unsent", "Alice's secret"]);
});

test("with storage blocked, signOut in one tab ends the guest session of another", async () => {
  const { chat: other, profile, tab } = await site.open(`${SCRIPT}<belay-chat></belay-chat>`);
  await profile.addInitScript(BLOCK_STORAGE);
  const chat = await tab();
  const sessionId = () => chat.page.evaluate<string>("document.querySelector('belay-chat').client?.sessionId ?? ''");
  await chat.is("Online");
  const first = await sessionId();
  await chat.field.fill("Alice's draft");
  await onElement(other, "chat.signOut()");
  await expectCleared(chat);
  await eventually(sessionId).not.toBe("");
  expect(await sessionId()).not.toBe(first);
});
