// The owner's login to one server, for the length of one step: its token, and what the server has said against it.
import { computeScopeUnion, extractWWWAuthenticateParams } from "@modelcontextprotocol/client";
import { messageOf } from "../../../protocol/errors.ts";
import type { AccessToken, LoginTarget, OwnerLogins } from "../../logins.ts";
import { describeError, SetupError } from "../errors.ts";
import type { McpSourceOptions } from "../options.ts";

/** What the server has asked of a login. It is stored with the call that waits, and holds no secret. */
export interface Challenge {
  scope?: string;
  metadataUrl?: string;
  /** The login that the server has refused, if there was one. */
  loginId?: string;
}

export type Fetch = NonNullable<McpSourceOptions["fetch"]>;

const NO_DIRECTORY = {
  reason: "no_directory",
  message: "Logins need the directory. Give defineAgent and createWorker { directory: directory() }.",
} as const;

/** The query is left out, since it can hold a key and is no part of what a token is for. */
export function targetOf({ id, url }: McpSourceOptions): LoginTarget {
  const { origin, pathname } = new URL(url);
  return { server: id, url: origin + pathname };
}

export class Login {
  readonly target: LoginTarget;
  readonly #logins: OwnerLogins | undefined;
  /** The last challenge with each status. */
  readonly #challenges = new Map<number | undefined, Challenge>();
  /** Every token that has been sent. */
  readonly #tokens = new Set<string>();
  #access?: AccessToken;
  #hasRefreshed = false;

  /** There are no `logins` without the directory. */
  constructor(source: McpSourceOptions, logins: OwnerLogins | undefined) {
    this.target = targetOf(source);
    this.#logins = logins;
  }

  /** Why this session cannot log in, if it cannot. */
  obstacle(): SetupError | undefined {
    const found = this.#logins ? this.#logins.obstacle() : NO_DIRECTORY;
    return found && new SetupError(`needs a login. ${found.message}`, found.reason);
  }

  async exists(): Promise<boolean> {
    return !!(await this.#logins?.has(this.target).catch(unavailable));
  }

  /** Whether a login has come that the server has not refused yet. If not, the call is answered when one does. */
  async hasCome(callId: string, { loginId }: Challenge): Promise<boolean> {
    return !!(await this.#logins?.wait(this.target, callId, loginId).catch(unavailable));
  }

  /** What the server asks for, if this error is one that a login can cure. */
  challengeIn(error: unknown): Challenge | undefined {
    return this.#challenges.get(describeError(error).status);
  }

  /** A `fetch` that sends the token. With no login it sends none, and the server says whether it needs one. */
  async authorized(send: Fetch): Promise<Fetch> {
    this.#access ??= await this.#token();
    const attempt = async (url: string | URL, init: RequestInit | undefined): Promise<Response> => {
      const access = this.#access;
      const headers = new Headers(init?.headers);
      if (access) headers.set("authorization", `Bearer ${access.token}`);
      const response = await send(url, { ...init, headers });
      if (response.status === 401 && access && !this.#hasRefreshed) {
        this.#hasRefreshed = true;
        await response.body?.cancel();
        this.#access = await this.#token(access.token);
        return attempt(url, init);
      }
      this.#noteChallenge(response, access);
      return response;
    };
    return attempt;
  }

  /** A server can quote the token anywhere, even in a result. */
  redact(text: string): string {
    return [...this.#tokens].reduce((rest, token) => rest.replaceAll(token, "[redacted]"), text);
  }

  async #token(refused?: string): Promise<AccessToken | undefined> {
    const access = await this.#logins?.token(this.target, refused).catch(unavailable);
    // Anything shorter would also match ordinary words.
    if (access && access.token.length >= 8) this.#tokens.add(access.token);
    return access;
  }

  #noteChallenge(response: Response, access: AccessToken | undefined): void {
    const { status } = response;
    if (status !== 401 && status !== 403) return;
    const { scope, error, resourceMetadataUrl } = extractWWWAuthenticateParams(response);
    if (status === 403 && error !== "insufficient_scope") return;
    this.#challenges.set(status, {
      // A new login replaces the old one, and must not lose what that could do.
      scope: status === 403 ? computeScopeUnion(access?.scopes.join(" "), scope) : scope,
      metadataUrl: resourceMetadataUrl?.href,
      loginId: access?.loginId,
    });
  }
}

function unavailable(error: unknown): never {
  throw new SetupError(`was not asked, since its login is not available. ${messageOf(error)}`, "login_unavailable");
}
