// What passes between an MCP source and the directory, which keeps logins. Neither imports the other's code.
import type { Json } from "../protocol/json.ts";

export const AUTHORIZE: unique symbol = Symbol("authorize");
export const LOGIN: unique symbol = Symbol("login");

/** The server that a login is for. A source whose URL changes is another server. */
export interface LoginTarget {
  /** The source's id. */
  server: string;
  /** Without its query. The directory stores only its origin and a digest. */
  url: string;
}

export interface AccessToken {
  /** Stays the same across refreshes, and changes when the owner logs in again. */
  loginId: string;
  token: string;
  scopes: string[];
}

/** The logins of a session's owner. A session that can have none finds none. */
export interface OwnerLogins {
  /** Why this session can have no logins, if it cannot. */
  obstacle: () => { reason: "no_owner" | "no_login_key"; message: string } | undefined;
  has: (target: LoginTarget) => Promise<boolean>;
  /** A token that has expired is refreshed first, and so is one that the server has `refused`. */
  token: (target: LoginTarget, refused?: string) => Promise<AccessToken | undefined>;
  /** Whether there is a login other than the one that was refused. If not, the call is answered once there is. */
  wait: (target: LoginTarget, callId: string, refusedLoginId?: string) => Promise<boolean>;
}

/** All that a request to an authorization server's token endpoint needs. */
export interface TokenClient {
  issuer: string;
  tokenEndpoint: string;
  revocationEndpoint?: string;
  clientId: string;
  clientSecret?: string;
  authMethod: "client_secret_basic" | "client_secret_post" | "none";
  resource?: string;
}

/** A login that has been prepared: where to send the browser, and what to keep until it comes back. */
export interface Authorization {
  url: string;
  target: LoginTarget;
  client: TokenClient;
  redirectUri: string;
  codeVerifier: string;
  scope?: string;
  /** The authorization server has said that its responses name their issuer. */
  sendsIssuer: boolean;
}

export type AuthorizationRequest = Pick<Authorization, "redirectUri"> & { state: string };

export interface Authorizer {
  /** Prepares the login that a call waits for. `handle` is the call's. */
  [AUTHORIZE]?: (handle: Json, request: AuthorizationRequest, signal: AbortSignal) => Promise<Authorization>;
}

/** What a pending step may say of a login. */
export interface LoginMark {
  /** `needed`, from `start`: nothing has run, and the call waits. `done`, from `poll`: the call is to start again. */
  [LOGIN]?: "needed" | "done";
}
