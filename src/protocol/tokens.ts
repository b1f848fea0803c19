// Scopes, and asking for a token.
import * as z from "zod";
import type { Json } from "./json.ts";
import { schemaFor } from "./schema-for.ts";
import { AnyJson, Id } from "./shapes/basics.ts";

/**
 * Something that a token may do.
 * - `read`: read runs, calls and events.
 * - `send`: start a run.
 * - `stop`: stop runs, cancel calls and remove schedules.
 * - `respond`: post a client tool's result, answer a question, and decide a call marked `approver: "user"`.
 * - `approve`: decide or undo any call.
 * - `inspect`: see reasoning, costs, verdicts, history, errors' causes and private calls.
 * - `delete`: erase the session.
 * - `operate`: for an app's staff and back end. Append any message, replace anyone's, hand off, set schedules, settle
 *   calls, and ask for a typed answer.
 */
export type Scope = "read" | "send" | "stop" | "respond" | "approve" | "inspect" | "delete" | "operate";
export const Scope = schemaFor<Scope>()(
  z.enum(["read", "send", "stop", "respond", "approve", "inspect", "delete", "operate"]),
);

/** Asks for a token that opens one session, all of an owner's sessions, or all of a tenant's. */
export type TokenBody = (SessionTokenFields | TenantTokenFields) & TokenFields;

type SessionTokenFields = {
  /** The only session that the token opens. */
  sessionId: string;
};

type TenantTokenFields = {
  /** The tenant whose sessions the token opens. This needs the directory. */
  tenant: string;
  /** The user whose sessions the token creates, lists and opens. Without one it is for staff, and needs `operate`. */
  owner?: string;
};

type TokenFields = {
  /**
   * Who holds the token. Handlers and hooks get it as `caller.id`, and approvals record it.
   * @default The owner, or else "user"
   */
  subject?: string;
  /**
   * Facts about the holder, in at most 2,000 characters of JSON. The holder can read them.
   * @default {}
   */
  claims?: Record<string, Json>;
  /**
   * What the holder may do.
   * @default ["read", "send", "stop", "respond"]
   */
  scopes?: Scope[];
  /**
   * Seconds for which the token is valid, up to 366 days.
   * @default 3600 (1 hour)
   */
  ttlSeconds?: number;
};
export const TokenFields = schemaFor<TokenFields>()(
  z.strictObject({
    subject: Id.optional(),
    // A token travels in a header and is kept on its socket, and both are small.
    claims: z
      .record(z.string(), AnyJson)
      .refine((claims) => JSON.stringify(claims).length <= 2000, "Must be at most 2000 characters of JSON")
      .optional(),
    scopes: z.array(Scope).max(20).optional(),
    ttlSeconds: z.int().min(1).max(31_622_400).optional(),
  }),
);

export const SessionTokenBody = TokenFields.extend({ sessionId: Id });

/** A token, and when it expires. */
export type IssuedToken = {
  /** Send it as `Authorization: Bearer TOKEN`. */
  token: string;
  /** When it stops working, as an ISO time. */
  expiresAt: string;
};
export const IssuedToken = schemaFor<IssuedToken>()(z.object({ token: z.string(), expiresAt: z.string() }));
