import { runInDurableObject } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { expect } from "vitest";
import { createDirectoryClient, type DirectoryClient } from "../../src/client/index.ts";
import { directory } from "../../src/directory/index.ts";
import { createWorker } from "../../src/index.ts";
import type { SessionsQuery } from "../../src/protocol/directory/sessions.ts";
import { Scope } from "../../src/protocol/tokens.ts";
import { API_KEY, type Setup, start, type TestAgent } from "../support/index.ts";
import { WAIT_TIMEOUT_MS } from "../support/log.ts";
import { connectionTo, restartObject, storedIn } from "../support/session.ts";

export type Chat = ReturnType<typeof start>;
export type Holder = DirectoryClient & { token: string };

/** The directory is a copy, so a test asks until it shows what is expected. */
export const eventually = <T>(read: () => Promise<T>) => expect.poll(read, { timeout: WAIT_TIMEOUT_MS, interval: 20 });

/** A session that has the directory, and so far no owner. */
export const startUnowned = (agent: TestAgent = {}, setup: Setup = {}) =>
  start(agent, { directory: directory(), ...setup });

/** One turn, whose reply uses 100 tokens in and 10 out. */
export async function talk({ session, model }: Chat, input = "Hello", reply = "Hi.") {
  const run = await session.send(input);
  (await model.next()).say(reply);
  expect((await session.result(run)).stopReason).toBe("completed");
  return run;
}

/** The result of a run that ends with no help from the test. */
export const outcomeOf = async ({ session }: Chat) => session.result(await session.send());

export const idsOf = (...chats: Chat[]) => chats.map(({ session }) => session.id);

export async function listed(client: DirectoryClient, query?: SessionsQuery) {
  return (await client.listSessions(query)).sessions.map(({ id }) => id);
}

/** Follows the cursors to the end. */
export async function allPages<Page extends { cursor?: string }>(read: (cursor?: string) => Promise<Page>) {
  const pages = [await read()];
  for (let cursor; (cursor = pages.at(-1)?.cursor);) pages.push(await read(cursor));
  return pages;
}

/** A tenant that no other test uses, unless it is given an id. */
export class TestTenant {
  readonly id: string;
  readonly connection: ReturnType<typeof connectionTo>;
  readonly key: Holder;

  constructor({ id = crypto.randomUUID() as string, worker, env: bindings }: Setup = {}) {
    // A session that an owner creates has a random id, and takes the settings of the latest one that was declared.
    startUnowned();
    this.id = id;
    this.connection = connectionTo(createWorker({ directory: directory(), ...worker }), { ...env, ...bindings }, "");
    this.key = this.as(API_KEY);
  }

  get path() {
    return `/v1/tenants/${encodeURIComponent(this.id)}`;
  }

  as(token: string): Holder {
    const fetch = (url: string, init: RequestInit) => this.connection.fetch(url.replace("http://127.0.0.1", ""), init);
    const client = createDirectoryClient({ url: "http://127.0.0.1", fetch, token, tenant: this.id, retries: 0 });
    return { ...client, token };
  }

  /** A raw request with the key. A body that is not a string is sent as JSON. */
  request(method: string, path: string, body?: unknown, headers: Record<string, string> = {}) {
    return this.connection.fetch(path, {
      method,
      headers: { authorization: `Bearer ${API_KEY}`, ...headers },
      body: typeof body === "string" ? body : JSON.stringify(body),
    });
  }

  async token(body: object) {
    const response = await this.request("POST", "/v1/tokens", body);
    expect(response.status).toBe(200);
    return (await response.json<{ token: string }>()).token;
  }

  async owner(owner: string, scopes?: Scope[]) {
    return this.as(await this.token({ tenant: this.id, owner, scopes }));
  }

  async staff(scopes: Scope[] = Scope.options) {
    return this.as(await this.token({ tenant: this.id, subject: "sam", scopes }));
  }

  /** Creates a session of this owner, with a model of its own. */
  async start(owner = "ada", agent: TestAgent = {}, setup: Setup = {}): Promise<Chat> {
    const chat = startUnowned(agent, setup);
    await this.key.createSession({ id: chat.session.id, owner });
    return chat;
  }

  async erase(owner: string) {
    await eventually(() => this.key.eraseOwner(owner)).toEqual({ remaining: 0 });
  }

  stored() {
    return storedIn(this.#stub);
  }

  alarm() {
    return runInDurableObject(this.#stub, (_, { storage }) => storage.getAlarm());
  }

  restart() {
    return restartObject(this.#stub);
  }

  get #stub() {
    return env.DIRECTORY.getByName(`SESSION/${this.id}`);
  }
}
