import { runInDurableObject } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { describe, expect, test } from "vitest";
import { signToken } from "../../src/access/tokens.ts";
import type { GuestOptions } from "../../src/worker/options.ts";
import { API_KEY, manualTask, manualTool, start, type TestSession } from "../support/index.ts";
import { declarations } from "../support/worker.ts";

const SHOP = "https://shop.example";
const DAY_MS = 86_400_000;

type Guest = { sessionId: string; token: string; expiresAt: string };

function ask(session: TestSession, headers: Record<string, string> = {}) {
  return session.connection.fetch("/v1/guests", { method: "POST", headers: { origin: SHOP, ...headers } });
}

/** A Worker that takes guests, on a day when none has come yet. */
async function open(guests: GuestOptions | boolean = true, agent = {}) {
  const { session, model } = start(agent, { worker: { origins: [SHOP], guests } });
  await session.passTime(DAY_MS);
  const from = (address: string) => ask(session, { "cf-connecting-ip": address });
  const renew = (token: string) => ask(session, { authorization: `Bearer ${token}` });
  const join = async () => (await ask(session)).json<Guest>();
  const enter = ({ sessionId, token }: Guest) => {
    declarations.set(sessionId, declarations.get(session.id)!);
    return Object.assign(session.as(token), { id: sessionId });
  };
  return { session, model, from, renew, join, enter };
}

test("guests are off by default", async () => {
  const response = await ask(start({}, { worker: { origins: [SHOP] } }).session);
  expect(response.status).toBe(404);
  expect(await response.text()).toContain("createWorker({ guests })");
});

test("each guest gets a session of its own, and the usual scopes", async () => {
  const { model, join, enter } = await open();
  const [first, second] = [await join(), await join()];
  expect(first.sessionId).not.toBe(second.sessionId);
  expect(Date.parse(first.expiresAt) - Date.now()).toBeCloseTo(3_600_000, -4);

  const guest = enter(first);
  const run = await guest.send();
  (await model.next()).reasoning("Hidden.").say("Welcome.");
  expect(JSON.stringify(await guest.result(run))).toMatch(/^(?!.*Hidden).*Welcome/);
  await expect(guest.destroy()).rejects.toMatchObject({ code: "forbidden" });
  await expect(enter({ ...second, token: first.token }).getSession()).rejects.toMatchObject({ code: "forbidden" });
});

test("scopes can be chosen", async () => {
  const { join, enter } = await open({ scopes: ["read"] });
  await expect(enter(await join()).send()).rejects.toMatchObject({ code: "forbidden" });
});

test("only a listed origin, or the Worker's own, is served", async () => {
  const { session } = await open();
  expect((await ask(session)).headers.get("access-control-allow-origin")).toBe(SHOP);
  expect((await ask(session, { origin: "http://127.0.0.1" })).status).toBe(200);
  expect((await ask(session, { origin: "https://other.example" })).status).toBe(403);
  expect((await ask(session, { origin: "null" })).status).toBe(403);
  expect((await session.connection.fetch("/v1/guests", { method: "POST" })).status).toBe(403);
});

test("a session's budget holds, with a renewed token too", async () => {
  const { model, join, renew, enter } = await open({ budget: { tokens: 100 } });
  const guest = await join();
  const run = await enter(guest).send();
  (await model.next()).say("That took 110 tokens.");
  expect((await enter(guest).result(run)).stopReason).toBe("completed");

  const renewed = enter(await (await renew(guest.token)).json());
  expect((await renewed.result(await renewed.send())).stopReason).toBe("budget");
  expect(model.requests).toHaveLength(1);
});

test.each([{ perHour: "5" }, { perhour: 5 }, { budget: { tokens: NaN } }])("%j lets nobody in", async (guests) => {
  const response = await ask((await open(guests as GuestOptions)).session);
  expect(response.status).toBe(503);
  expect(await response.text()).toContain(Object.keys(guests)[0]);
});

describe("renewing", () => {
  test("keeps the session, until the window after expiry has passed", async () => {
    const { session, join, renew, enter } = await open({ ttlSeconds: 60, renewSeconds: 600 });
    const guest = await join();
    await session.passTime(600_000);
    await expect(enter(guest).getSession()).rejects.toMatchObject({ code: "unauthorized" });
    expect((await enter(await (await renew(guest.token)).json()).getSession()).id).toBe(guest.sessionId);
    await session.passTime(61_000);
    expect((await renew(guest.token)).status).toBe(401);
  });

  test("is refused for any other credential", async () => {
    const job = manualTask();
    const { session, model, renew } = await open(true, { tools: { job } });
    await session.send();
    (await model.next()).call("job");
    const starting = await job.start.next();
    const resultToken = await starting.run((call) => call.resultToken());
    const lookalike = await session.withToken({ subject: session.id, claims: { guest: true } });
    for (const token of [resultToken, lookalike.credential, API_KEY, "nonsense", ""]) {
      expect((await renew(token)).status).toBe(401);
    }
    starting.resolve({ status: "done", output: 1 });
  });
});

describe("the rate limit", () => {
  test("counts an address's new sessions for an hour, and no renewals", async () => {
    const { session, from, renew } = await open({ perHour: 2 });
    const { token } = await (await from("192.0.2.1")).json<Guest>();
    expect((await renew(token)).status).toBe(200);
    expect((await from("192.0.2.1")).status).toBe(200);

    const refused = await from("192.0.2.1");
    expect(refused.status).toBe(429);
    expect(await refused.json()).toMatchObject({ error: { code: "rate_limited" } });
    expect(Number(refused.headers.get("retry-after"))).toBeCloseTo(3600, -2);
    expect((await renew(token)).status).toBe(200);
    expect((await from("192.0.2.2")).status).toBe(200);
    await session.passTime(3_600_000);
    expect((await from("192.0.2.1")).status).toBe(200);
  });

  test("takes an IPv6 /64 for one address", async () => {
    const { from } = await open({ perHour: 1, perDay: Infinity });
    expect((await from("2001:db8::1")).status).toBe(200);
    expect((await from("2001:0DB8:0:0:a:b:c:d")).status).toBe(429);
    expect((await from("2001:db8:0:1::1")).status).toBe(200);
  });

  test("caps a day for all Workers together, and keeps no address", async () => {
    const { session, from } = await open({ perDay: 3 });
    const answers = await Promise.all([1, 2, 3, 4, 5].map((host) => from(`192.0.2.${host}`)));
    expect(answers.filter(({ ok }) => ok)).toHaveLength(3);
    const other = start({}, { worker: { origins: [SHOP], guests: () => ({ perDay: 3 }) } }).session;
    expect((await ask(other)).status).toBe(429);

    await session.passTime(DAY_MS);
    expect((await from("192.0.2.9")).status).toBe(200);
    const rows = await runInDurableObject(env.SESSION.getByName("/guests"), (_, { storage }) => [...storage.kv.list()]);
    expect(rows).toHaveLength(2);
    expect(JSON.stringify(rows)).not.toContain("192.0");
  });

  test("asks a rate-limit binding, with a key for each address", async () => {
    const seen = new Set<string>();
    const { from } = await open({
      rateLimiter: { limit: async ({ key }) => ({ success: !seen.has(key) && !!seen.add(key) }) },
    });
    expect((await from("192.0.2.1")).status).toBe(200);
    expect((await from("192.0.2.1")).status).toBe(429);
    expect((await from("192.0.2.2")).status).toBe(200);
  });
});

describe("stored bytes", () => {
  const FULL = { code: "too_large", message: expect.stringContaining("guests.storedBytes") };
  const text = (length: number) => "x".repeat(length);

  test("a guest who is past the budget cannot store without end, even in small messages", async () => {
    const { model, join, enter } = await open({ storedBytes: 60_000, budget: { tokens: 1 } });
    const guest = enter(await join());
    await guest.send("Hi", { runId: "first" });
    (await model.next()).say("Hello");
    const sendMany = async () => {
      for (let sent = 0; sent < 200; sent++) await guest.result(await guest.send("Hi"));
    };
    await expect(sendMany()).rejects.toMatchObject(FULL);
    await expect(guest.abort({ runId: "never sent" })).rejects.toMatchObject(FULL);
    expect(await guest.send("Hi", { runId: "first" })).toMatchObject({ status: "ended" });
  });

  test("files, results and edited inputs count, and a guest with no room can still decide and stop", async () => {
    const tools = {
      ask: manualTool({ execute: undefined }),
      pay: manualTool({ needsApproval: true, approver: "user" }),
    };
    const { model, join, enter } = await open({ storedBytes: 200_000 }, { tools });
    const guest = enter(await join());
    const file = { type: "file", mediaType: "application/pdf", data: text(120_000) } as const;
    const run = await guest.send([file]);
    (await model.next()).call("ask", "pay");
    const [ask, pay] = [await guest.call(run, "ask", "waiting"), await guest.call(run, "pay", "awaiting_approval")];

    await expect(guest.send([file])).rejects.toMatchObject(FULL);
    await expect(guest.submitResult(ask, { output: text(120_000) })).rejects.toMatchObject(FULL);
    await expect(guest.decide(pay, { decision: true, input: { note: text(120_000) } })).rejects.toMatchObject(FULL);
    // The app's own key has no ceiling.
    await guest.as(API_KEY).setContext(text(200_000));
    expect(await guest.decide(pay, { decision: false })).toMatchObject({ status: "denied" });
    expect(await guest.abort({ runId: run.id })).toMatchObject([{ status: "ended" }]);

    await guest.as(API_KEY).destroy();
    await guest.abort({ runId: (await guest.send([file])).id });
  });

  test("a token from the first release gets the default", async () => {
    const { join, enter } = await open();
    const { sessionId } = await join();
    const grant = {
      binding: "SESSION",
      sessionId,
      caller: { id: sessionId, claims: {} },
      expiresAt: Date.now() + 60_000,
    };
    const token = await signToken({ ...grant, guest: true, scopes: ["send", "read"], budget: { tokens: 0 } }, API_KEY);
    const guest = enter({ sessionId, token, expiresAt: "" });
    const file = { type: "file", mediaType: "application/pdf", data: text(8_000_000) } as const;
    for (const _ of [1, 2]) await guest.result(await guest.send([file]));
    await expect(guest.send([file])).rejects.toMatchObject(FULL);
  });
});
