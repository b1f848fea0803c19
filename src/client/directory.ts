import type { Disconnected, LoginList, LoginsQuery } from "../protocol/directory/logins.ts";
import type { GrantInfo } from "../protocol/directory/grant.ts";
import type {
  CreateSessionBody,
  PageQuery,
  SessionsPage,
  SessionsQuery,
  Summary,
} from "../protocol/directory/sessions.ts";
import type {
  BudgetBody,
  HaltBody,
  InboxPage,
  InboxQuery,
  LiftQuery,
  Receipt,
  TenantBudget,
  TenantsPage,
  UsageQuery,
  UsageReport,
} from "../protocol/directory/tenants.ts";
import { Api } from "./api.ts";
import { type Client, type ClientOptions, createClient } from "./client.ts";
import { BelayError } from "./errors.ts";
import { search } from "./operations.ts";
import { type SessionsWatch, watchSessions } from "./watch-sessions.ts";

/** The options of `createDirectoryClient`. `token` is an owner's or staff's token, or on a server the API key. */
export interface DirectoryClientOptions extends Omit<ClientOptions, "sessionId" | "tools"> {
  /** The tenant that the client is for. An owner needs none, and staff need it for all but the list of sessions. */
  tenant?: string;
}

/** A client for what spans sessions. A request that fails rejects with a `BelayError`. */
export interface DirectoryClient {
  /** Returns the client of one session, with the same credentials. */
  session: (sessionId: string, options?: Pick<ClientOptions, "tools">) => Client;
  /** Reads who the caller is: their subject, tenant, owner and scopes, and when those expire. */
  getGrant: () => Promise<GrantInfo>;
  /** Creates a session. It is retried only with an `id`, since a repeat would otherwise create another. */
  createSession: (body?: CreateSessionBody) => Promise<Summary>;
  /** Reads one page of sessions, latest first. */
  listSessions: (query?: SessionsQuery) => Promise<SessionsPage>;
  /** Returns a list of sessions that stays up to date while it has a subscriber. `limit` is the size of each page. */
  watchSessions: (query?: SessionsQuery) => SessionsWatch;
  /** Lists an owner's logins to MCP servers. For that owner, or the API key. */
  listLogins: (query?: LoginsQuery) => Promise<LoginList>;
  /** Deletes an owner's login to the MCP source with this id, and revokes its tokens. For that owner, or the API key. */
  disconnectLogin: (server: string, query?: LoginsQuery) => Promise<Disconnected>;
  /** Reads one page of the tenants. Needs the API key. */
  listTenants: (query?: PageQuery) => Promise<TenantsPage>;
  /** Reads one page of the calls that need a person, oldest first. For staff. */
  listCalls: (query: InboxQuery) => Promise<InboxPage>;
  /** Adds up the tenant's usage. For staff with the `inspect` scope. */
  getUsage: (query?: UsageQuery) => Promise<UsageReport>;
  /** Sets the tenant's budget, in place of any that it has. Needs the API key. */
  setBudget: (body: BudgetBody) => Promise<TenantBudget>;
  /** Reads the tenant's budget, and fails with `not_found` if it has none. Needs the API key. */
  getBudget: () => Promise<TenantBudget>;
  /** Removes the tenant's budget. Needs the API key. */
  removeBudget: () => Promise<void>;
  /** Stops all the tenant's agents, and resolves at once. `getReceipt` shows how it goes. For staff with `stop`. */
  halt: (body?: HaltBody) => Promise<Receipt>;
  /** Reads one page of the last halt's receipt, and fails with `not_found` if there has been no halt. */
  getReceipt: (query?: PageQuery) => Promise<Receipt>;
  /** Lets the tenant's agents run again. With no `at` it is not retried, as a repeat could lift a later halt. */
  liftHalt: (query?: LiftQuery) => Promise<Receipt>;
  /** Erases all an owner's sessions for ever. Call it until `remaining` is 0. Needs the API key. */
  eraseOwner: (owner: string) => Promise<{ remaining: number }>;
}

/** Creates a client for a Worker that has the directory. It makes no request until it is used. */
export function createDirectoryClient({ tenant, ...options }: DirectoryClientOptions): DirectoryClient {
  const api = new Api(options, "");
  const withTenant = <Fields extends { tenant?: string }>(fields: Fields): Fields => ({
    ...fields,
    tenant: fields.tenant ?? tenant,
  });
  const ofTenant = async <Answer>(
    method: string,
    path: string,
    more?: { body?: unknown; retries?: number },
  ): Promise<Answer> => {
    if (!tenant)
      throw new BelayError(400, "invalid_request", "Give createDirectoryClient the tenant that this is about.");
    return api.json(method, `/tenants/${encodeURIComponent(tenant)}${path}`, more);
  };

  return {
    session: (sessionId, more) => createClient({ ...options, ...more, sessionId }),
    getGrant: () => api.json("GET", "/tokens/self"),
    createSession: (body = {}) =>
      api.json("POST", "/sessions", { body: withTenant(body), retries: body.id === undefined ? 0 : undefined }),
    listSessions: (query = {}) => api.json("GET", `/sessions${search(withTenant(query))}`),
    watchSessions: (query = {}) => watchSessions(api, withTenant(query), !options.fetch && options.transport !== "sse"),
    listLogins: (query = {}) => api.json("GET", `/logins${search(withTenant(query))}`),
    disconnectLogin: (server, query = {}) =>
      api.json("DELETE", `/logins/${encodeURIComponent(server)}${search(withTenant(query))}`),
    listTenants: (query = {}) => api.json("GET", `/tenants${search(query)}`),
    listCalls: (query) => ofTenant("GET", `/calls${search(query)}`),
    getUsage: (query = {}) => ofTenant("GET", `/usage${search(query)}`),
    setBudget: (body) => ofTenant("PUT", "/budget", { body }),
    getBudget: () => ofTenant("GET", "/budget"),
    removeBudget: () => ofTenant("DELETE", "/budget"),
    halt: (body = {}) => ofTenant("POST", "/halt", { body }),
    getReceipt: (query = {}) => ofTenant("GET", `/halt${search(query)}`),
    liftHalt: ({ at } = {}) => ofTenant("DELETE", `/halt${search({ at })}`, { retries: at ? undefined : 0 }),
    eraseOwner: (owner) => ofTenant("DELETE", `/owners/${encodeURIComponent(owner)}`),
  };
}
