import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import axe from "axe-core";
import { type Browser, type BrowserContextOptions, chromium, type Page } from "playwright-core";
import { expect, onTestFinished } from "vitest";

const NAMES = ["chromium", "chromium-browser", "google-chrome", "google-chrome-stable"];

/** Turns on the back/forward cache, which Playwright otherwise turns off. */
export const WITH_PAGE_CACHE = "--enable-features=BackForwardCache";

export function findProgram(names: string[]) {
  const folders = process.env.PATH?.split(delimiter) ?? [];
  const path = names.flatMap((name) => folders.map((folder) => join(folder, name))).find(existsSync);
  if (!path) throw new Error(`The browser tests need one of ${names.join(", ")} on PATH.`);
  return path;
}

export function launch(args: string[] = []) {
  // No name resolves, so neither a page nor Chromium itself can reach beyond this machine.
  return chromium.launch({
    executablePath: findProgram(NAMES),
    ignoreDefaultArgs: ["--disable-back-forward-cache"].filter(() => args.includes(WITH_PAGE_CACHE)),
    args: ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", ...args],
  });
}

/** A browser profile for one test. An uncaught error in any of its pages fails the test. */
export async function newProfile(browser: Browser, options?: BrowserContextOptions) {
  const context = await browser.newContext({ reducedMotion: "reduce", ...options });
  const errors: Error[] = [];
  context.setDefaultTimeout(20_000);
  context.on("weberror", (event) => errors.push(event.error()));
  onTestFinished(async () => {
    await context.close();
    expect(errors).toEqual([]);
  });
  return context;
}

/** Waits for a value that only the server has, or that no locator describes. */
export const eventually = <T>(read: () => T) => expect.poll(read, { timeout: 20_000 });

/** What a user can do with the widget, and see of it, by roles and words alone. */
export function chatOn(page: Page) {
  const log = page.getByRole("log");
  const field = page.getByRole("textbox", { name: "Message", exact: true });
  const button = (name: string) => page.getByRole("button", { name, exact: true });
  return {
    page,
    log,
    field,
    button,
    card: (name: string) => log.getByRole("listitem").filter({ hasText: name }),
    shows: (text: string) => log.getByText(text, { exact: true }).waitFor(),
    is: (connection: string) => page.getByRole("status").filter({ hasText: connection }).waitFor(),
    async say(text: string) {
      await field.fill(text);
      await field.press("Enter");
    },
  };
}

export async function accessibilityFaults(page: Page) {
  await page.evaluate(axe.source);
  const { violations } = await page.evaluate<axe.AxeResults>("axe.run()");
  return violations.flatMap(({ id, nodes }) => nodes.map(({ html, failureSummary }) => ({ id, html, failureSummary })));
}
