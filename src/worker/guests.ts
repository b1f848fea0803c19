// Sessions for the visitors of a site that has no back end to authenticate them.
import { callSession, GUEST_COUNTER, readAnswer, refusalResponse } from "../access/endpoints.ts";
import { DEFAULT_SCOPES, GUEST_STORED_BYTES } from "../access/grant.ts";
import { stubOf } from "../access/stubs.ts";
import { readToken, type Secrets, signToken } from "../access/tokens.ts";
import * as z from "zod";
import { IssuedToken, Scope } from "../protocol/tokens.ts";
import { Refusal } from "../protocol/errors.ts";
import type { Placement } from "../protocol/placement.ts";
import { configuredSecrets, credentialOf } from "./authenticate.ts";
import type { DirectoryApi } from "./directory-api.ts";
import type { GuestOptions } from "./options.ts";

export const Guest = IssuedToken.extend({ sessionId: z.string() });

const positive = z.number().positive();
const allowance = positive.or(z.literal(Infinity));

/** Strict, so that a misspelt or mistyped limit is an error and is never ignored. */
const GuestSettings = z.strictObject({
  scopes: z.array(Scope).default(DEFAULT_SCOPES),
  // There is always a token budget, because a cost budget cannot limit a model with no known price.
  budget: z.strictObject({ tokens: positive.default(200_000), cost: positive.default(1) }).prefault({}),
  storedBytes: allowance.default(GUEST_STORED_BYTES),
  perHour: allowance.default(20),
  perDay: allowance.default(500),
  rateLimiter: z.custom<RateLimit>().optional(),
  ttlSeconds: positive.max(31_622_400).default(3600),
  renewSeconds: z
    .number()
    .min(0)
    .default(30 * 86_400),
});
type GuestSettings = z.output<typeof GuestSettings>;

/** Starts a guest session, or renews the token of the one that the request names. */
export async function issueGuestToken(
  request: Request,
  env: unknown,
  binding: string,
  options: GuestOptions | boolean | undefined,
  placement: Placement,
  directory?: DirectoryApi<unknown>,
): Promise<Response> {
  if (!options) throw new Refusal("not_found", "Guest sessions are off. Turn them on with createWorker({ guests }).");
  const settings = settingsOf(options === true ? {} : options);
  const secrets = configuredSecrets(env);
  // A page always names its origin on a POST, and one that is not listed has been refused already.
  if (!request.headers.has("origin")) {
    throw new Refusal("forbidden", "Guest sessions are for pages on a listed origin. This request has no Origin.");
  }

  const renews = request.headers.has("authorization");
  const counter = stubOf(env, binding, { name: GUEST_COUNTER }, placement);
  const seconds = renews ? 0 : await admitGuest(request, counter, secrets.current, settings);
  if (seconds) {
    const response = refusalResponse(new Refusal("rate_limited", "Too many new guest sessions. Try again later."));
    response.headers.set("retry-after", String(seconds));
    return response;
  }

  const sessionId = renews ? await sessionToRenew(request, secrets, binding, settings) : `guest-${crypto.randomUUID()}`;
  // The next person at that browser would otherwise read on, and use the owner's logins, for as long as they renewed.
  if (renews && (await directory?.hasOwner(stubOf(env, binding, { name: sessionId }, placement)))) {
    throw new Refusal("unauthorized", "This session now has an owner. Send no token to get a new one.");
  }
  const { scopes, budget, ttlSeconds } = settings;
  const expiresAt = Date.now() + ttlSeconds * 1000;
  const caller = { id: sessionId, claims: { guest: true } };
  const token = await signToken(
    { guest: true, binding, sessionId, caller, scopes, budget, storedBytes: finite(settings.storedBytes), expiresAt },
    secrets.current,
  );
  const guest: z.infer<typeof Guest> = { sessionId, token, expiresAt: new Date(expiresAt).toISOString() };
  return Response.json(guest, { headers: { "cache-control": "no-store" } });
}

function settingsOf(options: GuestOptions): GuestSettings {
  const { data, error } = GuestSettings.safeParse(options);
  if (data) return data;
  const [issue] = error.issues;
  throw new Refusal("not_configured", `${["guests", ...(issue?.path ?? [])].join(".")}: ${issue?.message}`);
}

async function sessionToRenew(
  request: Request,
  secrets: Secrets,
  binding: string,
  { renewSeconds }: GuestSettings,
): Promise<string> {
  const grant = await readToken(credentialOf(request) ?? "", secrets, binding);
  if (grant?.guest && grant.sessionId && Date.now() < grant.expiresAt + renewSeconds * 1000) return grant.sessionId;
  throw new Refusal("unauthorized", "Only a recent guest token can be renewed. Send none to get a new session.");
}

/** Counts a new session for this visitor and returns 0, or returns the seconds to wait if a limit is reached. */
async function admitGuest(
  request: Request,
  counter: DurableObjectStub,
  secret: string,
  { rateLimiter, perHour, perDay }: GuestSettings,
): Promise<number> {
  const visitor = await visitorKey(request, secret);
  // The binding does not say how long to wait, and its longest period is a minute.
  if (rateLimiter && !(await rateLimiter.limit({ key: visitor })).success) return 60;
  if (perHour === Infinity && perDay === Infinity) return 0;
  const limits = { perHour: finite(perHour), perDay: finite(perDay) };
  return (await readAnswer(await callSession(counter, "admit", { visitor, ...limits }, {}))) as number;
}

/** JSON has no Infinity. */
function finite(limit: number): number {
  return Math.min(limit, Number.MAX_SAFE_INTEGER);
}

/** A keyed hash of the visitor's network, so that no address is stored. */
async function visitorKey(request: Request, secret: string): Promise<string> {
  const network = networkOf(request.headers.get("cf-connecting-ip") ?? "");
  const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(`${network} ${secret}`));
  return new DataView(digest).getBigUint64(0).toString(36);
}

/** One IPv6 subscriber has a whole /64. */
function networkOf(address: string): string {
  if (address.includes(".")) return address;
  const [head = [], tail = []] = address.split("::").map((half) => half.split(":").filter(Boolean));
  const groups = [...head, ...Array.from({ length: 8 - head.length - tail.length }, () => "0"), ...tail];
  return groups
    .slice(0, 4)
    .map((group) => parseInt(group, 16))
    .join(":");
}
