// Calls that outlast their turn, replies that nobody asked for, and undo.
import { createClient } from "belay-agents/client";
import { afterAll, expect, test } from "vitest";
import { accessibilityFaults, type chatOn, eventually } from "./chromium.ts";
import { openSite } from "./site.ts";

const site = await openSite([], { WITH_GATE: true });
afterAll(site.close);

type Chat = ReturnType<typeof chatOn>;

const said = ({ log }: Chat) => log.locator("[part=user-message]").allTextContents();
const announces = ({ page }: Chat, hasText: string) =>
  page.locator("[aria-live=polite]", { hasText }).waitFor({ state: "attached" });

test("background cards are decided, answered and stopped after their turn, and follow-ups have no bubble", async () => {
  const { chat, tab, model, handlers, admin } = await site.openChat();
  await chat.say("Go");
  (await model.next()).end(
    { call: "report" },
    { call: "askLater", input: { question: "Size?" } },
    { call: "locateLater" },
  );
  (await model.next()).end("I have asked.");
  await chat.shows("I have asked.");
  await chat.page.reload();
  await chat.button("Approve").click();
  const report = (await handlers.next()).write({ progress: 40 });
  await chat.card("Report").getByText("40%").waitFor();
  await announces(chat, "Report: Running");
  expect(await chat.button("Stop").count()).toBe(0);
  await chat.button("Cancel Locate later").click();
  await chat.card("Locate later").getByText("Never started").waitFor();

  // This follow-up joins the run that is active.
  await chat.say("Meanwhile");
  const reply = await model.next();
  report.end({ output: "ready" });
  await eventually(async () => (await admin.getSession()).queue.length).toBe(1);
  await chat.card("Report").getByText("Done").waitFor();
  expect(await said(chat)).toEqual(["You: Go", "You: Meanwhile"]);
  reply.end({ call: "search" });
  (await handlers.next()).end({ output: 1 });
  (await model.next()).end("The report is ready.");
  await chat.shows("The report is ready.");

  await chat.card("Ask later").getByRole("textbox").fill("Large");
  await chat.button("Continue").click();
  (await model.next()).end("Large it is.");
  await announces(chat, "Large it is.");
  for (const each of [chat, await tab()]) {
    await each.shows("Large it is.");
    expect(await said(each)).toEqual(["You: Go", "You: Meanwhile"]);
  }
});

test("a scheduled reply that came while the page was offline appears and is announced", async () => {
  const { chat, profile, admin, model } = await site.openChat();
  await profile.setOffline(true);
  await chat.is("Reconnecting");
  await admin.setSchedule("once", { input: "Remind them", at: "2020-01-01T00:00:00Z" });
  (await model.next()).end("Check your knots.");
  await eventually(async () => (await admin.getSession()).run).toBe(null);
  await profile.setOffline(false);
  await chat.shows("Check your knots.");
  await announces(chat, "Check your knots.");
  expect(await said(chat)).toEqual([]);
});

test("a card offers Undo only to someone who may, and says when a call was undone or had no effect", async () => {
  const { chat, model, handlers } = await site.openChat();
  await chat.say("Go");
  (await model.next()).end({ call: "book" }, { call: "pay" });
  for (const output of [1, 2]) (await handlers.next()).end({ output });
  (await model.next()).end("Both are done.");
  await chat.shows("Both are done.");
  expect(await chat.button("Undo Pay").count()).toBe(0);
  expect(await accessibilityFaults(chat.page)).toEqual([]);
  await chat.button("Undo Book").click();
  await chat.card("Book").getByText("Undoing").waitFor();
  (await handlers.next()).end({ output: null });
  await announces(chat, "Book: Undone");
  await chat.page.evaluate("document.querySelector('belay-chat').toggleAttribute('can-approve')");
  await chat.button("Undo Pay").waitFor();
  expect(await chat.button("Undo Book").count()).toBe(0);

  await chat.say("Again");
  (await model.next()).end({ call: "book" });
  await handlers.next();
  await chat.button("Stop").click();
  await chat.card("Book").getByText("Had no effect").waitFor();
});

test("a follow-up that waits for a handoff to end neither shows nor makes the chat busy", async () => {
  const { chat, admin, model } = await site.openChat();
  await chat.say("Go");
  (await model.next()).end({ call: "report" });
  (await model.next()).end("I have asked.");
  await chat.shows("I have asked.");
  await eventually(async () => (await admin.getSession()).run).toBe(null);
  await admin.handOff();
  await chat.button("Deny").click();
  await chat.button("Deny").click();
  await eventually(() => chat.page.evaluate("document.querySelector('belay-chat').view.runs.length")).toBe(2);
  await chat.card("Report").getByText("Denied").waitFor();
  expect(await chat.page.locator(".activity, .pending, .stop").count()).toBe(0);
  await admin.endHandoff();
  (await model.next()).end("Never mind.");
  await chat.shows("Never mind.");
});

test("a manager whose view is behind does not approve an input that the user has replaced", async () => {
  const { url, sessionId, admin, token, model, handlers } = site.fixture.session();
  const { id: runId } = await admin.send({ input: "Refund it" });
  (await model.next()).end({ call: "refund", input: { cents: 5 } });
  const call = async () => (await admin.getRun(runId)).calls[0];
  site.logins.set("/manager", async () => ({ sessionId, token: await token({ scopes: ["read", "approve"] }) }));
  const { chat } = await site.open(
    `<script src="${url}/widget.js"></script><belay-chat token-url="/manager"></belay-chat>`,
  );
  let network: Promise<void> | undefined;
  await chat.page.routeWebSocket(/\/ws/, (socket) => {
    socket.connectToServer().onMessage((frame) => void Promise.resolve(network).then(() => socket.send(frame)));
  });
  await chat.page.reload();
  await chat.button("Approve").waitFor();

  const outage = Promise.withResolvers<void>();
  network = outage.promise;
  const input = { cents: 9000, forManager: true };
  await createClient({ url, sessionId, token: await token() }).decide((await call())!.id, { decision: true, input });
  await eventually(call).toMatchObject({ status: "awaiting_approval", input });
  await chat.button("Approve").click();
  await chat.page.getByText("so nothing was approved").waitFor();
  expect((await call())?.status).toBe("awaiting_approval");
  outage.resolve();
  await chat.page.locator("belay-chat").evaluate((element) => element.toggleAttribute("can-approve"));
  await chat.card("Refund").getByText("9000").last().waitFor();
  await chat.button("Approve").click();
  expect((await handlers.next()).asked.input).toEqual(input);
});
