// The routes that create, list and name sessions.
import { callSession, readAnswer } from "../../access/endpoints.ts";
import { demand, type Grant } from "../../access/grant.ts";
import { CreateSessionBody, OwnerBody, type Summary, TitleBody } from "../../protocol/directory/sessions.ts";
import { Refusal } from "../../protocol/errors.ts";
import { validate } from "../../protocol/validate.ts";
import { withSubprotocol } from "../../worker/handlers.ts";
import { callDirectory, messageSession, watchDirectory } from "../endpoints.ts";
import type { SessionMessage } from "../messages.ts";
import { summaryFor } from "../redact.ts";
import { queryIn, Sessions } from "./queries.ts";
import { asMember, bodyOf, demandKey, homeOf, ownOwner, ownTenant, type TenantRequest } from "./request.ts";

export async function createSession(request: TenantRequest): Promise<Response> {
  const grant = await asMember(request, "send");
  if (!grant.key && grant.owner === undefined) {
    throw new Refusal("forbidden", "Creating a session needs the API key, or the token of an owner.");
  }
  const { id, title, ...named } = await bodyOf(request, CreateSessionBody);
  // With an id of their choice, an owner could learn which ids are taken.
  if (id !== undefined) demandKey(grant, "Choosing the id");
  const whose = validate(OwnerBody, { tenant: ownTenant(grant, named.tenant), owner: ownOwner(grant, named.owner) });
  return Response.json(await assign(request, grant, id ?? crypto.randomUUID(), whose, { title }), { status: 201 });
}

export async function setOwner(request: TenantRequest): Promise<Response> {
  const { grant, sessionId } = await request.session();
  demandKey(grant);
  return Response.json(await assign(request, grant, sessionId, await bodyOf(request, OwnerBody)));
}

export async function setTitle(request: TenantRequest): Promise<Response> {
  const { grant, callSession } = await request.session();
  demand(grant, ["send"], "This");
  const message: SessionMessage = { action: "setTitle", grant, ...(await bodyOf(request, TitleBody)) };
  return callSession("directory", message);
}

export async function listSessions(request: TenantRequest): Promise<Response> {
  const { c } = request;
  const grant = await asMember(request, "read");
  const { tenant, ...filters } = queryIn(c, Sessions);
  const home = homeOf(request, ownTenant(grant, tenant));
  const owner = ownOwner(grant, filters.owner);
  const token = { owner: grant.owner, issuedAt: grant.issuedAt };
  if (c.req.header("upgrade")?.toLowerCase() === "websocket") {
    return withSubprotocol(c.req.raw, await watchDirectory(c.env, home, { ...token, expiresAt: grant.expiresAt }));
  }
  const page = await callDirectory(c.env, home, "listSessions", { token, query: { ...filters, owner } });
  return Response.json({ ...page, sessions: page.sessions.map((summary) => summaryFor(grant, summary)) });
}

export async function hasOwner(session: Fetcher): Promise<boolean> {
  const response = await callSession(session, "directory", { action: "hasOwner" } satisfies SessionMessage, {});
  // An object that still runs the first release knows no such request, and has no owner.
  return response.status !== 404 && (await readAnswer(response)) === true;
}

/** The directory is asked first: it refuses an erased owner's token, and gives the session something to go by. */
async function assign(
  request: TenantRequest,
  grant: Grant,
  sessionId: string,
  { tenant, owner }: OwnerBody,
  creation?: { title?: string },
): Promise<Summary> {
  const { env } = request.c;
  const home = homeOf(request, tenant);
  const admission = await callDirectory(env, home, "admit", { owner, issuedAt: grant.issuedAt });
  const message: SessionMessage = { action: "setOwner", tenant, owner, admission, creation };
  const summary = await messageSession<Summary>(env, home, { session: sessionId }, message);
  return summaryFor(grant, summary, creation?.title);
}
