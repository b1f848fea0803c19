import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { BrowserContext, Page } from "playwright-core";
import { build } from "vite";
import { afterAll, beforeAll, expect, test } from "vitest";
import { packageSources, startWorker, type WorkerProcess } from "../support/node.ts";
import { accessibilityFaults, chatOn, launch, newProfile } from "./chromium.ts";

const outDir = mkdtempSync(join(tmpdir(), "belay-example-"));
let worker: WorkerProcess;
let browser: Awaited<ReturnType<typeof launch>>;

beforeAll(async () => {
  const alias = Object.entries(packageSources()).map(([name, file]) => ({
    find: RegExp(`^${name}$`),
    replacement: file,
  }));
  await build({ root: "examples/react", logLevel: "error", resolve: { alias }, build: { outDir } });
  const miniflare = {
    assets: { directory: outDir, routerConfig: { has_user_worker: true } },
    durableObjects: {
      SESSION: { className: "Session", useSQLite: true },
      DIRECTORY: { className: "Directory", useSQLite: true },
    },
  };
  [worker, browser] = await Promise.all([
    startWorker({ entry: "examples/react/worker/index.ts", miniflare }),
    launch(),
  ]);
});
afterAll(async () => {
  await Promise.all([browser.close(), worker.dispose()]);
  rmSync(outDir, { recursive: true });
});

async function openTab(profile: BrowserContext, url = worker.origin) {
  const page = await profile.newPage();
  await page.goto(url);
  const chat = chatOn(page);
  async function begin(text: string) {
    await chat.button("New conversation").click();
    await chat.shows("Ask for a refund, or for an export of your orders.");
    await chat.say(text);
  }
  return { ...chat, begin, link: (name: string) => page.getByRole("link", { name, exact: true }) };
}

async function check(page: Page, name: string) {
  if (process.env.SCREENSHOTS) await page.screenshot({ path: join(process.env.SCREENSHOTS, `react-${name}.png`) });
  expect(await accessibilityFaults(page)).toEqual([]);
}

test("conversations go on side by side, and are found, renamed and deleted in any tab", async () => {
  const profile = await newProfile(browser);
  const { page, begin, button, field, link, shows, say } = await openTab(profile);
  await page.getByText("No conversations yet.").waitFor();
  await check(page, "empty");
  await begin("Export my orders");
  await shows("Working…");
  await begin("Refund my kettle");
  await link("Refund my kettle Needs approval").waitFor();
  await check(page, "approval");
  await field.fill("For later");
  await link("Export my orders Working").click();
  await shows("Working…");
  expect(await field.inputValue()).toBe("");
  await button("Stop").click();
  await shows("Stopped");
  await link("Export my orders").waitFor();
  await check(page, "stopped");

  await link("Refund my kettle Needs approval").click();
  await button("Approve").waitFor();
  expect(await field.inputValue()).toBe("For later");
  const other = await openTab(profile, page.url());
  await other.button("Approve").click();
  await shows("$49 refunded");
  await page.reload();
  await shows("The refund is on its way to your card.");
  await field.fill("Half a thought");
  await button("Edit").click();
  await say("Hello");
  await button("Send").waitFor();
  expect(await field.inputValue()).toBe("Half a thought");
  await other.shows("I can refund an order, or export your orders. Which would you like?");

  page.once("dialog", (dialog) => dialog.accept("Kettle"));
  await button("Rename").click();
  await other.link("Kettle").waitFor();
  await page.getByRole("searchbox").fill("little while");
  await link("Kettle").waitFor({ state: "detached" });
  await link("Export my orders").waitFor();
  other.page.once("dialog", (dialog) => dialog.accept());
  await other.button("Delete").click();
  await other.link("Kettle").waitFor({ state: "detached" });
  await page.getByText("Hello").waitFor({ state: "detached" });
});

test("an edit that is refused comes back into the field", async () => {
  const { page, begin, button, field, say, shows } = await openTab(await newProfile(browser));
  await begin("Hello");
  await button("Regenerate").waitFor();
  const json = { error: { code: "refused", message: "Not now." } };
  await page.route("**/chat", (route) => route.fulfill({ status: 422, json }), { times: 1 });
  await button("Edit").click();
  await say("Refund my kettle");
  await page.getByRole("alert").waitFor();
  await shows("Hello");
  expect(await field.inputValue()).toBe("Refund my kettle");
  await button("Save").click();
  await button("Approve").waitFor();
  expect(await field.inputValue()).toBe("");
});

test("on a dark phone, another customer sees nothing of the first, and a lost connection shows", async () => {
  const first = await openTab(await newProfile(browser));
  await first.begin("Hello");
  await first.link("Hello").waitFor();

  const profile = await newProfile(browser, { colorScheme: "dark", viewport: { width: 360, height: 720 } });
  const { page, begin, button, link, is, log } = await openTab(profile, first.page.url());
  await page.getByRole("alert").waitFor();
  await page.getByText("No conversations yet.").waitFor();
  expect(await log.textContent()).toBe("");
  await check(page, "refused");

  await begin("Refund my kettle");
  await link("Refund my kettle Needs approval").waitFor();
  await profile.setOffline(true);
  await is("Reconnecting…");
  await check(page, "phone");
  await profile.setOffline(false);
  await button("Deny").click();
  await log.getByText("I have left your order as it is.").waitFor();
});
