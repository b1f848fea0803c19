// Session tokens: JWTs signed with the API key.
import { sign, verify } from "hono/utils/jwt/jwt";
import * as z from "zod";
import { Scope } from "../protocol/tokens.ts";
import { isRecord } from "../protocol/json.ts";
import { AnyJson } from "../protocol/shapes/basics.ts";
import type { Grant } from "./grant.ts";

/** `iss` keeps out JWTs that an app signs with the same secret. Hono's own check would let a missing `exp` pass. */
const Payload = z.object({
  iss: z.literal("belay"),
  exp: z.number(),
  aud: z.string().optional(),
  iat: z.number().optional(),
  sid: z.string().optional(),
  tenant: z.string().optional(),
  owner: z.string().optional(),
  sub: z.string(),
  scopes: z.array(Scope),
  claims: z.record(z.string(), AnyJson),
  call: z.string().optional(),
  budget: z.object({ tokens: z.number().optional(), cost: z.number().optional() }).optional(),
  guest: z.literal(true).optional(),
  storedBytes: z.number().optional(),
});

export interface Secrets {
  current?: string;
  /** The key before a rotation. It opens nothing itself, but the tokens that it signed still work. */
  previous?: string;
}

/** `binding` names the agent. A token for one call needs none, since no two agents share a call's id. */
export type TokenGrant = Grant & { expiresAt: number; binding?: string };

const encoder = new TextEncoder();

export function secretsOf(env: unknown): Secrets {
  return { current: secretIn(env, "BELAY_API_KEY"), previous: secretIn(env, "BELAY_PREVIOUS_API_KEY") };
}

export function secretIn(env: unknown, name: string): string | undefined {
  const value = isRecord(env) && env[name];
  // A secret piped in from a file often ends in a newline, which no header can.
  return (typeof value === "string" && value.trim()) || undefined;
}

export async function signToken(grant: TokenGrant, secret: string): Promise<string> {
  const { binding, sessionId, tenant, owner, caller, scopes, callId, issuedAt, expiresAt, budget, guest, storedBytes } =
    grant;
  const payload: z.infer<typeof Payload> = {
    iss: "belay",
    exp: expiresAt / 1000,
    aud: binding,
    iat: issuedAt && issuedAt / 1000,
    sid: sessionId,
    tenant,
    owner,
    sub: caller.id,
    scopes,
    claims: caller.claims,
    call: callId,
    budget,
    guest,
    storedBytes,
  };
  return sign(payload, await keyOf(secret), "HS256");
}

/** What a token that we signed for this binding grants, whether or not it has expired. */
export async function readToken(
  token: string,
  { current, previous }: Secrets,
  binding: string,
): Promise<TokenGrant | undefined> {
  for (const secret of [current, previous]) {
    const verified =
      secret && (await verify(token, await keyOf(secret), { alg: "HS256", exp: false, iat: false }).catch(() => null));
    const { data } = Payload.safeParse(verified);
    if (!data || (data.aud !== binding && data.call === undefined)) continue;
    const { iss: _iss, aud: _aud, sid: sessionId, sub: id, claims, call: callId, iat, exp, ...granted } = data;
    // A grant that names neither would open every session.
    if ((sessionId ?? granted.tenant) === undefined) continue;
    const times = { issuedAt: iat && Math.round(iat * 1000), expiresAt: Math.round(exp * 1000) };
    return { ...granted, ...times, sessionId, caller: { id, claims }, callId };
  }
  return undefined;
}

/** Takes the same time wherever the two differ, and whatever their lengths. */
export async function sameSecret(given: string, secret: string): Promise<boolean> {
  const digest = (text: string): Promise<ArrayBuffer> => crypto.subtle.digest("SHA-256", encoder.encode(text));
  return crypto.subtle.timingSafeEqual(await digest(given), await digest(secret));
}

/** Given a string, Hono would take a secret with "PRIVATE" or "PUBLIC" in it for a PEM key. */
function keyOf(secret: string): Promise<CryptoKey> {
  return crypto.subtle.importKey("raw", encoder.encode(secret), { name: "HMAC", hash: "SHA-256" }, false, [
    "sign",
    "verify",
  ]);
}
