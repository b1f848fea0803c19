// A call that waits for a login: how it begins, goes on and ends.
import { HttpAgent } from "@ag-ui/client";
import { expect, onTestFinished, test } from "vitest";
import { until } from "../../support/node.ts";
import { startEverything } from "./support/everything.ts";
import { answer, calling, outcome } from "./support/fixture.ts";
import { asksForLogin, loginFixture, REPLY, WRITE } from "./support/login-fixture.ts";
import { says, shopServer } from "./support/shop.ts";

const { setUp, waiting, connected, worker } = loginFixture();

test("the model is offered the login first, and the server's tools after it", async () => {
  const { server, user, session } = await setUp();
  expect((await outcome(session, calling(session))).names).toEqual(["connect_shop"]);

  const run = await calling(session, "connect_shop");
  const call = await asksForLogin(session, run, "connect_shop");
  expect(call).toMatchObject({ status: "waiting", question: { server: "shop", link: "/v1/logins/connect" } });
  expect((await user.logIn(call, "ada")).text).toContain("shop is connected");
  const after = await outcome(session, run);
  expect(after.call).toMatchObject({ status: "completed", output: expect.stringContaining("is connected") });
  expect(after.names).toContain("shop__reply");
  expect(after.names).not.toContain("connect_shop");

  expect((await outcome(session, calling(session, REPLY))).call.output).toEqual(says("Hello"));
  expect(new Set(server.accounts)).toEqual(new Set(["ada"]));
});

test("one login lets all the owner's waiting calls go on, after a kill, in a sub-agent and in the background", async () => {
  const { server, user, session, sources, client } = await connected();
  const background = await user.session({
    sources: [{ ...sources[0], defaults: { needsApproval: false, background: { afterMs: 0 } } }],
  });
  await outcome(background, calling(background));
  await client.disconnectLogin("shop");
  const parent = await user.session({ sources, agent: { delegates: true } });

  const plainRun = await calling(session, REPLY);
  const backgroundRun = await calling(background, REPLY);
  const parentRun = await calling(parent, ["helper", { task: JSON.stringify([["connect_shop", {}]]) }]);
  await asksForLogin(session, plainRun);
  await background.result(backgroundRun);
  const later = await asksForLogin(background, backgroundRun);
  const url = await user.begin(await asksForLogin(parent, parentRun, "connect_shop"));
  await worker().restart();
  const sent = server.wire.sent("tools/call").length;
  await user.browser.open(await user.browser.signIn(url, "ada"));

  expect((await outcome(session, plainRun)).call.output).toEqual(says("Hello"));
  expect((await outcome(parent, parentRun)).call.children).toMatchObject([{ status: "completed" }]);
  await until(async () => (await background.getCall(later)).status === "completed");
  expect(server.wire.sent("tools/call").length - sent).toBe(2);
});

test.each([{}, { when: "after_round" as const }])("a stop with %o closes the call as never started", async (stop) => {
  const { server, user, session } = await connected();
  await server.forget("all");
  const run = await calling(session, REPLY);
  const call = await asksForLogin(session, run);
  const url = await user.begin(call);
  await session.abort(stop);
  await session.result(run);
  expect(await session.getCall(call)).toEqual({ id: call.id, tool: REPLY[0], input: REPLY[1], status: "not_started" });
  await expect(user.begin(call)).rejects.toThrow("not waiting for a login");

  // The login that had begun still counts, and starts nothing.
  const sent = server.wire.sent("tools/call").length;
  expect((await user.browser.open(await user.browser.signIn(url, "ada"))).status).toBe(200);
  expect((await outcome(session, calling(session, REPLY))).read[1]).toMatchObject({
    value: "The tool call never started.",
  });
  expect(server.wire.sent("tools/call").length - sent).toBe(1);
});

test("the wait has the time of an approval, and then the call has never started", async () => {
  const { user, sources } = await setUp();
  const session = await user.session({ sources, agent: { timeouts: { approvalMs: 200 } } });
  const { call } = await outcome(session, calling(session, "connect_shop"));
  expect(call).toMatchObject({ status: "not_started", error: "Nobody logged in in time." });
});

test("an answer cannot stand in for a login, and a declined login can be tried again", async () => {
  const { user, session, run, call } = await waiting();
  await answer(session, call, { action: "accept" });
  await asksForLogin(session, run, "connect_shop");
  const declined = await user.browser.open(await user.browser.signIn(await user.begin(call), { declines: true }));
  expect(declined.text).toContain("The login was declined.");
  await user.logIn(call);
  expect((await outcome(session, run)).call.status).toBe("completed");
});

test("a call that needs more scope asks for it, keeps its approval and what it had, and shows its question though private", async () => {
  const { server, user, session, client } = await connected({ source: { defaults: { private: true } } });
  const run = await calling(session, WRITE);
  await session.decide(await session.call(run, WRITE[0], "awaiting_approval"), { decision: true });
  const call = await asksForLogin(session, run);
  const { id, tool, status, question } = call;
  expect(await client.session(session.id).getCall(id)).toEqual({ id, tool, status, question });
  await user.logIn(call);
  expect((await outcome(session, run)).call.status).toBe("completed");
  expect((await client.listLogins()).logins).toMatchObject([{ scopes: ["read", "write"] }]);
  await until(async () => (await server.liveTokens()).length === 2, "the first login to be revoked");
});

test("a server that takes no token is given two logins, and then the call fails", async () => {
  const { server, user, session } = await connected();
  server.settings.refusesAll = true;
  const run = await calling(session, REPLY);
  const call = await asksForLogin(session, run);
  await user.logIn(call);
  await until(() => server.grants.all.filter((grant) => grant === "refresh_token").length >= 2);
  await user.logIn(await asksForLogin(session, run));
  expect((await outcome(session, run)).call).toMatchObject({
    status: "failed",
    error: expect.stringContaining("2 logins"),
  });
});

test("a task whose login is revoked goes on after the next one, and is never said not to have started", async () => {
  const shop = shopServer();
  const { server, user, session } = await connected({ backend: shop });
  const run = await calling(session, "shop__export");
  const job = await shop.jobs.next();
  await server.forget("all");
  await user.logIn(await asksForLogin(session, run, "shop__export"));
  await job.complete(says("Exported"));
  expect((await outcome(session, run)).call.output).toEqual(says("Exported"));
  expect(server.wire.sent("tools/call")).toHaveLength(1);

  const stopped = await calling(session, "shop__export");
  await shop.jobs.next();
  await server.forget("all");
  const call = await asksForLogin(session, stopped, "shop__export");
  await session.abort();
  expect((await session.getCall(call)).status).toBe("cancelled");
});

test("a 2025-11-25 server's session outlasts a new login, and is ended with the owner's token", async () => {
  const everything = await startEverything();
  onTestFinished(everything.stop);
  const { server, user, session } = await connected({ backend: everything });
  await server.forget("all");
  const run = await calling(session, ["shop__echo", { message: "Hi" }]);
  await user.logIn(await asksForLogin(session, run, "shop__echo"));
  expect(await outcome(session, run)).toMatchObject({ call: { status: "completed" }, notes: [] });

  await session.destroy();
  const ended = await server.wire.sees("DELETE");
  expect(ended.headers.get("authorization")).toBe(`Bearer ${server.tokens.at(-2)}`);
  expect(ended.headers.get("mcp-session-id")).toBe(server.wire.sent("tools/call")[0]!.headers.get("mcp-session-id"));
});

test("a session with no owner is told why it cannot log in", async () => {
  const { sources } = await setUp();
  const session = worker().session();
  await session.setContext({ sources });
  const { call } = await outcome(session, calling(session, "connect_shop"));
  expect(call).toMatchObject({
    status: "failed",
    error: expect.stringContaining("this session has none, as a guest's"),
  });
  await until(() => worker().output.includes('"reason":"no_owner"'));
});

test("over AG-UI the question is an interrupt, and resolving it after the login reads the rest", async () => {
  const { user, session } = await setUp();
  const agent = new HttpAgent({
    url: `${worker().origin}${session.path}/ag-ui`,
    headers: { authorization: `Bearer ${user.token}` },
  });
  agent.addMessage({ id: "m1", role: "user", content: '[["connect_shop", {}]]' });
  await agent.runAgent();
  const { id, metadata } = agent.pendingInterrupts[0]!;
  expect(metadata).toMatchObject({ question: { kind: "login" } });
  await user.logIn({ id });
  await session.result("m1");
  await agent.runAgent({ resume: [{ interruptId: id, status: "resolved", payload: true }] });
  expect(agent.messages.at(-1)).toMatchObject({ role: "assistant", content: expect.stringContaining("shop__reply") });
});
