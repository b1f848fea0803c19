// A site whose users sign in, for the tests of who is at the page.
import { type chatOn, eventually, WITH_PAGE_CACHE } from "./chromium.ts";
import { openSite } from "./site.ts";

export type Chat = ReturnType<typeof chatOn>;
export type User = ReturnType<Awaited<ReturnType<typeof openSite>>["fixture"]["session"]>;

export const SIGN_IN = "Sign in to use the chat.";

export const onElement = (chat: Chat, script: string) =>
  chat.page.evaluate(`{ const chat = document.querySelector("belay-chat"); ${script} }`);
export const returnTo = (chat: Chat) => chat.page.evaluate(`document.dispatchEvent(new Event("visibilitychange"))`);
export const leave = (chat: Chat) => chat.page.evaluate(`dispatchEvent(new Event("blur"))`);
export const inputsOf = async ({ admin }: User) => (await admin.listRuns()).runs.map(({ input }) => input);

export async function expectCleared(chat: Chat) {
  await eventually(() => chat.log.textContent()).not.toMatch(/Alice|Noted/);
  await eventually(() => chat.field.inputValue()).toBe("");
}

export async function openSiteWithLogins() {
  const site = await openSite([WITH_PAGE_CACHE], { WITH_DIRECTORY: true });
  const SCRIPT = `<script src="${site.fixture.url}/widget.js"></script>`;

  /** Alice has had an answer and has a draft. `logIn` changes what the site's `token-url` answers. */
  async function withAlice(ttlSeconds?: number) {
    const [alice, bob] = [site.fixture.session(), site.fixture.session()];
    const path = `/login/${alice.sessionId}`;
    const logIn = (user?: User, ready?: Promise<unknown>) =>
      site.logins.set(path, async () => {
        await ready;
        return user && { sessionId: user.sessionId, token: await user.token({ ttlSeconds }) };
      });
    logIn(alice);
    const opened = await site.open(`${SCRIPT}<belay-chat token-url="${path}"></belay-chat>`);
    await opened.chat.say("Alice's secret");
    (await alice.model.next()).end("Noted.");
    await opened.chat.button("Regenerate").waitFor();
    await opened.chat.field.fill("Alice's draft");
    return { ...opened, alice, bob, logIn };
  }

  return { site, SCRIPT, withAlice };
}
