import { decode, sign } from "hono/jwt";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { API_KEY, manualHandler, type SessionClient, start } from "../support/index.ts";
import { tokenClient } from "./token-client.ts";

const unauthorized = { status: 401, code: "unauthorized" };

function issue(session: SessionClient, body: unknown) {
  const headers = { authorization: `Bearer ${session.credential}` };
  return session.connection.fetch("/v1/tokens", { method: "POST", headers, body: JSON.stringify(body) });
}

describe("the key", () => {
  test("only the whole key opens a session, and every guess is compared as a digest of one length", async () => {
    const compare = vi.spyOn(crypto.subtle, "timingSafeEqual");
    onTestFinished(() => compare.mockRestore());
    const { session } = start();
    const guesses = ["x", API_KEY.slice(0, -1), `${API_KEY}x`, API_KEY.toUpperCase()];
    for (const guess of guesses) await expect(session.as(guess).getSession()).rejects.toMatchObject(unauthorized);
    expect(compare.mock.calls.map(([a, b]) => [a.byteLength, b.byteLength])).toEqual(guesses.map(() => [32, 32]));
  });

  test.for([undefined, "", " \n"])("with the key set to %j, nothing is served", async (BELAY_API_KEY) => {
    const { session } = start({}, { env: { BELAY_API_KEY }, worker: { authorize: () => ({ subject: "ann" }) } });
    for (const as of [session, session.as(""), session.as("undefined")]) {
      await expect(as.getSession()).rejects.toMatchObject({
        status: 503,
        message: expect.stringMatching(/BELAY_API_KEY/),
      });
    }
    expect((await issue(session, { sessionId: "s" })).status).toBe(503);
  });

  test.for([`${API_KEY}\r\n`, "MY-PRIVATE-KEY-0123456789"])("the key %j signs tokens", async (BELAY_API_KEY) => {
    const { session } = start({}, { env: { BELAY_API_KEY } });
    const visitor = await session.as(BELAY_API_KEY.trim()).withToken();
    expect((await visitor.getSession()).id).toBe(session.id);
  });

  test("a rotation ends the old key and keeps its tokens, until the old key is dropped", async () => {
    const { session: before } = start();
    const { credential } = await before.withToken();
    const after = (env: object) => start({}, { id: before.id, env: { BELAY_API_KEY: "new-key", ...env } }).session;

    const rotated = after({ BELAY_PREVIOUS_API_KEY: API_KEY });
    await expect(rotated.getSession()).rejects.toMatchObject(unauthorized);
    expect((await rotated.as(credential).getSession()).id).toBe(before.id);
    const fresh = await rotated.as("new-key").withToken();

    const dropped = after({});
    await expect(dropped.as(credential).getSession()).rejects.toMatchObject(unauthorized);
    expect((await dropped.as(fresh.credential).getSession()).id).toBe(before.id);
  });
});

describe("a token", () => {
  test("lasts an hour, and is not cached", async () => {
    const { session } = start();
    const response = await issue(session, { sessionId: session.id });
    const { token, expiresAt } = await response.json<{ token: string; expiresAt: string }>();
    expect(response.headers.get("cache-control")).toBe("no-store");
    expect(Math.round((Date.parse(expiresAt) - Date.now()) / 60_000)).toBe(60);
    await session.passTime(59 * 60_000);
    await session.as(token).getSession();
    await session.passTime(60_000);
    await expect(session.as(token).getSession()).rejects.toMatchObject({
      status: 401,
      message: expect.stringMatching(/expired/),
    });
  });

  test("is issued only to the key, and only for a sound request", async () => {
    const { session } = start();
    expect((await issue(await tokenClient(session), { sessionId: session.id })).status).toBe(403);
    expect((await issue(session.as("wrong"), { sessionId: session.id })).status).toBe(401);
    const faults = [
      { sessionId: "a/b" },
      { scopes: ["admin"] },
      { scope: [] },
      { ttlSeconds: 0 },
      { ttlSeconds: "60" },
    ];
    for (const fault of [...faults, { claims: { note: "x".repeat(2000) } }]) {
      const response = await issue(session, { sessionId: "s", ...fault });
      expect([response.status, await response.text()]).toEqual([400, expect.stringContaining(Object.keys(fault)[0]!)]);
    }
  });

  test("counts only whole, signed by us, and with an expiry", async () => {
    const { session } = start();
    const { credential } = await tokenClient(session);
    const { payload } = decode(credential);
    const [header, body, signature] = credential.split(".");
    const encode = (value: object) => btoa(JSON.stringify(value)).replaceAll("=", "");
    const unsound = [
      await sign({ ...payload, exp: undefined }, API_KEY),
      await sign({ ...payload, iss: undefined }, API_KEY),
      await sign(payload, "another key"),
      await sign(payload, API_KEY, "HS512"),
      `${header}.${encode({ ...payload, scopes: ["inspect", "read"] })}.${signature}`,
      `${encode({ alg: "none", typ: "JWT" })}.${body}.`,
      credential.slice(0, -4),
      "..",
    ];
    for (const token of unsound) await expect(session.as(token).getSession()).rejects.toMatchObject(unauthorized);
    expect((await session.as(await sign(payload, API_KEY)).getSession()).id).toBe(session.id);
  });

  test("is not taken from a URL", async () => {
    const { session } = start();
    const { credential } = await tokenClient(session);
    const response = await session.connection.fetch(
      `${session.path}/events?token=${credential}&access_token=${credential}`,
    );
    expect([response.status, response.headers.get("www-authenticate")]).toEqual([401, "Bearer"]);
  });

  test("carries its subject and the largest claims to the agent, through a socket that has slept", async () => {
    const instructions = manualHandler();
    const { session } = start({ instructions });
    const caller = { id: "Zoë 😀", claims: { note: "語".repeat(1980) } };
    const socket = await (await tokenClient(session, { subject: caller.id, claims: caller.claims })).socket();
    await session.hibernate();
    await socket.command("send", { input: "Hello" });
    expect((await instructions.next()).call.caller).toEqual(caller);
  });

  test("is offered by a browser as a subprotocol, and is never echoed", async () => {
    const { session } = start();
    const { credential } = await tokenClient(session, { subject: "???>>>" });
    // A browser refuses to offer anything else.
    expect(credential).toMatch(/^[\w.-]+$/);
    for (const offer of [`belay, ${credential}`, `${credential},belay`]) {
      const headers = { upgrade: "websocket", "sec-websocket-protocol": offer };
      const response = await session.connection.fetch(`${session.path}/ws`, { headers });
      expect([response.status, response.headers.get("sec-websocket-protocol")]).toEqual([101, "belay"]);
      response.webSocket!.accept();
      response.webSocket!.close(1000);
    }
    await expect(session.connection.connect(`${session.path}/ws`, ["belay"])).rejects.toMatchObject(unauthorized);
  });
});

describe("when a token expires", () => {
  test("its streams close, and the run and other readers go on", async () => {
    const { session, model } = start();
    const visitor = await tokenClient(session, { ttlSeconds: 60 });
    const readers = [await visitor.socket(), await visitor.events(), await visitor.sendStreaming()];
    const owner = await session.socket();
    const reply = await model.next();
    await session.passTime(60_000);
    reply.say("Too late for the visitor");

    await owner.sees("run.ended");
    for (const reader of readers) {
      await reader.closed();
      expect(reader.text).toBe("");
    }
    expect((await readers[0]!.closed()).code).toBe(4401);
  });

  test("a socket closes even though its session sleeps", async () => {
    const { session } = start();
    const socket = await (await tokenClient(session, { ttlSeconds: 60 })).socket();
    await session.hibernate();
    await session.passTime(60_000);
    expect((await socket.closed()).code).toBe(4401);
  });

  test("a held request is let go", async () => {
    const { session } = start();
    const run = await session.send();
    const visitor = await tokenClient(session, { ttlSeconds: 2 });
    expect((await visitor.getRun(run, { wait: 600 })).status).toBe("running");
  });
});
