// Messages and stops reach the server once and in order, whatever happens to the page or the server meanwhile.
import { afterAll, expect, test } from "vitest";
import { accessibilityFaults, eventually } from "./chromium.ts";
import { openSite } from "./site.ts";

const site = await openSite();
afterAll(site.close);

const { worker } = site.fixture;
const CORS = { "access-control-allow-origin": site.origin };
const UNSENT = "Sends when the connection is back";

type Opened = Awaited<ReturnType<typeof site.openChat>>;
const inputsOf = async ({ admin }: Opened) => (await admin.listRuns()).runs.map(({ input }) => input).toReversed();

test("a stop and messages made while the server is down outlast a reload, and the refund is never paid", async () => {
  const opened = await site.openChat();
  const { chat, tab, admin, model } = opened;
  await chat.say("Refund it");
  (await model.next()).end({ call: "refund" });
  await chat.button("Approve").waitFor();
  await worker.kill();
  await chat.is("Reconnecting");
  await chat.button("Stop").click();
  for (const text of ["Keep it", "Wrong one", "Thanks"]) await chat.say(text);
  await eventually(() => chat.log.getByText(UNSENT).count()).toBe(3);
  await chat.button("Remove").nth(1).click();
  expect(await chat.button("Approve").isDisabled()).toBe(true);
  expect(await accessibilityFaults(chat.page)).toEqual([]);
  await chat.page.goto("about:blank");

  await worker.start();
  await Promise.all([tab(), tab()]);
  await eventually(() => inputsOf(opened)).toEqual(["Refund it", "Keep it", "Thanks"]);
  expect((await admin.listRuns()).runs.at(-1)).toMatchObject({
    result: { stopReason: "cancelled" },
    calls: [{ status: "not_started" }],
  });
});

test("a closed launcher delivers what an earlier page left", async () => {
  const { chat, profile, admin, model } = await site.openChat();
  await chat.say("Go on");
  const reply = await model.next();
  await chat.button("Stop").waitFor();
  await profile.setOffline(true);
  await chat.button("Stop").click();
  const url = chat.page.url().replace(encodeURIComponent("<belay-chat"), encodeURIComponent("<belay-chat launcher"));
  await chat.page.goto("about:blank");
  await profile.setOffline(false);
  await chat.page.goto(url);
  await reply.closed();
  expect((await admin.getSession()).run).toBeNull();
});

test("no message overtakes one that failed, but one that can never be sent holds up nothing", async () => {
  const opened = await site.openChat();
  const { chat } = opened;
  const refusals = [
    { status: 422, json: { error: { code: "refused", message: "Please leave out card numbers." } } },
    { status: 429, json: { error: { code: "rate_limited", message: "Full" } } },
  ];
  await chat.page.route("**/runs", (route) => {
    const refusal = refusals.shift();
    return refusal ? route.fulfill({ ...refusal, headers: CORS }) : route.fallback();
  });
  for (const text of ["4242", "First", "Second"]) await chat.say(text);
  await chat.shows("Not sent. Please leave out card numbers.");
  await chat.shows("Sends after the message above");
  expect(await accessibilityFaults(chat.page)).toEqual([]);
  await chat.page.reload();
  await chat.shows("Sends after the message above");
  expect(await inputsOf(opened)).toEqual([]);
  await chat.button("Try again").click();
  await eventually(() => inputsOf(opened)).toEqual(["First", "Second"]);
});

test("a queued message that is removed offline, after a stop, never reaches the agent", async () => {
  const { chat, profile, model } = await site.openChat();
  await chat.say("First");
  await model.next();
  await chat.say("Second");
  await eventually(() => chat.page.evaluate("document.querySelector('belay-chat').view.runs.length")).toBe(2);
  await profile.setOffline(true);
  await chat.is("Reconnecting");
  await chat.button("Stop").click();
  await chat.button("Remove").click();
  await profile.setOffline(false);
  await chat.shows("Removed. The assistant never saw it.");
  await chat.button("Stop").waitFor({ state: "hidden" });
  expect(model.all).toHaveLength(1);
});

test("a message whose files do not fit in storage says so after a reload", async () => {
  const { chat } = await site.openChat();
  await chat.page.route("**/runs", (route) => route.abort());
  await chat.page.evaluate(`document.querySelector("belay-chat").send([
    { type: "text", text: "My scan" },
    { type: "file", mediaType: "application/pdf", data: "A".repeat(6_000_000) },
  ])`);
  await chat.shows(UNSENT);
  await chat.page.reload();
  await Promise.all([chat.shows("My scan"), chat.shows("Not sent. Its attachments were too large to keep.")]);
});

test("a stop that arrives after the restart has begun the reply again keeps the text that was read", async () => {
  const { chat, profile, model } = await site.openChat();
  await chat.say("Tell me a story");
  (await model.next()).write("Once upon a time", { waitMs: 1500 }, " there");
  await chat.shows("Once upon a time there");
  await worker.kill();
  await chat.is("Reconnecting");
  await profile.setOffline(true);
  await chat.button("Stop").click();
  await worker.start();
  await site.fixture.session(model.all[0]!.asked.sessionId).admin.getSession();
  (await model.next()).write("Twice");
  await profile.setOffline(false);
  await chat.shows("Stopped");
  await chat.log.getByText("Once upon a time").waitFor();
});

test.each(["Stop", "Escape", "Remove"])("a double press of %s reaches one message", async (control) => {
  const { chat, admin, model } = await site.openChat();
  await chat.say("First");
  await model.next();
  for (const text of ["Second", "Third", "Fourth"]) await chat.say(text);
  await eventually(async () => (await admin.getSession()).queue.length).toBe(3);
  // Both presses are made in the page, the second as soon as the first has had its effect.
  await chat.page.evaluate(`(async () => {
    const chat = document.querySelector("belay-chat");
    const press = (detail) => {
      const button = [...chat.shadowRoot.querySelectorAll("button")].find((each) => (each.title || each.textContent) === "${control}");
      const options = { bubbles: true, detail, key: "Escape" };
      const event = button ? new MouseEvent("click", options) : new KeyboardEvent("keydown", options);
      Object.defineProperty(event, "timeStamp", { value: detail * 200 });
      (button ?? chat.shadowRoot.querySelector("textarea")).dispatchEvent(event);
    };
    press(1);
    while (!chat.view.runs.some(({ result }) => result)) await new Promise(requestAnimationFrame);
    await new Promise(requestAnimationFrame);
    press(2);
  })()`);
  // A message waits for every stop that was pressed before it.
  await chat.say("Last");
  await eventually(async () => (await admin.listRuns()).runs.length).toBe(5);
  expect((await admin.listRuns()).runs.filter(({ result }) => result)).toHaveLength(1);
});

test("an approval that a stop overtakes is no error", async () => {
  const { chat, model } = await site.openChat();
  await chat.say("Refund it");
  (await model.next()).end({ call: "refund" }, { call: "closeAccount" });
  await chat.card("Close account").getByText("Someone on our team has to approve this.").waitFor();
  const stopped = Promise.withResolvers<void>();
  await chat.page.route("**/approval", (route) => stopped.promise.then(() => route.fallback()));
  await chat.button("Approve").click();
  await chat.button("Stop").click();
  await chat.card("Refund").getByText("Never started").waitFor();
  stopped.resolve();
  const response = await chat.page.waitForResponse("**/approval");
  expect([response.status(), await response.finished()]).toEqual([409, null]);
  await chat.page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))");
  expect(await chat.page.getByRole("alert").count()).toBe(0);
});
