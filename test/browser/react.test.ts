// Sending, stopping and editing in `useBelayChat`.
import { afterAll, expect, test } from "vitest";
import { eventually } from "./chromium.ts";
import { startReactPage } from "./react.ts";

const { fixture, begin, close } = await startReactPage();
afterAll(close);

test("Stop stops the run and the message behind it, and the next message is not caught by it", async () => {
  const { say, shows, page, model, results } = await begin();
  await say("Q1");
  const reply = (await model.next()).write("Once");
  await shows("user: Q1", "assistant: Once", "running");
  await page.evaluate(() => {
    void chat.sendMessage({ text: "Q2" });
    void chat.stop();
    void chat.sendMessage({ text: "Q3" });
  });
  await reply.closed();
  (await model.next()).end("A3");
  await shows("user: Q1", "assistant: Once", "user: Q2", "assistant:", "user: Q3", "assistant: A3", "idle");
  expect((await results()).toSorted()).toEqual(["cancelled", "cancelled", "completed"]);
});

test("an unmount stops nothing, even straight after a send, and the next mount reads on", async () => {
  const { shows, page, mount, model, results } = await begin();
  await page.evaluate(() => (void chat.sendMessage({ text: "Q1" }), render()));
  const reply = (await model.next()).write("Once ");
  await mount();
  await shows("user: Q1", "assistant: Once ", "running");
  await page.evaluate(() => render());
  await page.locator("pre").waitFor({ state: "detached" });
  await mount();
  reply.end("upon");
  await shows("user: Q1", "assistant: Once upon", "idle");
  expect(await results()).toEqual(["completed"]);
});

test("a message during a run steers it, and both tabs show it once", async () => {
  const { say, shows, model, handlers, openTab } = await begin();
  const other = await openTab();
  await say("Q1");
  (await model.next()).end({ call: "search" });
  const search = await handlers.next();
  await say("Q2");
  await (await openTab()).shows("user: Q1", "assistant: [input-available]", "user: Q2", "running");
  search.end({ output: "found" });
  const reply = (await model.next()).write("A2");
  await shows("user: Q1", "assistant: [output-available] <Q2> A2", "running");
  reply.end();
  for (const each of [shows, other.shows]) await each("user: Q1", "assistant: [output-available] <Q2> A2", "idle");
});

test("two messages at once are both answered, in order", async () => {
  const { shows, page, mount, model } = await begin();
  await mount({ ifBusy: "queue" });
  await page.evaluate(() => ["Q1", "Q2"].forEach((text) => void chat.sendMessage({ text })));
  for (const text of ["A1", "A2"]) (await model.next()).end(text);
  await shows("user: Q1", "assistant: A1", "user: Q2", "assistant: A2", "idle");
});

test("an edit that was begun before its message got a new id is sent, and one whose message is gone says so", async () => {
  const { say, shows, page, error, model, admin } = await begin();
  const edit = (text: string, messageId: string) =>
    page.evaluate((message) => void chat.sendMessage(message), { text, messageId });
  const firstId = () => page.evaluate(() => chat.messages[0]!.id);
  await say("Q1");
  (await model.next()).end("A1");
  await shows("user: Q1", "assistant: A1", "idle");
  const id = await firstId();
  await edit("Q2", id);
  (await model.next()).end("A2");
  await eventually(firstId).not.toBe(id);
  await edit("Q3", id);
  (await model.next()).end("A3");
  await shows("user: Q3", "assistant: A3", "idle");
  await page.evaluate((messageId) => void chat.regenerate({ messageId }), id);
  (await model.next()).end("A4");
  await shows("user: Q3", "assistant: A4", "idle");

  await admin.destroy();
  await shows("idle");
  await edit("Q4", id);
  await eventually(error).toContain("not found");
});

test("an edit stops the run below it, a reply is regenerated, and another tab follows both", async () => {
  const { say, shows, page, model, openTab } = await begin();
  const other = await openTab();
  await say("Q1");
  const first = (await model.next()).write("A1");
  await other.shows("user: Q1", "assistant: A1", "running");
  await page.evaluate(() => void chat.sendMessage({ text: "Q2", messageId: chat.messages[0]!.id }));
  await first.closed();
  (await model.next()).end("A2");
  for (const each of [shows, other.shows]) await each("user: Q2", "assistant: A2", "idle");
  await other.page.evaluate(() => void chat.regenerate());
  (await model.next()).end("A3");
  for (const each of [shows, other.shows]) await each("user: Q2", "assistant: A3", "idle");
});

test("a refused edit brings back what it cut, and says why", async () => {
  const { shows, page, error, model, admin } = await begin();
  await admin.send({ input: "Q1" });
  (await model.next()).end("A1");
  await shows("user: Q1", "assistant: A1", "idle");
  await page.evaluate(() => chat.sendMessage({ text: "Q2", messageId: chat.messages[0]!.id }));
  await shows("user: Q1", "assistant: A1", "idle");
  expect(await error()).toContain("operate");
});

test("a background call's follow-up, a handoff, a person's reply and an erasure all appear", async () => {
  const { say, shows, decide, page, model, handlers, admin } = await begin();
  await say("Q1");
  (await model.next()).end({ call: "report" });
  (await model.next()).end("A1");
  await shows("user: Q1", "assistant: [approval-requested] A1", "idle");
  await decide(true);
  (await handlers.next()).end({ output: "ready" });
  (await model.next()).end("A2");
  const lines = ["user: Q1", "assistant: [output-available] A1", "assistant: A2"];
  await shows(...lines, "idle");

  await admin.handOff({ reason: "Billing" });
  await eventually(() => page.evaluate(() => chat.handoff?.reason)).toBe("Billing");
  await say("Q3");
  await eventually(async () => (await admin.listRuns()).runs.length).toBe(3);
  await admin.appendMessages({ messages: [{ role: "assistant", content: "A3", author: "staff" }] });
  await shows(...lines, "user: Q3", "staff: A3", "idle");
  await admin.destroy();
  await shows("idle");
});

test("a run that fails shows its error, until it is regenerated", async () => {
  const { say, shows, page, error, model } = await begin();
  await say("Q1");
  (await model.next()).end("No", { finish: "content-filter" });
  await shows("user: Q1", "assistant: No", "idle");
  expect(await error()).toContain("The run failed");
  await page.evaluate(() => void chat.regenerate());
  (await model.next()).end("A1");
  await shows("user: Q1", "assistant: A1", "idle");
  expect(await error()).toBeUndefined();
});

test("a message that could not be sent stays, and regenerate sends it", async () => {
  const { openTab, profile, model, admin } = await begin();
  const { say, shows, page, error } = await openTab({ retries: 0 });
  await shows("idle");
  await profile.setOffline(true);
  await say("Q2");
  await eventually(error).toContain("Could not reach");
  await admin.send({ input: "Q1" });
  (await model.next()).end("A1");
  await profile.setOffline(false);
  await shows("user: Q1", "assistant: A1", "user: Q2", "idle");
  await page.evaluate(() => void chat.regenerate());
  (await model.next()).end("A2");
  await shows("user: Q1", "assistant: A1", "user: Q2", "assistant: A2", "idle");
  expect(await error()).toBeUndefined();
});

test("regenerate sends every message that could not be sent", async () => {
  const { openTab, profile, model, results } = await begin();
  const { shows, page } = await openTab({ retries: 0, ifBusy: "queue" });
  await shows("idle");
  await profile.setOffline(true);
  await page.evaluate(() => Promise.all(["Q1", "Q2"].map((text) => chat.sendMessage({ text }))));
  await profile.setOffline(false);
  await shows("user: Q1", "user: Q2", "idle");
  await page.evaluate(() => void chat.regenerate());
  const first = await model.next();
  expect(first.asked.said).toBe("Q1");
  first.end("A1");
  (await model.next()).end("A2");
  await shows("user: Q1", "assistant: A1", "user: Q2", "assistant: A2", "idle");
  expect(await results()).toEqual(["completed", "completed"]);
});

test("messages that could not be sent all stay when regenerate names one of them and fails too", async () => {
  const { openTab, profile } = await begin();
  const { shows, page } = await openTab({ retries: 0 });
  await shows("idle");
  await profile.setOffline(true);
  await page.evaluate(() => Promise.all(["Q1", "Q2"].map((text) => chat.sendMessage({ text }))));
  await shows("user: Q1", "user: Q2", "idle");
  await page.evaluate(() => chat.regenerate({ messageId: chat.messages[1]!.id }));
  await profile.setOffline(false);
  await shows("user: Q1", "user: Q2", "idle");
});

test("a message that could not be sent, and was then edited, stays when another is sent during its reply", async () => {
  const { openTab, profile, model } = await begin();
  const { say, shows, page, error } = await openTab({ retries: 0, ifBusy: "queue" });
  await shows("idle");
  await profile.setOffline(true);
  await say("Q1");
  await eventually(error).toContain("Could not reach");
  await profile.setOffline(false);
  await page.evaluate(() => void chat.sendMessage({ text: "Q2", messageId: chat.messages[0]!.id }));
  const reply = (await model.next()).write("A2");
  await shows("user: Q2", "assistant: A2", "running");
  await say("Q3");
  await shows("user: Q2", "assistant: A2", "user: Q3", "running");
  reply.end("");
  (await model.next()).end("A3");
  await shows("user: Q2", "assistant: A2", "user: Q3", "assistant: A3", "idle");
});

test("older pages stay as the conversation grows, and another session starts clean", async () => {
  const { openTab, admin } = await begin();
  const append = (...texts: string[]) =>
    admin.appendMessages({ messages: texts.map((content) => ({ role: "user", content })) });
  await append("1", "2", "3");
  const { shows, page, mount, error } = await openTab({ pageSize: 2 });
  await shows("user: 2", "user: 3", "idle");
  await page.evaluate(() => chat.loadOlder());
  await append("4");
  await shows("user: 1", "user: 2", "user: 3", "user: 4", "idle");
  expect(await page.evaluate(() => chat.hasOlder)).toBe(false);

  const next = fixture.session();
  await next.admin.appendMessages({ messages: [{ role: "user", content: "5" }] });
  await mount({ sessionId: next.sessionId });
  await shows("idle");
  await eventually(error).toContain("another session");
  await mount({ sessionId: next.sessionId, token: await next.token() });
  await shows("user: 5", "idle");
});

test("a stop that arrives after a restart has begun the reply again keeps the text that was read", async () => {
  const { say, shows, page, model, admin } = await begin();
  await say("Q1");
  (await model.next()).write("Once upon a time", { waitMs: 1500 }, " there");
  await shows("user: Q1", "assistant: Once upon a time there", "running");
  const restarted = Promise.withResolvers<void>();
  await page.route("**/v1/**", (route) => restarted.promise.then(() => route.fallback()));
  await fixture.worker.kill();
  await page.evaluate(() => void chat.stop());
  await fixture.worker.start();
  await admin.getSession();
  (await model.next()).write("Twice");
  restarted.resolve();
  await eventually(() => page.locator("pre").textContent()).toMatch(/assistant: Once upon a time.*\nidle/);
});
