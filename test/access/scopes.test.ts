import { describe, expect, test } from "vitest";
import { Scope } from "../../src/protocol/tokens.ts";
import { task } from "../../src/index.ts";
import { type SessionClient, start } from "../support/index.ts";
import { tokenClient } from "./token-client.ts";

const sse = { accept: "text/event-stream" };
const input = { input: "Hello" };
const KEY_ONLY = ["key"];

/** Each request, and the scopes that it needs together. */
const ROUTES: [needs: string[], ...Parameters<SessionClient["request"]>][] = [
  [["send"], "POST", "/runs", input],
  [["send", "stop"], "POST", "/runs", { ...input, ifBusy: "interrupt" }],
  [["send", "read"], "POST", "/runs?wait=0", input],
  [["send", "read"], "POST", "/runs", input, sse],
  [KEY_ONLY, "POST", "/runs", { ...input, caller: { id: "someone-else" } }],
  [["send", "operate"], "POST", "/runs", { ...input, outputSchema: { type: "object" } }],
  [["read"], "GET", "/runs"],
  [["read"], "GET", "/history"],
  [["inspect"], "GET", "/messages"],
  [["send"], "POST", "/history/select", { id: "r" }],
  [["operate"], "POST", "/messages", { messages: [{ role: "assistant", content: "Hello" }] }],
  [["respond"], "PUT", "/runs/r/feedback", { rating: "up" }],
  [["read"], "GET", "/runs/r"],
  [["read"], "GET", "/calls/c"],
  [["read"], "GET", "/files/f"],
  [["read"], "GET", ""],
  [["read"], "GET", "/events"],
  [["stop"], "POST", "/abort"],
  [["stop"], "POST", "/calls/c/cancel"],
  [["respond"], "POST", "/calls/c/result", { output: 1 }],
  [["respond"], "POST", "/calls/c/answer", { answer: 1 }],
  [["operate"], "POST", "/calls/c/settlement", { effect: "none" }],
  [["operate"], "PUT", "/schedules/s", { input: "Hello", at: "2100-01-01T00:00:00Z" }],
  [["read"], "GET", "/schedules"],
  [["stop"], "DELETE", "/schedules/s"],
  [["operate"], "POST", "/handoff"],
  [["operate"], "DELETE", "/handoff"],
  [KEY_ONLY, "PUT", "/context", { tenant: "another" }],
  [["delete"], "DELETE", ""],
];

const allBut = (...scopes: string[]) => Scope.options.filter((scope) => !scopes.includes(scope));

async function statusOf(as: SessionClient, request: Parameters<SessionClient["request"]>) {
  const response = await as.request(...request);
  await response.body?.cancel();
  return response.status;
}

test("each route is refused without any one of its scopes, and a refusal stores nothing", async () => {
  const { session } = start();
  for (const [needs, ...request] of ROUTES) {
    for (const missing of needs) {
      const holder = await tokenClient(session, { scopes: allBut(missing) });
      expect(await statusOf(holder, request), `${JSON.stringify(request)} without ${missing}`).toBe(403);
    }
  }
  const neither = await tokenClient(session, { scopes: allBut("approve", "respond") });
  await expect(neither.decide("c", { decision: true })).rejects.toMatchObject({ status: 403 });
  expect(await statusOf(neither, ["POST", "/calls/c/undo"])).toBe(403);
  await expect((await tokenClient(session, { scopes: allBut("read") })).socket()).rejects.toMatchObject({
    status: 403,
  });
  expect(await session.stored()).toBe("[]");
});

test("each route opens to its own scopes alone", async () => {
  const { session } = start();
  for (const [needs, ...request] of ROUTES) {
    const holder = needs === KEY_ONLY ? session : await tokenClient(session, { scopes: needs as Scope[] });
    expect([200, 202, 204, 404], JSON.stringify(request)).toContain(await statusOf(holder, request));
  }
});

test("each route needs a credential, and a token for this session", async () => {
  const { session: elsewhere } = start();
  const { session } = start();
  const stranger = session.as((await elsewhere.withToken({ scopes: Scope.options })).credential);
  for (const [, ...request] of ROUTES) {
    expect(await statusOf(session.as(""), request)).toBe(401);
    expect(await statusOf(stranger, request)).toBe(403);
  }
  await expect(stranger.socket()).rejects.toThrow("another session");
});

test("a plain token may read, send, stop and respond, and no more", async () => {
  const { session } = start();
  const visitor = await tokenClient(session);
  for (const [needs, ...request] of ROUTES) {
    const allowed = needs.every((scope) => ["read", "send", "stop", "respond"].includes(scope));
    expect((await statusOf(visitor, request)) !== 403, JSON.stringify(request)).toBe(allowed);
  }
});

test("answering a private task's question needs inspect", async () => {
  const asking = () => ({ status: "pending", question: "Which account?", retryInMs: 60_000 }) as const;
  const audit = task({ description: "Audits", inputSchema: {}, private: true, start: asking, poll: asking });
  const { session, model } = start({ tools: { audit } });
  const run = await session.send();
  (await model.next()).call("audit");
  const { id } = await session.call(run, "audit", "waiting");
  const answerWith = async (...scopes: Scope[]) =>
    (await (await session.withToken({ scopes })).request("POST", `/calls/${id}/answer`, { answer: "Mine" })).status;
  expect([await answerWith("respond"), await answerWith("respond", "inspect")]).toEqual([403, 200]);
});

describe("on a socket", () => {
  test("scopes bind each command, and still do after hibernation", async () => {
    const { session } = start();
    const socket = await (await tokenClient(session, { scopes: ["read"] })).socket();
    const commands = {
      send: input,
      abort: {},
      cancelToolCall: { callId: "c" },
      decide: { callId: "c", decision: true },
      submitResult: { callId: "c", output: 1 },
      answer: { callId: "c", answer: 1 },
      select: { entryId: "r" },
      appendMessages: { messages: [{ role: "user", content: "Hello" }] },
      setFeedback: { runId: "r", rating: "up" },
      handOff: {},
      endHandoff: {},
    };
    for (const [type, body] of Object.entries(commands)) {
      await expect(socket.command(type, body)).rejects.toMatchObject({ code: "forbidden" });
    }
    await session.hibernate();
    await expect(socket.command("send", input)).rejects.toThrow("needs the send scope");
  });

  test("a send may not interrupt without stop, nor name its caller", async () => {
    const { session } = start({}, { via: "socket" });
    const visitor = await tokenClient(session, { scopes: ["read", "send"] });
    await expect(visitor.send("Hi", { ifBusy: "interrupt" })).rejects.toThrow("needs the stop scope");
    await expect(visitor.send("Hi", { caller: { id: "boss" } })).rejects.toThrow("needs the API key");
    expect(await session.listRuns()).toEqual([]);
  });
});

test("a token that cannot read learns nothing of a run by stopping or resending it", async () => {
  const { session, model } = start();
  const run = await session.send("secret question", { runId: "r" });
  (await model.next()).say("secret answer");
  await session.result(run);
  const blind = await tokenClient(session, { scopes: ["send", "stop"] });
  const answers = [await blind.abort({ runId: "r" }), await blind.send("secret question", { runId: "r" })];
  expect(answers[1]).toMatchObject({ id: "r", status: "ended" });
  expect(JSON.stringify(answers)).not.toContain("secret");
});
