// The two pages that the login window shows, before and after the authorization server's own.
import { html, raw } from "hono/html";
import { Refusal } from "../../protocol/errors.ts";
import { randomText } from "./seal.ts";

/**
 * Tells the window that opened it which browser this is, and goes where that window says. The browser delivers the
 * message only to `origin`. The opener is dropped first, so that the pages to come cannot navigate the chat.
 */
const CONNECT_SCRIPT = `
const { origin, browser } = document.body.dataset;
const chat = opener;
if (chat) {
  document.querySelector("p").textContent = "One moment…";
  addEventListener("message", (event) => {
    if (event.source !== chat || event.origin !== origin || !/^https?:/.test(event.data?.url)) return;
    opener = null;
    location.replace(event.data.url);
  });
  chat.postMessage({ browser }, origin);
}`;

const STYLE = "body { font: 1rem/1.5 system-ui, sans-serif; max-width: 26rem; margin: 20vh auto; padding: 0 1.5rem }";

interface Page {
  title: string;
  text: string;
  status?: number;
  script?: string;
  data?: { origin: string; browser: string };
}

/** With no `data`, it only says how to log in. */
export function connectPage(data?: Page["data"]): Promise<Response> {
  const text = "Go to the chat, and press Connect there. A link alone connects nothing.";
  return page({ title: "Connect", text, script: data && CONNECT_SCRIPT, data });
}

export function connectedPage(server: string): Promise<Response> {
  return page({ title: "Connected", text: `${server} is connected. You can close this window.`, script: "close();" });
}

export function failurePage(error: unknown): Promise<Response> {
  if (!(error instanceof Refusal)) throw error;
  const text = `${error.message} To try again, close this window and press Connect in the chat.`;
  return page({ title: "Not connected", text, status: error.status });
}

async function page({ title, text, status, script = "", data }: Page): Promise<Response> {
  const nonce = randomText();
  // oxfmt-ignore
  const body = await html`<!doctype html>
<html lang="en">
<title>${title}</title>
<meta name="viewport" content="width=device-width"><meta name="color-scheme" content="light dark">
<style nonce="${nonce}">${raw(STYLE)}</style>
<body data-origin="${data?.origin}" data-browser="${data?.browser}">
<main><h1>${title}</h1><p>${text}</p></main>
<script nonce="${nonce}">${raw(script)}</script>`;
  const headers = {
    "content-type": "text/html; charset=utf-8",
    "content-security-policy": `default-src 'none'; script-src 'nonce-${nonce}'; style-src 'nonce-${nonce}'; frame-ancestors 'none'`,
    "cache-control": "no-store",
    // The callback's URL holds the code.
    "referrer-policy": "no-referrer",
  };
  return new Response(body.toString(), { status, headers });
}
