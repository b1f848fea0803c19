// The grants of owners and of staff, from a token or from the app's own login.
import type * as z from "zod";
import type { Grant } from "../../access/grant.ts";
import { messageOf, Refusal } from "../../protocol/errors.ts";
import { dig } from "../../protocol/json.ts";
import { ANYTHING, checkOptions } from "../../protocol/options.ts";
import { Id, PathId } from "../../protocol/shapes/basics.ts";
import { type TokenBody, TokenFields } from "../../protocol/tokens.ts";

const STAFF_NEEDS_OPERATE = "With no owner it opens the whole tenant, and so needs the operate scope";

export const AnyTokenBody = TokenFields.extend({
  sessionId: Id.optional(),
  tenant: PathId.optional(),
  owner: PathId.optional(),
}).superRefine(({ sessionId, tenant, owner, subject, scopes }, ctx) => {
  const refuse = (field: string, message: string): void => ctx.addIssue({ code: "custom", path: [field], message });
  if (sessionId !== undefined) {
    if ((tenant ?? owner) !== undefined) refuse("sessionId", "Expected a sessionId or a tenant, and not both");
  } else if (tenant === undefined) {
    refuse(owner === undefined ? "sessionId" : "tenant", "Expected a sessionId, or a tenant");
  } else if (owner === undefined) {
    if (!scopes?.includes("operate")) refuse("scopes", STAFF_NEEDS_OPERATE);
    if (subject === undefined) refuse("subject", "A token for staff must say who holds it");
  }
}) as z.ZodType<TokenBody>;

/** A login that has lost its user or its tenant on the way must not open more than it was meant to. */
export function tenancyOf(authorization: object): Pick<Grant, "tenant" | "owner"> {
  try {
    checkOptions({ ...authorization }, { tenant: ANYTHING, owner: ANYTHING }, "What authorize returned: ");
  } catch (error) {
    throw new Refusal("not_configured", messageOf(error));
  }
  const [tenant, owner, scopes] = ["tenant", "owner", "scopes"].map((field) => dig(authorization, field));
  if (tenant === undefined && owner === undefined) return {};
  const tenancy = { tenant: idIn("tenant", tenant), owner: owner === undefined ? undefined : idIn("owner", owner) };
  if (owner !== undefined || (Array.isArray(scopes) && scopes.includes("operate"))) return tenancy;
  throw new Refusal("forbidden", `What authorize returned: ${STAFF_NEEDS_OPERATE}.`);
}

function idIn(field: string, value: unknown): string {
  const { data } = PathId.safeParse(value);
  if (data === undefined) throw new Refusal("forbidden", `What authorize returned: ${field}: Expected an id.`);
  return data;
}
