// Asking the server who holds a token, or the app's own login.
import { BelayError, createDirectoryClient, type DirectoryClient } from "../../client/index.ts";
import type { GrantInfo } from "../../protocol/directory/grant.ts";
import { API_URL } from "./options.ts";

export interface Staff extends GrantInfo {
  tenant: string;
  /** Empty for someone whom the app's own login lets in. */
  token: string;
}

export function directoryFor(token: string, tenant?: string): DirectoryClient {
  // A browser sends its cookies to another origin only when it is told to.
  const needsCookies = !token && new URL(API_URL).origin !== location.origin;
  const withCookies = (url: string, init: RequestInit): Promise<Response> =>
    fetch(url, { ...init, credentials: "include" });
  const more = needsCookies ? { fetch: withCookies, transport: "websocket" as const } : {};
  // Screens poll, and a person can press again, so a failure is shown soon.
  return createDirectoryClient({ url: API_URL, token, tenant, retries: 1, ...more });
}

/** Throws unless the token is for staff. The API key is refused here, so it can never be stored as a token. */
export async function staffWith(token: string): Promise<Staff> {
  const grant = await directoryFor(token)
    .getGrant()
    .catch((error: unknown) => {
      if (!(error instanceof BelayError)) throw error;
      if (error.status === 403 && token) throw notStaff("That is not for staff.");
      if (error.status !== 404) throw error;
      const advice = "Give createWorker the directory, and check the url of createConsole.";
      throw new BelayError(404, "not_found", `There is no Worker with a directory at ${API_URL}. ${advice}`);
    });
  const { tenant, owner } = grant;
  if (tenant === undefined) throw notStaff("That is the API key, which has a form of its own.");
  if (owner !== undefined) throw notStaff("That is for one user's conversations.");
  return { ...grant, tenant, token };
}

function notStaff(why: string): BelayError {
  return new BelayError(
    403,
    "forbidden",
    `${why} A staff token or login has a tenant, no owner and the operate scope.`,
  );
}

/** Whether the server has turned the credentials down, and was not merely out of reach. */
export function isRefusal(error: unknown): error is BelayError {
  return error instanceof BelayError && (error.status === 401 || error.status === 403);
}
