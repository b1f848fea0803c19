import type { Page } from "playwright-core";
import { afterAll, expect, test } from "vitest";
import { accessibilityFaults, eventually } from "./chromium.ts";
import { openSite } from "./site.ts";

const site = await openSite();
afterAll(site.close);

const PHONE = { viewport: { width: 360, height: 700 }, hasTouch: true, isMobile: true };

async function launcher(options: Parameters<typeof site.open>[1] = {}, html = "") {
  const session = site.fixture.session();
  const tag = `<script src="${site.fixture.url}/widget.js" data-launcher data-token-url="/token?session=${session.sessionId}"></script>`;
  const opened = await site.open(html + tag, options);
  const { page } = opened.chat;
  await opened.chat.button("Open chat").waitFor();
  return { ...session, ...opened, page, dialog: page.getByRole("dialog"), badge: page.locator(".badge") };
}

const goToNextPage = (page: Page) => page.goto(`${page.url()}&next`);

test("a closed launcher counts results, approvals and a person's replies, on the next page and until any tab shows them", async () => {
  const { chat, page, badge, model, admin, tab } = await launcher();
  await chat.button("Open chat").click();
  await chat.say("Hello");
  const first = await model.next();
  await chat.button("Stop").waitFor();
  await page.getByRole("dialog").getByRole("button", { name: "Close chat" }).click();
  await goToNextPage(page);
  await eventually(() => page.evaluate("document.querySelector('belay-chat').view.runs.length")).toBe(1);
  expect(await badge.count()).toBe(0);

  first.end("Hi.");
  await badge.getByText("1").waitFor();
  await admin.appendMessages({ messages: [{ role: "assistant", author: "Support", content: "I am here." }] });
  await badge.getByText("2").waitFor();
  await admin.send({ input: "Refund" });
  (await model.next()).end({ call: "refund" });
  await page.getByText("New in the chat: 3").waitFor();
  await page.reload();
  await badge.getByText("3").waitFor();
  expect(await accessibilityFaults(page)).toEqual([]);

  await (await tab()).button("Open chat").click();
  await page.bringToFront();
  await badge.waitFor({ state: "detached" });
});

test("a launcher that nobody has written in makes no request", async () => {
  const before = site.requests.length;
  const { page, chat } = await launcher();
  await goToNextPage(page);
  await chat.button("Open chat").waitFor();
  expect(site.requests.slice(before)).not.toContain("/token");
});

test("a launcher stays open from page to page, and stays closed once it is closed", async () => {
  const { chat, page, dialog } = await launcher();
  const entries = await page.evaluate("history.length");
  await chat.button("Open chat").click();
  expect(await page.evaluate("history.length")).toBe(entries);
  await goToNextPage(page);
  await chat.is("Online");
  expect(await page.evaluate("document.activeElement.localName")).toBe("body");
  await dialog.getByRole("button", { name: "Close chat" }).click();
  await page.goBack({ waitUntil: "commit" });
  await chat.button("Open chat").waitFor();
});

test("on a phone, Back closes the chat and nothing else, and its own button leaves no step behind", async () => {
  const { chat, page, dialog } = await launcher(PHONE);
  const first = page.url();
  await goToNextPage(page);
  await page.evaluate("history.replaceState({ route: 7 }, '')");
  await chat.button("Open chat").tap();
  expect(await page.evaluate("history.state.route")).toBe(7);
  await page.reload();
  await dialog.waitFor();
  await page.evaluate("history.back()");
  await chat.button("Open chat").tap();
  expect(page.url()).not.toBe(first);

  await chat.button("Close chat").tap();
  await eventually(() => page.evaluate("history.state")).toEqual({ route: 7 });
  await page.goBack();
  expect(page.url()).toBe(first);
});

const BAR = "position:fixed;inset:auto 0 0;width:auto;height:200px;margin:0;background:gray;z-index:2147483647";

test.each([
  "belay-chat { all: unset }",
  "* { all: initial } style, title { display: none }",
  "belay-chat { all: unset } * { position: relative !important }",
  "* { position: relative; margin: 30px; padding: 30px }",
  "body { transform: translateZ(0) }",
  "body { filter: blur(0); contain: paint; overflow: hidden }",
  "html { text-shadow: 2px 2px red; word-spacing: 20px; text-indent: 50px; font-style: italic; writing-mode: horizontal-tb }",
  `main::after { content: ""; ${BAR} }`,
])("the launcher is in its corner, on top and in its own type under `%s`", async (css) => {
  const { chat, page, dialog } = await launcher({ path: "/lax" }, `<div style="height:2500px"></div>`);
  await page.addStyleTag({ content: css });
  await eventually(() => chat.button("Open chat").boundingBox()).toEqual({ x: 1204, y: 644, width: 56, height: 56 });
  await page.mouse.click(1232, 672);
  expect(await dialog.boundingBox()).toEqual({ x: 860, y: 20, width: 400, height: 610 });
  const type = await page.getByText("How can we help?").evaluate((text) => {
    const { textShadow, wordSpacing, textIndent, fontStyle } = getComputedStyle(text);
    return [textShadow, wordSpacing, textIndent, fontStyle];
  });
  expect(type).toEqual(["none", "0px", "0px", "normal"]);
});

test("the launcher rises above a later bar in the top layer, and a page can still move or hide it", async () => {
  const { chat, page } = await launcher({ path: "/lax" }, `<div id="bar" popover="manual" style="${BAR}"></div>`);
  const onTop = () => page.evaluate("document.elementFromPoint(1232, 672).localName");
  await page.evaluate("bar.showPopover()");
  await eventually(onTop).toBe("belay-chat");
  await page.evaluate("document.body.prepend(document.querySelector('belay-chat'))");
  await eventually(onTop).toBe("belay-chat");

  await page.addStyleTag({ content: "belay-chat { bottom: 100px; right: 40px }" });
  expect(await chat.button("Open chat").boundingBox()).toMatchObject({ x: 1184, y: 564 });
  await page.addStyleTag({ content: "belay-chat { display: none }" });
  await chat.button("Open chat").waitFor({ state: "hidden" });
});

test("a chat in the page keeps its size under a reset", async () => {
  const { chat } = await site.openChat({ path: "/lax" });
  await chat.page.addStyleTag({ content: "belay-chat { all: unset }" });
  await eventually(() => chat.page.locator(".panel").boundingBox()).toMatchObject({ height: 600 });
});
