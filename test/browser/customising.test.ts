import { afterAll, expect, test } from "vitest";
import { TEXTS } from "../../src/widget/element/texts.ts";
import { accessibilityFaults, eventually } from "./chromium.ts";
import { openSite } from "./site.ts";

const site = await openSite();
afterAll(site.close);

test("the one-tag launcher takes texts, suggestions and labels for fields at any depth", async () => {
  const { sessionId, model } = site.fixture.session();
  const fields = { orderId: "Nummer", "refund.orderId": "Bestellung", size: "Größe" };
  const texts = JSON.stringify({ open: "Chat öffnen", yes: "Ja", fields });
  const { chat } = await site.open(`<script src="${site.fixture.url}/widget.js" data-launcher data-texts='${texts}'
    data-suggestions='["Erstatten"]' data-token-url="/token?session=${sessionId}"></script>`);
  await chat.button("Chat öffnen").click();
  await chat.button("Erstatten").click();
  const question = { message: "Welche?", requestedSchema: { properties: { orderId: { title: "Order" } } } };
  const input = { orderId: "1042", items: [{ size: "M", isGift: true }] };
  (await model.next()).end({ call: "refund", input }, { call: "ask", input: { question } });
  await chat.page.getByLabel("Nummer").waitFor();
  expect(await chat.log.locator("dt").allTextContents()).toEqual(["Bestellung", "Items", "Größe", "Is gift"]);
  await chat.shows("Ja");
  expect(await accessibilityFaults(chat.page)).toEqual([]);
});

test("texts that are not JSON are reported, and the chat works in English", async () => {
  const { chat } = await site.openChat();
  const reported = chat.page.waitForEvent("console", (message) => message.text().includes("JSON object in its texts"));
  await chat.page.evaluate(`document.querySelector("belay-chat").setAttribute("texts", "{send: 1}")`);
  await Promise.all([reported, chat.button("Send").waitFor()]);
});

test("no text is clipped at 360 px when each is far longer than in English", async () => {
  const { chat, model, handlers } = await site.openChat({ viewport: { width: 360, height: 700 } });
  const longer = Object.entries(TEXTS).map(([name, text]) => [name, `${text} Rückerstattungsbestätigung`]);
  const texts = {
    ...Object.fromEntries(longer),
    message: "Message",
    tools: { search: "Lagerbestand in allen Filialen prüfen" },
  };
  await chat.page
    .locator("belay-chat")
    .evaluate((element, value) => void Object.assign(element, { texts: value }), texts);
  await chat.say("Hallo");
  (await model.next()).end({ call: "search" }, { call: "refund", input: { id: 1 } }, { call: "closeAccount" });
  await handlers.next();
  await chat.say("Noch etwas");
  await chat.page.getByRole("button", { name: /^Approve/ }).waitFor();
  await chat.page.getByRole("button", { name: /^Remove/ }).waitFor();

  const clipped = await chat.page.locator(".panel *:not(.hidden, .hidden *, svg *)").evaluateAll((all) =>
    all.flatMap((one) => {
      const { left, right, width } = one.getBoundingClientRect();
      const isCut =
        one.clientWidth > 0 && one.scrollWidth > one.clientWidth + 1 && !one.matches(".turn, .sent, .icon-spinner");
      const isTooLow = one.matches("button, textarea") && one.scrollHeight > one.clientHeight + 1;
      return width > 0 && (isCut || isTooLow || left < 0 || right > 360) ? [one.outerHTML.slice(0, 80)] : [];
    }),
  );
  expect(clipped).toEqual([]);
});

test.each(["light", "dark"] as const)(
  "any one colour leaves all text readable in the %s theme",
  async (colorScheme) => {
    const { chat, model } = await site.openChat({ colorScheme, viewport: { width: 500, height: 1000 } });
    await chat.page.locator("belay-chat").evaluate((element) => (element.style.height = "900px"));
    await chat.say("Hello");
    (await model.next()).end("A [link](/) and `code`", { call: "missing" }, { call: "refund", input: { order: 1 } });
    await chat.button("Approve").waitFor();
    const colours = [
      ["background", "#111"],
      ["background", "ivory"],
      ["background", "#777"],
      ["background", "oklch(0.5 0.2 25)"],
      ["background", "light-dark(#fffdf8, #14120e)"],
      ["accent", "yellow"],
      ["accent", "#000"],
      ["text", "#222"],
      ["text", "#eee"],
    ];
    for (const [name, value] of colours) {
      await chat.page
        .locator("belay-chat")
        .evaluate((element, css) => (element.style.cssText = css), `height: 900px; --belay-${name}: ${value}`);
      await eventually(async () => [name, value, ...(await accessibilityFaults(chat.page))]).toEqual([name, value]);
    }
  },
);

// The refund's card changes the input that it is given, which must not reach the details or the approval.
test("a site draws its own card, in its own styles, and the widget keeps the state and the buttons", async () => {
  const { sessionId, model, handlers } = site.fixture.session();
  const { chat } = await site.open(
    `<style>.amount { color: rgb(0, 90, 0) }</style>
    <script>addEventListener("belay-ready", ({ target }) => (target.cards = {
      refund: ({ input, output }) => Object.assign(document.createElement("b"), { className: "amount", textContent: output ?? (input.cents /= 100) + " EUR" }),
      search: () => { throw new Error("Broken"); },
      locate: () => "<i>Here</i>",
    }))</script>
    <script src="${site.fixture.url}/widget.js" data-launcher data-open data-token-url="/token?session=${sessionId}"></script>`,
    { path: "/lax" },
  );
  const { page } = chat;
  await chat.say("Refund");
  (await model.next()).end(
    { call: "refund", input: { cents: 4800 } },
    { call: "search", input: { for: "rope" } },
    { call: "locate" },
  );
  (await handlers.next()).end({ output: 1 });
  await Promise.all([page.getByText("48 EUR").waitFor(), page.getByText("<i>Here</i>").waitFor(), chat.shows("rope")]);
  expect(await page.getByText("48 EUR").evaluate((card) => getComputedStyle(card).color)).toBe("rgb(0, 90, 0)");
  expect(await chat.log.getByText("4800").count()).toBe(0);
  await chat.card("Refund").getByRole("button", { expanded: false }).click();
  await chat.shows("4800");
  expect(await accessibilityFaults(page)).toEqual([]);

  await chat.button("Approve").click();
  (await handlers.next()).end({ output: "Paid" });
  await page.locator(".amount", { hasText: "Paid" }).waitFor();
  await page.evaluate(`document.querySelector("belay-chat").signOut()`);
  await eventually(() => page.locator("belay-chat").evaluate((element) => element.childElementCount)).toBe(0);
});
