import { afterAll, expect, test } from "vitest";
import { accessibilityFaults, eventually } from "./chromium.ts";
import { startConsole } from "./console.ts";

const { fixture, newTenant, close } = await startConsole({ WITH_GATE: true });
afterAll(close);

test("staff cancel one call, undo another, remove a schedule, export and erase", async () => {
  const { open, conversation } = newTenant();
  const { reply, path, admin, handlers, model } = await conversation("Pay and search");
  await admin.setSchedule("later", { input: "Ask how it went", cron: "0 9 * * *" });
  const desk = await open(path);
  reply.end({ call: "pay", input: { cents: 5 } });
  (await handlers.next()).end({ output: "paid" });
  (await model.next()).end({ call: "search", input: {} });
  await handlers.next();
  await desk.button("Cancel call").click();
  (await model.next()).end("Paid, and not searched.");
  await desk.call("search").getByText("Stopped", { exact: true }).waitFor();
  await desk.confirm("Undo", "Undo the call");
  (await handlers.next()).end({ output: null });
  await desk.page.getByRole("group", { name: "Timeline" }).getByText("undone").waitFor();
  expect(await accessibilityFaults(desk.page)).toEqual([]);

  await desk.confirm("Remove", "Remove the schedule");
  await desk.shows("Nothing is scheduled.");
  expect(JSON.parse(await desk.download("Export"))).toEqual(await admin.getMessages());
  await desk.confirm("Erase", "Erase the conversation");
  await desk.shows("No conversations yet");
  expect(await admin.listRuns()).toEqual({ runs: [] });
});

test("usage that could not be read is not shown as none", async () => {
  const { open, conversation } = newTenant();
  const { path } = await conversation("Hello");
  const desk = await open();
  const usage = desk.page.getByRole("region", { name: "Usage of the whole conversation" });
  await desk.page.route(/\/v1\/sessions\?/, (route) => route.abort());
  await desk.page.goto(`${fixture.url}/console${path}`);
  await usage.getByText("It has not loaded yet.").waitFor();
  await desk.page.unrouteAll();
  await usage.getByText("Input tokens").waitFor();
});

test("another branch is read without switching the user to it", async () => {
  const { open, conversation } = newTenant();
  const { reply, path, admin, model, run } = await conversation("Hello");
  reply.end("First answer");
  const again = await admin.send({ replaces: run.id });
  (await model.next()).end("Second answer");
  const desk = await open(path);
  const leaf = async () => (await admin.getHistory()).entries[0]!.id;
  await desk.button("Version 1").click();
  await desk.shows("First answer");
  expect(await leaf()).toBe(again.id);
  await desk.confirm("Switch to this branch", "Switch");
  await desk.button("Version 1 (current)").waitFor();
  expect(await leaf()).toBe(run.id);
});

test("the Enter that ends a word in Safari's input method editor sends no reply", async () => {
  const { open, conversation } = newTenant();
  const { path, admin } = await conversation("Help");
  const desk = await open(path);
  const field = desk.page.getByRole("textbox", { name: "Reply" });
  await desk.button("Take over").click();
  await field.fill("少々");
  await field.dispatchEvent("keydown", { key: "Enter", keyCode: 229 });
  await desk.reply("少々お待ちください");
  const replies = async () => (await admin.getMessages()).messages.filter(({ author }) => author === "first");
  await eventually(replies).toMatchObject([{ content: "少々お待ちください" }]);
});

test("a reply whose answer is lost is kept, and sending it again adds it once", async () => {
  const { open, conversation } = newTenant();
  const { path, admin } = await conversation("Help");
  const desk = await open(path);
  await desk.button("Take over").click();
  await desk.page.route("**/messages", (route) => route.fetch().then(() => route.abort()));
  await desk.reply("I am here.");
  await desk.shows("The server cannot be reached.");
  await desk.page.unrouteAll();
  await desk.link("Usage").click();
  await desk.page.goBack();
  await desk.button("Send").click();
  await eventually(() => desk.page.getByRole("textbox", { name: "Reply" }).inputValue()).toBe("");
  expect((await admin.getMessages()).messages.filter(({ author }) => author === "first")).toHaveLength(1);
});

test("a reply whose answer is lost, once it is cleared, does not swallow a later one with the same words", async () => {
  const { open, conversation } = newTenant();
  const { path, admin } = await conversation("Help");
  const desk = await open(path);
  const field = desk.page.getByRole("textbox", { name: "Reply" });
  await desk.button("Take over").click();
  await desk.page.route("**/messages", (route) => route.fetch().then(() => route.abort()));
  await desk.reply("Yes.");
  await desk.shows("The server cannot be reached.");
  await desk.page.unrouteAll();
  await field.clear();
  await admin.send({ input: "And the other order?" });
  await desk.reply("Yes.");
  await eventually(() => field.inputValue()).toBe("");
  expect((await admin.getMessages()).messages.filter(({ author }) => author === "first")).toHaveLength(2);
});

test("a reply that is still on its way when its writer comes back leaves the field once it is sent", async () => {
  const { open, conversation } = newTenant();
  const desk = await open((await conversation("Help")).path);
  const field = desk.page.getByRole("textbox", { name: "Reply" });
  const back = Promise.withResolvers<void>();
  await desk.button("Take over").click();
  await desk.page.route("**/messages", (route) => back.promise.then(() => route.continue()));
  await desk.reply("I am here.");
  await desk.link("Usage").click();
  await desk.page.goBack();
  expect(await field.inputValue()).toBe("I am here.");
  back.resolve();
  await eventually(() => field.inputValue()).toBe("");
});

test("an unsent reply outlasts a visit to another screen, and the transcript catches up after an outage", async () => {
  const { open, conversation } = newTenant();
  const { path, admin } = await conversation("Help");
  const desk = await open(path);
  const field = desk.page.getByRole("textbox", { name: "Reply" });
  await desk.button("Take over").click();
  await field.fill("One moment");
  await desk.link("Usage").click();
  await desk.page.goBack();
  expect(await field.inputValue()).toBe("One moment");

  await desk.page.context().setOffline(true);
  await desk.shows("This may be out of date.");
  await admin.send({ input: "Are you there?" });
  await desk.page.context().setOffline(false);
  await desk.shows("Are you there?");
});

test("a long conversation follows its end, and loads earlier turns without moving what is read", async () => {
  const { open, directory } = newTenant();
  const { id } = await directory.createSession({ owner: "customer" });
  const messages = Array.from({ length: 100 }, (_, index) => ({ role: "user" as const, content: `Line ${index}.` }));
  await directory.session(id).appendMessages({ messages });
  const desk = await open(`/conversation?id=${id}`);
  const lines = desk.page.getByRole("group", { name: "Messages" }).getByText(/^Line/);
  await eventually(() => lines.count()).toBe(30);
  expect((await lines.last().boundingBox())!.y).toBeLessThan(800);
  for (const { content } of messages.slice(0, 10))
    await directory.session(id).appendMessages({ messages: [{ role: "user", content: `${content} Again.` }] });
  await eventually(() => lines.count()).toBe(40);
  await eventually(async () => (await lines.last().boundingBox())!.y).toBeLessThan(800);

  await desk.button("Load earlier messages").scrollIntoViewIfNeeded();
  const place = async () => (await desk.page.getByText("Line 70.").boundingBox())!.y;
  const before = await place();
  await desk.button("Load earlier messages").click();
  await eventually(() => lines.count()).toBe(70);
  expect(Math.abs((await place()) - before)).toBeLessThan(2);
});
