// Logging in to an MCP server from the widget, on another site than the Worker's, with third-party cookies blocked.
import type { Page } from "playwright-core";
import { afterAll, expect, test } from "vitest";
import { serve } from "../support/node.ts";
import { protectedServer } from "../tools/mcp/support/authorization-server.ts";
import { ownerOn, startLoginWorker } from "../tools/mcp/support/logins.ts";
import { shopServer } from "../tools/mcp/support/shop.ts";
import { accessibilityFaults, chatOn, launch, newProfile } from "./chromium.ts";

const site = await serve((request, response) => {
  const { pathname, searchParams } = new URL(request.url!, site.origin);
  if (pathname === "/token") return void response.end(JSON.stringify(Object.fromEntries(searchParams)));
  const policy = `default-src 'none'; script-src ${worker.origin}; connect-src 'self' ${worker.origin} ws://127.0.0.1:*`;
  response.writeHead(200, {
    "content-type": "text/html; charset=utf-8",
    "content-security-policy": `${policy}; form-action 'none'`,
    "cross-origin-opener-policy": "same-origin-allow-popups",
    "referrer-policy": "no-referrer",
  });
  response.end(`<!doctype html><html lang="en"><title>Shop</title><main><h1>Shop</h1>
    <script src="${worker.origin}/widget.js"></script><belay-chat token-url="/token?${searchParams.toString()}"></belay-chat></main>`);
});
// Both names are loopback. To the browser they are two sites, and only the first is listed.
const [shop, unlisted] = [site.origin.replace("127.0.0.1", "localhost"), site.origin];
const [worker, server, browser] = await Promise.all([
  startLoginWorker({ ORIGINS: [shop] }),
  protectedServer(shopServer()),
  launch([
    "--host-resolver-rules=MAP localhost 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--test-third-party-cookie-phaseout",
  ]),
]);
afterAll(async () => {
  await Promise.all([browser.close(), worker.dispose()]);
  server.close();
  site.close();
});

async function chatThatWaits() {
  const user = await ownerOn(worker);
  const session = await user.session({ sources: [{ id: "shop", url: server.wire.url, oauth: true }] });
  const profile = await newProfile(browser);
  const tab = async () => {
    const page = await profile.newPage();
    await page.goto(`${shop}/?token=${user.token}&sessionId=${session.id}`);
    return chatOn(page);
  };
  const chat = await tab();
  await chat.is("Online");
  await chat.say('[["connect_shop", {}]]');
  await chat.card("Connect shop").getByText("Needs your login").waitFor();
  const connect = async () => {
    const [popup] = await Promise.all([chat.page.waitForEvent("popup"), chat.button("Connect").click()]);
    return popup;
  };
  return { chat, tab, connect };
}

async function signIn(page: Page, account: string) {
  await page.getByPlaceholder("Enter any login").fill(account);
  await page.getByPlaceholder("and password").fill("any");
  await page.getByRole("button", { name: "Sign-in" }).click();
  await page.getByRole("button", { name: "Continue" }).click({ noWaitAfter: true });
}

test("a user closes the window, connects at the second try, and every tab goes on", async () => {
  const { chat, tab, connect } = await chatThatWaits();
  expect(await accessibilityFaults(chat.page)).toEqual([]);
  await (await connect()).close();
  const other = await tab();
  await other.button("Connect").waitFor();

  const popup = await connect();
  await popup.getByPlaceholder("Enter any login").waitFor();
  expect(await popup.evaluate("opener")).toBeNull();
  await chat.page.reload();
  await Promise.all([popup.waitForEvent("close"), signIn(popup, "ada")]);
  for (const each of [chat, other]) await each.card("Connect shop").getByText("Done").waitFor();
  expect(server.accounts).toContain("ada");
});

test("the window's address, opened in another browser, connects nothing", async () => {
  const { chat, connect } = await chatThatWaits();
  const request = chat.page
    .context()
    .waitForEvent("request", (sent) => sent.url().startsWith(`${server.issuer}/auth?`));
  await connect();
  const elsewhere = await (await newProfile(browser)).newPage();
  await elsewhere.goto((await request).url());
  await signIn(elsewhere, "grace");
  await elsewhere.getByText("begun in another browser").waitFor();
  expect(await accessibilityFaults(elsewhere)).toEqual([]);
  expect(server.accounts).not.toContain("grace");
  await chat.card("Connect shop").getByRole("button", { name: "Cancel" }).click();
  await chat.card("Connect shop").getByText("Never started").waitFor();
});

test("a page on an origin that is not listed learns nothing from the connect page", async () => {
  const page = await (await newProfile(browser)).newPage();
  await page.goto(`${unlisted}/token`);
  await page.evaluate("heard = []; addEventListener('message', ({ data }) => heard.push(data))");
  const link = `${worker.origin}/v1/logins/connect?origin=${shop}`;
  const [popup] = await Promise.all([page.waitForEvent("popup"), page.evaluate(`void open("${link}")`)]);
  await popup.getByText("One moment").waitFor();
  // Messages arrive in order, so the page's own would have come before this one.
  await popup.evaluate("opener.postMessage('last', '*')");
  await page.waitForFunction("heard.length");
  expect(await page.evaluate("heard")).toEqual(["last"]);
});
