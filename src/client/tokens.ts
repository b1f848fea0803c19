import type { IssuedToken, TokenBody } from "../protocol/tokens.ts";
import { type ApiOptions, attempt, type Endpoint, readJson } from "./api.ts";
import { BelayError } from "./errors.ts";

/** Issues a token for one session, for an owner or for staff. It takes the API key, so it belongs on a server. */
export async function createToken(
  options: Endpoint & {
    /** The Worker's `BELAY_API_KEY`. */
    apiKey: string;
  },
  body: TokenBody,
): Promise<IssuedToken> {
  return readJson(await attempt(options, "POST", "/tokens", { body, token: options.apiKey }));
}

/** The options of `guestSession`. */
export interface GuestOptions extends Endpoint {
  /**
   * Keeps the session across page loads: `localStorage`, `sessionStorage`, or anything like them. Without it, every
   * call starts a new session.
   */
  storage?: { getItem: (key: string) => string | null; setItem: (key: string, value: string) => void };
  /**
   * Starts a new session even if one is stored.
   * @default false
   */
  fresh?: boolean;
}

type Guest = IssuedToken & { sessionId: string };

/** Resumes or starts a guest session, and gives the options that `createClient` needs for it. */
export async function guestSession({ storage, fresh, ...endpoint }: GuestOptions): Promise<ApiOptions> {
  const key = `belay:${endpoint.url}`;
  const requestToken = async (token?: string): Promise<Guest> =>
    readJson(await attempt(endpoint, "POST", "/guests", { token }));

  function stored(): Guest | undefined {
    try {
      const guest = JSON.parse(storage?.getItem(key) ?? "") as Guest;
      return guest.sessionId && guest.token ? guest : undefined;
    } catch {
      return undefined;
    }
  }

  function save(guest: Guest): Guest {
    try {
      storage?.setItem(key, JSON.stringify(guest));
    } catch {
      // With storage full or forbidden, the session lasts as long as the page.
    }
    return guest;
  }

  // Renewing is also how to learn that the server still honours the stored token.
  let guest = save(
    await requestToken(fresh ? undefined : stored()?.token).catch((error: unknown) => {
      if (error instanceof BelayError && error.status === 401) return requestToken();
      throw error;
    }),
  );
  let used = false;
  return {
    ...endpoint,
    sessionId: guest.sessionId,
    async token() {
      if (used) guest = await requestToken(guest.token);
      used = true;
      // Another tab may have moved on to a new session.
      if (stored()?.sessionId === guest.sessionId) save(guest);
      return guest.token;
    },
  };
}
