import { describe, expect, test } from "vitest";
import { manualTool } from "../support/index.ts";
import { skipClock } from "../support/clock.ts";
import { allPages, eventually, idsOf, listed, outcomeOf, startUnowned, talk, TestTenant } from "./tenant.ts";

describe("a session's owner", () => {
  test("creates it, and it is listed at once", async () => {
    const tenant = new TestTenant();
    const ada = await tenant.owner("ada");
    const summary = await ada.createSession({ title: "  Parcels " });
    expect(summary).toEqual({
      id: expect.any(String),
      tenant: tenant.id,
      owner: "ada",
      title: "Parcels",
      createdAt: summary.updatedAt,
      updatedAt: expect.any(String),
      usage: { inputTokens: 0, outputTokens: 0, complete: true },
      state: "idle",
    });
    expect(await ada.listSessions()).toEqual({ sessions: [summary] });
    await expect(ada.createSession({ id: "chosen" })).rejects.toThrow("Choosing the id needs the API key.");
    await expect(ada.createSession({ owner: "bob" })).rejects.toMatchObject({ status: 403 });
  });

  test("is known to the factory and to onInput, and is the caller unless the token names one", async () => {
    const tenant = new TestTenant();
    const screened: unknown[] = [];
    const { session, model } = await tenant.start(
      "ada",
      (_env, { tenant, owner }) => ({ instructions: `For ${owner} of ${tenant}` }),
      { onInput: (_input, { tenant, owner }) => void screened.push([tenant, owner]) },
    );
    const named = await tenant.token({ tenant: tenant.id, owner: "ada", subject: "her assistant" });
    const runs = [await session.as((await tenant.owner("ada")).token).send(), await session.as(named).send()];
    expect(runs.map(({ callerId }) => callerId)).toEqual(["ada", "her assistant"]);
    expect((await model.next()).json).toContain(`For ada of ${tenant.id}`);
    expect(screened[0]).toEqual([tenant.id, "ada"]);
  });

  test("may be repeated, which changes nothing, and never changed", async () => {
    const tenant = new TestTenant();
    const { session } = await tenant.start("ada");
    const client = tenant.key.session(session.id);
    const { seq } = await session.getSession();
    const { sessions } = await tenant.key.listSessions();
    expect([await client.setOwner({ tenant: tenant.id, owner: "ada" })]).toEqual(sessions);
    expect([await tenant.key.createSession({ id: session.id, owner: "ada" })]).toEqual(sessions);
    for (const other of [{ owner: "bob" }, { tenant: "globex" }, { tenant: "default" }]) {
      const body = { tenant: tenant.id, owner: "ada", ...other };
      for (const change of [() => client.setOwner(body), () => tenant.key.createSession({ id: session.id, ...body })])
        await expect(change()).rejects.toMatchObject({ status: 409, code: "owner_conflict" });
    }
    expect((await session.getSession()).seq).toBe(seq);
  });

  test("and its title can be set over RPC", async () => {
    const tenant = new TestTenant();
    const { session } = startUnowned();
    const rpc = (method: string, body: object) => session.connection.rpc!(method, [body]);
    expect(await rpc("setOwner", { tenant: tenant.id, owner: "ada" })).toMatchObject({ id: session.id, owner: "ada" });
    const summary = await rpc("setTitle", { title: "Mine" });
    expect((await tenant.key.listSessions()).sessions).toEqual([summary]);
    await session.as((await tenant.owner("ada")).token).getSession();
    await expect(rpc("setOwner", { tenant: tenant.id, owner: "bob" })).rejects.toMatchObject({
      code: "owner_conflict",
    });
    await expect(rpc("setTitle", { title: " " })).rejects.toMatchObject({ code: "invalid_request" });
  });
});

describe("the tenant default", () => {
  test("has a session that runs with no owner, until it moves with its text and without its usage", async () => {
    const [unsorted, tenant] = [new TestTenant({ id: "default" }), new TestTenant()];
    const [chat, q] = [startUnowned(), crypto.randomUUID()];
    await talk(chat, q);
    await eventually(() => listed(unsorted.key, { q })).toEqual(idsOf(chat));
    const { total } = await unsorted.key.getUsage();

    await tenant.key.session(chat.session.id).setOwner({ tenant: tenant.id, owner: "ada" });
    await talk(chat);
    await chat.session.quiet();
    expect(await listed(await tenant.owner("ada"), { q: "Hi." })).toEqual(idsOf(chat));
    expect(await unsorted.stored()).not.toContain(q);
    expect((await unsorted.key.getUsage()).total).toEqual(total);
    expect((await tenant.key.getUsage()).total.inputTokens).toBe(100);
    expect((await tenant.key.listSessions({ q })).sessions[0]?.usage.inputTokens).toBe(200);
  });

  test("has guests' sessions", async () => {
    const unsorted = new TestTenant({ id: "default", worker: { guests: { perHour: Infinity, perDay: Infinity } } });
    const headers = { origin: "http://127.0.0.1" };
    const response = await unsorted.connection.fetch("/v1/guests", { method: "POST", headers });
    const { sessionId, token } = await response.json<{ sessionId: string; token: string }>();
    const { session, model } = startUnowned({}, { id: sessionId });
    await talk({ session: session.as(token) as typeof session, model }, sessionId);
    await eventually(() => listed(unsorted.key, { q: sessionId })).toEqual([sessionId]);
  });

  test("hands a guest's session to an owner, after which the guest's token is not renewed", async () => {
    const tenant = new TestTenant({ worker: { guests: { perHour: Infinity, perDay: Infinity } } });
    const ask = (more = {}) =>
      tenant.connection.fetch("/v1/guests", { method: "POST", headers: { origin: "http://127.0.0.1", ...more } });
    const { sessionId, token } = await (await ask()).json<{ sessionId: string; token: string }>();
    const renew = async () => (await ask({ authorization: `Bearer ${token}` })).status;
    const { session } = startUnowned({}, { id: sessionId });
    expect([await renew(), await session.stored()]).toEqual([200, "[]"]);
    await tenant.key.session(sessionId).setOwner({ tenant: tenant.id, owner: "ada" });
    expect(await renew()).toBe(401);
  });

  test("has no session that was only read", async () => {
    const { session } = startUnowned();
    await session.getSession();
    expect(await session.stored()).toBe("[]");
  });
});

describe("a title", () => {
  test("is the start of the first input until someone sets one", async () => {
    const tenant = new TestTenant();
    const chat = await tenant.start();
    const title = async () => (await tenant.key.listSessions()).sessions[0]?.title;
    expect(await title()).toBe("");
    await talk(chat, ` x${"😀".repeat(200)}`);
    await talk(chat, "Second");
    await eventually(title).toBe(`x${"😀".repeat(49)}`);

    const reader = await chat.session.socket();
    await tenant.key.session(chat.session.id).setTitle({ title: "Half \ud83d <b>" });
    expect(await title()).toBe("Half \ud83d <b>");
    expect(await reader.sees("session.updated", (frame) => frame.title)).toMatchObject({ runId: "" });
  });

  test("that comes from an input is not shown to a token that may not read", async () => {
    const tenant = new TestTenant();
    const chat = await tenant.start();
    await talk(chat, "My diagnosis");
    const sender = await tenant.owner("ada", ["send"]);
    expect((await sender.session(chat.session.id).setTitle({ title: "New" })).title).toBe("New");
    expect((await sender.createSession()).title).toBe("");
  });
});

describe("a list", () => {
  test("shows each state, and filters by it and by the last stop reason", async () => {
    const tenant = new TestTenant();
    const tools = { refund: manualTool({ needsApproval: true }) };
    const [done, failed, running, asking, handed] = [
      await tenant.start(),
      await tenant.start(),
      await tenant.start(),
      await tenant.start("bob", { tools }),
      await tenant.start("bob"),
    ];
    await talk(done);
    for (const { session } of [failed, running, asking]) await session.send();
    (await failed.model.next()).refuse(401);
    (await asking.model.next()).call("refund");
    await handed.session.handOff();

    for (const [query, chats] of [
      [{ state: "awaiting_approval" }, [asking]],
      [{ state: "running" }, [running]],
      [{ state: "handed_off" }, [handed]],
      [{ state: "idle" }, [failed, done]],
      [{ stopReason: "error" }, [failed]],
      [{ stopReason: "completed" }, [done]],
      [{ state: "running", stopReason: "error" }, []],
      [{ owner: "bob", state: "handed_off" }, [handed]],
      [{ owner: "ada", state: "handed_off" }, []],
    ] as const) {
      await eventually(() => listed(tenant.key, query)).toEqual(idsOf(...chats));
    }
  });

  test("goes by the time of the last change, in pages that miss and repeat nothing", async () => {
    const tenant = new TestTenant();
    const chats = [];
    for (let count = 0; count < 5; count++) {
      skipClock(1000);
      chats.unshift(await tenant.start());
    }
    skipClock(1000);
    chats.unshift(chats.pop()!);
    await tenant.key.session(chats[0]!.session.id).setTitle({ title: "Latest" });

    const pages = await allPages((cursor) => tenant.key.listSessions({ limit: 2, cursor }));
    expect(pages.map(({ sessions }) => sessions.length)).toEqual([2, 2, 1]);
    const all = pages.flatMap(({ sessions }) => sessions);
    expect(all.map(({ id }) => id)).toEqual(idsOf(...chats));
    expect(await listed(tenant.key, { since: all[1]!.updatedAt })).toEqual(idsOf(...chats.slice(0, 2)));
    expect(await tenant.key.listSessions({ limit: 5 })).not.toHaveProperty("cursor");
  });

  test("shows a cost only with the inspect scope", async () => {
    const tenant = new TestTenant();
    await talk(await tenant.start("ada", { prices: { mock: { input: 1000, output: 1000 } } }));
    const costTo = async (scopes: ("read" | "inspect")[]) =>
      (await (await tenant.owner("ada", scopes)).listSessions()).sessions[0]?.usage.cost;
    await eventually(() => costTo(["read", "inspect"])).toBe(0.11);
    expect(await costTo(["read"])).toBeUndefined();
  });

  test("has a session whose factory throws", async () => {
    const tenant = new TestTenant();
    const chat = await tenant.start("ada", () => Promise.reject(new Error("No key")));
    expect((await outcomeOf(chat)).stopReason).toBe("error");
    await eventually(() => listed(tenant.key, { stopReason: "error" })).toEqual(idsOf(chat));
  });

  test.each(["fail", "lose"] as const)("catches up, and counts once, after reports that %s", async (fate) => {
    const tenant = new TestTenant();
    const chat = await tenant.start();
    chat.session.reports.fate = fate;
    await talk(chat, "First", "walrus");
    await Promise.all([chat.session.restart(), tenant.restart()]);
    await chat.session.passTime(3 * 86_400_000);
    chat.session.reports.fate = "pass";
    await chat.session.passTime(300_000);
    await chat.session.quiet();
    expect(await listed(tenant.key, { q: "walrus", state: "idle" })).toEqual(idsOf(chat));
    expect((await tenant.key.getUsage()).total.inputTokens).toBe(100);
  });
});

test("the key lists the tenants, in pages", async () => {
  const tenants = [new TestTenant(), new TestTenant(), new TestTenant()];
  for (const tenant of tenants.slice(0, 2)) await tenant.start();
  await tenants[2]!.key.listSessions();
  const ids = async (limit?: number) =>
    (await allPages((cursor) => tenants[0]!.key.listTenants({ cursor, limit }))).flatMap((page) => page.tenants);
  await eventually(() => ids()).toEqual(expect.arrayContaining(tenants.slice(0, 2).map(({ id }) => ({ id }))));
  expect(await ids()).not.toContainEqual({ id: tenants[2]!.id });
  expect(await ids(Math.ceil((await ids()).length / 2))).toEqual(await ids());
});
