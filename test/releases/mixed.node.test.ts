// A deploy runs neighbouring releases side by side for some minutes, and so does a rollback.
import { HttpAgent, type Message } from "@ag-ui/client";
import { createClient, createDirectoryClient, createToken } from "belay-agents/client";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { API_KEY, until } from "../support/node.ts";
import { VoiceClient } from "../voice/client.ts";
import { withAddedFields } from "./added-fields.ts";
import { LONG_TEXT, PIXEL } from "./agent.ts";
import { type Deployment, startDeployment } from "./deployment.ts";

let deployment: Deployment;
beforeAll(async () => void (deployment = await startDeployment()));
afterAll(() => deployment.dispose());

const MIXES = [
  ["first", "today"],
  ["today", "first"],
] as const;

function newSession(via?: "socket") {
  const session = deployment.worker.session(undefined, via);
  onTestFinished(() => session.disconnect());
  return session;
}

const formatOf = async (name: string) => JSON.parse((await deployment.stored(name)).rows.head!).format;

describe.each(MIXES)("Worker: %s, object: %s", (worker, sessions) => {
  beforeAll(() => deployment.set({ worker, sessions, subAgents: sessions }));

  test("approves only the input that was shown, from the client and from a chat", async () => {
    const session = newSession();
    const client = createClient({ url: deployment.worker.origin, sessionId: session.id, token: session.credential });
    const run = await session.send("Call refund");
    const { id, input } = await session.call(run, "refund", "awaiting_approval");
    const status = sessions === "first" ? 400 : 409;
    await expect(client.decide(id, { decision: true, shownInput: { order: "B" } })).rejects.toMatchObject({ status });
    expect((await client.decide(id, { decision: true, shownInput: input })).approval?.approved).toBe(true);
    await session.result(run);

    const next = await session.send("Call refund");
    const toolCallId = (await session.call(next, "refund", "awaiting_approval")).id;
    const part = { type: "tool-refund", toolCallId, input, state: "approval-responded", approval: { approved: true } };
    const messages = [{ id: `${next.id}/reply`, role: "assistant", parts: [part] }];
    expect(await (await session.request("POST", "/chat", { messages })).text()).toContain("refunded A-1");
  });

  test.each([undefined, "socket"] as const)("does every operation, with readers attached (%s)", async (via) => {
    const session = newSession(via);
    await session.setContext({});
    const user = await session.withToken({ scopes: ["read", "send", "stop", "respond", "approve"] });
    const readers = [await user.socket(), await user.events()];
    const run = await user.send("Call refund, page, job, launch");
    await user.decide(await user.call(run, "refund", "awaiting_approval"), { decision: true });
    await user.submitResult(await user.call(run, "page", "waiting"), { output: "blue" });
    const job = await user.call(run, "job", "waiting");
    await user.request("POST", `/calls/${job.id}/answer`, { answer: "red" });
    expect(await user.cancelToolCall(await user.call(run, "launch", "waiting"))).toEqual({ cancelled: true });

    const result = await user.result(run);
    expect(JSON.parse(result.text)).toEqual(["refunded A-1", "blue", '["job-1","red"]', expect.any(String)]);
    for (const reader of readers) expect((await reader.sees("run.ended")).result).toEqual(result);
    expect(result.history).toBeUndefined();
    expect((await user.getCall(job)).output).toEqual(["job-1", "red"]);
    expect(await formatOf(session.id)).toBe(sessions === "first" ? 1 : 2);

    const streamed = await user.sendStreaming([{ type: "image", image: PIXEL }]);
    await streamed.closed();
    expect(streamed.types.at(-1)).toBe("run.ended");
    expect((await user.request("GET", "/files/2-0")).headers.get("content-type")).toBe("image/png");
    await user.send("Call page");
    expect(await user.abort()).toMatchObject([{ result: { stopReason: "cancelled" } }]);
    expect(await user.listRuns()).toHaveLength(3);
    await session.destroy();
    for (const reader of readers) await reader.sees("reset");
  });

  test("stops a run whose chat user has moved on", async () => {
    const session = newSession();
    const say = async (id: string, text: string) => {
      const messages = [{ id, role: "user", parts: [{ type: "text", text }] }];
      return (await session.request("POST", "/chat", { id: "chat", trigger: "submit-message", messages })).text();
    };
    expect(await say("one", "Call refund")).toContain("tool-approval-request");
    expect(await say("two", "Never mind")).toContain("Answer to: Never mind");
    expect((await session.listRuns()).map(({ result }) => result?.stopReason)).toEqual(["completed", "cancelled"]);
  });

  test("serves a chat that has metadata, regenerates and reloads", async () => {
    const session = newSession();
    const message = { id: "one", role: "user", metadata: { page: 1 }, parts: [{ type: "text", text: "Hello" }] };
    for (const trigger of ["submit-message", "regenerate-message"]) {
      const response = await session.request("POST", "/chat", { trigger, messages: [message] });
      expect(await response.text()).toContain("Answer to: Hello");
    }
    const agUi = { threadId: "t", runId: "r", messages: [{ id: "two", role: "user", content: "Bye" }] };
    expect(await (await session.request("POST", "/ag-ui", agUi)).text()).toContain("Answer to: Bye");
    expect(await (await session.request("GET", "/chat")).json()).toHaveProperty("messages.length", 6);
  });

  test("holds a voice conversation", async () => {
    const session = newSession();
    const client = new VoiceClient(deployment.worker.origin, session, "voice");
    const provider = await deployment.realtime.next();
    await client.sees("live.ready");
    provider.transcribe("Hello").say("Welcome.");
    await client.sees("round.replied");
    client.send({ type: "end" });
    expect((await session.result("voice")).rounds).toMatchObject([{ heard: "Hello", text: "Welcome." }]);
  });

  test("admits guests, and goes on counting them after the counter's own deploy", async () => {
    const address = worker === "first" ? "192.0.2.1" : "192.0.2.2";
    const headers = { origin: "https://shop.example", "cf-connecting-ip": address };
    const join = () => fetch(`${deployment.worker.origin}/v1/guests`, { method: "POST", headers });
    const { sessionId, token } = (await (await join()).json()) as { sessionId: string; token: string };
    const guest = deployment.worker.session(sessionId).as(token);
    expect((await guest.result(await guest.send("Hello"))).text).toBe("Answer to: Hello");

    await deployment.deploy(worker);
    await deployment.restart("/guests");
    expect([(await join()).status, (await join()).status]).toEqual([200, 429]);
  });
});

describe.each(MIXES)("parent: %s, sub-agent: %s", (sessions, subAgents) => {
  async function delegate() {
    await deployment.set({ worker: "today", sessions, subAgents });
    const session = newSession();
    const run = await session.send("Call helper");
    await session.call(run, "text", "completed");
    const refund = await session.call(run, "refund", "awaiting_approval");
    const child = `/${(await session.call(run, "helper", "waiting")).id}`;
    expect([await formatOf(session.id), await formatOf(child)]).toEqual(sessions === "first" ? [1, 2] : [2, 1]);
    return { session, run, refund, child };
  }

  test.each(["no deploy", "the end of the deploy"])("gets its calls, answer and usage across %s", async (what) => {
    const { session, run, refund, child } = await delegate();
    if (what !== "no deploy") {
      await deployment.deploy("today");
      await deployment.restart(sessions === "first" ? session.id : child);
    }
    await session.decide(refund, { decision: true });
    const { rounds, usage } = await session.result(run);
    const children = [
      { tool: "text", status: "completed" },
      { tool: "refund", output: "refunded A-1" },
    ];
    expect(rounds[0]?.calls).toMatchObject([{ status: "completed", children }]);
    expect(usage).toMatchObject({ inputTokens: 400, outputTokens: 40, complete: true });
    expect((await session.getCall(rounds[0]!.calls[0]!.children![0]!)).output).toBe(LONG_TEXT);
  });

  test("stops it, and erases it", async () => {
    const { session, run, child } = await delegate();
    await session.abort();
    await session.call(run, "helper", "settled stopped");
    await session.call(run, "refund", "not_started");
    await session.destroy();
    await until(async () => !JSON.stringify(await deployment.stored(child)).includes("A-1"), "the sub-agent's erasure");
  });
});

test("a rollback opens a session that was only read, and refuses one that was written until the next deploy", async () => {
  const session = newSession();
  const switchTo = async (release: "first" | "today") => {
    await deployment.deploy(release);
    await deployment.restart(session.id);
  };
  await switchTo("first");
  const run = await session.send("Call refund");
  const refund = await session.call(run, "refund", "awaiting_approval");
  await switchTo("today");
  const runs = await session.listRuns();
  await switchTo("first");
  expect(runs).toEqual((await session.listRuns()).map(withAddedFields));

  await switchTo("today");
  const queued = await session.send("Thanks");
  const stored = await deployment.stored(session.id);
  await switchTo("first");
  for (const attempt of [() => session.getSession(), () => session.abort(), () => session.destroy()]) {
    await expect(attempt()).rejects.toMatchObject({ status: 503, code: "not_configured" });
  }
  expect(await deployment.stored(session.id)).toEqual(stored);

  await switchTo("today");
  await session.decide(refund, { decision: true });
  expect((await session.result(run)).text).toBe('["refunded A-1"]');
  expect((await session.result(queued)).text).toBe("Answer to: Thanks");
});

test("a session from the first release goes on with its AG-UI client, and then keeps other threads out", async () => {
  await deployment.set({ worker: "first", sessions: "first", subAgents: "first" });
  const session = newSession();
  const connect = (threadId: string, initialMessages: Message[] = []) => {
    const url = `${deployment.worker.origin}${session.path}/ag-ui`;
    return new HttpAgent({
      url,
      headers: { authorization: `Bearer ${session.credential}` },
      threadId,
      initialMessages,
    });
  };
  const before = connect("before", [{ id: "one", role: "user", content: "Hello" }]);
  await before.runAgent();

  await deployment.deploy("today");
  await deployment.restart(session.id);
  const after = connect("after", [...before.messages, { id: "two", role: "user", content: "Bye" }]);
  expect((await after.runAgent()).result).toMatchObject({ text: "Answer to: Bye" });
  expect([await formatOf(session.id), (await session.listRuns()).length]).toEqual([2, 2]);
  const other = { threadId: "other", runId: "r", messages: [{ id: "three", role: "user", content: "Hi" }] };
  expect((await session.request("POST", "/ag-ui", other)).status).toBe(409);
  const back = connect("before", [...before.messages, { id: "four", role: "user", content: "Again" }]);
  expect((await back.runAgent()).result).toMatchObject({ text: "Answer to: Again" });
});

describe("a deploy that adds the directory", () => {
  afterAll(() => deployment.set({ filed: false }));
  const clientOf = (token: string, tenant: string) =>
    createDirectoryClient({ url: deployment.worker.origin, token, tenant, retries: 0 });
  const tokenFor = async (body: Parameters<typeof createToken>[1]) =>
    (await createToken({ url: deployment.worker.origin, apiKey: API_KEY }, body)).token;

  async function oldSession(input: string) {
    await deployment.deploy("first");
    const session = newSession();
    await session.result(await session.send(input));
    await deployment.set({ worker: "today", sessions: "today", subAgents: "today", filed: true });
    return session;
  }

  test("lets no tenant's token into an object that still runs the first release", async () => {
    const session = await oldSession("My secret");
    const before = await deployment.stored(session.id);
    const stranger = session.as(await tokenFor({ tenant: "acme", owner: "eve", scopes: ["read", "send", "delete"] }));
    const body = { input: "Hello" };
    const answers = [
      ...(await Promise.all(["", "/runs", "/events", "/chat"].map((path) => stranger.request("GET", path)))),
      await stranger.request("POST", "/runs", body),
      await stranger.request("POST", "/runs", body, { accept: "text/event-stream" }),
      await stranger.request("PATCH", "", { title: "Mine" }),
      await stranger.request("DELETE", ""),
    ];
    expect(answers.map(({ status }) => status)).toEqual(answers.map(() => 404));
    await expect(stranger.socket()).rejects.toThrow("refused");
    expect(await deployment.stored(session.id)).toEqual(before);
  });

  test("has tokens that a Worker of the first release refuses", async () => {
    const session = await oldSession("My secret");
    const stranger = session.as(await tokenFor({ tenant: "acme", owner: "eve" }));
    await deployment.set({ worker: "first" });
    await expect(stranger.getSession()).rejects.toMatchObject({ status: 401 });
  });

  test.each(["default", "acme"])(
    "files a stored session under %s at its first write, with its text",
    async (tenant) => {
      const session = await oldSession(`An old parcel of ${tenant}`);
      await deployment.restart(session.id);
      const key = clientOf(API_KEY, tenant);
      await session.getSession();
      expect((await key.listSessions()).sessions).toEqual([]);

      if (tenant === "default") await session.result(await session.send("Any news?"));
      else await key.session(session.id).setOwner({ tenant, owner: "ada" });
      const found = await until(async () => (await key.listSessions({ q: "answer to: an old parcel" })).sessions[0]);
      expect(found).toMatchObject({ id: session.id, title: `An old parcel of ${tenant}` });
      // What it used before it was filed is not the tenant's.
      const usedSince = tenant === "default" ? 100 : 0;
      await until(async () => (await key.getUsage()).total.inputTokens === usedSince);
    },
  );
});
