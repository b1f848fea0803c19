// The account of a user whom the site has signed in.
import { BelayError } from "../../client/index.ts";
import type { Account } from "./account.ts";
import { storeFor } from "./store.ts";
import { fetchWithTimeout, NETWORK } from "./timeout.ts";

export interface Credentials {
  sessionId: string;
  token: string;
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
  let latest = await ask(source);
  const id = userOf(latest);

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

  return {
    id,
    subject: claimsOf(latest.token).sub,
    store: storeFor(url, id),
    sessionId: latest.sessionId,
    check: renew,
    optionsFor: (sessionId) => ({ ...NETWORK, url, sessionId, token: tokenSource(() => latest.token, renew) }),
  };
}

/** A client asks for a token at first, and then only when it was refused. */
export function tokenSource(known: () => string, renew: () => Promise<string>): () => Promise<string> {
  let asked = 0;
  return async () => (asked++ ? renew() : known());
}

async function ask(source: CredentialSource): Promise<Credentials> {
  const credentials = await source();
  if (!credentials || credentials.token === "") throw new SignedOut();
  if (!credentials.sessionId || !credentials.token) throw new Error("The credentials must be { sessionId, token }.");
  return credentials;
}

/** Two people may share a session, so the token's subject counts too. */
function userOf({ sessionId, token }: Credentials): string {
  return JSON.stringify([sessionId, claimsOf(token).sub]);
}

/** A token that the app's own `authorize` reads may be no JWT. */
function claimsOf(token: string): { sub?: string } {
  try {
    return { ...(JSON.parse(atob(token.split(".")[1]?.replace(/-/g, "+").replace(/_/g, "/") ?? "")) as object) };
  } catch {
    return {};
  }
}
