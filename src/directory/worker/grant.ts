import type { GrantInfo } from "../../protocol/directory/grant.ts";
import { asMember, type TenantRequest } from "./request.ts";

/** A page that is signed in through the app's own login has no token to read this from. */
export async function getGrant(request: TenantRequest): Promise<Response> {
  const { caller, tenant, owner, scopes, expiresAt } = await asMember(request);
  const expiry = expiresAt === undefined ? undefined : new Date(expiresAt).toISOString();
  const info: GrantInfo = { subject: caller.id, tenant, owner, scopes, expiresAt: expiry };
  return Response.json(info, { headers: { "cache-control": "no-store" } });
}
