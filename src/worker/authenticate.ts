import { DEFAULT_SCOPES, type Grant, KEY_GRANT } from "../access/grant.ts";
import { readToken, sameSecret, type Secrets, secretsOf, signToken } from "../access/tokens.ts";
import { API } from "../protocol/directory/option.ts";
import { type IssuedToken, SessionTokenBody, type TokenBody } from "../protocol/tokens.ts";
import { validate } from "../protocol/validate.ts";
import { messageOf, Refusal } from "../protocol/errors.ts";
import { ANYTHING, checkOptions, orOff, type Rules, STRING, STRINGS } from "../protocol/options.ts";
import type { DirectoryApi } from "./directory-api.ts";
import type { AuthorizationFields, WorkerOptions } from "./options.ts";

export const SUBPROTOCOL = "belay";

const AUTHORIZATION_RULES: Rules<Omit<AuthorizationFields, "tenant" | "owner">> = {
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

/**
 * Who a request is from, by its key or token, or else by the app's own login. `sessionId` is called only for a request
 * that may be let in, so a stranger's gets a 401 before its path is judged.
 */
export async function identify<Env>(
  request: Request,
  env: Env,
  { binding = "SESSION", authorize, directory }: WorkerOptions<Env>,
  sessionId: () => string,
): Promise<Grant> {
  const grant = await grantOf(request, env, binding);
  if (grant) return grant;
  const authorization = await authorize?.(request, { env, sessionId: sessionId() });
  if (!authorization) throw unauthorized();
  // With no directory, a `tenant` or an `owner` is a field of the app's own.
  const tenancy = (directory?.[API] as DirectoryApi<never> | undefined)?.tenancyOf(authorization);
  return { ...grantFrom(authorization, tenancy?.owner), ...tenancy };
}

function grantFrom(authorization: AuthorizationFields, owner: string | undefined): Grant {
  const { subject = owner, claims = {}, scopes = DEFAULT_SCOPES, expiresAt } = authorization;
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

export async function issueToken(
  body: Record<string, unknown>,
  env: unknown,
  binding: string,
  directory?: DirectoryApi<unknown>,
): Promise<IssuedToken> {
  if (!directory && "tenant" in body) {
    throw new Refusal(
      "invalid_request",
      "tenant: This needs the directory. Give createWorker { directory: directory() }.",
    );
  }
  const asked: TokenBody & { owner?: string } = validate(directory?.TokenBody ?? SessionTokenBody, body);
  const { subject = asked.owner ?? "user", claims = {}, scopes = DEFAULT_SCOPES, ttlSeconds = 3600, ...opens } = asked;
  const now = Date.now();
  const expiresAt = now + ttlSeconds * 1000;
  const issuedAt = "tenant" in opens ? now : undefined;
  const grant = { ...opens, binding, caller: { id: subject, claims }, scopes, issuedAt, expiresAt };
  return {
    token: await signToken(grant, configuredSecrets(env).current),
    expiresAt: new Date(expiresAt).toISOString(),
  };
}
