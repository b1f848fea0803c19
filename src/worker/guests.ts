// Sessions for the visitors of a site that has no back end to vouch for them.
import { callSession, namespaceOf, readAnswer, refusalResponse } from "../access/endpoints.ts";
import { DEFAULT_SCOPES } from "../access/grant.ts";
import { readToken, type Secrets, signToken } from "../access/tokens.ts";
import * as z from "zod";
import { IssuedToken, Scope } from "../protocol/commands.ts";
import { Refusal } from "../protocol/errors.ts";
import { configuredSecrets, credentialOf } from "./authenticate.ts";
import type { GuestOptions } from "./options.ts";

export const Guest = IssuedToken.extend({ sessionId: z.string() });

const positive = z.number().positive();
const allowance = positive.or(z.literal(Infinity));

/** A misspelt or mistyped limit must not leave the door open. */
const Settings = z.strictObject({
  scopes: z.array(Scope).default(DEFAULT_SCOPES),
  // Tokens always count, since the cost of a model with no known price does not.
  budget: z.strictObject({ tokens: positive.default(200_000), cost: positive.default(1) }).prefault({}),
  perHour: allowance.default(20),
  perDay: allowance.default(500),
  rateLimiter: z.custom<RateLimit>().optional(),
  ttlSeconds: positive.max(31_622_400).default(3600),
  renewSeconds: z
    .number()
    .min(0)
    .default(30 * 86_400),
});
type Settings = z.output<typeof Settings>;

/** No route can name it, since a session's id has no slash. */
const TURNSTILE = "/guests";

export async function welcome(
  request: Request,
  env: unknown,
  binding: string,
  options: GuestOptions | boolean | undefined,
): Promise<Response> {
  if (!options) throw new Refusal("not_found", "Guest sessions are off. Turn them on with createWorker({ guests }).");
  const settings = settingsOf(options === true ? {} : options);
  const secrets = configuredSecrets(env);
  // A page always names its origin on a POST, and one that is not listed has been refused already.
  if (!request.headers.has("origin")) {
    throw new Refusal("forbidden", "Guest sessions are for pages on a listed origin. This request has no Origin.");
  }

  const renews = request.headers.has("authorization");
  const seconds = renews ? 0 : await waitFor(request, namespaceOf(env, binding), secrets.current, settings);
  if (seconds) {
    const response = refusalResponse(new Refusal("rate_limited", "Too many new guest sessions. Try again later."));
    response.headers.set("retry-after", String(seconds));
    return response;
  }

  const sessionId = renews ? await renewable(request, secrets, binding, settings) : `guest-${crypto.randomUUID()}`;
  const { scopes, budget, ttlSeconds } = settings;
  const expiresAt = Date.now() + ttlSeconds * 1000;
  const caller = { id: sessionId, claims: { guest: true } };
  const token = await signToken(
    { guest: true, binding, sessionId, caller, scopes, budget, expiresAt },
    secrets.current,
  );
  const guest: z.infer<typeof Guest> = { sessionId, token, expiresAt: new Date(expiresAt).toISOString() };
  return Response.json(guest, { headers: { "cache-control": "no-store" } });
}

function settingsOf(options: GuestOptions): Settings {
  const { data, error } = Settings.safeParse(options);
  if (data) return data;
  const [issue] = error.issues;
  throw new Refusal("not_configured", `${["guests", ...(issue?.path ?? [])].join(".")}: ${issue?.message}`);
}

async function renewable(
  request: Request,
  secrets: Secrets,
  binding: string,
  { renewSeconds }: Settings,
): Promise<string> {
  const grant = await readToken(credentialOf(request) ?? "", secrets, binding);
  if (grant?.guest && Date.now() < grant.expiresAt + renewSeconds * 1000) return grant.sessionId;
  throw new Refusal("unauthorized", "Only a recent guest token can be renewed. Send none to get a new session.");
}

/** Seconds until this visitor may have a new session. At 0, the session has been counted. */
async function waitFor(
  request: Request,
  namespace: DurableObjectNamespace,
  secret: string,
  { rateLimiter, perHour, perDay }: Settings,
): Promise<number> {
  const visitor = await visitorOf(request, secret);
  // The binding does not say how long to wait, and its longest period is a minute.
  if (rateLimiter && !(await rateLimiter.limit({ key: visitor })).success) return 60;
  if (perHour === Infinity && perDay === Infinity) return 0;
  // JSON has no Infinity.
  const most = { perHour: Math.min(perHour, Number.MAX_VALUE), perDay: Math.min(perDay, Number.MAX_VALUE) };
  return (await readAnswer(await callSession(namespace.getByName(TURNSTILE), "admit", { visitor, ...most }))) as number;
}

/** A keyed hash of the visitor's network, so that no address is stored. */
async function visitorOf(request: Request, secret: string): Promise<string> {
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
