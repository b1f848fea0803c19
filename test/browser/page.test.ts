import { afterAll, expect, test } from "vitest";
import { eventually } from "./chromium.ts";
import { openSite } from "./site.ts";

const site = await openSite();
afterAll(site.close);

/** A widget whose `token-url` answers as the test says. The token can be made to be refused, as an expired one is. */
async function signedIn() {
  const [alice, bob] = [site.fixture.session(), site.fixture.session()];
  const login: { user?: typeof alice } = { user: alice };
  const { chat } = await site.open(`<script src="${site.fixture.url}/widget.js"></script>`);
  await chat.page.route("**/login", async (route) => {
    const { user } = login;
    await route.fulfill(user ? { json: { sessionId: user.sessionId, token: await user.token() } } : { status: 401 });
  });
  await chat.page.evaluate(`{
    const chat = document.createElement("belay-chat");
    chat.setAttribute("token-url", "/login");
    document.body.append(chat);
  }`);
  await chat.say("Alice's secret");
  (await alice.model.next()).end("Noted.");
  await chat.shows("Noted.");
  await chat.button("Stop").waitFor({ state: "hidden" });
  await bob.admin.run("Bob's own", { signal: AbortSignal.abort() });
  const headers = { "access-control-allow-origin": site.origin };
  await chat.page.route(`**/${alice.sessionId}/runs`, (route) => route.fulfill({ status: 401, headers }));

  async function expectOnlyBob() {
    await Promise.all([chat.shows("Bob's own"), chat.is("Online")]);
    expect(await chat.log.textContent()).not.toMatch(/Alice|Noted/);
    await eventually(() => chat.field.inputValue()).toBe("");
    expect(await chat.page.getByRole("alert").count()).toBe(0);
    await chat.say("Hello");
    await bob.model.next();
    expect((await bob.admin.listRuns()).runs.map(({ input }) => input)).toEqual(["Hello", "Bob's own"]);
  }
  return { chat, login, bob, expectOnlyBob };
}

test("when a renewed token is for another session, the widget moves there and takes nothing along", async () => {
  const { chat, login, bob, expectOnlyBob } = await signedIn();
  login.user = bob;
  await chat.field.fill("Alice's draft");
  await chat.page.evaluate(`document.querySelector("belay-chat").send("Alice's unsent")`);
  await expectOnlyBob();
});

test("Try again after someone else has logged in takes nothing along", async () => {
  const { chat, login, bob, expectOnlyBob } = await signedIn();
  login.user = undefined;
  await chat.page.evaluate(`document.body.append(document.querySelector("belay-chat"))`);
  await chat.is("Signed out");
  await chat.page.evaluate(`document.querySelector("belay-chat").send("Alice's unsent")`);
  await chat.shows("Not sent.");
  await chat.field.fill("Alice's draft");
  login.user = bob;
  await chat.button("Try again").click();
  await expectOnlyBob();
});

test("credentials that name a new session each time, and never work, are not asked for ever", async () => {
  const { chat } = await site.open(`<script src="${site.fixture.url}/widget.js"></script>`);
  await chat.page.evaluate(`{
    window.asked = 0;
    const credentials = () => ({ sessionId: "s" + asked++, token: "wrong" });
    document.body.append(Object.assign(document.createElement("belay-chat"), { credentials }));
  }`);
  await chat.is("Offline");
  expect(await chat.page.evaluate("asked")).toBe(2);
});

test("setting `tools` keeps the connection, reaches a call that is waiting, and the latest handler runs", async () => {
  const { chat } = await site.open(`<script src="${site.fixture.url}/widget.js"></script><belay-chat></belay-chat>`);
  const run = (script: string) =>
    chat.page.evaluate<string>(`{ const chat = document.querySelector("belay-chat"); ${script} }`);
  await chat.is("Online");
  const { model } = site.fixture.session(await run("chat.client.sessionId"));
  const connections: string[] = [];
  chat.page.on("websocket", (socket) => connections.push(socket.url()));
  chat.page.on("request", (request) => request.url().endsWith("/guests") && connections.push(request.url()));

  await chat.say("Where am I?");
  (await model.next()).end({ call: "locate" });
  await chat.card("Locate").getByText("Running").waitFor();
  await run(`window.ran = 0; for (const city of ["Bonn", "Bern"]) chat.tools = { locate: () => (ran++, city) };`);
  const second = await model.next();
  expect(second.asked.answers).toEqual(["Bern"]);
  await run(`chat.tools = { locate: () => (ran++, "Oslo") };`);
  second.end({ call: "locate" });
  expect((await model.next()).asked.answers?.at(-1)).toBe("Oslo");
  expect(await run("ran")).toBe(2);
  expect(connections).toEqual([]);
});
