import { BelayError, type ClientOptions, guestSession } from "../../client/index.ts";

export interface Credentials {
  sessionId: string;
  token: string;
}

/** Called at the start, and again whenever the token has expired. */
export type CredentialSource = () => Credentials | Promise<Credentials>;

/** Asks the page's own back end, with the page's cookies. */
export function credentialsFrom(tokenUrl: string): CredentialSource {
  return async () => {
    const response = await fetch(tokenUrl, { method: "POST" });
    if (response.ok) return (await response.json()) as Credentials;
    throw new BelayError(response.status, "bad_response", `${tokenUrl} answered ${response.status}.`);
  };
}

/** `onSessionChanged` is called when a renewal names another session, as it does once someone else has logged in. */
export async function signIn(
  url: string,
  source: CredentialSource,
  onSessionChanged: (sessionId: string) => void,
): Promise<ClientOptions> {
  async function ask(): Promise<Credentials> {
    const { sessionId, token } = await source();
    if (!sessionId || !token) throw new Error("The credentials must be { sessionId, token }.");
    return { sessionId, token };
  }

  const { sessionId, token } = await ask();
  const unused = [token];

  async function renew(): Promise<string> {
    const renewed = await ask();
    if (renewed.sessionId === sessionId) return renewed.token;
    onSessionChanged(renewed.sessionId);
    throw new Error("The credentials are now for another session.");
  }

  return { url, sessionId, token: async () => unused.pop() ?? renew() };
}

export function joinAsGuest(url: string, fresh: boolean): Promise<ClientOptions> {
  // Reading `localStorage` throws where the browser blocks it, so it is only reached from inside the client's guard.
  const storage = {
    getItem: (key: string) => localStorage.getItem(key),
    setItem: (key: string, value: string) => localStorage.setItem(key, value),
  };
  return guestSession({ url, storage, fresh });
}
