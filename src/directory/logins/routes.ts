// The routes of logins.
//
// A login must end in the browser of the owner who began it, or a forwarded link could put one person's account in
// another's conversation. The connect page gives its window a cookie, which is first-party there, and tells the cookie's
// digest only to an opener on an allowed origin. That opener sends the digest with the owner's token, and the callback
// demands the cookie.
import type { Context } from "hono";
import { generateCookie, getCookie } from "hono/cookie";
import * as z from "zod";
import { demand, type Grant } from "../../access/grant.ts";
import { BeginLoginBody, Disconnected, LoginList } from "../../protocol/directory/logins.ts";
import { Refusal } from "../../protocol/errors.ts";
import { CONNECT_PATH } from "../../protocol/login-question.ts";
import { Id } from "../../protocol/shapes/basics.ts";
import { validate } from "../../protocol/validate.ts";
import type { Authorization } from "../../tools/logins.ts";
import type { Route } from "../../worker/route.ts";
import { messageSession } from "../endpoints.ts";
import type { Home, SessionMessage } from "../messages.ts";
import { parametersOf, queryIn } from "../worker/queries.ts";
import { asMember, bodyOf, homeOf, ownOwner, ownTenant, type TenantRequest } from "../worker/request.ts";
import { ATTEMPT_MS, isOver, type Whose } from "./logins.ts";
import { connectedPage, connectPage, failurePage } from "./pages.ts";
import { callLogins } from "./request.ts";
import { digest, loginKeysOf, randomText, seal, unseal } from "./seal.ts";

/** OAuth's `state`. It is sealed, so that the authorization server learns no tenant, and a stranger can name none. */
interface State {
  tenant: string;
  attemptId: string;
  cookie: string;
}

const Owner = z
  .object({
    tenant: Id.describe("The tenant. Only the API key needs it"),
    owner: Id.describe("The owner. Only the API key needs it"),
  })
  .partial();
const Opener = z.object({ origin: z.string().describe("The origin of the page that has opened this one") });
const Answer = z.object({ state: z.string(), code: z.string(), iss: z.string(), error: z.string() }).partial();

export const LOGIN_ROUTES: Record<string, Route & { handle: (request: TenantRequest) => Promise<Response> }> = {
  listLogins: {
    method: "GET",
    path: "/v1/logins",
    summary: "List an owner's logins to MCP servers",
    query: parametersOf(Owner),
    responses: { 200: [LoginList] },
    handle: listLogins,
  },
  disconnectLogin: {
    method: "DELETE",
    path: "/v1/logins/:server",
    summary: "Delete an owner's login to an MCP server, and revoke its tokens",
    query: parametersOf(Owner),
    responses: { 200: [Disconnected] },
    handle: disconnectLogin,
  },
  showConnectPage: {
    method: "GET",
    path: `/v1${CONNECT_PATH}`,
    summary: "The first page of a login's window",
    query: parametersOf(Opener),
    responses: { 200: ["text/html"] },
    isPublic: true,
    handle: (request) => showConnectPage(request).catch(failurePage),
  },
  beginLogin: {
    method: "POST",
    path: "/v1/logins",
    summary: "Begin the login that a call waits for, in the browser that shows the connect page",
    body: BeginLoginBody,
    responses: { 200: [z.object({ url: z.string() })] },
    handle: beginLogin,
  },
  finishLogin: {
    method: "GET",
    path: "/v1/logins/callback",
    summary: "Where an authorization server sends the browser back to",
    query: parametersOf(Answer),
    responses: { 200: ["text/html"] },
    isPublic: true,
    handle: (request) => finishLogin(request).catch(failurePage),
  },
};

async function listLogins(request: TenantRequest): Promise<Response> {
  const { home, whose } = ownerOf(request, await asMember(request, "read"));
  return Response.json(await callLogins(request.c.env, home, "list", whose));
}

async function disconnectLogin(request: TenantRequest): Promise<Response> {
  const { c } = request;
  const { home, whose } = ownerOf(request, await asMember(request, "respond"));
  const { server } = validate(z.object({ server: z.string() }), c.req.param());
  return Response.json(await callLogins(c.env, home, "disconnect", { ...whose, server }));
}

async function showConnectPage({ c, allowsOrigin }: TenantRequest): Promise<Response> {
  const origin = c.req.query("origin");
  if (origin === undefined) return connectPage();
  if (!allowsOrigin(origin)) throw new Refusal("forbidden", "This origin is not listed in createWorker({ origins }).");
  const secret = randomText();
  const browser = await digest(secret);
  return withCookie(c, await connectPage({ origin, browser }), cookieFor(browser), secret);
}

async function beginLogin(request: TenantRequest): Promise<Response> {
  const { c, binding } = request;
  const grant = await request.identify();
  if (grant.owner === undefined) throw new Refusal("forbidden", "Logging in needs a token for { tenant, owner }.");
  demand(grant, ["respond"], "Logging in");
  const { home, whose } = ownerOf(request, grant);
  const { callId, browser } = await bodyOf(request, BeginLoginBody);
  const waiter = await callLogins(c.env, home, "findWaiter", { ...whose, callId });

  const attemptId = randomText();
  const sealed: State = { tenant: home.tenant, attemptId, cookie: cookieFor(browser) };
  const state = await seal(loginKeysOf(c.env), ["state", binding], sealed);
  const { origin, pathname } = new URL(c.req.url);
  const redirectUri = `${origin}${pathname.replace(/\/$/, "")}/callback`;
  const message: SessionMessage = { action: "authorize", callId, state, redirectUri };
  const authorization = await messageSession<Authorization>(c.env, home, waiter, message);
  await callLogins(c.env, home, "begin", { ...whose, attemptId, browser, authorization });
  return Response.json({ url: authorization.url }, { headers: { "cache-control": "no-store" } });
}

async function finishLogin(request: TenantRequest): Promise<Response> {
  const { c, binding } = request;
  const { state = "", ...answer } = validate(Answer, c.req.query());
  const opened = await unseal<State>(loginKeysOf(c.env), ["state", binding], state);
  if (!opened) throw isOver();
  const { tenant, attemptId, cookie } = opened.value;
  const secret = getCookie(c, cookie, prefixOf(c));
  const callback = { ...answer, attemptId, browser: secret && (await digest(secret)) };
  const { server } = await callLogins(c.env, homeOf(request, tenant), "finish", callback);
  return withCookie(c, await connectedPage(server), cookie, "");
}

/** Whose logins a request is about. Staff may see none. */
function ownerOf(request: TenantRequest, grant: Grant): { home: Home; whose: Whose } {
  if (!grant.key && grant.owner === undefined) {
    throw new Refusal("forbidden", "This needs the API key, or the token of an owner.");
  }
  const named = queryIn(request.c, Owner);
  const home = homeOf(request, ownTenant(grant, named.tenant));
  const owner = ownOwner(grant, named.owner);
  if (owner === undefined) throw new Refusal("invalid_request", "owner: Required with the API key");
  return { home, whose: { owner, since: grant.issuedAt } };
}

/** Each window has a cookie of its own, so that two logins can be under way at once. */
function cookieFor(browser: string): string {
  return `belay-login-${browser.slice(0, 8)}`;
}

/** With `__Host-`, no sibling domain can plant the cookie. It needs https, which a Worker in development lacks. */
function prefixOf(c: Context): "host" | undefined {
  return c.req.url.startsWith("https:") ? "host" : undefined;
}

/** An empty value removes the cookie. */
function withCookie(c: Context, response: Response, name: string, value: string): Response {
  const maxAge = value ? ATTEMPT_MS / 1000 + 60 : 0;
  const options = { prefix: prefixOf(c), path: "/", httpOnly: true, sameSite: "Lax", maxAge } as const;
  response.headers.append("set-cookie", generateCookie(name, value, options));
  return response;
}
