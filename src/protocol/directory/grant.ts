// What a caller may learn about their own credentials.
import * as z from "zod";
import { schemaFor } from "../schema-for.ts";
import { Scope } from "../tokens.ts";

/** Who the caller is, and what they may do. */
export type GrantInfo = {
  /** The caller's id, which approvals, settlements and halts record. */
  subject: string;
  /** The tenant whose sessions the caller opens. The API key has none. */
  tenant?: string;
  /** The user whose sessions the caller opens. Staff have none. */
  owner?: string;
  /** What the caller may do. */
  scopes: Scope[];
  /** When the token or the login stops working, as an ISO time. */
  expiresAt?: string;
};
export const GrantInfo = schemaFor<GrantInfo>()(
  z.object({
    subject: z.string(),
    tenant: z.string().optional(),
    owner: z.string().optional(),
    scopes: z.array(Scope),
    expiresAt: z.string().optional(),
  }),
);
