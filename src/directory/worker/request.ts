// Who may ask what of which tenant. Every route of the directory passes through here.
import * as z from "zod";
import { demand, type Grant } from "../../access/grant.ts";
import { Refusal } from "../../protocol/errors.ts";
import { Id } from "../../protocol/shapes/basics.ts";
import type { Scope } from "../../protocol/tokens.ts";
import { validate } from "../../protocol/validate.ts";
import { asObject, readBody } from "../../worker/body.ts";
import type { DirectoryRequest } from "../../worker/route.ts";
import type { Home } from "../messages.ts";

/** A request, with the name of the directory's binding. */
export interface TenantRequest extends DirectoryRequest {
  directories: string;
}

const BODY_LIMITS = { requestBytes: 64 * 1024, jsonDepth: 8 };
const TenantPath = z.object({ tenant: Id });

export function homeOf({ binding, directories, placement }: TenantRequest, tenant: string): Home {
  return { sessions: binding, directories, tenant, placement };
}

export async function bodyOf<Schema extends z.ZodType>(
  { c }: TenantRequest,
  schema: Schema,
): Promise<z.output<Schema>> {
  return validate(schema, asObject(await readBody(c.req.raw, BODY_LIMITS)));
}

/** `what` begins the sentence that refuses anyone else. */
export function demandKey(grant: Grant, what = "This"): void {
  if (!grant.key) demand(grant, [], what);
}

/** The key, on a route with a tenant in its path. */
export async function asKey(request: TenantRequest): Promise<Home> {
  demandKey(await request.identify());
  return homeOf(request, tenantInPath(request));
}

/** The key, an owner or staff, with this scope if one is given. */
export async function asMember(request: TenantRequest, scope?: Scope): Promise<Grant> {
  const grant = await request.identify();
  if (!grant.key && grant.tenant === undefined) {
    throw new Refusal("forbidden", "This needs the API key, or the token of an owner or of staff.");
  }
  if (scope) demand(grant, [scope], "This");
  return grant;
}

/** The key, or staff of the tenant in the path with this scope. */
export async function asStaff(request: TenantRequest, scope: Scope): Promise<{ grant: Grant; home: Home }> {
  const grant = await asMember(request, scope);
  if (grant.owner !== undefined) throw new Refusal("forbidden", "This needs the API key, or the token of staff.");
  return { grant, home: homeOf(request, ownTenant(grant, tenantInPath(request))) };
}

function tenantInPath({ c }: TenantRequest): string {
  return validate(TenantPath, c.req.param()).tenant;
}

/** The tenant that a request is about. Another's is refused in the same words whether or not it exists. */
export function ownTenant(grant: Grant, named: string | undefined): string {
  const tenant = named ?? grant.tenant;
  if (tenant === undefined) throw new Refusal("invalid_request", "tenant: Required with the API key");
  if (!grant.key && tenant !== grant.tenant) throw new Refusal("forbidden", "This token is for another tenant.");
  return tenant;
}

/** The owner that a request is about, if any. An owner's token is for that owner alone. */
export function ownOwner({ owner }: Grant, named: string | undefined): string | undefined {
  if (owner === undefined || named === undefined || named === owner) return owner ?? named;
  throw new Refusal("forbidden", "This token is for another owner.");
}
