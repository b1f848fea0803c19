// The account of a user whom the site has signed in.
import { BelayError } from "../../client/index.ts";
import { type Account, NEW, tokenSource } from "./account.ts";
import { forgetUnconfirmed } from "./outgoing.ts";
import { withOwnersList } from "./owner.ts";
import { storeFor } from "./store.ts";
import { fetchWithTimeout, NETWORK } from "./timeout.ts";

export interface Credentials {
  /** The one session to show. Without it the token must be an owner's, and the chat lists that owner's conversations. */
  sessionId?: string;
  /** A session's token, or an owner's. */
  token: string;
  /** Tells one user from another where the token does not, such as an owner's token that the app's own `authorize` reads. */
  userId?: string;
}

/** Called at the start, when the token has expired, and when the user returns to the page. Nothing means signed out. */
export type CredentialSource = () => Credentials | null | undefined | Promise<Credentials | null | undefined>;

export class SignedOut extends Error {
  override message = "Nobody is signed in.";
}

export class OtherUser extends Error {
  override message = "The credentials are now another user's.";
}

/** Asks the page's own back end, with the page's cookies. */
export function credentialsFrom(tokenUrl: string): CredentialSource {
  return async () => {
    const response = await fetchWithTimeout(tokenUrl, { method: "POST" });
    const { ok, status, redirected, headers } = response;
    const isLoginPage = redirected && headers.get("content-type")?.includes("html");
    if (status === 401 || status === 403 || isLoginPage) return undefined;
    if (ok) return (await response.json()) as Credentials;
    // A route that is only busy says nothing about who is signed in, and is asked again.
    const code = status === 408 || status === 429 ? "unreachable" : "bad_response";
    throw new BelayError(status, code, `${tokenUrl} answered ${status}.`);
  };
}

/** `onError` is told whenever the source later fails to give a token for the same user. */
export async function signIn(
  url: string,
  source: CredentialSource,
  onError: (error: unknown) => void,
): Promise<Account> {
  let latest = await ask(source).catch((error: unknown) => {
    if (error instanceof SignedOut) forgetUnconfirmed(url);
    throw error;
  });
  const id = userOf(latest);
  const store = storeFor(url, id);
  forgetUnconfirmed(url, (user) => user === id || isSamePerson(user, latest));

  async function renew(): Promise<string> {
    try {
      const renewed = await ask(source);
      if (userOf(renewed) !== id) throw new OtherUser();
      latest = renewed;
      return renewed.token;
    } catch (error) {
      onError(error);
      throw error;
    }
  }

  // Another issuer's subject and scopes need not be those that `authorize` grants.
  const { iss, ...claims } = claimsOf(latest.token);
  const { sub, scopes } = iss === "belay" ? claims : {};
  const account: Account = {
    id,
    subject: sub,
    store,
    sessionId: latest.sessionId ?? NEW,
    check: renew,
    optionsFor: (sessionId) => ({ ...NETWORK, url, sessionId, token: tokenSource(() => latest.token, renew) }),
  };
  return latest.sessionId ? account : withOwnersList(account, scopes?.includes("delete") ?? true);
}

async function ask(source: CredentialSource): Promise<Credentials> {
  const credentials = await source();
  if (!credentials || credentials.token === "") throw new SignedOut();
  const { sessionId, token, userId } = credentials;
  if (token && (sessionId || userId || claimsOf(token).owner)) return credentials;
  throw new Error("The credentials must be { sessionId, token }, or { token } with an owner's token.");
}

/** Two people may share a session, so the token's subject counts too. */
function userOf({ sessionId, token, userId }: Credentials): string {
  const { sub, tenant, owner } = claimsOf(token);
  return JSON.stringify([sessionId, userId ?? sub, tenant, owner]);
}

/** Whether `user` is the same person in any session. A subject alone does not tell, since many tokens have the default one. */
function isSamePerson(user: string, credentials: Credentials): boolean {
  const [sessionId] = JSON.parse(user) as [string | undefined];
  return !!(credentials.userId || claimsOf(credentials.token).owner) && user === userOf({ ...credentials, sessionId });
}

/** A token that the app's own `authorize` reads may be no JWT. */
function claimsOf(token: string): { iss?: string; sub?: string; tenant?: string; owner?: string; scopes?: string[] } {
  try {
    const bytes = atob(token.split(".")[1]?.replace(/-/g, "+").replace(/_/g, "/") ?? "");
    const json = new TextDecoder().decode(Uint8Array.from(bytes, (byte) => byte.charCodeAt(0)));
    return { ...(JSON.parse(json) as object) };
  } catch {
    return {};
  }
}
