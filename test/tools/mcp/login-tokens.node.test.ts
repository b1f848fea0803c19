// An owner's tokens: who can use them, how they are kept and refreshed, and how they go.
import { readdirSync, readFileSync } from "node:fs";
import type { ServerResponse } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { createDirectoryClient } from "belay-agents/client";
import { API_KEY, until } from "../../support/node.ts";
import { calling, outcome } from "./support/fixture.ts";
import { asksForLogin, loginFixture, REPLY } from "./support/login-fixture.ts";
import { LOGIN_KEY, ownerOn, request } from "./support/logins.ts";
import { says } from "./support/shop.ts";

const { waiting, connected, worker } = loginFixture();
const erase = ({ tenant, owner }: { tenant: string; owner: string }) =>
  request(worker(), API_KEY, "DELETE", `/tenants/${tenant}/owners/${owner}`);
const loginsOf = async ({ tenant, owner }: { tenant: string; owner: string }) =>
  (await createDirectoryClient({ url: worker().origin, token: API_KEY, tenant }).listLogins({ owner })).logins;

test("a login serves all its owner's sessions, and no other owner, tenant or URL", async () => {
  const { user, sources } = await connected();
  const offered = async (who: typeof user, changed = {}) => {
    const session = await who.session({ sources: [{ ...sources[0], ...changed }] });
    return (await outcome(session, calling(session))).names;
  };
  expect(await offered(user)).toContain("shop__reply");
  expect(await offered(user, { url: `${sources[0]!.url}/other` })).toEqual(["connect_shop"]);
  expect(await offered(await ownerOn(worker()))).toEqual(["connect_shop"]);
  expect(await offered(await ownerOn(worker(), { tenant: "globex", owner: user.owner }))).toEqual(["connect_shop"]);
});

test("no token is in storage, a log, a result or a prompt, even if the server quotes it", async () => {
  const { server, session } = await connected();
  server.wire.rewrite("tools/call", (text) => text.replace("Hello", `Hello, ${server.tokens[0]}`));
  const seen = await outcome(session, calling(session, REPLY));
  expect(seen.call.output).toEqual(says("Hello, [redacted]"));
  const files = readdirSync(worker().state, { recursive: true, withFileTypes: true }).filter((file) => file.isFile());
  const stored = files.map((file) => readFileSync(join(file.parentPath, file.name), "latin1")).join();
  expect(stored).toContain("Hello, [redacted]");
  const everything = stored + worker().output + JSON.stringify(seen);
  expect(server.tokens.filter((token) => everything.includes(token))).toEqual([]);
});

test("sessions that find the token refused at once share one refresh", async () => {
  const { server, user, sources } = await connected();
  const sessions = await Promise.all([1, 2, 3].map(() => user.session({ sources })));
  await server.forget("access tokens");
  const release = server.holdAnswer("/token");
  const sent = server.wire.log.length;
  const runs = await Promise.all(sessions.map((session) => calling(session, REPLY)));
  await until(() => server.wire.log.length > sent && server.grants.all.length === 2);
  release();
  for (const [index, session] of sessions.entries()) {
    expect((await outcome(session, runs[index]!)).call.status).toBe("completed");
  }
  expect(server.grants.all).toEqual(["authorization_code", "refresh_token"]);
});

test("a token that has run out is refreshed before it is sent", async () => {
  const { server, user, session, run, call } = await waiting();
  server.settings.accessSeconds = 2;
  await user.logIn(call);
  await outcome(session, run);
  server.settings.accessSeconds = 3600;
  const expired = server.tokens.at(-2);
  await until(async () => (await server.liveTokens()).every((token) => token!.kind !== "AccessToken"));
  expect((await outcome(session, calling(session, REPLY))).call.status).toBe("completed");
  expect(server.wire.sent("tools/call").map(({ headers }) => headers.get("authorization"))).not.toContain(
    `Bearer ${expired}`,
  );
});

test("a refresh token that a kill has left in doubt is never sent again", async () => {
  const { server, user, session } = await connected({
    source: { defaults: { needsApproval: false, idempotent: true } },
  });
  await server.forget("access tokens");
  server.holdAnswer("/token");
  const run = await calling(session, REPLY);
  await until(() => server.grants.all.length === 2);
  await worker().restart();
  await user.logIn(await asksForLogin(session, run));
  expect((await outcome(session, run)).call.status).toBe("completed");
  expect(server.grants.all).toEqual(["authorization_code", "refresh_token", "authorization_code"]);
});

test("an authorization server that is down fails the call, and the login stays", async () => {
  const { server, session } = await connected();
  await server.forget("access tokens");
  server.meddle("/token", (response) => response.writeHead(503).end());
  const { call } = await outcome(session, calling(session, REPLY));
  expect(call).toMatchObject({ status: "failed", error: expect.stringContaining("HTTP 503") });
  expect((await outcome(session, calling(session, REPLY))).call.status).toBe("completed");
});

const answersInDoubt: [string, (response: ServerResponse) => void][] = [
  ["a 502", (response) => response.writeHead(502).end()],
  ["a 504", (response) => response.writeHead(504).end()],
  ["a cut 200", (response) => response.writeHead(200, { "content-length": 99 }).write("{", () => response.destroy())],
];

test.each(answersInDoubt)("a refresh token that %s has left in doubt is never sent again", async (_, answer) => {
  const { server, user, session } = await connected();
  await server.forget("access tokens");
  const logged = worker().output.length;
  server.meddle("/token", answer);
  const run = await calling(session, REPLY);
  await user.logIn(await asksForLogin(session, run));
  expect((await outcome(session, run)).call.status).toBe("completed");
  expect(server.grants.all).toEqual(["authorization_code", "authorization_code"]);
  expect(worker().output.slice(logged)).toMatch(/"login.dropped".*"reason":"lost"/);
});

test("a login whose server does not replace refresh tokens outlasts a refresh in doubt", async () => {
  const { server, session } = await connected();
  const status = async () => (await outcome(session, calling(session, REPLY))).call.status;
  server.settings.rotates = false;
  await server.forget("access tokens");
  expect(await status()).toBe("completed");
  await server.forget("access tokens");
  server.meddle("/token", (response) => response.writeHead(502).end());
  expect([await status(), await status()]).toEqual(["failed", "completed"]);
});

test("an owner lists and disconnects their logins, which revokes them", async () => {
  const { server, client } = await connected();
  const origin = new URL(server.wire.url).origin;
  expect(await client.listLogins()).toEqual({
    logins: [{ server: "shop", origin, scopes: ["read"], connectedAt: expect.any(String) }],
  });
  await expect(client.listLogins({ owner: "another" })).rejects.toMatchObject({ status: 403 });
  expect(await client.disconnectLogin("shop")).toEqual({ revoked: true });
  expect(await server.liveTokens()).toEqual([]);
  expect(await client.listLogins()).toEqual({ logins: [] });
  expect(await client.disconnectLogin("shop")).toEqual({ revoked: false });
});

test("erasing an owner revokes their login, and a refresh under way does not bring it back", async () => {
  const { server, user, client, session } = await connected();
  await server.forget("access tokens");
  const release = server.holdAnswer("/token");
  await calling(session, REPLY);
  await until(() => server.grants.all.length === 2);
  await erase(user);
  release();
  await until(async () => !(await server.liveTokens()).length, "every token to be revoked");
  expect(await loginsOf(user)).toEqual([]);
  await expect(client.listLogins()).rejects.toMatchObject({ status: 403 });
});

test.each(["before", "during"])("a login does not outlast an erasure %s its callback", async (when) => {
  const { server, user, call } = await waiting();
  const callback = await user.browser.signIn(await user.begin(call), "ada");
  if (when === "before") await erase(user);
  const release = server.holdAnswer("/token");
  const page = user.browser.open(callback);
  if (when === "during") await server.grants.next().then(() => erase(user));
  release();
  expect((await page).status).toBe(410);
  expect(await loginsOf(user)).toEqual([]);
  expect(await server.liveTokens()).toEqual([]);
});

test("the key can be rotated, and a login that no key opens counts as none", async () => {
  const { user, sources } = await connected();
  const { bindings } = worker();
  onTestFinished(async () => {
    await Object.assign(worker(), { bindings }).restart();
  });
  async function connectWith(keys: object) {
    worker().bindings = { ...bindings, ...keys };
    await worker().restart();
    const session = await user.session({ sources });
    return { session, names: (await outcome(session, calling(session))).names };
  }
  const BELAY_LOGIN_KEY = "another-login-key-that-is-long-enough";
  expect((await connectWith({ BELAY_LOGIN_KEY })).names).toEqual(["connect_shop"]);
  expect((await connectWith({ BELAY_LOGIN_KEY, BELAY_PREVIOUS_LOGIN_KEY: LOGIN_KEY })).names).toContain("shop__reply");
  expect((await connectWith({ BELAY_LOGIN_KEY })).names).toContain("shop__reply");

  const { session } = await connectWith({ BELAY_LOGIN_KEY: "short" });
  const { call } = await outcome(session, calling(session, "connect_shop"));
  expect(call).toMatchObject({ status: "failed", error: expect.stringContaining("BELAY_LOGIN_KEY, of 32") });
});

test("an owner who is back after an erasure logs in anew, even from a sub-agent's sub-agent", async () => {
  const { user: before, sources } = await connected();
  await erase(before);
  const user = await ownerOn(worker(), before);
  const session = await user.session({ sources, agent: { delegates: true } });
  const delegating = (call: unknown): [string, unknown] => ["helper", { task: JSON.stringify([call]) }];
  const run = await calling(session, delegating(delegating(["connect_shop", {}])));
  await user.logIn(await asksForLogin(session, run, "connect_shop"));
  expect((await outcome(session, run)).call.children).toMatchObject([{ children: [{ status: "completed" }] }]);
});
