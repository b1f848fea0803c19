import { afterAll, expect, test } from "vitest";
import { accessibilityFaults, eventually } from "./chromium.ts";
import { openSite } from "./site.ts";

const site = await openSite();
afterAll(site.close);

test("Esc in a call's field only leaves the field", async () => {
  const { chat, model } = await site.openChat();
  const focused = chat.page.locator(":focus");
  await chat.say("Refund");
  (await model.next()).end({ call: "refund" }, { call: "ask", input: { question: "Colour?" } });
  await chat.button("Deny").click();
  await chat.page.getByLabel("Reason").press("Escape");
  await Promise.all([chat.button("Approve").waitFor(), chat.button("Deny").and(focused).waitFor()]);
  await chat.page.getByLabel("Your answer").fill("Red");
  await chat.page.keyboard.press("Escape");
  await chat.field.and(focused).waitFor();

  await chat.button("Continue").click();
  await chat.button("Deny").click();
  await chat.page.getByLabel("Reason").press("Enter");
  expect((await model.next()).asked.answers).toEqual([expect.stringContaining("denied"), "Red"]);
});

test("Tab stays in a launcher while it fills the screen, and only then", async () => {
  const html = `<a href="#a">Before</a><belay-chat launcher open></belay-chat><a href="#b">After</a>
    <script src="${site.fixture.url}/widget.js"></script>`;
  const { chat } = await site.open(html, { viewport: { width: 360, height: 700 } });
  const { page } = chat;
  const dialog = page.getByRole("dialog");
  async function stops(key: string, count: number) {
    const names = [];
    while (names.length < count) {
      await page.keyboard.press(key);
      const focused = page.locator(":focus").last();
      names.push(await focused.evaluate((one) => one.ariaLabel ?? one.textContent));
    }
    return names;
  }
  await chat.is("Online");
  expect(await stops("Tab", 5)).toEqual(["Close chat", "Conversation", "Attach files", "Message", "Close chat"]);
  await chat.field.fill("Hello");
  expect(await stops("Shift+Tab", 4)).toEqual(["Attach files", "Conversation", "Close chat", "Send"]);
  expect(await dialog.getAttribute("aria-modal")).toBe("true");
  expect(await accessibilityFaults(page)).toEqual([]);

  await page.setViewportSize({ width: 1000, height: 700 });
  await eventually(() => dialog.getAttribute("aria-modal")).toBeNull();
  expect(await stops("Tab", 2)).toEqual(["Close chat", "After"]);
  await page.setViewportSize({ width: 360, height: 700 });
  await dialog.getByRole("button", { name: "Close chat" }).click();
  expect(await stops("Tab", 1)).toEqual(["After"]);
});
