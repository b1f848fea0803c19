// What a tenant's directory answers about logins. The Worker, or the session that asks, has said whose they are.
import type { Secrets } from "../../access/tokens.ts";
import type { Disconnected, LoginList } from "../../protocol/directory/logins.ts";
import { Refusal } from "../../protocol/errors.ts";
import type { AccessToken, Authorization, LoginTarget } from "../../tools/logins.ts";
import type { Home } from "../messages.ts";
import type { Database } from "../tenant/database.ts";
import { isErasedSince } from "../tenant/settings.ts";
import { randomText, seal, unseal } from "./seal.ts";
import { requestTokens, revokeTokens, type Tokens } from "./token-endpoint.ts";
import { keyOf, type LoginKey, type LoginRow, partsOf, Vault } from "./vault.ts";
import { addWait, endWaits, removeWait, type Waiter, waiterOf } from "./waits.ts";

/** An owner, and when the token was issued or the session got its owner. After a later erasure, that is another person. */
export interface Whose {
  owner: string;
  since?: number;
}

/** What the authorization server has sent the browser back with. */
export interface Callback {
  attemptId: string;
  /** The digest of the browser's cookie, if it has one. */
  browser?: string;
  code?: string;
  iss?: string;
  error?: string;
}

type AttemptRow = LoginKey & { browser: string; expires_at: number; sealed: string };
type Attempt = Omit<Authorization, "url" | "target"> & { origin: string };

export const ATTEMPT_MS: number = 10 * 60_000;
const MAX_ATTEMPTS_PER_OWNER = 10;

export const LOGIN_METHODS = ["has", "token", "wait", "findWaiter", "begin", "finish", "list", "disconnect"] as const;
export type LoginMethod = (typeof LOGIN_METHODS)[number];

export class Logins {
  readonly #db: Database;
  readonly #keys: Secrets;
  readonly #home: Home;
  readonly #vault: Vault;

  constructor(db: Database, keys: Secrets, home: Home) {
    this.#db = db;
    this.#keys = keys;
    this.#home = home;
    this.#vault = new Vault(db, keys, home);
  }

  async has({ target, ...whose }: Whose & { target: LoginTarget }): Promise<boolean> {
    const row = this.#vault.find(await this.#keyFor(whose, target));
    return !!row && !!(await this.#vault.open(row));
  }

  async token({
    target,
    refused,
    ...whose
  }: Whose & { target: LoginTarget; refused?: string }): Promise<AccessToken | null> {
    const key = await keyOf(whose.owner, target);
    // A session that is being erased with its owner still asks, to end its sessions on servers.
    const token = !this.#isErased(whose) && (await this.#vault.token(key, refused));
    return token && !this.#isErased(whose) ? token : null;
  }

  async wait(
    args: Whose & { target: LoginTarget; callId: string; waiter: Waiter; refusedLoginId?: string },
  ): Promise<boolean> {
    const { target, callId, waiter, refusedLoginId } = args;
    const key = await this.#keyFor(args, target);
    // It is stored before the login is looked for, so that none can come in between unnoticed.
    addWait(this.#db, callId, key, waiter, Date.now());
    const row = this.#vault.find(key);
    const isOver = !!row && row.id !== refusedLoginId && !!(await this.#vault.open(row));
    if (isOver) removeWait(this.#db, callId);
    return isOver;
  }

  /** Another owner's call and one that does not exist are refused in the same words. */
  findWaiter({ callId, ...whose }: Whose & { callId: string }): Waiter {
    this.#refuseIfErased(whose);
    const waiter = waiterOf(this.#db, whose.owner, callId);
    if (waiter) return waiter;
    throw new Refusal("not_found", "No call of yours with that id is waiting for a login.");
  }

  async begin(args: Whose & { attemptId: string; browser: string; authorization: Authorization }): Promise<null> {
    const { owner, attemptId, browser } = args;
    const { url: _url, target, ...kept } = args.authorization;
    const attempt: Attempt = { ...kept, origin: new URL(target.url).origin };
    const sealed = await seal(this.#keys, this.#boundTo(attemptId), attempt);
    const key = await this.#keyFor(args, target);
    const now = Date.now();
    const insert = "INSERT INTO login_attempts VALUES (?, ?, ?, ?, ?, ?, ?, 0)";
    this.#db.all(insert, attemptId, ...partsOf(key), browser, now + ATTEMPT_MS, sealed);
    const oldest = "SELECT id FROM login_attempts WHERE owner = ? ORDER BY expires_at DESC LIMIT -1 OFFSET ?";
    const prune = `DELETE FROM login_attempts WHERE expires_at <= ? OR id IN (${oldest})`;
    this.#db.all(prune, now, owner, MAX_ATTEMPTS_PER_OWNER);
    return null;
  }

  /** Any callback uses its attempt up, so a code that has reached the wrong browser is of no use in the right one. */
  async finish(callback: Callback): Promise<{ server: string }> {
    const { attemptId } = callback;
    const statement = "UPDATE login_attempts SET used = 1 WHERE id = ? AND NOT used RETURNING *";
    const [row] = this.#db.all<AttemptRow>(statement, attemptId);
    if (!row) throw isOver();
    try {
      const opened = await unseal<Attempt>(this.#keys, this.#boundTo(attemptId), row.sealed);
      if (!opened || row.expires_at <= Date.now()) throw isOver();
      if (callback.browser !== row.browser) {
        throw new Refusal("forbidden", "This login was begun in another browser, so nothing was connected.");
      }
      await this.#save(attemptId, row, opened.value, await this.#exchange(row, opened.value, callback));
      return { server: row.server };
    } finally {
      this.#db.all("DELETE FROM login_attempts WHERE id = ?", attemptId);
    }
  }

  list(whose: Whose): LoginList {
    this.#refuseIfErased(whose);
    return { logins: this.#vault.list(whose.owner) };
  }

  async disconnect({ server, ...whose }: Whose & { server: string }): Promise<Disconnected> {
    this.#refuseIfErased(whose);
    const where = "WHERE owner = ? AND server = ?";
    this.#db.all(`DELETE FROM login_attempts ${where}`, whose.owner, server);
    const rows = this.#db.all<LoginRow>(`DELETE FROM logins ${where} RETURNING *`, whose.owner, server);
    const revoked = await Promise.all(rows.map((row) => this.#vault.revoke(row)));
    return { revoked: rows.length > 0 && revoked.every(Boolean) };
  }

  /** Part of the transaction that erases the owner. The tokens are revoked afterwards. */
  eraseOwner(owner: string): void {
    this.#db.all("DELETE FROM login_attempts WHERE owner = ?", owner);
    this.#db.all("DELETE FROM login_waits WHERE owner = ?", owner);
    const rows = this.#db.all<LoginRow>("DELETE FROM logins WHERE owner = ? RETURNING *", owner);
    for (const row of rows) void this.#vault.revoke(row);
  }

  async #exchange(key: LoginKey, attempt: Attempt, { code, iss, error }: Callback): Promise<Tokens> {
    const { client, sendsIssuer, codeVerifier, redirectUri } = attempt;
    // RFC 9207. An error from the wrong server is not to be believed either, so this comes first.
    if (iss === undefined ? sendsIssuer : iss !== client.issuer) {
      this.#vault.warn("login.failed", key, { reason: "wrong_issuer" });
      throw new Refusal("forbidden", "The answer did not come from the authorization server that was asked.");
    }
    if (error === "access_denied") throw new Refusal("forbidden", "The login was declined.");
    if (!code || error !== undefined) {
      const reason = /^[a-z_]{1,40}$/.exec(error ?? "")?.[0] ?? "no_code";
      this.#vault.warn("login.failed", key, { reason });
      throw new Refusal("refused", `The authorization server refused the login (${reason}).`);
    }
    const grant = { grant_type: "authorization_code", code, code_verifier: codeVerifier, redirect_uri: redirectUri };
    const answer = await requestTokens(client, grant);
    if (answer.outcome === "issued") return answer.tokens;
    this.#vault.warn("login.failed", key, { reason: answer.outcome, status: answer.status });
    throw new Refusal("refused", "The authorization server gave no token.");
  }

  async #save(attemptId: string, key: LoginKey, { client, origin, scope }: Attempt, tokens: Tokens): Promise<void> {
    const db = this.#db;
    const sealed = await this.#vault.seal(key, { client, tokens });
    // An erasure or a disconnection has removed the attempt meanwhile.
    if (!db.all("SELECT 1 FROM login_attempts WHERE id = ?", attemptId).length) {
      await revokeTokens(client, tokens);
      throw isOver();
    }
    const replaced = this.#vault.find(key);
    const row = {
      ...key,
      id: randomText(),
      origin,
      connected_at: Date.now(),
      scope: tokens.scope ?? scope ?? "",
      sealed,
    };
    db.transaction(() => {
      this.#vault.insert(row);
      endWaits(db, key);
    });
    // Two logins of one client may share a grant, and revoking the old one would then end the new one.
    const old = replaced && (await this.#vault.open(replaced));
    if (old && old.client.clientId !== client.clientId) void revokeTokens(old.client, old.tokens);
  }

  /** The check comes last, so what the caller does next is not separated from it by any I/O. */
  async #keyFor(whose: Whose, target: LoginTarget): Promise<LoginKey> {
    const key = await keyOf(whose.owner, target);
    this.#refuseIfErased(whose);
    return key;
  }

  #isErased({ owner, since }: Whose): boolean {
    return isErasedSince(this.#db, owner, since);
  }

  #refuseIfErased(whose: Whose): void {
    if (this.#isErased(whose)) throw new Refusal("forbidden", "This owner has been erased since.");
  }

  #boundTo(attemptId: string): string[] {
    return ["attempt", this.#home.sessions, this.#home.tenant, attemptId];
  }
}

export function isOver(): Refusal {
  return new Refusal("gone", "This login has expired, or has been used already.");
}
