// Requests to an authorization server's token and revocation endpoints. The directory makes them itself: it is the one
// place where refreshes can take turns, it outlives any session's stop, and it must not bundle the MCP client.
import * as z from "zod";
import { SYSTEM_CLOCK } from "../../protocol/clock.ts";
import { dig } from "../../protocol/json.ts";
import type { TokenClient } from "../../tools/logins.ts";
import { withTimeout } from "../../work/timeout.ts";

const TIMEOUT_MS = 15_000;
/** A token is refreshed this long before it expires, or after half its life if that is later. */
const EARLY_MS = 30_000;
/** These statuses say that the request was not acted on. */
const BUSY = [408, 429, 503];

export interface Tokens {
  access: string;
  refresh?: string;
  /** The last refresh left the refresh token as it was, so this server lets one be sent twice. */
  reusable?: true;
  refreshAt?: number;
  scope?: string;
}

export type TokenAnswer =
  | { outcome: "issued"; tokens: Tokens }
  /** `busy` is worth another try. After `lost`, nobody knows whether the server has spent what was sent. */
  | { outcome: "refused" | "busy" | "lost"; status?: number };

const Issued = z.object({
  // It goes into a header.
  access_token: z.string().regex(/^[!-~]+$/),
  token_type: z.string().regex(/^bearer$/i),
  refresh_token: z.string().nullish(),
  expires_in: z.coerce.number().nullish().catch(undefined),
  scope: z.string().nullish(),
});

export async function requestTokens(client: TokenClient, grant: Record<string, string>): Promise<TokenAnswer> {
  const { tokenEndpoint, resource } = client;
  const answer = await post(client, tokenEndpoint, { ...grant, ...(resource && { resource }) });
  if (!answer) return { outcome: "lost" };
  const { status, body } = answer;
  if (BUSY.includes(status) || dig(body, "error") === "temporarily_unavailable") return { outcome: "busy", status };
  // A gateway's error, a crash or a body that was cut can each come after the server has issued tokens.
  if (status >= 500 || (status < 300 && body === undefined)) return { outcome: "lost", status };
  const { data } = Issued.safeParse(body);
  if (!data || status >= 300) return { outcome: "refused", status };
  const lifeMs = (data.expires_in ?? 0) * 1000;
  const tokens = {
    access: data.access_token,
    refresh: data.refresh_token || undefined,
    refreshAt: lifeMs > 0 ? Date.now() + Math.max(lifeMs - EARLY_MS, lifeMs / 2) : undefined,
    scope: data.scope || undefined,
  };
  return { outcome: "issued", tokens };
}

/** One attempt. Returns whether the server has confirmed it. */
export async function revokeTokens(client: TokenClient, { access, refresh }: Tokens): Promise<boolean> {
  const { revocationEndpoint } = client;
  if (!revocationEndpoint) return false;
  const revoke = async (token: string, hint: string): Promise<boolean> =>
    (await post(client, revocationEndpoint, { token, token_type_hint: hint }))?.status === 200;
  // Many servers cannot revoke an access token, and let it run out. The refresh token is the one that lasts.
  const [lasting] = await Promise.all([
    ...(refresh ? [revoke(refresh, "refresh_token")] : []),
    revoke(access, "access_token"),
  ]);
  return !!lasting;
}

/**
 * Returns nothing if no answer came, and no `body` if that was not whole JSON. A redirect is not followed, since the form
 * would go with it.
 */
function post(
  { clientId, clientSecret = "", authMethod }: TokenClient,
  url: string,
  fields: Record<string, string>,
): Promise<{ status: number; body: unknown } | undefined> {
  const headers = new Headers({ accept: "application/json" });
  const body = new URLSearchParams(fields);
  if (authMethod === "client_secret_basic") {
    headers.set("authorization", `Basic ${btoa([clientId, clientSecret].map(encodeURIComponent).join(":"))}`);
  } else {
    body.set("client_id", clientId);
    if (authMethod === "client_secret_post") body.set("client_secret", clientSecret);
  }
  return withTimeout(SYSTEM_CLOCK, TIMEOUT_MS, undefined, async (signal) => {
    const response = await fetch(url, { method: "POST", headers, body, redirect: "manual", signal });
    return { status: response.status, body: await response.json().catch(() => undefined) };
  }).catch(() => undefined);
}
