import { createClient, createDirectoryClient } from "belay-agents/client";
import { createConsole } from "belay-agents/console";
import { afterAll, expect, test } from "vitest";
import { API_KEY, serve } from "../support/node.ts";
import { accessibilityFaults, eventually } from "./chromium.ts";
import { consoleOn, startConsole } from "./console.ts";

const backOffice = await serve(async (request, response) => {
  const app = createConsole({ url: fixture.url, signOutUrl: "/bye" }).get("/bye", (c) => c.text("Goodbye"));
  const answer = await app.request(request.url!);
  response.writeHead(answer.status, Object.fromEntries(answer.headers)).end(await answer.text());
});
const { fixture, visit, newTenant, close } = await startConsole({ ORIGINS: [backOffice.origin] });
afterAll(async () => {
  await close();
  backOffice.close();
});

const STORAGE = "JSON.stringify([{ ...localStorage }, { ...sessionStorage }, document.cookie, history.state])";

test("the API key is exchanged for a token, which lasts a reload, reaches a new tab and is in no URL", async () => {
  const { tenant, conversation } = newTenant();
  await conversation("Where is my rope?");
  const desk = await visit();
  const { page } = desk;
  const urls: string[] = [];
  page.on("request", (request) => urls.push(request.url())).on("websocket", (socket) => urls.push(socket.url()));
  await desk.signInWithKey("wrong", "first", tenant);
  await desk.shows("That is not this Worker's API key.");
  expect(await accessibilityFaults(page)).toEqual([]);
  await desk.signInWithKey(API_KEY, "first", tenant);
  await desk.shows("Where is my rope?");
  await page.reload();
  await desk.link("Where is my rope?").click();
  await desk.button("Stop").waitFor();

  const token = await page.evaluate<string>("Object.values(sessionStorage)[0]");
  expect(await page.evaluate(STORAGE)).not.toContain(API_KEY);
  expect(urls.filter((url) => url.includes(token) || url.includes(API_KEY))).toEqual([]);

  const second = consoleOn(await page.context().newPage());
  await second.page.goto(page.url());
  await second.button("Sign out").click();
  await desk.shows("You have signed out.");
  expect(await page.evaluate(STORAGE)).not.toContain(token);
  await desk.signInWithToken(await newTenant().token());
  await desk.shows("This tenant has no such conversation");
});

test("signing out also reaches a tab that cannot reach the server, and one that shows another page", async () => {
  const { open, token } = newTenant();
  const desk = await open();
  async function newTab() {
    const tab = consoleOn(await desk.page.context().newPage());
    await tab.page.goto(desk.page.url());
    await tab.button("Sign out").waitFor();
    return tab;
  }
  const [cutOff, away] = [await newTab(), await newTab()];
  const first = await desk.page.evaluate<string>("Object.values(sessionStorage)[0]");
  await cutOff.page.route("**/v1/**", (route) => route.abort());
  await cutOff.page.reload();
  await cutOff.button("Continue with my login").waitFor();
  await away.page.goto(`${backOffice.origin}/bye`);

  await desk.button("Sign out").click();
  await cutOff.shows("You have signed out.");
  await away.page.goBack();
  await away.button("Sign in").waitFor();
  for (const { page } of [cutOff, away]) expect(await page.evaluate(STORAGE)).not.toContain(first);

  await away.signInWithToken(await token());
  await away.button("Sign out").waitFor();
  await away.page.reload();
  await away.button("Sign out").waitFor();
});

test("what is not a staff token is refused with the reason, and is not stored", async () => {
  const { token } = newTenant();
  const desk = await visit();
  const tries = [
    [API_KEY, "That is the API key"],
    [await token({ owner: "customer" }), "That is for one user's conversations"],
    [await fixture.session().token(), "That is not for staff"],
    ["トークン", "That token is not valid"],
  ] as const;
  for (const [typed, reason] of tries) {
    await desk.signInWithToken(typed);
    await desk.shows(reason);
  }
  expect(await desk.page.evaluate(STORAGE)).toBe('[{},{},"",null]');
});

test("an expired token leads to the sign-in, and then back to the same screen", async () => {
  const { open, token } = newTenant();
  const desk = await open("/inbox?state=unknown", { as: { ttlSeconds: 4 } });
  await desk.shows("Your sign-in has expired.");
  await desk.signInWithToken(await token());
  await desk.shows("Every outcome is known");
});

test("another tab's token goes only to a tab that has just opened without one", async () => {
  const { token } = newTenant();
  const desk = await visit();
  const newTab = async () => {
    const tab = consoleOn(await desk.page.context().newPage());
    await tab.page.goto(desk.page.url());
    return tab;
  };
  await desk.button("Sign in").waitFor();
  const [expired, colleague] = [await newTab(), await newTab()];
  await expired.signInWithToken(await token());
  await expired.button("Sign out").waitFor();
  await colleague.signInWithToken(await token({ subject: "second" }));
  await colleague.button("Sign out").waitFor();
  await expired.page.evaluate("sessionStorage.setItem(Object.keys(sessionStorage)[0], 'expired')");
  await expired.page.reload();
  await expired.shows("Your sign-in has expired.");

  await (await newTab()).shows("second");
  for (const tab of [desk, expired]) expect(await tab.page.evaluate(STORAGE)).toBe('[{},{},"",null]');
});

test("when the app's login becomes someone else's, nothing is done under the old name", async () => {
  const { tenant, conversation } = newTenant();
  const { admin, path } = await conversation("Help");
  await admin.handOff();
  const desk = await visit(path);
  async function logIn(subject: string) {
    const value = encodeURIComponent(JSON.stringify({ subject, tenant, scopes: ["read", "operate"] }));
    await desk.page.context().addCookies([{ name: "login", value, url: fixture.worker.origin }]);
  }
  const name = () => desk.page.getByTitle("Signed in").textContent();
  await logIn("first");
  await desk.page.reload();
  await desk.button("Hand back").waitFor();
  await logIn("second");
  await desk.reply("From whom?");
  await eventually(name).toBe("second");
  expect(JSON.stringify(await admin.getMessages())).not.toContain("From whom?");

  await logIn("third");
  await desk.page.evaluate(`dispatchEvent(new Event("focus"))`);
  await eventually(name).toBe("third");
});

test("the app's own login needs no form, also from another origin", async () => {
  const { tenant, conversation } = newTenant();
  const { reply, path } = await conversation("Hello");
  const desk = await visit(path);
  const { page } = desk;
  await desk.button("Sign in").waitFor();
  const login = encodeURIComponent(JSON.stringify({ subject: "first", tenant, scopes: ["read", "operate"] }));
  await page.context().addCookies([{ name: "login", value: login, url: fixture.worker.origin }]);
  await Promise.all([page.waitForEvent("websocket"), page.reload()]);
  reply.write("Live");
  await desk.shows("Live");

  await desk.button("Sign out").click();
  await page.reload();
  await desk.button("Continue with my login").click();
  await desk.shows("Live");

  await page.goto(`${backOffice.origin}/console${path}`);
  await desk.shows("Live");
  reply.end(" and well");
  await desk.shows("Live and well");
  await desk.button("Sign out").click();
  await desk.shows("Goodbye");
});

test("each control and screen appears only with its scope", async () => {
  const { open, conversation } = newTenant();
  const { reply, path } = await conversation("Close my account");
  reply.end({ call: "closeAccount", input: {} });
  const controls = /^(Approve|Deny|Change input|Cancel call|Stop|Take over|Export|Erase)$/;
  const cases = [
    [[], ["Take over"], []],
    [["approve", "inspect"], ["Take over", "Export", "Approve", "Change input", "Deny"], ["Usage"]],
    [["stop", "delete"], ["Stop", "Take over", "Erase", "Cancel call"], ["Halt"]],
  ];
  for (const [scopes, buttons, screens] of cases) {
    const desk = await open(path, { as: { scopes: ["read", "operate", ...scopes!] } });
    await desk.call("closeAccount").getByText("Awaiting approval").waitFor();
    expect(await desk.page.getByRole("button", { name: controls }).allTextContents()).toEqual(buttons);
    expect((await desk.link(/^(Usage|Halt)$/).allInnerTexts()).map((text) => text.trim())).toEqual(screens);
  }
  await (await open("/usage", { as: { scopes: ["operate"] } })).shows("It needs the inspect scope.");
});

test.each([
  ["", "No conversations yet", "conversations"],
  ["/inbox", "Nothing awaits approval", "the inbox"],
  ["/usage", "Nothing was used on these days", "the usage"],
  ["/halt", "Agents are running", "the state of the halt"],
  ["/conversation?id=none", "This tenant has no such conversation", "the conversation"],
])("the screen at '%s' says when it is loading, has failed and is empty", async (path, empty, what) => {
  const desk = await visit(path, { colorScheme: "dark" });
  const failure = Promise.withResolvers<void>();
  await desk.page.route(/\/v1\/(sessions|tenants)/, (route) => failure.promise.then(() => route.abort()));
  await desk.signInWithToken(await newTenant().token());
  await desk.shows(`Loading ${what}`);
  failure.resolve();
  await desk.shows(`Could not load ${what}`);
  expect(await accessibilityFaults(desk.page)).toEqual([]);
  await desk.page.unrouteAll();
  await desk.page.evaluate("document.querySelector('[role=alert] button')?.click()");
  await desk.shows(empty);
});

test("a caller reads their own grant, and an id finds no session of another owner", async () => {
  const { tenant, token, conversation } = newTenant();
  const { sessionId: id } = await conversation("Mine", "one");
  const as = async (owner: string) =>
    createDirectoryClient({ url: fixture.url, token: await token({ owner, subject: owner, scopes: ["read"] }) });
  const [one, other] = [await as("one"), await as("other")];
  const expiresAt = expect.any(String);
  expect(await one.getGrant()).toEqual({ subject: "one", tenant, owner: "one", scopes: ["read"], expiresAt });
  await eventually(() => one.listSessions({ id })).toMatchObject({ sessions: [{ id, title: "Mine" }] });
  expect(await other.listSessions({ id })).toEqual({ sessions: [] });
  await expect(createClient({ url: fixture.url, sessionId: id, token: "" }).getSession()).rejects.toMatchObject({
    status: 401,
  });
});
