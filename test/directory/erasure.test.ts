import { describe, expect, test } from "vitest";
import { subAgent } from "../../src/index.ts";
import { manualTool, until } from "../support/index.ts";
import { eventually, idsOf, listed, talk, TestTenant } from "./tenant.ts";

const tools = () => ({ refund: manualTool({ needsApproval: true }) });

/** A session that has left the word SECRET in its title, an input, a reply and the inbox. */
async function startWithSecrets(tenant: TestTenant) {
  const chat = await tenant.start("ada", { tools: tools() });
  await tenant.key.session(chat.session.id).setTitle({ title: "SECRET title" });
  await chat.session.send("SECRET input");
  (await chat.model.next()).text("SECRET reply").call(["refund", { note: "SECRET" }]);
  await eventually(() => listed(tenant.key, { state: "awaiting_approval" })).toContain(chat.session.id);
  return chat;
}

describe("an erased session", () => {
  test("leaves no text in the directory, keeps its owner, and is listed again by its next write", async () => {
    const tenant = new TestTenant();
    const chat = await startWithSecrets(tenant);
    expect(await tenant.stored()).toMatch(/secret reply/);
    await chat.session.destroy();
    await eventually(() => tenant.stored()).not.toMatch(/secret/i);
    const ada = await tenant.owner("ada");
    expect(await listed(ada)).toEqual([]);
    const move = tenant.key.session(chat.session.id).setOwner({ tenant: tenant.id, owner: "bob" });
    await expect(move).rejects.toMatchObject({ code: "owner_conflict" });

    await chat.session.as(ada.token).send("A new start");
    await eventually(async () => (await ada.listSessions()).sessions).toMatchObject([{ title: "A new start" }]);
    expect((await tenant.key.getUsage()).total.inputTokens).toBe(100);
  });

  test("that is closed for ever is a 410 to the key, and a 403 to its owner and staff", async () => {
    const tenant = new TestTenant();
    const { session } = await tenant.start();
    const [ada, staff] = [await tenant.owner("ada", ["read", "send", "delete"]), await tenant.staff()];
    await session.as(ada.token).destroy({ forever: true });
    const client = tenant.key.session(session.id);
    for (const write of [
      () => client.setTitle({ title: "Back" }),
      () => client.setOwner({ tenant: tenant.id, owner: "ada" }),
      () => tenant.key.createSession({ id: session.id, owner: "bob" }),
    ]) {
      await expect(write()).rejects.toMatchObject({ status: 410, code: "gone" });
    }
    for (const holder of [ada, staff].map(({ token }) => session.as(token))) {
      for (const request of [() => holder.getSession(), () => holder.send(), () => holder.destroy()])
        await expect(request()).rejects.toMatchObject({ status: 403 });
    }
    await eventually(() => listed(staff)).toEqual([]);
  });

  test("does not come back with a report that was on its way", async () => {
    const tenant = new TestTenant();
    const { session } = await tenant.start();
    session.reports.fate = "hold";
    await session.appendMessages({ messages: [{ role: "user", content: "SECRET" }] });
    await until(() => session.reports.sent > session.reports.ended);
    await session.destroy();
    session.reports.fate = "pass";
    await session.quiet();
    expect(await listed(tenant.key)).toEqual([]);
    expect(await tenant.stored()).not.toMatch(/secret/i);
  });
});

describe("erasing an owner", () => {
  test("closes their sessions, and leaves their usage and everyone else", async () => {
    const [tenant, other] = [new TestTenant(), new TestTenant()];
    const [hers, his, namesakes] = [
      await startWithSecrets(tenant),
      await tenant.start("bob"),
      await other.start("ada"),
    ];
    await tenant.erase("ada");
    expect(await tenant.stored()).not.toMatch(/secret/i);
    expect(await hers.session.stored()).not.toMatch(/secret/i);
    await expect(hers.session.send()).rejects.toMatchObject({ status: 410 });
    expect([await listed(tenant.key), await listed(other.key)]).toEqual([idsOf(his), idsOf(namesakes)]);
    expect((await tenant.key.getUsage({ by: "owner" })).rows).toMatchObject([
      { key: "ada", usage: { inputTokens: 100 } },
    ]);
    await eventually(() => tenant.alarm()).toBeNull();
  });

  test("ends their earlier tokens, and later ones work", async () => {
    const tenant = new TestTenant();
    const earlier = await tenant.owner("ada");
    expect(await tenant.key.eraseOwner("ada")).toEqual({ remaining: 0 });
    const later = await tenant.owner("ada");
    const { id } = await later.createSession();
    expect([await listed(later), (await later.session(id).getSession()).id]).toEqual([[id], id]);
    expect((await later.getGrant()).owner).toBe("ada");
    const { getGrant, listSessions, createSession } = earlier;
    for (const request of [getGrant, listSessions, createSession, earlier.session(id).getSession])
      await expect(request()).rejects.toMatchObject({ status: 403 });
  });

  test("answers once it has reached their sessions, so that an earlier token opens none", async () => {
    const tenant = new TestTenant();
    const earlier = await tenant.owner("ada");
    const ids = await Promise.all(Array.from({ length: 50 }, async () => (await earlier.createSession()).id));
    const { session } = await tenant.start();
    session.pushes.fate = "hold";
    const erasing = tenant.key.eraseOwner("ada");
    await until(() => session.pushes.sent);
    await eventually(() => listed(tenant.key)).toEqual([]);
    session.pushes.fate = "pass";
    expect(await erasing).toEqual({ remaining: 0 });
    for (const id of [session.id, ...ids])
      await expect(earlier.session(id).getSession()).rejects.toMatchObject({ status: 403 });
  });

  test("is not undone by creating a session that it has yet to reach, which is a 410", async () => {
    const tenant = new TestTenant();
    const { session } = await tenant.start();
    session.pushes.fate = "fail";
    await tenant.key.eraseOwner("ada");
    await expect(tenant.key.createSession({ id: session.id, owner: "ada" })).rejects.toMatchObject({ code: "gone" });
    await tenant.erase("ada");
  });

  test("unlists at once a session that is out of reach, and reaches it after a restart", async () => {
    const tenant = new TestTenant();
    const chat = await tenant.start();
    await talk(chat, "SECRET");
    await chat.session.quiet();
    chat.session.pushes.fate = "fail";
    expect(await tenant.key.eraseOwner("ada")).toEqual({ remaining: 1 });
    expect(await tenant.stored()).not.toMatch(/secret/i);

    await tenant.restart();
    chat.session.pushes.fate = "pass";
    await eventually(() => chat.session.stored()).not.toMatch(/secret/i);
    await tenant.erase("ada");
  });

  test("reaches a session that has yet to report, and takes none of its text", async () => {
    const tenant = new TestTenant();
    const chat = await tenant.start();
    chat.session.pushes.fate = chat.session.reports.fate = "fail";
    await talk(chat, "SECRET");
    await tenant.key.eraseOwner("ada");
    chat.session.reports.fate = "pass";
    await chat.session.passTime(5000);
    await tenant.erase("ada");
    expect((await tenant.stored()) + (await chat.session.stored())).not.toMatch(/secret/i);
    expect((await tenant.key.getUsage()).total.inputTokens).toBe(100);
  });

  test("stops and erases their sub-agents", async () => {
    const tenant = new TestTenant();
    const { session, model } = await tenant.start("ada", { tools: { helper: subAgent({ description: "Helps" }) } });
    await session.send();
    (await model.next()).call(["helper", { task: "SECRET" }]);
    const reply = await model.next();
    await tenant.erase("ada");
    expect(reply.isClosed).toBe(true);
  });
});
