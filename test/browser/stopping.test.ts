import { afterAll, expect, test } from "vitest";
import { eventually } from "./chromium.ts";
import { openSite } from "./site.ts";

const site = await openSite();
afterAll(site.close);

const NO_TEXT = "Cancelled: the turn was stopped before it finished.";
const REMOVED = "Removed. The assistant never saw it.";

test("a refresh in mid-reply carries on, and Stop still works after it", async () => {
  const { chat, model } = await site.openChat();
  await chat.say("Tell me a story");
  const reply = (await model.next()).write("Once upon");
  await chat.shows("Once upon");
  await chat.page.reload();
  await chat.shows("Once upon");
  reply.write(" a time");
  await chat.shows("Once upon a time");

  await chat.button("Stop").click();
  await Promise.all([reply.closed(), chat.shows("Stopped")]);
  await chat.page.reload();
  await Promise.all([chat.shows("Once upon a time"), chat.shows("Stopped")]);
  expect(model.all).toHaveLength(1);
});

test("a second tab stops the run, and both show what became of each call", async () => {
  const { chat, tab, model, handlers } = await site.openChat();
  await chat.say("Do it all");
  (await model.next()).end(
    { call: "search" },
    { call: "charge", input: { late: true } },
    { call: "ship" },
    { call: "refund" },
  );
  const charge = [await handlers.next(), await handlers.next()].find(({ asked }) => "late" in Object(asked.input))!;
  const other = await tab();
  await other.card("Ship").getByText("Running").waitFor();
  await other.field.press("Escape");

  for (const { card, shows } of [chat, other]) {
    await shows(NO_TEXT);
    await card("Search").getByText("Stopped").waitFor();
    await card("Charge").getByText("Stopping").waitFor();
    await card("Ship").getByText("Unknown").waitFor();
    await card("Refund").getByText("Never started").waitFor();
  }
  charge.end({ output: "Receipt 7" });
  await other.card("Charge").getByText("Finished anyway").waitFor();
  await chat.page.reload();
  await chat.card("Charge").getByText("Finished anyway").click();
  await chat.shows("Receipt 7");
  expect(await chat.button("Stop").count()).toBe(0);
});

test("a call that was cut by an error, and is then found to have finished, shows its result", async () => {
  const { chat, model, admin } = await site.openChat();
  await chat.say("Ship it");
  (await model.next()).end({ call: "ship", input: { error: "The line dropped." } });
  await chat.card("Ship").getByText("Unknown").waitFor();
  await admin.settle((await admin.getSession()).run!.calls[0]!.id, { output: "Parcel 7" });
  await chat.card("Ship").getByText("Finished anyway").click();
  expect(await chat.card("Ship").getByRole("figure", { name: "Result" }).innerText()).toContain("Parcel 7");
});

test("one call is cancelled, and its sibling goes on", async () => {
  const { chat, model, handlers } = await site.openChat();
  await chat.say("Search twice");
  (await model.next()).end({ call: "search", input: { city: "Lyon" } }, { call: "search", input: { city: "Osaka" } });
  const both = [await handlers.next(), await handlers.next()];
  const [lyon, osaka] = JSON.stringify(both[0]!.asked).includes("Lyon") ? both : both.toReversed();
  osaka!.write({ progress: { progress: 1, total: 4, message: "Aisle 2" } });
  await chat.shows("Aisle 2");
  expect(await chat.card("Osaka").getByRole("progressbar").getAttribute("value")).toBe("25");

  await chat.card("Lyon").getByRole("button", { name: "Cancel Search" }).click();
  await Promise.all([lyon!.closed(), chat.card("Lyon").getByText("Stopped").waitFor()]);
  osaka!.end({ output: 12 });
  const next = await model.next();
  next.end("Osaka has 12.");
  await chat.shows("Osaka has 12.");
  expect(next.asked.answers?.[1]).toBe("12");
});

test("calls are approved, or denied with a reason, even one that reads like a yes", async () => {
  const { chat, model, handlers } = await site.openChat();
  await chat.say("Refund these");
  const refunds = ["A1", "B2", "C3"].map((order) => ({ call: "refund", input: { order } }));
  (await model.next()).end(...refunds, { call: "closeAccount" });
  await chat.card("A1").getByRole("button", { name: "Approve" }).click();
  (await handlers.next()).end({ output: "refunded" });
  for (const [order, reason] of Object.entries({ B2: "Wrong order", C3: "ok" })) {
    await chat.card(order).getByRole("button", { name: "Deny" }).click();
    await chat.card(order).getByRole("textbox", { name: "Reason" }).waitFor();
    await chat.page.keyboard.type(`${reason}\n`);
    await chat.card(order).getByText("Denied").waitFor();
  }
  await chat.card("Close account").getByText("Waiting for approval").waitFor();
  expect(await chat.button("Approve").count()).toBe(0);
  await chat.button("Cancel Close account").click();

  expect((await model.next()).asked.answers?.slice(0, 3)).toEqual([
    "refunded",
    "The tool call was denied. Reason: Wrong order",
    'The tool call was denied. Reason: "ok"',
  ]);
});

test("messages queue behind the run, can be taken back, and Stop reaches only the active one", async () => {
  const { chat, admin, model } = await site.openChat();
  for (const text of ["First", "Second", "Third"]) await chat.say(text);
  await eventually(async () => (await admin.getSession()).queue.length).toBe(2);
  await eventually(() => chat.log.getByText("Queued").count()).toBe(2);
  await chat.button("Remove").first().click();
  await chat.shows(REMOVED);
  await chat.page.reload();
  await chat.shows(REMOVED);
  expect(await chat.log.getByText(NO_TEXT).count()).toBe(0);
  await chat.button("Stop").click();
  expect([(await model.next()).asked.said, (await model.next()).asked.said]).toEqual([
    "First",
    expect.stringMatching(/Third$/),
  ]);
});

test("a message that is removed while its run prepares does not claim to be unseen, as the next prompt has it", async () => {
  const { chat, profile, admin, model, handlers } = await site.openChat();
  for (const text of ["First", "Second"]) await chat.say(text);
  const first = await model.next();
  await eventually(async () => (await admin.getSession()).queue.length).toBe(1);
  await admin.setContext("slow");
  await profile.setOffline(true);
  await chat.is("Reconnecting");
  first.end("Done.");
  await eventually(async () => (await admin.getSession()).run?.input).toBe("Second");
  await handlers.next();
  await chat.button("Remove").click();
  await profile.setOffline(false);
  await eventually(async () => (await admin.getSession()).run).toBeFalsy();
  expect(JSON.stringify(await admin.getMessages())).toContain("Second");
  await chat.log.getByText(NO_TEXT).or(chat.log.getByText(REMOVED)).waitFor();
  expect(await chat.log.getByText(REMOVED).count()).toBe(0);
});

test("a message that is removed too late does not claim to be unseen", async () => {
  const { chat, profile, admin, model } = await site.openChat();
  for (const text of ["First", "Second"]) await chat.say(text);
  await eventually(async () => (await admin.getSession()).queue.length).toBe(1);
  await chat.shows("Queued");
  await profile.setOffline(true);
  await chat.is("Reconnecting");
  await chat.button("Remove").click();
  (await model.next()).end("Done.");
  await model.next();
  await profile.setOffline(false);
  await chat.shows(NO_TEXT);
});

test("offline and back: the reply catches up, and a stop and a message made meanwhile are delivered", async () => {
  const { chat, profile, model } = await site.openChat();
  await chat.say("Count");
  const reply = (await model.next()).write("One,");
  await chat.shows("One,");
  await profile.setOffline(true);
  await chat.is("Reconnecting");
  reply.write(" two,");
  await profile.setOffline(false);
  await chat.shows("One, two,");

  await profile.setOffline(true);
  await chat.is("Reconnecting");
  await chat.button("Stop").click();
  await chat.shows("Stopping…");
  await chat.say("Never mind");
  await chat.log.getByText("Sends when the connection is back").waitFor();
  await profile.setOffline(false);
  await chat.shows("Stopped");
  (await model.next()).end("Fine.");
  await chat.shows("Fine.");
  expect(await chat.log.getByText("Never mind").count()).toBe(1);
});

test("the server is killed and restarted in mid-reply", async () => {
  const { chat, model } = await site.openChat();
  await chat.say("Hello");
  (await model.next()).write("First try");
  await chat.shows("First try");
  await site.fixture.worker.kill();
  await chat.is("Reconnecting");
  await site.fixture.worker.start();
  const reply = (await model.next()).write("Second try");
  await Promise.all([chat.is("Online"), chat.shows("Second try")]);
  expect(await chat.log.getByText("First try").count()).toBe(0);
  await chat.button("Stop").click();
  await Promise.all([reply.closed(), chat.shows("Stopped")]);
});
