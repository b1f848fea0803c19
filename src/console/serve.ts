import { type Context, Hono } from "hono";
import { etag } from "hono/etag";
import { html } from "hono/html";
import { checkOptions, type Rule, type Rules } from "../protocol/options.ts";
import { SCRIPTS } from "../widget/scripts.generated.ts";
import { ASSETS } from "./assets.generated.ts";

/** The options of `createConsole`. Each address is a path on the console's own origin, or a whole http(s) URL. */
interface ConsoleOptions {
  /**
   * Where the Worker's routes are mounted, without `/v1`. A Worker on another origin must list the console's origin in
   * `createWorker({ origins })`.
   * @default The path at which the console is mounted
   */
  url?: string;
  /**
   * The app's own login page, for staff who are let in by `authorize`. The sign-in screen links to it.
   * @default There is no link
   */
  signInUrl?: string;
  /**
   * Where "Sign out" leads for staff who were let in by `authorize`, since only the app can end its login.
   * @default Only the console's tab is signed out
   */
  signOutUrl?: string;
}

const ADDRESS: Rule = {
  expected: 'a path that starts with "/", or an http(s) URL',
  accepts: (value) =>
    typeof value === "string" && (/^\/(?![/\\])/.test(value) || (/^https?:\/\//.test(value) && URL.canParse(value))),
};
const RULES: Rules<ConsoleOptions> = {
  url: { ...ADDRESS, aliases: ["api", "apiUrl", "baseUrl"] },
  signInUrl: { ...ADDRESS, aliases: ["loginUrl"] },
  signOutUrl: { ...ADDRESS, aliases: ["logoutUrl"] },
};

const SCREENS = ["", "conversation", "inbox", "usage", "halt"];
const TYPES: Partial<Record<string, string>> = { js: "text/javascript", css: "text/css", svg: "image/svg+xml" };
const HEADERS = { "cache-control": "no-cache", "x-content-type-options": "nosniff", "referrer-policy": "no-referrer" };

/**
 * A Hono app that serves the staff's console at `/console`. The page holds no data and no secret: it calls the public
 * routes as whoever signs in. The Worker must have the directory.
 * @example
 * new Hono().route("/", createConsole()).route("/", createWorker({ directory: directory() }));
 */
export function createConsole(options: ConsoleOptions = {}): Hono {
  checkOptions(options, RULES, "createConsole: ");
  const headers = { ...HEADERS, "content-security-policy": policyFor(options) };
  const page = (c: Context): Response | Promise<Response> =>
    c.html(pageFor(options, c.req.path.endsWith("/console") ? "console/" : ""), 200, headers);

  const app = new Hono().get("/console", page);
  for (const screen of SCREENS) app.get(`/console/${screen}`, page);
  // Replies are drawn by the widget's renderer, which loads its maths from beside the page's script.
  for (const { name, source, hash } of [...ASSETS, ...SCRIPTS.filter((script) => script.name === "widget-maths.js")]) {
    const own = { "content-type": `${TYPES[name.split(".").at(-1)!]}; charset=utf-8`, etag: `"${hash}"` };
    app.get(`/console/${name}`, etag(), (c) => c.body(source, 200, { ...HEADERS, ...own }));
  }
  return app;
}

function policyFor({ url = "/" }: ConsoleOptions): string {
  const api = URL.parse(url)?.origin;
  return [
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    `connect-src 'self'${api ? ` ${api} ${api.replace("http", "ws")}` : ""}`,
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
  ].join("; ");
}

/** The assets' addresses are relative, so the page works wherever it is mounted. */
function pageFor({ url, signInUrl, signOutUrl }: ConsoleOptions, folder: string): ReturnType<typeof html> {
  return html`<!doctype html>
    <html lang="en">
      <head>
        <meta charset="utf-8" />
        <meta name="viewport" content="width=device-width, initial-scale=1" />
        <meta name="robots" content="noindex" />
        <title>Belay console</title>
        <link rel="icon" href="${folder}icon.svg" />
        <link rel="stylesheet" href="${folder}console.css" />
        <script
          src="${folder}console.js"
          data-options="${JSON.stringify({ url, signInUrl, signOutUrl })}"
          defer
        ></script>
      </head>
      <body>
        <noscript>The console needs JavaScript.</noscript>
      </body>
    </html>`;
}
