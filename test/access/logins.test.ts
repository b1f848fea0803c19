import { env } from "cloudflare:workers";
import { Hono } from "hono";
import { describe, expect, test } from "vitest";
import { createWorker } from "../../src/index.ts";
import { manualHandler, type SessionClient, manualTool, type Setup, start } from "../support/index.ts";
import { tokenClient } from "./token-client.ts";

const SHOP = "https://shop.example";
const upgrade = { upgrade: "websocket" };

const worker: Setup["worker"] = {
  origins: [`${SHOP}/`],
  authorize: async (request) =>
    request.headers.get("cookie") === "login=ann" ? { subject: "ann", claims: { plan: "pro" } } : null,
};

function asAnn(session: SessionClient, method: string, path: string, headers: Record<string, string> = {}) {
  const body = method === "POST" ? '{"input":"Hello"}' : undefined;
  return session.connection.fetch(session.path + path, { method, body, headers: { cookie: "login=ann", ...headers } });
}

describe("authorize", () => {
  test("lets the app's login in as the caller, with a plain token's scopes", async () => {
    const instructions = manualHandler();
    const { session } = start({ instructions }, { worker });
    expect((await asAnn(session, "POST", "/runs")).status).toBe(202);
    expect((await instructions.next()).call.caller).toEqual({ id: "ann", claims: { plan: "pro" } });
    expect((await asAnn(session, "DELETE", "")).status).toBe(403);
    expect((await asAnn(session, "GET", "", { cookie: "login=bob" })).status).toBe(401);
    const init = { method: "POST", headers: { cookie: "login=ann" }, body: '{"sessionId":"s"}' };
    expect((await session.connection.fetch("/v1/tokens", init)).status).toBe(401);
  });

  test("is asked with the session's id, about the app's own bearer tokens but not about ours", async () => {
    const asked: unknown[] = [];
    const authorize: NonNullable<Setup["worker"]>["authorize"] = (request, { sessionId }) => {
      asked.push([request.headers.get("authorization"), sessionId]);
      return { subject: "ann", scopes: ["read"] };
    };
    const { session } = start({}, { worker: { authorize }, id: `ann é ${crypto.randomUUID()}` });
    await session.getSession();
    await (await tokenClient(session)).getSession();
    await expect(session.as("the-apps-own").send()).rejects.toThrow("needs the send scope");
    expect(asked).toEqual([["Bearer the-apps-own", session.id]]);
  });

  test.for([true, "ann", {}, { subject: "ann", scopes: "read,inspect" }])(
    "returning %j lets nobody in",
    async (odd) => {
      const { session } = start({}, { worker: { authorize: () => odd as never } });
      await expect(session.as("").getSession()).rejects.toMatchObject({
        status: 503,
        message: expect.stringMatching(/authorize must return/),
      });
    },
  );

  test("cannot hand out the key's rights", async () => {
    const { session } = start({}, { worker: { authorize: () => ({ subject: "key", key: true }) } });
    await expect(session.as("").setContext({})).rejects.toThrow("needs the API key");
  });

  test("a login's streams close when it ends", async () => {
    const expiresAt = new Date(Date.now() + 60_000);
    const { session } = start({}, { worker: { authorize: () => ({ subject: "ann", expiresAt }) } });
    const socket = await session.as("login").socket();
    await session.passTime(60_000);
    expect((await socket.closed()).code).toBe(4401);
    await expect(session.as("login").socket()).rejects.toMatchObject({ status: 401 });
  });
});

describe("origins", () => {
  test("a listed origin gets its preflight, its answers and its refusals", async () => {
    const { session } = start({}, { worker });
    const headers = { origin: SHOP, "access-control-request-headers": "authorization,content-type" };
    const preflight = await session.connection.fetch(`${session.path}/runs`, { method: "OPTIONS", headers });
    expect(preflight.headers.get("access-control-allow-headers")).toBe("authorization,content-type");
    const answer = await asAnn(session, "GET", "", { origin: SHOP });
    const refusal = await asAnn(session, "GET", "", { origin: SHOP, cookie: "" });
    expect([preflight, answer, refusal].map(({ status }) => status)).toEqual([204, 200, 401]);
    for (const response of [preflight, answer, refusal]) {
      expect(response.headers.get("access-control-allow-origin")).toBe(SHOP);
      expect(response.headers.get("access-control-allow-credentials")).toBe("true");
    }
  });

  test.for([SHOP, "http://127.0.0.1"])("%s, listed or the Worker's own, may open a socket", async (origin) => {
    const { session } = start({}, { worker });
    const { status, webSocket } = await asAnn(session, "GET", "/ws", { ...upgrade, origin });
    expect(status).toBe(101);
    webSocket!.accept();
    webSocket!.close(1000);
  });

  test("any other is refused before it can act, with a cookie or the key, on sockets too", async () => {
    const { session } = start({}, { worker });
    const others = ["https://other.example", "http://shop.example", `${SHOP}:8443`, `${SHOP}.other.example`, "null"];
    for (const origin of others) {
      const responses = [
        await asAnn(session, "POST", "/runs", { origin, "content-type": "text/plain" }),
        await asAnn(session, "GET", "/ws", { ...upgrade, origin }),
        await asAnn(session, "GET", "/events", { origin }),
        await asAnn(session, "OPTIONS", "/runs", { origin }),
        await session.request("POST", "/runs", { input: "Hello" }, { origin }),
      ];
      for (const { status, headers } of responses) {
        expect([status, headers.get("access-control-allow-origin")]).toEqual([403, null]);
      }
    }
    expect(await session.stored()).toBe("[]");
  });

  test.for(["capacitor://localhost", "chrome-extension://abc"])("%s can be listed", async (origin) => {
    const { session } = start({}, { worker: { origins: [origin] } });
    const statusFrom = async (from: string) => (await session.request("GET", "", undefined, { origin: from })).status;
    expect([await statusFrom(origin), await statusFrom(`${origin}x`), await statusFrom("null")]).toEqual([
      200, 403, 403,
    ]);
  });

  test("the list guards all of Belay's routes, and none of the app that mounts them", async () => {
    const app = new Hono().route("/", createWorker()).post("/v1/own", (c) => c.text("Mine"));
    const statusOf = async (path: string) =>
      (await app.request(path, { method: "POST", headers: { origin: SHOP } })).status;
    for (const path of ["tokens", "tokens/", "guests", "sessions/a", "sessions/a/runs"]) {
      expect(await statusOf(`/v1/${path}`)).toBe(403);
    }
    expect(await statusOf("/v1/own")).toBe(200);
  });

  test.for([undefined, ["*"], ["null"]])("the list %j lets no other origin in", async (origins) => {
    const { session } = start({}, { worker: { origins } });
    for (const origin of [SHOP, "null"]) {
      expect((await session.request("GET", "", undefined, { origin })).status).toBe(403);
    }
  });
});

test("a token opens only the agent that issued it, though another shares its key", async () => {
  const bindings = { BELAY_API_KEY: "shared", SESSION: env.SESSION, ADMIN: env.SESSION };
  const app = new Hono()
    .route("/shop", createWorker({ guests: { perHour: Infinity, perDay: Infinity } }))
    .route("/admin", createWorker({ binding: "ADMIN", guests: true }));
  const ask = async (method: string, path: string, token?: string, body?: string) => {
    const headers = { origin: "http://localhost", ...(token && { authorization: `Bearer ${token}` }) };
    return app.request(path, { method, headers, body }, bindings);
  };
  const guest = await (await ask("POST", "/shop/v1/guests")).json<{ sessionId: string; token: string }>();
  const issued = await ask("POST", "/shop/v1/tokens", "shared", JSON.stringify({ sessionId: guest.sessionId }));
  for (const { token } of [guest, await issued.json<{ token: string }>()]) {
    expect((await ask("GET", `/shop/v1/sessions/${guest.sessionId}`, token)).status).toBe(200);
    expect((await ask("GET", `/admin/v1/sessions/${guest.sessionId}`, token)).status).toBe(401);
  }
  expect((await ask("POST", "/admin/v1/guests", guest.token)).status).toBe(401);
});

describe("tenants", () => {
  test("the factory gets the context, once for each, and what it returns is not stored", async () => {
    const loads: unknown[] = [];
    const { session, model } = start(async (_env, { context }) => {
      loads.push(context);
      const { tenant } = context as { tenant: string };
      return { instructions: `secret-of-${tenant}`, tools: { [tenant]: manualTool() } };
    });
    for (const tenant of ["acme", "globex"]) {
      await session.setContext({ tenant });
      for (const input of ["One", "Two"]) {
        const run = await session.send(input);
        const reply = (await model.next()).say("Hi");
        expect([reply.tools, reply.prompt[0]?.content]).toEqual([[tenant], `secret-of-${tenant}`]);
        await session.result(run);
      }
    }
    expect(loads).toEqual([{ tenant: "acme" }, { tenant: "globex" }]);
    expect(await session.stored()).not.toContain("secret-of");
  });

  test("a handler sees the context and its own run's caller, and no reader sees either", async () => {
    const lookup = manualTool();
    const { session, model } = start({ tools: { lookup } });
    await session.setContext({ tenant: "secret-tenant" });
    const ann = await tokenClient(session, { subject: "ann", claims: { plan: "secret-plan" } });
    const reader = await ann.events();
    await ann.send("First");
    await session.send("Second", { caller: { id: "bob" } });
    (await model.next()).call("lookup");
    expect((await lookup.execute.next()).resolve("found").call).toMatchObject({
      sessionId: session.id,
      context: { tenant: "secret-tenant" },
      caller: { id: "ann", claims: { plan: "secret-plan" } },
    });
    (await model.next()).say("Done");
    await reader.sees("run.ended");
    expect(JSON.stringify([reader.frames, await ann.listRuns(), await ann.getSession()])).not.toContain("secret");
  });

  test("a queued run keeps its caller across a restart", async () => {
    const instructions = manualHandler();
    const { session } = start({ instructions });
    const first = await session.send("First");
    await instructions.next();
    await session.send("Second", { caller: { id: "bob" } });
    await session.restart();
    await session.abort({ runId: first.id });
    expect((await instructions.next()).call.caller).toEqual({ id: "bob", claims: {} });
  });
});
