import { createClient, guestSession } from "belay-agents/client";
import { afterAll, expect, test } from "vitest";
import { startFixture } from "./fixture.ts";

const fixture = await startFixture();
afterAll(fixture.close);

/** What a page has: storage, and requests that name their origin. */
function page() {
  const items = new Map<string, string>();
  const storage = { getItem: (key: string) => items.get(key) ?? null, setItem: items.set.bind(items) };
  const withOrigin = (url: string, init: RequestInit) => {
    const request = new Request(url, init);
    request.headers.set("origin", fixture.worker.origin);
    return fetch(request);
  };
  return { url: fixture.url, items, storage, fetch: withOrigin };
}

test("a guest comes back to the stored session, until a fresh one is asked for", async () => {
  const options = page();
  const first = await guestSession(options);
  const again = await guestSession(options);
  expect((await createClient(again).getSession()).id).toBe(first.sessionId);

  const fresh = await guestSession({ ...options, fresh: true });
  expect(fresh.sessionId).not.toBe(first.sessionId);
  // The older tab renews its own token, and leaves the stored session alone.
  const renew = again.token as () => Promise<string>;
  expect((await createClient({ ...again, token: await renew() }).getSession()).id).toBe(first.sessionId);
  expect((await guestSession(options)).sessionId).toBe(fresh.sessionId);
});

test.each(["not JSON", "null", '{"sessionId":"old","token":"refused"}'])("stored %s starts afresh", async (stored) => {
  const options = page();
  await guestSession(options);
  for (const key of options.items.keys()) options.items.set(key, stored);
  expect((await createClient(await guestSession(options)).getSession()).id).toMatch(/^guest-/);
});

test("storage that throws leaves a session that lasts as long as the page", async () => {
  const blocked = () => {
    throw new Error("Blocked");
  };
  const guest = await guestSession({ ...page(), storage: { getItem: blocked, setItem: blocked } });
  expect((await createClient(guest).getSession()).id).toBe(guest.sessionId);
});
