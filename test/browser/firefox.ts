// A short pass over what differs most between browsers. Playwright cannot drive Firefox ESR, and Puppeteer can.
import axe from "axe-core";
import { launch } from "puppeteer-core";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { eventually, findProgram } from "./chromium.ts";
import { serveSite } from "./site.ts";

const [site, browser] = await Promise.all([
  serveSite(),
  launch({
    browser: "firefox",
    executablePath: findProgram(["firefox-esr", "firefox"]),
    // No name resolves, so neither a page nor Firefox itself can reach beyond this machine.
    extraPrefsFirefox: { "network.dns.disabled": true, "ui.prefersReducedMotion": 1 },
  }),
]);
afterAll(() => Promise.all([browser.close(), site.close()]));

async function openLauncher({ path = "/", html = "", width = 1000 } = {}) {
  const session = site.fixture.session();
  const profile = await browser.createBrowserContext();
  onTestFinished(() => profile.close());
  const page = await profile.newPage();
  await page.setViewport({ width, height: 700 });
  const tag = `<script src="${site.fixture.url}/widget.js" data-launcher data-token-url="/token?session=${session.sessionId}"></script>`;
  await page.goto(`${site.origin}${path}?html=${encodeURIComponent(html + tag)}`);

  /** Evaluates an expression in which `$` finds an element of the widget. */
  const read = (expression: string) =>
    page.evaluate(
      `(($) => ${expression})((selector) => document.querySelector("belay-chat").shadowRoot.querySelector(selector))`,
    );
  const shows = (text: string) => eventually(() => read(`$(".frame").innerText`)).toContain(text);
  async function click(selector: string) {
    await eventually(() => read(`$('${selector}')?.checkVisibility()`)).toBe(true);
    const box = (await read(`$('${selector}').getBoundingClientRect().toJSON()`)) as DOMRect;
    await page.mouse.click(box.x + box.width / 2, box.y + box.height / 2);
  }
  async function faults() {
    await page.evaluate(axe.source);
    return page.evaluate("axe.run().then(({ violations }) => violations.map(({ id, nodes }) => id + nodes[0].html))");
  }
  await click(".launcher");
  await shows("Online");
  return { ...session, page, read, shows, click, faults, say: (text: string) => page.keyboard.type(`${text}\n`) };
}

test("under a strict policy, a reply streams with maths, is stopped, and is there after a reload", async () => {
  const { page, model, read, shows, click, say, faults } = await openLauncher();
  await say("Hello");
  const request = (await model.next()).write(String.raw`So \(a*b\) costs $5[^1], and **mo`);
  await eventually(() => read(`[$("math")?.textContent, $("strong")?.textContent]`)).toEqual(["a∗b", "mo"]);
  await click(".stop");
  await request.closed();
  await page.reload();
  await shows("costs $5[1], and mo");
  await shows("Stopped");
  expect(await faults()).toEqual([]);
});

test("a dropped photo is scaled down and sent, a call is approved, and an edit warns of it", async () => {
  const { admin, model, handlers, read, shows, click, say, faults } = await openLauncher();
  await read(`new Promise((resolve) => {
    const canvas = Object.assign(document.createElement("canvas"), { width: 3000, height: 1000 });
    canvas.getContext("2d").fillRect(0, 0, 900, 900);
    canvas.toBlob(resolve);
  }).then((png) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([png], "rope.png", png));
    $(".panel").dispatchEvent(new DragEvent("drop", { dataTransfer }));
  })`);
  await shows("rope.jpg");
  await say("Refund this");
  (await model.next()).end({ call: "refund", input: { order: 1 } });
  await click(".call-form .primary");
  (await handlers.next()).end({ output: "Paid" });
  (await model.next()).end("All done.");
  await shows("All done.");
  expect((await admin.listRuns()).runs[0]?.input).toMatchObject([{ text: "Refund this" }, { mediaType: "image/jpeg" }]);
  await eventually(() => read(`$(".attachment canvas").checkVisibility()`)).toBe(true);
  await click('[aria-label="Edit"]:enabled');
  await shows("This has already happened");
  expect(await faults()).toEqual([]);
});

test("the launcher keeps its place and can be read, whatever the page's styles", async () => {
  const css = `body { transform: scale(1); height: 2500px; word-spacing: 20px }
    belay-chat { all: unset; --belay-accent: yellow; --belay-background: #123 }`;
  const { model, read, shows, say, faults } = await openLauncher({ path: "/lax", html: `<style>${css}</style>` });
  expect(await read(`$(".launcher").getBoundingClientRect().bottom`)).toBe(680);
  expect(await read(`getComputedStyle($("h2")).wordSpacing`)).toBe("0px");
  await say("Hello");
  (await model.next()).end("A [link](/)", { call: "refund" });
  await shows("Approve");
  expect(await faults()).toEqual([]);
});

test("on a phone, Back closes the chat, and the launcher counts the reply", async () => {
  const { page, model, read, shows, say } = await openLauncher({ width: 360 });
  await say("Hello");
  const request = (await model.next()).write("Hi");
  await shows("Hi");
  await page.evaluate("history.back()");
  await eventually(() => read(`$(".panel").checkVisibility()`)).toBe(false);
  request.end(".");
  await eventually(() => read(`$(".badge")?.textContent`)).toBe("1");
});
