import type { BrowserContextOptions } from "playwright-core";
import { createToken } from "belay-agents/client";
import { startFixture } from "../client/fixture.ts";
import { API_KEY, serve } from "../support/node.ts";
import { chatOn, launch, newProfile } from "./chromium.ts";

/** A company's site, on another origin than the agent and under a strict content security policy. */
export async function serveSite(bindings = {}) {
  const requests: string[] = [];
  /** What the site answers at a path, as a `token-url`. Nothing stands for a visitor who is signed out. */
  const logins = new Map<string, () => Promise<object | undefined>>();
  const site = await serve(async (request, response) => {
    const { pathname, searchParams } = new URL(request.url!, site.origin);
    requests.push(pathname);
    if (logins.has(pathname)) {
      const credentials = await logins.get(pathname)!();
      return response.writeHead(credentials ? 200 : 401).end(JSON.stringify(credentials));
    }
    if (pathname === "/token") {
      const sessionId = searchParams.get("session")!;
      const { token } = await createToken({ url: fixture.url, apiKey: API_KEY }, { sessionId }).catch(() => ({
        token: "",
      }));
      return response.writeHead(token ? 200 : 503).end(JSON.stringify({ sessionId, token }));
    }
    const agent = fixture.worker.origin;
    const policy = `default-src 'none'; script-src ${agent}; connect-src 'self' ${agent} ${agent.replace("http", "ws")}`;
    const strict = { "content-security-policy": `${policy}; require-trusted-types-for 'script'` };
    response.writeHead(200, { "content-type": "text/html; charset=utf-8", ...(pathname === "/lax" ? {} : strict) });
    response.end(`<!doctype html><html lang="en"><title>Shop</title><meta name="color-scheme" content="light dark">
      <meta name="viewport" content="width=device-width"><main><h1>Shop</h1>${searchParams.get("html")}</main>`);
  });
  const fixture = await startFixture({ ORIGINS: [site.origin], ...bindings });
  return { origin: site.origin, fixture, requests, logins, close: () => fixture.close().then(() => site.close()) };
}

/** That site, in Chromium. */
export async function openSite(args: string[] = [], bindings = {}) {
  const [site, browser] = await Promise.all([serveSite(bindings), launch(args)]);
  const { fixture } = site;

  /** Opens a page that holds this HTML. Each `tab()` is another tab of the same profile. */
  async function open(html: string, { origin = site.origin, path = "/", ...options }: PageOptions = {}) {
    const profile = await newProfile(browser, options);
    const tab = async () => {
      const page = await profile.newPage();
      await page.goto(`${origin}${path}?html=${encodeURIComponent(html)}`);
      return chatOn(page);
    };
    return { profile, tab, chat: await tab() };
  }

  /** A signed-in user's inline widget, connected to a new session. */
  async function openChat({ attributes = "", ...options }: PageOptions & { attributes?: string } = {}) {
    const session = fixture.session();
    const element = `<belay-chat token-url="/token?session=${session.sessionId}" ${attributes}></belay-chat>`;
    const opened = await open(`<script src="${fixture.url}/widget.js"></script>${element}`, options);
    await opened.chat.is("Online");
    return { ...session, ...opened };
  }

  return { ...site, open, openChat, close: () => Promise.all([browser.close(), site.close()]) };
}

/** The page at `/lax` has no content security policy. */
type PageOptions = BrowserContextOptions & { origin?: string; path?: "/" | "/lax" };
