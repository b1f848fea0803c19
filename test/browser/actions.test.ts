// What a user can do to a message, and how messages that nobody typed are labelled.
import { afterAll, expect, test } from "vitest";
import { accessibilityFaults, type chatOn, eventually } from "./chromium.ts";
import { openSite } from "./site.ts";

const site = await openSite();
afterAll(site.close);

const messagesIn = ({ log }: ReturnType<typeof chatOn>) =>
  eventually(() => log.locator("[part=user-message], [part=reply], [part=cause]").allTextContents());

test("a reply is copied, rated and regenerated, and a message is edited, with a switch between versions", async () => {
  const { chat, admin, model } = await site.openChat({ permissions: ["clipboard-read", "clipboard-write"] });
  const rating = () => eventually(async () => (await admin.listRuns()).runs[0]?.feedback?.rating);
  await chat.say("Red?");
  (await model.next()).end("**Red.**");
  await chat.button("Copy reply").click();
  await chat.button("Copied").waitFor();
  expect(await chat.page.evaluate("navigator.clipboard.readText()")).toBe("**Red.**");
  await chat.button("Bad reply").click();
  await rating().toBe("down");
  await chat.page.reload();
  await chat.page.getByRole("button", { name: "Bad reply", pressed: true }).click();
  await rating().toBeUndefined();

  await chat.button("Regenerate").click();
  const again = await model.next();
  await eventually(() => chat.button("Edit").first().isDisabled()).toBe(true);
  again.end("Crimson.");
  await messagesIn(chat).toEqual(["You: Red?", "Assistant: Crimson."]);
  await chat.button("Edit").click();
  await chat.page.keyboard.press("Escape");
  await chat.button("Edit").click();
  await chat.page.keyboard.type(" Or blue?\n");
  (await model.next()).end("Blue.");
  await messagesIn(chat).toEqual(["You: Red? Or blue?", "Assistant: Blue."]);
  await chat.button("Good reply").click();
  await chat.shows("3/3");
  expect(await accessibilityFaults(chat.page)).toEqual([]);

  await chat.button("Previous version").press("Enter");
  await chat.shows("2/3");
  await chat.page.keyboard.press("Enter");
  await messagesIn(chat).toEqual(["You: Red?", "Assistant: Red."]);
});

test("going back past a call says what has happened, and offers Undo", async () => {
  const { chat, model, handlers } = await site.openChat();
  await chat.say("Hello");
  (await model.next()).end("Hi.");
  await chat.button("Regenerate").waitFor();
  await chat.say("Book it");
  (await model.next()).end({ call: "book", input: { room: 12 } }, { call: "refund" }, { call: "pay", input: [] });
  (await handlers.next()).end({ output: "Booked" });
  await chat.button("Deny").click();
  await chat.page.keyboard.press("Enter");
  (await model.next()).end("It is booked.");
  await chat.button("Stop").waitFor({ state: "hidden" });

  await chat.button("Regenerate").last().click();
  const warning = chat.page.getByRole("form", { name: "Regenerate" });
  await warning.getByRole("alert").getByText("Going back does not undo it.").waitFor();
  expect(await warning.getByRole("listitem").allTextContents()).toEqual([expect.stringContaining("Book")]);
  await warning.getByRole("button", { name: "Cancel" }).click();
  expect(model.all).toHaveLength(3);

  await chat.button("Edit").first().click();
  const editor = chat.page.getByRole("form", { name: "Edit" });
  await editor.getByRole("alert").waitFor();
  expect(await accessibilityFaults(chat.page)).toEqual([]);
  await editor.getByRole("button", { name: "Undo Book" }).click();
  (await handlers.next()).end({ output: null });
  await editor.getByText("Undone").waitFor();
  await editor.getByRole("textbox").fill("Good day");
  await chat.button("Send edit").click();
  (await model.next()).end("Welcome.");
  await messagesIn(chat).toEqual(["You: Good day", "Assistant: Welcome."]);
});

test("an edit keeps the message's files, and another caller's message cannot be edited", async () => {
  const { chat, admin, model } = await site.openChat();
  const file = { type: "file", data: btoa("Label"), mediaType: "text/plain", filename: "label.txt" } as const;
  await admin.run("From the shop", { signal: AbortSignal.abort() });
  await admin.send({ input: [{ type: "text", text: "Read" }, file], caller: { id: "user" } });
  (await model.next()).end("Done.");
  await chat.button("Edit").click();
  await chat.page.keyboard.type(" this\n");
  await model.next();
  expect((await admin.getSession()).run?.input).toMatchObject([{ text: "Read this" }, { filename: "label.txt" }]);
});

test("a message typed during a run steers it", async () => {
  const { chat, admin, model, handlers } = await site.openChat();
  await chat.say("Find my order");
  (await model.next()).end("Looking.", { call: "search" });
  const search = await handlers.next();
  await chat.say("The blue one");
  await eventually(async () => (await admin.getSession()).queue.length).toBe(1);
  search.end({ output: 1 });
  (await model.next()).end("Found it.");
  await messagesIn(chat).toEqual([
    "You: Find my order",
    "Assistant: Looking.",
    "You: The blue one",
    "Assistant: Found it.",
  ]);
  expect((await admin.getHistory()).entries).toHaveLength(1);
});

test("background calls, follow-ups, reminders and citations say what they are", async () => {
  const { chat, admin, model, handlers } = await site.openChat();
  await chat.say("Make a report");
  (await model.next()).end({ call: "report" });
  (await model.next()).end("It is on its way.");
  await chat.button("Regenerate").waitFor();
  await chat.button("Approve").click();
  await chat.card("Report").getByText("Running in the background").waitFor();
  (await handlers.next()).end({ output: "Ready" });
  const anthropic = { citedText: "Returns are free.", startPageNumber: 2, endPageNumber: 4 };
  const source = { type: "source", sourceType: "document", id: "1", mediaType: "application/pdf" } as const;
  (await model.next()).end("Here it is.", { ...source, title: "Policy", providerMetadata: { anthropic } });
  await admin.setSchedule("nudge", { input: "Nudge them", at: new Date(0).toISOString() });
  await chat.shows("Here it is.");
  await chat.log.getByText("Sources").click();
  await Promise.all([chat.shows("Returns are free."), chat.shows("p. 2–3")]);
  await messagesIn(chat).toEqual(expect.arrayContaining(["Update: Report", "Reminder"]));
  expect(await accessibilityFaults(chat.page)).toEqual([]);
});

test("a removed message keeps its place on reload", async () => {
  const { chat, admin, model } = await site.openChat();
  await admin.appendMessages({ messages: [{ role: "assistant", content: "Welcome." }] });
  await chat.say("First");
  await model.next();
  for (const text of ["Second", "Third"]) await chat.say(text);
  await eventually(async () => (await admin.getSession()).queue.length).toBe(2);
  await chat.button("Remove").last().click();
  await chat.shows("Removed. The assistant never saw it.");
  const order = ["Assistant: Welcome.", "You: First", "You: Second", "You: Third"];
  await messagesIn(chat).toEqual(order);
  await chat.page.reload();
  await messagesIn(chat).toEqual(order);
});

test("the usage of a run becomes complete when its stopped sub-agent has reported", async () => {
  const { chat, tab, admin, model, handlers } = await site.openChat();
  await chat.say("Ask someone");
  (await model.next()).end({ call: "delegate", input: { task: "Look" } });
  (await model.next()).end({ call: "search" });
  await handlers.next();
  const other = await tab();
  await other.card("Search").last().getByText("Running").waitFor();
  await chat.button("Stop").click();
  await eventually(async () => (await admin.listRuns()).runs[0]).toMatchObject({
    result: {},
    usage: { complete: true },
  });
  for (const { page } of [chat, other]) {
    const usage = () => page.evaluate("document.querySelector('belay-chat').view.runs[0].usage");
    await eventually(usage).toMatchObject({ inputTokens: 200, complete: true });
  }
});
