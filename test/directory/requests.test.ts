import { describe, expect, test } from "vitest";
import { directory } from "../../src/directory/index.ts";
import { start } from "../support/index.ts";
import { refusalIn } from "../support/session-client.ts";
import { idsOf, outcomeOf, startUnowned, TestTenant } from "./tenant.ts";

const LIST = "GET /v1/sessions?tenant=TENANT";
const BUDGET = "PUT /v1/tenants/TENANT/budget";
const cursorOf = (place: unknown) => btoa(JSON.stringify(place)).replaceAll("=", "");

function request(tenant: TestTenant, line: string, body?: unknown) {
  const [method, path] = line.replace("TENANT", tenant.id).split(" ");
  return tenant.request(method!, path!, body);
}

describe("bad input is a 400 that names its cause", () => {
  test.each<[line: string, body: unknown, cause: string]>([
    ["GET /v1/sessions", undefined, "tenant"],
    [`${LIST}&limit=0`, undefined, "limit"],
    [`${LIST}&limit=1.5`, undefined, "limit"],
    [`${LIST}&limit=ten`, undefined, "limit"],
    [`${LIST}&state=busy`, undefined, "state"],
    [`${LIST}&stopreason=error`, undefined, "Did you mean stopReason?"],
    [`${LIST}&ownr=ada`, undefined, "Did you mean owner?"],
    [`${LIST}&state=idle&state=running`, undefined, "state: Expected one value"],
    [`${LIST}&since=yesterday`, undefined, "since"],
    [`${LIST}&since=2026-02-30`, undefined, "since"],
    [`${LIST}&since=2026-01-02T03:04`, undefined, "offset"],
    [`${LIST}&cursor=%%%`, undefined, "cursor"],
    [`${LIST}&cursor=${cursorOf([1, "a", -1])}`, undefined, "cursor"],
    [`${LIST}&cursor=${cursorOf(["of another list"])}`, undefined, "cursor"],
    ["GET /v1/tenants/TENANT/calls", undefined, "state"],
    ["GET /v1/tenants/TENANT/usage?by=week", undefined, "by"],
    ["GET /v1/tenants/TENANT/usage?from=01/02/2026", undefined, "from"],
    ["GET /v1/tenants/a%2Fb/budget", undefined, "tenant"],
    ["DELETE /v1/tenants/TENANT/owners/a%00", undefined, "owner"],
    ["POST /v1/sessions", { owner: "ada" }, "tenant"],
    ["POST /v1/sessions", { tenant: "acme" }, "owner"],
    ["POST /v1/sessions", { tenant: "acme", owner: 7 }, "owner"],
    ["POST /v1/sessions", { tenant: "acme", owner: ".." }, "No URL can carry"],
    ["POST /v1/sessions", { tenant: "acme", owner: "ada", id: "/guests" }, "id"],
    ["POST /v1/sessions", { tenant: "acme", owner: "ada", titel: "Hi" }, "titel"],
    ["POST /v1/sessions", "{", "JSON"],
    ["PATCH /v1/sessions/any", {}, "title"],
    ["PATCH /v1/sessions/any", { title: "x".repeat(201) }, "title"],
    ["PUT /v1/sessions/any/owner", { tenant: "", owner: "ada" }, "tenant"],
    [BUDGET, { total: { cost: 1 } }, "period"],
    [BUDGET, { period: "day" }, "total, perOwner or both"],
    [BUDGET, { period: "day", total: {} }, "tokens, cost or both"],
    [BUDGET, { period: "day", total: { cost: -1 } }, "total.cost"],
    [BUDGET, { period: "day", total: { cost: "1,5" } }, "total.cost"],
    [BUDGET, { period: "day", total: { cost: 1, token: 5 } }, "token"],
    ["POST /v1/tenants/TENANT/halt", { reason: 7 }, "reason"],
    ["POST /v1/tokens", { owner: "ada" }, "tenant"],
    ["POST /v1/tokens", { tenant: ".", owner: "ada" }, "No URL can carry"],
    ["POST /v1/tokens", { sessionId: "s", tenant: "acme", owner: "ada" }, "not both"],
    ["POST /v1/tokens", { tenant: "acme", subject: "sam" }, "operate"],
    ["POST /v1/tokens", { tenant: "acme", owner: null, subject: "sam", scopes: ["operate"] }, "owner"],
    ["POST /v1/tokens", { tenant: "acme", scopes: ["operate"] }, "subject"],
  ])("%s %j", async (line, body, cause) => {
    const refusal = await refusalIn(await request(new TestTenant(), line, body));
    expect(refusal).toMatchObject({ status: 400, code: "invalid_request", message: expect.stringContaining(cause) });
  });
});

test("a query may be written as forms and people write it", async () => {
  const tenant = new TestTenant({ id: `Acme & Söhne? ${crypto.randomUUID()}` });
  const chat = await tenant.start();
  for (const query of [
    "q=&state=&stopReason=&owner=&since=&cursor=&limit=",
    "since=2020-01-02",
    "since=2020-01-02T03:04:05+01:00",
    "since=2020-01-02%2003:04:05,6Z",
    "limit=1000000&_=123",
  ]) {
    const response = await tenant.request("GET", `/v1/sessions/?tenant=${encodeURIComponent(tenant.id)}&${query}`);
    expect(await response.json(), query).toMatchObject({ sessions: idsOf(chat).map((id) => ({ id })) });
  }
  expect((await tenant.request("POST", `${tenant.path}/halt/`)).status).toBe(200);
  const budget = '\ufeff{\r\n"period": "day", "total": { "tokens": 1e6 }\r\n}\r\n';
  expect((await tenant.request("PUT", `${tenant.path}/budget`, budget)).status).toBe(200);
});

test.each(["/v1/sessions", "/v1/sessions/any", "/v1/tenants", "/v1/tenants/any/halt"])(
  "%s takes pages of a listed origin, and of no other",
  async (path) => {
    const tenant = new TestTenant({ worker: { origins: ["https://shop.example"] } });
    const preflight = await tenant.request("OPTIONS", path, undefined, { origin: "https://shop.example" });
    expect([preflight.status, preflight.headers.get("access-control-allow-methods")]).toEqual([
      204,
      expect.stringContaining("PATCH"),
    ]);
    const refusal = await refusalIn(await tenant.request("GET", path, undefined, { origin: "https://other.example" }));
    expect(refusal).toMatchObject({ status: 403, message: expect.stringContaining("origin") });
  },
);

test("the OpenAPI document describes the directory's queries and bodies", async () => {
  const document = await (
    await new TestTenant().request("GET", "/v1/openapi.json")
  ).json<{
    paths: Record<string, Record<string, { parameters: { name: string; required?: true }[] }>>;
    components: { schemas: Record<string, { properties: object }> };
  }>();
  const { paths, components } = document;
  const names = paths["/v1/sessions"]!.get!.parameters.map(({ name }) => name);
  expect(names.toSorted()).toEqual(["cursor", "id", "limit", "owner", "q", "since", "state", "stopReason", "tenant"]);
  const required = paths["/v1/tenants/{tenant}/calls"]!.get!.parameters.filter((parameter) => parameter.required);
  expect(required.map(({ name }) => name)).toEqual(["tenant", "state"]);
  expect(components.schemas.CreateTokenRequest!.properties).toHaveProperty("owner");
  for (const [, name] of JSON.stringify(document).matchAll(/#\/components\/schemas\/(\w+)/g))
    expect(components.schemas).toHaveProperty(name!);
});

describe("a setup that is incomplete says what is missing", () => {
  test("the binding", async () => {
    const env = { DIRECTORY: undefined };
    const refusal = { status: 503, code: "not_configured", message: expect.stringContaining("DIRECTORY") };
    await expect(new TestTenant({ env }).key.listSessions()).rejects.toMatchObject(refusal);
    const chat = startUnowned({}, { env, endsQuiet: false });
    expect(await outcomeOf(chat)).toMatchObject({ stopReason: "error", error: { message: refusal.message } });
  });

  test("the agent's setting", async () => {
    const creation = new TestTenant().key.createSession({ id: start().session.id, owner: "ada" });
    await expect(creation).rejects.toMatchObject({
      code: "not_configured",
      message: expect.stringContaining("defineAgent"),
    });
  });

  test("the Worker's option", async () => {
    const tenant = new TestTenant({ worker: { directory: undefined } });
    const refusal = await refusalIn(await tenant.request("POST", "/v1/tokens", { tenant: "acme", owner: "ada" }));
    expect(refusal.message).toContain("createWorker");
    await expect(tenant.key.listSessions()).rejects.toMatchObject({ status: 404 });
  });

  test("a misspelt option", () => {
    expect(() => directory({ bindng: "LIST" } as never)).toThrow("binding");
  });
});
