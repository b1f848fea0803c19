// What the widget shows when someone else changes its session's history.
import { afterAll, expect, test } from "vitest";
import { accessibilityFaults, type chatOn, eventually } from "./chromium.ts";
import { openSite } from "./site.ts";

const site = await openSite();
afterAll(site.close);

type Chat = ReturnType<typeof chatOn>;

async function expectMessages(chats: Chat[], ...expected: string[]) {
  for (const { log } of chats)
    await eventually(() => log.locator("[part=user-message], [part=reply], [part=author]").allTextContents()).toEqual(
      expected,
    );
}

test("every tab follows an edit and a switch, and a reload agrees", async () => {
  const { chat, tab, admin, model } = await site.openChat();
  const tabs = [chat, await tab()];
  await chat.say("Red?");
  (await model.next()).end("Red.");
  await chat.shows("Red.");
  const { id } = (await admin.getHistory()).entries[0]!;
  await admin.send({ replaces: id, input: "Blue?" });
  (await model.next()).end("Blue.");
  await expectMessages(tabs, "You: Blue?", "Assistant: Blue.");
  await chat.page.reload();
  await expectMessages([chat], "You: Blue?", "Assistant: Blue.");
  await admin.select({ id });
  await expectMessages(tabs, "You: Red?", "Assistant: Red.");
});

test("steering shows where it joined, a person's reply has its author, and a note never shows", async () => {
  const { chat, tab, admin, model, handlers } = await site.openChat();
  await chat.say("Find my order");
  (await model.next()).end("Looking.", { call: "search" });
  const search = await handlers.next();
  await admin.send({ input: "The blue one", ifBusy: "steer", caller: { id: "user" } });
  await chat.shows("Queued");
  search.end({ output: 1 });
  (await model.next()).end("Found it.");
  await chat.shows("Found it.");

  await admin.handOff();
  const notice = chat.page.locator(".notice", { hasText: "passed to a person" });
  await notice.waitFor();
  await chat.say("Anyone there?");
  await eventually(async () => (await admin.getHistory()).entries.length).toBe(2);
  const file = { type: "file", data: btoa("Label"), mediaType: "text/plain" } as const;
  await admin.appendMessages({
    messages: [
      { role: "note", content: "A valued customer" },
      { role: "assistant", author: "<b>Support</b>", content: [{ type: "text", text: "Yes, **here**." }, file] },
    ],
  });
  const conversation = [
    "You: Find my order",
    "Assistant: Looking.",
    "You: The blue one",
    "Assistant: Found it.",
    "You: Anyone there?",
    "<b>Support</b>",
    "Yes, here.",
  ];
  await expectMessages([chat, await tab()], ...conversation);
  await chat.page
    .locator("[aria-live=polite]", { hasText: "<b>Support</b>: Yes, here." })
    .waitFor({ state: "attached" });
  await chat.button("Attachment").waitFor();
  expect(await chat.log.locator(".turn").count()).toBe(3);
  expect(await chat.log.locator(".activity, .outcome").count()).toBe(0);
  expect(await accessibilityFaults(chat.page)).toEqual([]);

  await admin.endHandoff();
  await notice.waitFor({ state: "hidden" });
  await chat.page.reload();
  await expectMessages([chat], ...conversation);
});

test("a user whose id is not ASCII can edit their own message", async () => {
  const { sessionId, token, model } = site.fixture.session();
  const element = `<belay-chat session-id="${sessionId}" token="${await token({ subject: "zoë" })}"></belay-chat>`;
  const { chat } = await site.open(`<script src="${site.fixture.url}/widget.js"></script>${element}`);
  await chat.say("Red?");
  (await model.next()).end("Red.");
  await eventually(() => chat.log.getByRole("button", { name: /^(Edit|Regenerate)/ }).count()).toBe(2);
});
