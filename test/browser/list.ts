// A site whose guests and owners have a list of conversations.
import { createDirectoryClient, createToken } from "belay-agents/client";
import type { Scope } from "../../src/protocol/tokens.ts";
import { API_KEY } from "../support/node.ts";
import { type chatOn, eventually } from "./chromium.ts";
import { openSite } from "./site.ts";

export type Chat = ReturnType<typeof chatOn>;

export const rowsIn = ({ page }: Chat) => page.getByRole("navigation", { name: "Conversations" }).getByRole("listitem");
export const titlesIn = (chat: Chat) => eventually(() => rowsIn(chat).locator(".listed > bdi").allTextContents());

export async function openListed(chat: Chat, title: string) {
  await chat.button("Conversations").click();
  await rowsIn(chat).getByText(title, { exact: true }).click();
}

export async function openSiteWithLists() {
  const site = await openSite([], { WITH_DIRECTORY: true, GUESTS: { perHour: 100 } });
  const SCRIPT = `<script src="${site.fixture.url}/widget.js"></script>`;
  const openAsGuest = () => site.open(`${SCRIPT}<belay-chat></belay-chat>`);

  async function openAsOwner(scopes?: Scope[]) {
    const tenant = crypto.randomUUID();
    const { url } = site.fixture;
    const logIn = (owner: string, ready?: Promise<void>) =>
      site.logins.set(`/${tenant}`, async () => {
        await ready;
        return createToken({ url, apiKey: API_KEY }, { tenant, owner, scopes });
      });
    logIn("alice");
    const opened = await site.open(`${SCRIPT}<belay-chat token-url="/${tenant}"></belay-chat>`);
    return { ...opened, logIn, directory: createDirectoryClient({ url, tenant, token: API_KEY }) };
  }

  /** Says something, and returns the session that took it. */
  async function ask(chat: Chat, text: string) {
    await chat.shows("How can we help?");
    await chat.say(text);
    await eventually(() => chat.page.evaluate("document.querySelector('belay-chat').view.runs.length")).toBe(1);
    return site.fixture.session(
      await chat.page.evaluate<string>("document.querySelector('belay-chat').client.sessionId"),
    );
  }

  return { site, SCRIPT, openAsGuest, openAsOwner, ask };
}
