// The owners' tokens: storing them, refreshing them in turn, and revoking them.
import type { Secrets } from "../../access/tokens.ts";
import type { Login } from "../../protocol/directory/logins.ts";
import { Refusal } from "../../protocol/errors.ts";
import type { AccessToken, LoginTarget, TokenClient } from "../../tools/logins.ts";
import type { Home } from "../messages.ts";
import type { Database } from "../tenant/database.ts";
import { digest, seal, unseal } from "./seal.ts";
import { requestTokens, revokeTokens, type Tokens } from "./token-endpoint.ts";

/** Names one login within a tenant. */
export interface LoginKey {
  owner: string;
  server: string;
  /** A digest of the server's URL, which can hold a key. */
  url: string;
}

export interface LoginRow extends LoginKey {
  id: string;
  origin: string;
  connected_at: number;
  scope: string;
  /** `Credentials`, encrypted. */
  sealed: string;
  /** 1 from before its refresh token is sent until the answer is stored. */
  refreshing: number;
}

export interface Credentials {
  client: TokenClient;
  tokens: Tokens;
}

export const BY_KEY = "owner = ? AND server = ? AND url = ?";

export async function keyOf(owner: string, { server, url }: LoginTarget): Promise<LoginKey> {
  return { owner, server, url: await digest(url) };
}

export function partsOf({ owner, server, url }: LoginKey): string[] {
  return [owner, server, url];
}

/**
 * A row can be replaced or removed during any `await`. So each write names the login's id, and a write that comes too
 * late changes nothing.
 */
export class Vault {
  readonly #db: Database;
  readonly #keys: Secrets;
  readonly #home: Home;
  /** For each login that is in use, the end of its last turn. */
  readonly #turns = new Map<string, Promise<unknown>>();

  constructor(db: Database, keys: Secrets, home: Home) {
    this.#db = db;
    this.#keys = keys;
    this.#home = home;
  }

  find(key: LoginKey): LoginRow | undefined {
    return this.#db.all<LoginRow>(`SELECT * FROM logins WHERE ${BY_KEY}`, ...partsOf(key))[0];
  }

  list(owner: string): Login[] {
    return this.#db.all<LoginRow>("SELECT * FROM logins WHERE owner = ? ORDER BY server", owner).map((row) => ({
      server: row.server,
      origin: row.origin,
      scopes: scopesIn(row.scope),
      connectedAt: new Date(row.connected_at).toISOString(),
    }));
  }

  insert(row: Omit<LoginRow, "refreshing">): void {
    const { id, origin, connected_at, scope, sealed } = row;
    const statement = "INSERT OR REPLACE INTO logins VALUES (?, ?, ?, ?, ?, ?, ?, ?, 0)";
    this.#db.all(statement, ...partsOf(row), id, origin, connected_at, scope, sealed);
  }

  seal(key: LoginKey, credentials: Credentials): Promise<string> {
    return seal(this.#keys, this.#boundTo(key), credentials);
  }

  /** A login that no key opens is kept, in case its key comes back. One under the previous key is sealed again. */
  async open(row: LoginRow): Promise<Credentials | undefined> {
    const opened = await unseal<Credentials>(this.#keys, this.#boundTo(row), row.sealed);
    if (!opened) this.warn("login.unreadable", row);
    if (opened?.isOld) {
      const statement = `UPDATE logins SET sealed = ? WHERE ${BY_KEY} AND sealed = ?`;
      this.#db.all(statement, await this.seal(row, opened.value), ...partsOf(row), row.sealed);
    }
    return opened?.value;
  }

  /** Requests for one login take turns, so the second finds the token that the first has refreshed. */
  token(key: LoginKey, refused: string | undefined): Promise<AccessToken | undefined> {
    const name = JSON.stringify(partsOf(key));
    const run = (): Promise<AccessToken | undefined> => this.#token(key, refused);
    const turn = (this.#turns.get(name) ?? Promise.resolve()).then(run, run);
    this.#turns.set(name, turn);
    return turn.finally(() => this.#turns.get(name) === turn && this.#turns.delete(name));
  }

  /** For rows that have been removed. It never rejects. */
  async revoke(row: LoginRow): Promise<boolean> {
    const credentials = await this.open(row).catch(() => undefined);
    return !!credentials && revokeTokens(credentials.client, credentials.tokens);
  }

  warn(event: string, { server }: LoginKey, fields?: { reason: string; status?: number }): void {
    console.warn(JSON.stringify({ belay: event, tenant: this.#home.tenant, source: server, ...fields }));
  }

  async #token(key: LoginKey, refused: string | undefined): Promise<AccessToken | undefined> {
    const row = this.find(key);
    const credentials = row && (await this.open(row));
    if (!row || !credentials) return undefined;
    // No other turn is under way, so a restart has cut that refresh.
    if (row.refreshing && !credentials.tokens.reusable) return this.#drop(row, { reason: "lost" });
    const { access, refresh, refreshAt = Infinity } = credentials.tokens;
    const isStale = access === refused || refreshAt <= Date.now();
    if (isStale && refresh) return this.#refresh(row, credentials, refresh);
    return this.#isCurrent(row) ? accessTo(row, access) : this.#token(key, refused);
  }

  async #refresh(row: LoginRow, { client, tokens }: Credentials, refresh: string): Promise<AccessToken | undefined> {
    // The platform holds the request back until this write is safe.
    if (!this.#update(row, { refreshing: 1 })) return this.#token(row, undefined);
    const answer = await requestTokens(client, { grant_type: "refresh_token", refresh_token: refresh });
    if (answer.outcome === "issued") {
      const next = answer.tokens.refresh ?? refresh;
      const renewed: Tokens = { ...answer.tokens, refresh: next, reusable: next === refresh || undefined };
      const sealed = await this.seal(row, { client, tokens: renewed });
      const scope = renewed.scope ?? row.scope;
      if (this.#update(row, { refreshing: 0, sealed, scope })) return accessTo({ ...row, scope }, renewed.access);
      // A newer login may share its grant with this one, and would be revoked with it.
      if (!this.find(row)) await revokeTokens(client, { ...tokens, ...renewed });
      return this.#token(row, undefined);
    }
    const failure = { reason: answer.outcome, status: answer.status };
    const mayRepeat = answer.outcome === "busy" || (answer.outcome === "lost" && tokens.reusable);
    if (!mayRepeat) return this.#drop(row, failure);
    this.#update(row, { refreshing: 0 });
    this.warn("login.not_refreshed", row, failure);
    const cause = answer.outcome === "busy" ? `answered HTTP ${answer.status}` : "gave no usable answer";
    throw new Refusal("unavailable", `The authorization server ${cause}. Try again.`);
  }

  /** A refresh token that may have been spent is never sent again: the server would take that for a theft. */
  #drop(row: LoginRow, failure: { reason: string; status?: number }): Promise<AccessToken | undefined> {
    if (this.#isCurrent(row)) {
      this.#db.all(`DELETE FROM logins WHERE ${BY_KEY}`, ...partsOf(row));
      this.warn("login.dropped", row, failure);
      if (failure.reason === "lost") void this.revoke(row);
    }
    return this.#token(row, undefined);
  }

  #isCurrent(row: LoginRow): boolean {
    return this.find(row)?.id === row.id;
  }

  /** Returns whether the login was still there. */
  #update(row: LoginRow, change: Pick<LoginRow, "refreshing"> & Partial<LoginRow>): boolean {
    const { refreshing, sealed = null, scope = null } = change;
    const statement = `UPDATE logins SET refreshing = ?, sealed = coalesce(?, sealed), scope = coalesce(?, scope)
                       WHERE ${BY_KEY} AND id = ? RETURNING id`;
    return this.#db.all(statement, refreshing, sealed, scope, ...partsOf(row), row.id).length > 0;
  }

  #boundTo(key: LoginKey): string[] {
    return ["login", this.#home.sessions, this.#home.tenant, ...partsOf(key)];
  }
}

function accessTo({ id, scope }: LoginRow, token: string): AccessToken {
  return { loginId: id, token, scopes: scopesIn(scope) };
}

function scopesIn(scope: string): string[] {
  return scope.split(" ").filter(Boolean);
}
