// From the Connect button to the callback: whose login it is, and which servers are believed.
import type { ServerResponse } from "node:http";
import { expect, test } from "vitest";
import { mcpSource } from "belay-agents/mcp";
import { mayFollow } from "../../../src/tools/mcp/oauth/addresses.ts";
import { API_KEY } from "../../support/node.ts";
import { calling, outcome } from "./support/fixture.ts";
import { asksForLogin, loginFixture } from "./support/login-fixture.ts";
import { ownerOn, request, tokenFor } from "./support/logins.ts";

const { setUp, waiting, worker } = loginFixture();
const json = (response: ServerResponse, body: object) =>
  response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(body));

test("only the owner's own token begins a login", async () => {
  const { user, session, call } = await waiting();
  const { tenant, owner } = user;
  const others = {
    key: API_KEY,
    staff: await tokenFor(worker(), { tenant, subject: owner, scopes: ["operate", "respond", "inspect"] }),
    session: await tokenFor(worker(), { sessionId: session.id, subject: owner }),
    reader: await tokenFor(worker(), { tenant, owner, scopes: ["read"] }),
    neighbour: (await ownerOn(worker())).token,
    namesake: (await ownerOn(worker(), { tenant: "globex", owner })).token,
  };
  const body = { callId: call.id, browser: await user.browser.openConnectPage() };
  const statuses: Record<string, number> = {};
  for (const [who, token] of Object.entries(others)) {
    statuses[who] = (await request(worker(), token, "POST", "/logins", body)).status;
  }
  expect(statuses).toEqual({ key: 403, staff: 403, session: 403, reader: 403, neighbour: 404, namesake: 404 });
});

test("the connect page speaks to no origin that is not listed, and its bare link does nothing", async () => {
  const open = (query: string) => fetch(`${worker().origin}/v1/logins/connect${query}`);
  for (const [page, status] of [
    [await open(""), 200],
    [await open("?origin=https://elsewhere.example"), 403],
  ] as const) {
    expect([page.status, page.headers.get("set-cookie")]).toEqual([status, null]);
    expect(await page.text()).not.toContain("postMessage");
  }
});

test("a forwarded address connects nothing, and its code is then of no use to its sender", async () => {
  const { server, user, client, call } = await waiting();
  const { browser: another } = await ownerOn(worker());
  await another.openConnectPage();
  const callback = await another.signIn(await user.begin(call), "grace");
  expect(await another.open(callback)).toMatchObject({ status: 403, text: expect.stringContaining("another browser") });
  expect((await user.browser.open(callback)).status).toBe(410);
  expect(server.grants.all).toEqual([]);
  expect(await client.listLogins()).toEqual({ logins: [] });
});

test("state is good once, and only as it was made", async () => {
  const { server, user, call } = await waiting();
  const callback = await user.browser.signIn(await user.begin(call), "ada");
  expect(callback).not.toContain(user.owner);
  for (const state of ["other=", "state=x", "state=%25"]) {
    expect((await user.browser.open(callback.replace("state=", state))).status).toBe(410);
  }
  const pages = await Promise.all([user.browser.open(callback), user.browser.open(callback)]);
  expect(pages.map(({ status }) => status).toSorted((a, b) => a - b)).toEqual([200, 410]);
  expect(server.grants.all).toEqual(["authorization_code"]);
});

test("a callback with no issuer, or with another, is refused before its code is sent", async () => {
  const { server, user, call } = await waiting();
  for (const iss of [undefined, `${server.issuer}/`]) {
    const callback = new URL(await user.browser.signIn(await user.begin(call), "ada"));
    if (iss) callback.searchParams.set("iss", iss);
    else callback.searchParams.delete("iss");
    expect((await user.browser.open(callback.href)).text).toContain("did not come from the authorization server");
  }
  expect(server.grants.all).toEqual([]);
});

test("a client that was registered beforehand is used, and only with its own issuer", async () => {
  const [id, secret] = ["our app", "a:secret+with/marks%"];
  const redirect_uris = [`${worker().origin}/v1/logins/callback`];
  const clients = [
    { client_id: id, client_secret: secret, redirect_uris, grant_types: ["authorization_code", "refresh_token"] },
  ];
  const { server, user, sources } = await setUp({ server: { clients } });
  const waitWith = async (issuer: string) => {
    const session = await user.session({ sources: [{ ...sources[0], oauth: { client: { id, secret, issuer } } }] });
    const run = await calling(session, "connect_shop");
    return { session, run, call: await asksForLogin(session, run, "connect_shop") };
  };
  await expect(user.begin((await waitWith(`${server.issuer}/other`)).call)).rejects.toThrow("oauth.client.issuer");
  const { session, run, call } = await waitWith(server.issuer);
  expect(new URL(await user.begin(call)).searchParams.get("client_id")).toBe(id);
  await user.logIn(call);
  expect((await outcome(session, run)).call.status).toBe("completed");
});

test("metadata that is unsafe, or another server's, is refused by name", async () => {
  const { server, user, call } = await waiting();
  const path = "/.well-known/oauth-authorization-server";
  const metadata = (await (await fetch(server.issuer + path)).json()) as object;
  const changes = {
    PKCE: { code_challenge_methods_supported: undefined },
    "another issuer": { issuer: `${server.issuer}/other` },
    "registers no clients": { registration_endpoint: undefined },
    https: { token_endpoint: server.issuer.replace("http", "ftp") },
  };
  for (const [words, change] of Object.entries(changes)) {
    server.meddle(path, (response) => json(response, { ...metadata, ...change }));
    await expect(user.begin(call)).rejects.toThrow(words);
  }
  server.meddle("/resource", (response) => json(response, { ...server.resource, resource: server.issuer }));
  await expect(user.begin(call)).rejects.toThrow("another server's");
});

test("discovery follows no redirect to another origin", async () => {
  const [{ server, user, call }, { server: other }] = [await waiting(), await setUp()];
  let wasFollowed = false;
  other.meddle("/resource", (_, forward) => ((wasFollowed = true), forward()));
  server.meddle("/resource", (response) => response.writeHead(302, { location: `${other.issuer}/resource` }).end());
  await expect(user.begin(call)).rejects.toThrow("The MCP server");
  expect(wasFollowed).toBe(false);
});

// No request is made here.
test.each([
  ["https://mcp.example.com", "https://login.example.org/x", true],
  ["https://mcp.example.com", "http://login.example.org", false],
  ["https://mcp.example.com", "https://user@login.example.org", false],
  ["https://mcp.example.com", "http://127.0.0.1:8080", false],
  ["https://mcp.example.com", "https://a.localhost.", false],
  ["https://mcp.example.com", "https://0x7f.1", false],
  ["https://mcp.example.com", "https://192.0.2.1", false],
  ["https://mcp.example.com", "https://[2001:db8::1]", false],
  ["https://mcp.example.com", "javascript:void(0)", false],
  ["http://127.0.0.1:3000", "http://localhost:4000", true],
  ["http://127.0.0.1:3000", "http://login.example.org", false],
])("may %s name %s: %s", (server, address, allowed) => {
  expect(mayFollow(new URL(server), address)).toBe(allowed);
});

test.each([
  [{ url: "http://mcp.example.com" }, "must be https"],
  [{ oauth: "yes" }, "oauth: Expected"],
  [{ oauth: { scope: ["read"] } }, 'Did you mean "scopes"'],
  [{ oauth: { client: { id: "app" } } }, "oauth.client: Expected { id, secret?, issuer }"],
  [{ oauth: { clientId: "app" } }, "Write client:"],
  [{ oauth: { clientMetadataUrl: "http://app.example.com/client.json" } }, "an https URL"],
])("%o is refused", (options, words) => {
  expect(() => mcpSource({ id: "shop", url: "https://mcp.example.com", oauth: true, ...(options as object) })).toThrow(
    words,
  );
});
