// Every route against every kind of credential.
import { describe, expect, test } from "vitest";
import { DEFAULT_SCOPES } from "../../src/access/grant.ts";
import { signToken } from "../../src/access/tokens.ts";
import { Scope } from "../../src/protocol/tokens.ts";
import { API_KEY, manualTask } from "../support/index.ts";
import { type Chat, eventually, idsOf, listed, outcomeOf, startUnowned, talk, TestTenant } from "./tenant.ts";

/** What a credential has to be for a route to take it. The key is all of these. */
type Role = "anyone" | "key" | "opener" | "member" | "owner" | "staff";

interface Row {
  role: Role;
  /** Any one of these will do. */
  scopes?: Scope[];
  body?: unknown;
  query?: string;
  socket?: true;
  refusesKey?: true;
}

const opener = (scopes: Scope | Scope[], body?: unknown): Row => ({ role: "opener", scopes: [scopes].flat(), body });
const userMessage = { id: "m1", role: "user" };

/** By the id of the operation in the OpenAPI document. */
const TABLE: Record<string, Row> = {
  createToken: { role: "key", body: { sessionId: "any" } },
  createGuest: { role: "anyone" },
  // It is about no tenant or session in particular, so it has a test of its own.
  getGrant: { role: "anyone" },

  send: opener("send", { input: "Hello" }),
  listRuns: opener("read"),
  getRun: opener("read"),
  setFeedback: opener("respond", { rating: "up" }),
  getHistory: opener("read"),
  select: opener("send", { id: "none" }),
  getMessages: opener("inspect"),
  appendMessages: opener(["send", "operate"], { messages: [{ role: "user", content: "Hello" }] }),
  handOff: opener("operate", {}),
  endHandoff: opener("operate"),
  abort: opener("stop", {}),
  getCall: opener("read"),
  cancelToolCall: opener("stop"),
  decide: opener(["approve", "respond"], { decision: true }),
  submitResult: opener("respond", { output: 1 }),
  answer: opener("respond", { answer: 1 }),
  undo: opener(["approve", "respond"]),
  settle: opener("operate", { effect: "none" }),
  listSchedules: opener("read"),
  setSchedule: opener("operate", { input: "Hello", at: "2100-01-01T00:00:00Z" }),
  removeSchedule: opener("stop"),
  getFile: opener("read"),
  getSession: opener("read"),
  events: opener("read"),
  socket: { ...opener("read"), socket: true },
  live: { ...opener("send"), socket: true },
  setContext: { role: "key", body: {} },
  destroy: opener("delete"),
  chat: opener("send", { id: "c", messages: [{ ...userMessage, parts: [{ type: "text", text: "Hello" }] }] }),
  chatHistory: opener("read"),
  resumeChat: opener("read"),
  agUi: opener("send", { threadId: "t", runId: "r", messages: [{ ...userMessage, content: "Hello" }] }),
  setTitle: opener("send", { title: "Mine" }),
  setOwner: { role: "key", body: { tenant: "TENANT", owner: "ada" } },

  createSession: { role: "owner", scopes: ["send"], body: { tenant: "TENANT", owner: "ada" } },
  listSessions: { role: "member", scopes: ["read"], query: "?tenant=TENANT&owner=ada" },
  "listSessions as a socket": { role: "member", scopes: ["read"], query: "?tenant=TENANT&owner=ada", socket: true },
  listTenants: { role: "key" },
  listCalls: { role: "staff", scopes: ["read"], query: "?state=unknown" },
  getUsage: { role: "staff", scopes: ["inspect"] },
  setBudget: { role: "key", body: { period: "day", total: { tokens: 1e9 } } },
  getBudget: { role: "key" },
  removeBudget: { role: "key" },
  halt: { role: "staff", scopes: ["stop"], body: {} },
  getReceipt: { role: "staff", scopes: ["stop"] },
  liftHalt: { role: "staff", scopes: ["stop"] },
  eraseOwner: { role: "key" },

  listLogins: { role: "owner", scopes: ["read"], query: "?tenant=TENANT&owner=ada" },
  disconnectLogin: { role: "owner", scopes: ["respond"], query: "?tenant=TENANT&owner=ada" },
  beginLogin: {
    role: "owner",
    scopes: ["respond"],
    query: "?tenant=TENANT&owner=ada",
    body: { callId: "none", browser: "b".repeat(43) },
    refusesKey: true,
  },
  showConnectPage: { role: "anyone" },
  finishLogin: { role: "anyone" },
};

/** These routes stream what they have sent, and so need `read` as well. */
const ALSO_READ = ["live", "chat", "agUi"];

const ORIGIN = "https://shop.example";
const ALL = Scope.options;

interface World {
  tenant: TestTenant;
  /** Ada's session. */
  chat: Chat;
  /** A token of hers from before she was erased and came back. */
  oldToken: string;
}

interface Credential {
  headers: (world: World) => Promise<Record<string, string>> | Record<string, string>;
  /** Towards Ada's session and her tenant. `unknown` is a 401 everywhere. */
  roles: Role[] | "unknown";
  scopes?: Scope[];
  isLogin?: true;
}

const bearer = (token: string) => ({ authorization: `Bearer ${token}` });
const OWNER: Role[] = ["opener", "member", "owner"];
const STAFF: Role[] = ["opener", "member", "staff"];

/** A token with these fields, where TENANT and SESSION stand for Ada's. */
function token(fields: object, roles: Role[], scopes: Scope[] = ALL): Credential {
  return {
    roles,
    scopes,
    headers: async (world) => bearer(await world.tenant.token(JSON.parse(filledIn({ ...fields, scopes }, world)))),
  };
}

/** A request for which `authorize` returns these fields. */
function login(fields: object, roles: Credential["roles"], scopes?: Scope[]): Credential {
  return { roles, scopes, isLogin: true, headers: (world) => ({ cookie: filledIn({ ...fields, scopes }, world) }) };
}

function signed(fields: object, roles: Credential["roles"], secret = API_KEY): Credential {
  const grant = { binding: "SESSION", caller: { id: "ada", claims: {} }, scopes: ALL, expiresAt: 4e12, ...fields };
  return { roles, headers: async (world) => bearer(await signToken(JSON.parse(filledIn(grant, world)), secret)) };
}

const ADA = { tenant: "TENANT", owner: "ada" };
const SAM = { tenant: "TENANT", subject: "sam" };
const without = (missing: Scope) => ALL.filter((scope) => scope !== missing);

const CREDENTIALS: Record<string, Credential> = {
  "the key": { headers: () => bearer(API_KEY), roles: ["key"] },
  "no credential": { headers: () => ({}), roles: "unknown" },
  "an expired token": signed({ ...ADA, expiresAt: 1 }, "unknown"),
  "a token signed with another key": signed(ADA, "unknown", "another-key"),
  "another agent's token": signed({ ...ADA, binding: "OTHER" }, "unknown"),
  "a token that names no session and no tenant": signed({ owner: "ada" }, "unknown"),

  "the session's token": token({ sessionId: "SESSION_ID" }, ["opener"]),
  "another session's token": token({ sessionId: "another" }, []),
  "a call's token": signed({ sessionId: "SESSION_ID", callId: "another", scopes: [] }, []),
  "a guest": {
    roles: [],
    async headers({ tenant }) {
      const response = await tenant.connection.fetch("/v1/guests", { method: "POST", headers: { origin: ORIGIN } });
      return bearer((await response.json<{ token: string }>()).token);
    },
  },

  "the owner": token(ADA, OWNER),
  "the owner, with the usual scopes": token(ADA, OWNER, DEFAULT_SCOPES),
  "the owner, who may only read": token(ADA, OWNER, ["read"]),
  "the owner, who may only send": token(ADA, OWNER, ["send"]),
  "the owner, from before an erasure": { headers: ({ oldToken }) => bearer(oldToken), roles: [] },
  "another owner": token({ ...ADA, owner: "bob" }, []),
  "another owner, with her name as subject": token({ ...ADA, owner: "bob", subject: "ada" }, []),
  "her namesake in another tenant": token({ ...ADA, tenant: "TENANT2" }, []),

  staff: token(SAM, STAFF),
  ...Object.fromEntries(
    without("operate").map((scope) => [`staff without ${scope}`, token(SAM, STAFF, without(scope))]),
  ),
  "another tenant's staff": token({ ...SAM, tenant: "TENANT2" }, []),
  "the default tenant's staff": token({ ...SAM, tenant: "default" }, []),

  "a login as the owner": login(ADA, OWNER),
  "a login as another owner": login({ ...ADA, owner: "bob" }, [], ALL),
  "a login as staff": login(SAM, STAFF, ALL),
  "a login as another tenant's staff": login({ ...SAM, tenant: "TENANT2" }, [], ALL),
  "a login as staff without operate": login(SAM, [], without("operate")),
  "a login with no tenant": login({ subject: "ada" }, ["opener"], ALL),
  "a login that has lost its tenant": login({ subject: "ada", owner: "ada" }, [], ALL),
  "a login whose tenant is null": login({ ...SAM, tenant: null }, [], ALL),
  "a login whose owner is null": login({ ...SAM, owner: null }, [], ALL),
  "a login whose owner is empty": login({ ...SAM, owner: "" }, [], ALL),
};

function filledIn(value: unknown, { tenant, chat }: World) {
  return JSON.stringify(value).replaceAll("TENANT", tenant.id).replaceAll("SESSION_ID", chat.session.id);
}

function newTenant() {
  const authorize = (request: Request) => JSON.parse(request.headers.get("cookie") ?? "null");
  return new TestTenant({ worker: { authorize, origins: [ORIGIN], guests: { perHour: Infinity, perDay: Infinity } } });
}

async function newWorld(): Promise<World> {
  const tenant = newTenant();
  const { token: oldToken } = await tenant.owner("ada", ALL);
  await tenant.erase("ada");
  // A budget of nothing ends each run that is let in, with no model to answer it.
  return { tenant, oldToken, chat: await tenant.start("ada", { budget: { session: { tokens: 0 } } }) };
}

async function routesOf(tenant: TestTenant) {
  type Paths = Record<string, Record<string, { operationId: string }>>;
  const { paths } = await (await tenant.request("GET", "/v1/openapi.json")).json<{ paths: Paths }>();
  const routes = Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, { operationId }]) => [operationId, { method: method.toUpperCase(), path }]),
  );
  return Object.fromEntries(routes) as Record<string, { method: string; path: string }>;
}

/** Makes each row's request, in the table's order. Of a refusal it keeps the status and the body. */
async function answersTo(headers: Record<string, string>, world: World, names: string[], id = world.chat.session.id) {
  const { tenant } = world;
  const routes = await routesOf(tenant);
  const inPath: Record<string, string> = { sessionId: id, tenant: tenant.id };
  const answers: Record<string, { status: number; refusal?: string }> = {};
  for (const name of names) {
    const { body, query = "", socket } = TABLE[name]!;
    const { method, path } = routes[name.split(" ")[0]!]!;
    const url = path.replace(/{(\w+)}/g, (_, part) => inPath[part] ?? "none") + query.replace("TENANT", tenant.id);
    const response = await tenant.connection.fetch(url, {
      method,
      headers: { ...headers, ...(socket && { upgrade: "websocket" }) },
      body: body === undefined ? undefined : filledIn(body, world),
    });
    answers[name] = { status: response.status, refusal: response.status >= 400 ? await response.text() : undefined };
    if (response.status < 400) await response.body?.cancel();
    response.webSocket?.accept();
    response.webSocket?.close();
  }
  return answers;
}

function expected(name: string, { roles, scopes = DEFAULT_SCOPES, isLogin }: Credential) {
  const { role, scopes: anyOf = [], refusesKey } = TABLE[name]!;
  // `authorize` is not asked about the route that issues tokens.
  if (roles === "unknown" || (isLogin && name === "createToken")) return 401;
  const hasScopes =
    anyOf.some((scope) => scopes.includes(scope)) && (!ALSO_READ.includes(name) || scopes.includes("read"));
  return (roles.includes("key") && !refusesKey) || (roles.includes(role) && hasScopes) ? "let in" : 403;
}

const GUARDED = Object.keys(TABLE).filter((name) => TABLE[name]!.role !== "anyone");
const OF_A_SESSION = GUARDED.filter((name) => TABLE[name]!.role === "opener" || /^set(Context|Owner)$/.test(name));

test("the table has a row for every route", async () => {
  const rows = new Set(Object.keys(TABLE).map((name) => name.split(" ")[0]));
  expect(rows).toEqual(new Set(Object.keys(await routesOf(newTenant()))));
});

test.each([
  ["the key", 200, { subject: "key" }],
  ["another owner", 200, { subject: "bob", owner: "bob" }],
  ["the default tenant's staff", 200, { subject: "sam", tenant: "default" }],
  ["a login as staff", 200, { subject: "sam", scopes: ALL }],
  ["the session's token", 403, {}],
  ["a login with no tenant", 403, {}],
  ["an expired token", 401, {}],
  ["no credential", 401, {}],
])("%s gets a %i when asking for its own grant", async (name, status, grant) => {
  const world = await newWorld();
  const headers = await CREDENTIALS[name]!.headers(world);
  const response = await world.tenant.connection.fetch("/v1/tokens/self", { headers });
  expect([response.status, await response.json()]).toMatchObject([status, grant]);
});

test.each(Object.entries(CREDENTIALS))("%s gets what the table says", async (_, credential) => {
  const world = await newWorld();
  const answers = await answersTo(await credential.headers(world), world, GUARDED);
  // A request that is let in may still name a run or a call that does not exist.
  const verdictOf = (status: number) => (status < 400 || status === 404 || status === 409 ? "let in" : status);
  expect(GUARDED.map((name) => `${name}: ${verdictOf(answers[name]!.status)}`)).toEqual(
    GUARDED.map((name) => `${name}: ${expected(name, credential)}`),
  );
  await world.chat.session.destroy();
});

test.each(["another owner", "the owner, from before an erasure", "another tenant's staff", "a login as another owner"])(
  "%s cannot tell her session from a missing, an unowned or a closed one, and stores nothing",
  async (name) => {
    const world = await newWorld();
    const [missing, unowned, closed] = [startUnowned(), startUnowned(), await world.tenant.start("bob")];
    await outcomeOf(world.chat);
    await talk(unowned);
    await closed.session.destroy({ forever: true });
    const sessions = [world.chat, missing, unowned, closed].map(({ session }) => session);
    for (const session of sessions) await session.quiet();
    const stored = () => Promise.all([world.tenant, ...sessions].map((object) => object.stored()));
    const before = await stored();

    const headers = await CREDENTIALS[name]!.headers(world);
    const hers = await answersTo(headers, world, OF_A_SESSION);
    expect(new Set(Object.values(hers).map(({ status }) => status))).toEqual(new Set([403]));
    for (const { id } of sessions.slice(1)) expect(await answersTo(headers, world, OF_A_SESSION, id)).toEqual(hers);
    expect(await stored()).toEqual(before);
    expect(await missing.session.stored()).toBe("[]");
  },
);

test("a tenant that exists and one that does not are refused alike", async () => {
  const [world, empty] = [await newWorld(), newTenant()];
  const headers = bearer((await newTenant().staff()).token);
  const names = GUARDED.filter((name) => !OF_A_SESSION.includes(name));
  expect(await answersTo(headers, { ...world, tenant: empty }, names)).toEqual(await answersTo(headers, world, names));
});

test("authorize is told of no session on a route that has none", async () => {
  const asked: string[] = [];
  const tenant = new TestTenant({ worker: { authorize: (_, { sessionId }) => void asked.push(sessionId) } });
  for (const path of ["/v1/sessions", `${tenant.path}/halt`, "/v1/sessions/hers"]) await tenant.connection.fetch(path);
  expect(asked).toEqual(["", "", "hers"]);
});

describe("a list", () => {
  test("and a search show an owner only their own, whoever's cursor they bring", async () => {
    const [tenant, other] = [new TestTenant(), new TestTenant()];
    const chats = [
      await tenant.start("ada"),
      await tenant.start("bob"),
      await tenant.start("bob"),
      await other.start(),
    ];
    for (const chat of chats) await talk(chat, "my parcel");
    await eventually(() => listed(tenant.key, { q: "parcel" })).toHaveLength(3);

    const ada = await tenant.owner("ada");
    const { cursor } = await tenant.key.listSessions({ limit: 1 });
    for (const query of [{}, { q: "parcel" }, { cursor }, { limit: 1 }, { stopReason: "completed" } as const]) {
      expect(await ada.listSessions(query)).toEqual({
        sessions: [expect.objectContaining({ id: idsOf(...chats)[0] })],
      });
    }
    expect(await listed(await other.staff(), { cursor })).toEqual([]);
  });

  test("keeps apart ids that look alike", async () => {
    const tenant = new TestTenant();
    const owners = [
      "ada",
      "Ada",
      "ada ",
      "ａｄａ",
      "%",
      "ad_",
      "a%2Fb",
      "é",
      "e\u0301",
      "null",
      "__proto__",
      "1",
      "1.0",
    ];
    const chats = [];
    for (const owner of owners) chats.push(await tenant.start(owner));
    await tenant.erase("%");
    for (const [index, owner] of owners.entries()) {
      expect(await listed(await tenant.owner(owner)), owner).toEqual(owner === "%" ? [] : idsOf(chats[index]!));
    }
  });

  test("is not shared by two agents that share the binding", async () => {
    const tenant = new TestTenant();
    await tenant.start();
    expect(await listed(new TestTenant({ id: tenant.id, worker: { binding: "OTHER" } }).key)).toEqual([]);
  });
});

describe("a reader that is open", () => {
  test("is closed when the session leaves its tenant, and sees nothing of the new one", async () => {
    const chat = startUnowned();
    await talk(chat);
    const staff = chat.session.as((await new TestTenant({ id: "default" }).staff()).token);
    const readers = [await staff.socket(), await staff.events()];
    for (const reader of readers) await reader.sees("run.ended");

    await new TestTenant().key.session(chat.session.id).setOwner({ tenant: crypto.randomUUID(), owner: "ada" });
    await talk(chat, "SECRET");
    expect((await readers[0]!.closed()).code).toBe(4401);
    await readers[1]!.closed();
    expect(JSON.stringify(readers.map(({ frames }) => frames))).not.toMatch(/SECRET|session.updated/);
  });

  test("is closed when its owner is erased, as is their live list", async () => {
    const tenant = new TestTenant();
    const { session } = await tenant.start();
    const { token } = await tenant.owner("ada");
    const sockets = [
      await session.as(token).socket(),
      await tenant.connection.connect("/v1/sessions", ["belay", token]),
    ];
    await session.hibernate();
    await tenant.erase("ada");
    for (const socket of sockets) expect((await socket.closed()).code).toBe(4401);
  });

  test("of a live list is not told of other owners' changes", async () => {
    const tenant = new TestTenant();
    const watch = async (holder: Promise<{ token: string }>) =>
      tenant.connection.connect("/v1/sessions", ["belay", (await holder).token]);
    const [ada, bob, staff] = [
      await watch(tenant.owner("ada")),
      await watch(tenant.owner("bob")),
      await watch(tenant.staff()),
    ];
    await tenant.start("bob");
    for (const socket of [bob, staff]) await socket.until(() => socket.frames.length > 0);
    expect([ada.frames, bob.frames[0]]).toEqual([[], { type: "changed" }]);
    for (const socket of [ada, bob, staff]) socket.close();
  });
});

test("a call's own token posts its result to an owner's session", async () => {
  const job = manualTask({ poll: undefined });
  const { session, model } = await new TestTenant().start("ada", { tools: { job } });
  const run = await session.send();
  (await model.next()).call("job");
  const started = await job.start.next();
  const service = session.as(await started.run((call) => call.resultToken()));
  started.resolve({ status: "pending" });
  await service.submitResult(await session.call(run, "job", "waiting"), { output: "shipped" });
  expect((await model.next()).answers).toEqual(["shipped"]);
});
