// The life of a session on a 2025-11-25 server, against the reference server.
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { until } from "../../support/node.ts";
import { startEverything } from "./support/everything.ts";
import { calling, mcpFixture, outcome, TOKENS } from "./support/fixture.ts";
import { type Sent, status, type Wire } from "./support/wire.ts";

const { connect, wireTo, worker } = mcpFixture();
let everything: Awaited<ReturnType<typeof startEverything>>;
beforeAll(async () => void (everything = await startEverything()));
afterAll(() => everything.stop());

const echo: [string, unknown] = ["shop__echo", { message: "hi" }];
const RESEARCH = "shop__simulate-research-query";
const LOST = "had lost its session";
const idOf = ({ headers }: Sent) => headers.get("mcp-session-id");

async function inSession(...options: [source?: object, tenant?: string]) {
  const { session, wire } = await connect(everything, ...options);
  await outcome(session, calling(session));
  return { session, wire, id: idOf(await wire.sees("tools/list")) };
}

/** From now on the server answers this session as one that has restarted might. */
function forget(wire: Wire, id: string | null, answer: () => Response) {
  wire.meddle("*", (forward, sent) => (idOf(sent) === id ? answer() : forward()), Infinity);
}

describe.concurrent("a server that has forgotten the session", () => {
  test.for([
    [404, ""],
    [400, "No valid session ID provided"],
    [401, "Unauthorized"],
    [403, ""],
    [503, "No such session"],
  ] as const)(
    "and answers a call with %i gets it again in a new one, and the model is told once",
    async ([code, body]) => {
      const { session, wire, id } = await inSession();
      forget(wire, id, status(code, body));
      expect(await outcome(session, calling(session, echo))).toMatchObject({
        call: { status: "completed" },
        notes: [expect.stringContaining(LOST)],
      });
      expect((await outcome(session, calling(session, echo))).notes).toHaveLength(1);
      expect(wire.sent("initialize")).toHaveLength(2);
      expect(idOf(await wire.sees("DELETE"))).toBe(id);
    },
  );

  test("and answers with a bare 503 does not get that call twice, but gets the next", async () => {
    const { session, wire, id } = await inSession();
    forget(wire, id, status(503));
    expect(await outcome(session, calling(session, echo))).toMatchObject({
      call: { status: "interrupted" },
      notes: [expect.stringContaining(LOST)],
    });
    expect(wire.sent("tools/call")).toHaveLength(1);
    expect((await outcome(session, calling(session, echo))).call.status).toBe("completed");
  });

  test("while listing is greeted again, and the model is told before it calls", async () => {
    const { session, wire, id } = await inSession({ maxAgeMs: 0 });
    forget(wire, id, status(401));
    const { names, notes } = await outcome(session, calling(session));
    expect([names.includes("shop__echo"), notes]).toEqual([true, [expect.stringContaining(LOST)]]);
  });

  test("gives calls that find it out together one new session", async () => {
    const { session, wire, id } = await inSession();
    forget(wire, id, status(404));
    const { calls } = await outcome(session, calling(session, echo, echo, echo));
    expect(calls.map((call) => call.status)).toEqual(["completed", "completed", "completed"]);
    const [kept, ...others] = new Set(
      wire
        .sent("tools/call")
        .map(idOf)
        .filter((each) => each !== id),
    );
    expect(others).toEqual([]);
    await wire.sees("DELETE", wire.sent("initialize").length - 1);
    expect(wire.sent("DELETE").map(idOf)).not.toContain(kept);
  });
});

test.concurrent.for([401, 503])("a passing %i does not cost the session", async (code) => {
  const { session, wire } = await inSession();
  wire.meddle("tools/call", status(code));
  await outcome(session, calling(session, echo));
  expect(await outcome(session, calling(session, echo))).toMatchObject({ call: { status: "completed" }, notes: [] });
  expect(wire.sent("initialize")).toHaveLength(1);
});

test.concurrent("a 503 that mentions a session does not repeat the call, if the server's session is alive", async () => {
  const { session, wire } = await inSession();
  wire.meddle("tools/call", async (forward) => {
    await (await forward()).text();
    return new Response("No database session is free.", { status: 503 });
  });
  expect(await outcome(session, calling(session, echo))).toMatchObject({ call: { status: "interrupted" }, notes: [] });
  expect([wire.sent("tools/call").length, wire.sent("initialize").length]).toEqual([1, 1]);
});

test.concurrent("a 400 that mentions a session fails only its call, if the server's session is alive", async () => {
  const { session, wire } = await inSession();
  wire.meddle("tools/call", status(400, "There is no training session on that day."));
  expect(await outcome(session, calling(session, echo))).toMatchObject({ call: { status: "failed" }, notes: [] });
  expect(["tools/call", "initialize", "DELETE"].map((method) => wire.sent(method).length)).toEqual([1, 1, 0]);
});

describe.concurrent("a session is ended with DELETE", () => {
  test("after an erasure, once its task is cancelled", async () => {
    const { session, wire, id } = await inSession();
    await session.call(await calling(session, [RESEARCH, { topic: "tides" }]), RESEARCH, "waiting");
    wire.meddle("tasks/cancel", status(429));
    await session.destroy();
    await until(() => wire.sent("DELETE").length === wire.sent("initialize").length, "every session to be ended");
    const inOld = wire.log.filter((sent) => idOf(sent) === id).map(({ method }) => method);
    expect(inOld.slice(-3)).toEqual(["tasks/cancel", "tasks/cancel", "DELETE"]);
  });

  test("after a change of context, with the credentials that opened it", async () => {
    const { session, wire, id } = await inSession({}, "acme");
    await session.setContext({ sources: [{ id: "shop", url: wire.url }], tenant: "globex" });
    const { headers } = await wire.sees("DELETE");
    expect([headers.get("mcp-session-id"), headers.get("authorization")]).toEqual([id, `Bearer ${TOKENS.acme}`]);
  });

  test.for([
    ["by retention", { retention: { idleMs: 1000 } }],
    ["when its sub-agent has finished", { delegates: true }],
  ] as const)("%s", async ([, agent]) => {
    const wire = await wireTo(everything);
    const session = worker().session();
    await session.setContext({ sources: [{ id: "shop", url: wire.url }], agent });
    await calling(session, ["helper", { task: "[]" }]);
    expect(idOf(await wire.sees("DELETE"))).toBe(idOf(await wire.sees("tools/list")));
    session.disconnect();
  });

  test("when its handshake fails halfway", async () => {
    const { session, wire } = await connect(everything);
    wire.meddle("notifications/initialized", status(500));
    expect((await outcome(session, calling(session))).names).toEqual([]);
    expect(idOf(await wire.sees("DELETE"))).toBe(idOf(await wire.sees("notifications/initialized")));
  });
});

test("a DELETE that fails, or that a kill cuts, is sent again", async () => {
  const { session, wire, id } = await inSession({}, "acme");
  wire.meddle("DELETE", status(503));
  wire.meddle("DELETE", () => new Promise(() => {}));
  await session.destroy();
  await wire.sees("DELETE", 2);
  await worker().restart();
  await session.listRuns();
  const { headers } = await wire.sees("DELETE", 3);
  expect([headers.get("mcp-session-id"), headers.get("authorization")]).toEqual([id, `Bearer ${TOKENS.acme}`]);
});

test("the reference server's instructions reach the model as the server's, unless they are turned off", async () => {
  const [on, off] = await Promise.all([connect(everything), connect(everything, { instructions: false })]);
  for (let turn = 0; turn < 2; turn++) {
    const { system } = await outcome(on.session, calling(on.session, echo));
    expect(system).toMatch(/^The server of the tool source "shop" says .*\n"[^\n]*Everything Server[^\n]*"$/);
  }
  expect((await outcome(off.session, calling(off.session))).system).toBeUndefined();
});
