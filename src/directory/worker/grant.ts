import type { GrantInfo } from "../../protocol/directory/grant.ts";
import { callDirectory } from "../endpoints.ts";
import { asMember, homeOf, type TenantRequest } from "./request.ts";

/** A page that is signed in through the app's own login has no token to read this from. */
export async function getGrant(request: TenantRequest): Promise<Response> {
  const { caller, tenant, owner, scopes, issuedAt, expiresAt } = await asMember(request);
  // Only the directory knows whether the owner has been erased since the token was issued.
  if (tenant !== undefined && owner !== undefined && issuedAt !== undefined) {
    await callDirectory(request.c.env, homeOf(request, tenant), "admit", { owner, issuedAt });
  }
  const expiry = expiresAt === undefined ? undefined : new Date(expiresAt).toISOString();
  const info: GrantInfo = { subject: caller.id, tenant, owner, scopes, expiresAt: expiry };
  return Response.json(info, { headers: { "cache-control": "no-store" } });
}
