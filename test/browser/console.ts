import { createDirectoryClient, createToken } from "belay-agents/client";
import type { BrowserContextOptions, Page } from "playwright-core";
import { expect, onTestFinished } from "vitest";
import { Scope } from "../../src/protocol/tokens.ts";
import { startFixture } from "../client/fixture.ts";
import { API_KEY } from "../support/node.ts";
import { launch, newProfile } from "./chromium.ts";

export const PHONE = { viewport: { width: 360, height: 740 }, hasTouch: true, colorScheme: "dark" } as const;

/** What staff can do with the console, and see of it, by roles and words alone. */
export function consoleOn(page: Page) {
  const button = (name: string) => page.getByRole("button", { name, exact: true });
  return {
    page,
    button,
    link: (name: string | RegExp) => page.getByRole("link", { name, exact: true }),
    call: (tool: string) => page.getByRole("group", { name: `Call to ${tool}` }),
    shows: (text: string | RegExp) => page.getByText(text).first().waitFor(),
    titles: () => page.locator("tbody tr td:first-child a").allTextContents(),
    async signInWithKey(key: string, name: string, tenant = "default") {
      await page.getByLabel("API key").fill(key);
      await page.getByLabel("Your name").fill(name);
      await page.getByLabel("Tenant").fill(tenant);
      await button("Sign in").click();
    },
    async signInWithToken(token: string) {
      await button("Use a staff token").click();
      await page.getByLabel("Staff token").fill(token);
      await page.keyboard.press("Enter");
    },
    /** Opens a dialog, fills in its fields by their labels, and goes ahead. */
    async confirm(opener: string, answer: string, fields: Record<string, string> = {}) {
      await button(opener).click();
      for (const [label, text] of Object.entries(fields)) await page.getByRole("dialog").getByLabel(label).fill(text);
      await button(answer).click();
    },
    async reply(text: string) {
      await page.getByRole("textbox", { name: "Reply" }).fill(text);
      await page.keyboard.press("Enter");
    },
    async download(name: string) {
      const [file] = await Promise.all([page.waitForEvent("download"), button(name).click()]);
      return Buffer.concat(await (await file.createReadStream()).toArray()).toString();
    },
  };
}

/** The test agent with its console, in Chromium. Each test takes a tenant of its own. */
export async function startConsole(bindings = {}) {
  const [fixture, browser] = await Promise.all([startFixture({ WITH_DIRECTORY: true, ...bindings }), launch()]);
  const { url } = fixture;

  /** A new browser profile. A breach of the content security policy in its page fails the test. */
  async function visit(path = "", options?: BrowserContextOptions) {
    const page = await (await newProfile(browser, { viewport: { width: 1360, height: 800 }, ...options })).newPage();
    const breaches: string[] = [];
    page.on("console", (line) => /Content Security Policy|Trusted/.test(line.text()) && breaches.push(line.text()));
    onTestFinished(() => expect(breaches).toEqual([]));
    await page.goto(`${url}/console${path}`);
    return consoleOn(page);
  }

  function newTenant() {
    const tenant = crypto.randomUUID();
    const directory = createDirectoryClient({ url, tenant, token: API_KEY });
    const token = async (body: object = {}) =>
      (await createToken({ url, apiKey: API_KEY }, { tenant, subject: "first", scopes: Scope.options, ...body })).token;

    async function open(path = "", { as, ...options }: BrowserContextOptions & { as?: object } = {}) {
      const desk = await visit(path, options);
      await desk.signInWithToken(await token(as));
      await desk.button("Sign out").waitFor();
      return desk;
    }

    /** A conversation whose model has been asked, and waits for the test. */
    async function conversation(input: string, owner = "customer") {
      const session = fixture.session((await directory.createSession({ owner })).id);
      const run = await session.admin.send({ input });
      return { ...session, run, reply: await session.model.next(), path: `/conversation?id=${session.sessionId}` };
    }

    return { tenant, directory, token, open, conversation };
  }

  return { fixture, visit, newTenant, close: () => Promise.all([browser.close(), fixture.close()]) };
}
