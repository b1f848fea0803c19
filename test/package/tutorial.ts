import type { Page } from "playwright-core";
import { expect, onTestFinished } from "vitest";
import { chatOn, eventually, launch, newProfile } from "../browser/chromium.ts";

/** The page's commands and files as one shell script, up to `npm start`. A file's first line names its path. */
export function scriptOf(page: string, tarball: string): string {
  const steps = [...page.matchAll(/^```(\w+).*\n([^]*?)^```/gm)].map(([, language, code]) =>
    language === "sh" ? code : `cat > ${/^\/[/*] (\S+)/.exec(code!)![1]} <<'END'\n${code}END\n`,
  );
  return steps
    .join("")
    .replace(/\/path\/to\/\S+/, JSON.stringify(tarball))
    .replace(/npm start\n$/, "");
}

async function signIn(page: Page, name: string, password = `${name}-demo`) {
  await page.getByLabel("Name").fill(name);
  await page.getByLabel("Password").fill(password);
  await page.getByRole("button", { name: "Sign in" }).click();
}

function deskOn(page: Page) {
  const sidebar = page.getByRole("navigation", { name: "Conversations" });
  return {
    ...chatOn(page),
    row: (name: string) => sidebar.getByRole("link", { name, exact: true }),
    lists: (titles: string[]) => eventually(() => sidebar.getByRole("link").allTextContents()).toEqual(titles),
  };
}

/** Follows the tutorial's last section in Chromium. */
export async function tryTheSupportDesk(url: string): Promise<void> {
  const browser = await launch();
  onTestFinished(() => browser.close());
  const [customers, staff] = [await newProfile(browser), await newProfile(browser)];

  const first = deskOn(await customers.newPage());
  await first.page.goto(url);
  await signIn(first.page, "ada");
  await first.say("Refund order 1042");
  await first.card("Waiting for approval").waitFor();
  await first.row("Refund order 1042 Waiting for approval").waitFor();
  expect(await first.button("Approve").count()).toBe(0);
  const refundUrl = first.page.url();

  await first.button("New conversation").click();
  await first.lists(["Untitled", "Refund order 1042"]);
  await first.page.getByText("How can we help?").waitFor();
  await first.say("Hello");
  await first.shows("Which order shall I refund?");
  const second = deskOn(await customers.newPage());
  await second.page.goto(url);
  await second.lists(["Hello", "Refund order 1042"]);
  await second.shows("Hello");

  const manager = await staff.newPage();
  await manager.goto(url);
  await signIn(manager, "manager", "ada-demo");
  await manager.getByText("Wrong name or password.").waitFor();
  await manager.goto(url);
  await signIn(manager, "manager");
  await manager.getByRole("link", { name: "Inbox" }).click();
  await manager.getByRole("button", { name: "Approve", exact: true }).click();
  await first.row("Refund order 1042").click();
  await first.shows("The shop says: Order 1042 is refunded.");
  await first.page.reload();
  await first.shows("The shop says: Order 1042 is refunded.");

  await first.button("Sign out ada").click();
  await signIn(first.page, "ben");
  await first.lists(["Untitled"]);
  // Playwright keeps every tab in focus, so the return to this one has to be announced.
  await second.page.evaluate("dispatchEvent(new Event('focus'))");
  await second.button("Sign out ben").waitFor();
  await second.lists(["Untitled"]);
  await second.page.goto(refundUrl);
  await second.is("Offline");
  expect(await second.page.getByText("1042").count()).toBe(0);
}
