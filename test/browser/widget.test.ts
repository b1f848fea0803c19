import { afterAll, expect, test } from "vitest";
import { serve } from "../support/node.ts";
import { accessibilityFaults, eventually } from "./chromium.ts";
import { openSite } from "./site.ts";

const site = await openSite();
afterAll(site.close);

const launcherTag = `<script src="${site.fixture.url}/widget.js" data-launcher data-heading="Ask us" async></script>`;

test("one script tag on another origin gives a guest a launcher, and a session that lasts", async () => {
  const { chat } = await site.open(launcherTag);
  const sessionId = () => chat.page.evaluate<string>("document.querySelector('belay-chat').client?.sessionId");
  await chat.button("Open chat").waitFor();
  expect(await chat.page.evaluate("localStorage.length")).toBe(0);
  await chat.button("Open chat").press("Enter");
  await chat.page.getByRole("dialog", { name: "Ask us" }).waitFor();
  await chat.is("Online");
  const first = await sessionId();
  await chat.page.keyboard.type("Hello\n");
  (await site.fixture.session(first).model.next()).end("Welcome.");
  await chat.shows("Welcome.");
  await chat.button("Stop").waitFor({ state: "hidden" });
  await chat.page.keyboard.press("Escape");
  await chat.button("Open chat").and(chat.page.locator(":focus")).waitFor();

  await chat.page.reload();
  await chat.button("Open chat").click();
  await chat.shows("Welcome.");
  await chat.button("New conversation").click();
  await chat.shows("How can we help?");
  expect([undefined, first]).not.toContain(await sessionId());
});

test("an origin that is not listed gets no session", async () => {
  const stranger = await serve((_, response) => response.setHeader("content-type", "text/html").end(launcherTag));
  const { chat } = await site.open("", { origin: stranger.origin });
  await chat.button("Open chat").click();
  await chat.is("Reconnecting").finally(stranger.close);
  expect(await chat.page.evaluate("localStorage.length")).toBe(0);
});

test("markup in user, model and tool text stays inert, with no policy to help", async () => {
  const { chat, model, handlers } = await site.openChat({ path: "/lax" });
  const markup = `<img src="/loaded" onerror="window.ran=1"><script>window.ran=1</script><style>*{display:none}</style>`;
  const links = "[run](javascript:window.ran=1) [coded](&#106;avascript:window.ran=1) [data](data:text/html,x)";
  await chat.say(markup);
  const text = `${markup}\n\nInline ${markup} ${links} ![pixel](${site.origin}/loaded) **bold** &lt;b&gt;`;
  (await model.next()).end(text, { call: "search", input: { [markup]: markup } }, { call: markup });
  const handler = (await handlers.next()).write({ progress: markup });
  await chat.card("Search").getByRole("paragraph").getByText(markup).waitFor();
  handler.end({ output: markup });
  (await model.next()).end(`${">".repeat(5000)} Done.`);
  await chat.log.getByText("Done.").waitFor();
  for (const toggle of await chat.log.getByRole("button", { expanded: false }).elementHandles()) await toggle.click();

  expect(await chat.log.getByText(markup).count()).toBeGreaterThanOrEqual(5);
  expect(await chat.log.locator("img, script, style, b").count()).toBe(0);
  expect(await chat.log.getByRole("link").allTextContents()).toEqual(["pixel"]);
  expect(await chat.log.getByRole("strong").textContent()).toBe("bold");
  expect(await chat.page.evaluate("window.ran")).toBeUndefined();
  expect(site.requests).not.toContain("/loaded");
});

test("images load from listed origins only", async () => {
  const { chat, model } = await site.openChat({ path: "/lax", attributes: `image-origins="${site.origin}"` });
  await chat.say("Show me");
  (await model.next()).end(`![Rope](${site.origin}/rope.png) ![Other](${site.fixture.url}/other.png)`);
  await chat.log.getByRole("link", { name: "Other" }).waitFor();
  await eventually(() => site.requests).toContain("/rope.png");
});

test("older history loads on scroll, and what is being read stays in place", async () => {
  const { chat, admin } = await site.openChat();
  for (let count = 1; count <= 24; count++) await admin.run(`Message ${count}.`, { signal: AbortSignal.abort() });
  await chat.page.reload();
  const [oldest, newest] = ["Message 5.", "Message 24."].map((text) => chat.log.getByText(text));
  await eventually(async () => (await newest!.boundingBox())?.y).toBeLessThan(700);
  expect(await chat.log.getByText("Message 4.").count()).toBe(0);

  const place = await oldest!.evaluate((element) => {
    element.closest("[role=log]")!.scrollTop = 0;
    return element.getBoundingClientRect().y;
  });
  await chat.shows("Message 1.");
  expect(Math.abs((await oldest!.boundingBox())!.y - place)).toBeLessThan(2);
});

test("Enter and Esc are left to an input method editor while it composes", async () => {
  const { chat, profile, admin, model } = await site.openChat();
  await chat.say("First");
  await model.next();
  const editor = await profile.newCDPSession(chat.page);
  await editor.send("Input.imeSetComposition", { text: "にほん", selectionStart: 3, selectionEnd: 3 });
  for (const key of ["Enter", "Escape"]) await editor.send("Input.dispatchKeyEvent", { type: "rawKeyDown", key });
  await editor.send("Input.insertText", { text: "日本" });
  await chat.page.keyboard.press("Shift+Enter");
  await chat.page.keyboard.type("ok\n");
  await eventually(() => admin.getSession()).toMatchObject({ run: { input: "First" }, queue: [{ input: "日本\nok" }] });
});

test("a page replaces texts, sets colours, and runs a tool in one of its tabs", async () => {
  const { chat, tab, model } = await site.openChat();
  const tabs = [chat, await tab()];
  for (const { page } of tabs) {
    await page.evaluate(`{
      const chat = document.querySelector("belay-chat");
      chat.style.setProperty("--belay-accent", "rgb(1, 2, 3)");
      chat.texts = { send: "Senden", tools: { locate: "Standort" } };
      chat.suggestions = ["Wo bin ich?"];
      window.ran = 0;
      chat.tools = { locate: () => (window.ran++, "Bern") };
    }`);
  }
  await chat.button("Wo bin ich?").click();
  (await model.next()).end({ call: "locate" });
  expect((await model.next()).asked.answers).toEqual(["Bern"]);
  for (const { card } of tabs) await card("Standort").getByText("Done").waitFor();
  expect(
    (await Promise.all(tabs.map(({ page }) => page.evaluate<number>("window.ran")))).toSorted((a, b) => a - b),
  ).toEqual([0, 1]);
  await chat.field.fill("Danke");
  await eventually(() => chat.button("Senden").evaluate((button) => getComputedStyle(button).backgroundColor)).toBe(
    "rgb(1, 2, 3)",
  );
});

test("a task's question is answered in words, or by its form", async () => {
  const { chat, model } = await site.openChat();
  const properties = {
    size: { enum: ["S", "M"] },
    count: { type: "integer" },
    kilos: { type: "number" },
    gift: { type: "boolean" },
    note: {},
  };
  const form = { message: "Order details", requestedSchema: { properties, required: ["size"] } };
  await chat.say("Order");
  (await model.next()).end({ call: "ask", input: { question: "Colour?" } }, { call: "ask", input: { question: form } });
  await chat.page.getByLabel("Your answer").fill("Red");
  await chat.page.keyboard.press("Enter");
  await chat.page.getByLabel("Size").selectOption("M");
  await chat.page.getByLabel("Gift").check();
  // The form does not send a number that would be rounded to another.
  for (const [label, typed] of [
    ["Count", "9007199254740993"],
    ["Count", "-9007199254740993"],
    ["Kilos", "0.12345678901234567891"],
  ] as const) {
    await chat.page.getByLabel(label).fill(typed);
    expect(await chat.log.locator("input:invalid[type=number]").count()).toBe(1);
    await chat.page.keyboard.press("Enter");
    await chat.page.getByLabel(label).fill("2");
  }
  await chat.page.getByLabel("Kilos").fill("1.50e20");
  await chat.page.keyboard.press("Enter");
  const filled = { action: "accept", content: { size: "M", count: 2, kilos: 1.5e20, gift: true } };
  expect((await model.next()).asked.answers).toEqual(["Red", JSON.stringify(filled)]);
});

test("every kind of field shows its description, and gives it to a screen reader", async () => {
  const { chat, model } = await site.openChat();
  const properties = {
    sure: { type: "boolean", description: "Deletes all data" },
    size: { enum: ["S", "M"], description: "As on the label" },
    extras: { type: "array", items: { enum: ["Bag"] }, description: "Any number" },
    note: { default: "None", description: "For the driver" },
  };
  await chat.say("Order");
  (await model.next()).end({ call: "ask", input: { question: { message: "Order", requestedSchema: { properties } } } });
  for (const [name, { description }] of Object.entries(properties)) {
    await chat.shows(description);
    const id = await chat.log.getByLabel(name).getAttribute("aria-describedby");
    expect(await chat.log.locator(`[id="${id}"]`).textContent()).toBe(description);
  }
  expect(await accessibilityFaults(chat.page)).toEqual([]);
});

test.each(["light", "dark"] as const)("axe-core finds no fault at 360 px in the %s theme", async (colorScheme) => {
  const { chat, model, handlers } = await site.openChat({ colorScheme, viewport: { width: 360, height: 1400 } });
  await chat.page.locator("belay-chat").evaluate((element) => (element.style.height = "1300px"));
  await chat.say("Stop this");
  (await model.next()).end({ call: "ship" }, { call: "missing" });
  await chat.card("Ship").getByText("Running").waitFor();
  await chat.button("Stop").click();
  await chat.say("w".repeat(90));
  const markdown = "## Title\n\n[Link](/)\n\n| A | B |\n|-|-|\n| 1 | 2 |\n\n```\n" + "code ".repeat(30) + "\n```";
  (await model.next()).end(markdown, { call: "search" }, { call: "refund", input: { order: 1 } }, { call: "secret" });
  for (const handler of [await handlers.next(), await handlers.next()]) handler.write({ progress: 50 });
  await chat.say("Queued up");
  await Promise.all([chat.button("Approve").waitFor(), chat.log.getByRole("progressbar").waitFor()]);

  expect(await accessibilityFaults(chat.page)).toEqual([]);
  expect(await chat.log.evaluate((log) => log.scrollWidth - log.clientWidth)).toBe(0);
  expect(await chat.page.evaluate("document.documentElement.scrollWidth")).toBe(360);
  const spoken = await chat.page.locator("[aria-live=polite] p").allTextContents();
  expect(spoken).toEqual(expect.arrayContaining(["Ship: Unknown", "Refund: Needs your approval"]));
});
