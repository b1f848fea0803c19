import { DEFAULT_SCOPES, type Grant, KEY_GRANT } from "../access/grant.ts";
import { readToken, sameSecret, type Secrets, secretsOf, signToken } from "../access/tokens.ts";
import { type IssuedToken, TokenBody } from "../protocol/tokens.ts";
import { validate } from "../protocol/validate.ts";
import { messageOf, Refusal } from "../protocol/errors.ts";
import { ANYTHING, checkOptions, orOff, type Rules, STRING, STRINGS } from "../protocol/options.ts";
import type { Authorization } from "./options.ts";

export const SUBPROTOCOL = "belay";

const AUTHORIZATION_RULES: Rules<Authorization> = {
  subject: STRING,
  claims: ANYTHING,
  scopes: STRINGS,
  expiresAt: orOff({ expected: "a Date", accepts: (value) => value instanceof Date, aliases: ["expires"] }),
};

export function configuredSecrets(env: unknown): Secrets & { current: string } {
  const { current, previous } = secretsOf(env);
  if (current) return { current, previous };
  throw new Refusal("not_configured", "Set the secret BELAY_API_KEY: npx wrangler secret put BELAY_API_KEY");
}

export function subprotocolsOf(request: Request): string[] {
  return (request.headers.get("sec-websocket-protocol") ?? "").split(",").map((protocol) => protocol.trim());
}

/** A browser cannot set a socket's headers, so it sends its token as a subprotocol. */
export function credentialOf(request: Request): string | undefined {
  const bearer = /^Bearer +(.+)$/i.exec(request.headers.get("authorization") ?? "")?.[1];
  return bearer ?? subprotocolsOf(request).find((protocol) => protocol && protocol !== SUBPROTOCOL);
}

/** What the request's key or token grants, or `undefined` if it has neither. */
export async function grantOf(request: Request, env: unknown, binding: string): Promise<Grant | undefined> {
  const secrets = configuredSecrets(env);
  const credential = credentialOf(request);
  if (credential === undefined) return undefined;
  if (await sameSecret(credential, secrets.current)) return KEY_GRANT;
  const grant = await readToken(credential, secrets, binding);
  if (grant && grant.expiresAt <= Date.now())
    throw new Refusal("unauthorized", "The token has expired. Get a new one.");
  return grant;
}

export function grantFrom(authorization: Authorization): Grant {
  const { subject, claims = {}, scopes = DEFAULT_SCOPES, expiresAt } = authorization;
  // Anything else that is truthy, such as a `Response`, is a mistake that must not let the request in.
  if (typeof subject !== "string" || !Array.isArray(scopes)) {
    throw new Refusal("not_configured", "authorize must return { subject, claims?, scopes? }, or nothing.");
  }
  try {
    // An ignored `scope` or `expires` would grant more than was meant.
    checkOptions({ ...authorization }, AUTHORIZATION_RULES, "What authorize returned: ");
  } catch (error) {
    throw new Refusal("not_configured", messageOf(error));
  }
  if (expiresAt && !(expiresAt.getTime() > Date.now())) throw unauthorized();
  return { caller: { id: subject, claims }, scopes, expiresAt: expiresAt?.getTime() };
}

export function unauthorized(): Refusal {
  return new Refusal("unauthorized", "Send the API key or a session token as `Authorization: Bearer ...`.");
}

export async function issueToken(body: unknown, env: unknown, binding: string): Promise<IssuedToken> {
  const {
    sessionId,
    subject = "user",
    claims = {},
    scopes = DEFAULT_SCOPES,
    ttlSeconds = 3600,
  } = validate(TokenBody, body);
  const expiresAt = Date.now() + ttlSeconds * 1000;
  const grant = { binding, sessionId, caller: { id: subject, claims }, scopes, expiresAt };
  return {
    token: await signToken(grant, configuredSecrets(env).current),
    expiresAt: new Date(expiresAt).toISOString(),
  };
}
