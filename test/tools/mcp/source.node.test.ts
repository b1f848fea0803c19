import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { scriptedModel, type ScriptReply, testSession } from "../../../src/testing/index.ts";
import { mcpSource } from "../../../src/tools/mcp/index.ts";
import { exposedName } from "../../../src/tools/mcp/names.ts";
import { bundle, until } from "../../support/node.ts";
import { mcpFixture, calling, outcome, TOKENS } from "./support/fixture.ts";
import { says, shopServer } from "./support/shop.ts";
import { rpcError, status } from "./support/wire.ts";

const { connect, wireTo, sessionWith, worker } = mcpFixture();
const hello: [string, unknown] = ["shop__reply", { with: says("Hello") }];

describe.concurrent("the list of tools", () => {
  test("is asked for once, of a server whose list does not change", async () => {
    const { session, wire } = await connect(shopServer());
    wire.rewrite("server/discover", (text) => text.replace('"listChanged":true', '"listChanged":false'));
    await outcome(session, calling(session, hello));
    await outcome(session, calling(session, hello));
    expect(wire.log.map(({ method }) => method)).toEqual(["server/discover", "tools/list", "tools/call", "tools/call"]);
  });

  test.for(["maxAgeMs", "the server's ttlMs", "a refused call"])("is refreshed after %s", async (cause) => {
    const shop = shopServer();
    const { session, wire } = await connect(shop, cause === "maxAgeMs" ? { maxAgeMs: 0 } : {});
    if (cause === "the server's ttlMs") wire.rewrite("tools/list", (text) => text.replace('"ttlMs":0', '"ttlMs":1'));
    if (cause === "a refused call") wire.meddle("tools/call", rpcError(-32602, "Unknown tool"));
    expect((await outcome(session, calling(session))).names).not.toContain("shop__new");
    shop.extraTools.push("new");
    expect((await outcome(session, calling(session, hello))).names).toContain("shop__new");
  });

  test("is refreshed when the server says during a call that it has changed", async () => {
    const shop = shopServer();
    const { session } = await connect(shop);
    const run = await calling(session, "shop__slow");
    const slow = await shop.slowCalls.next();
    shop.extraTools.push("new");
    await slow.notify({ method: "notifications/tools/list_changed" });
    slow.finish(says("Unlocked"));
    expect((await outcome(session, run)).names).toContain("shop__new");
  });

  test("holds only what is included, as overridden", async () => {
    const overrides = { reply: { name: "say", description: "Say something" } };
    const { session } = await connect(shopServer(), { include: ["reply", "export"], overrides });
    const { tools, calls } = await outcome(
      session,
      calling(session, ["say", hello[1]], "shop__slow", ["say", { with: 1 }]),
    );
    expect(tools).toMatchObject([
      { name: "say", description: "Say something" },
      { name: "shop__export", description: "Export the orders" },
    ]);
    expect(calls.map((call) => call.status)).toEqual(["completed", "failed", "failed"]);
  });

  test("keeps apart two servers' tools of one name, however unsafe", async () => {
    const shop = shopServer();
    shop.extraTools.push("orders.find");
    const [north, south] = await Promise.all([wireTo(shop), wireTo(shop)]);
    const include = ["orders.find"];
    const session = await sessionWith([
      { id: "north", url: north.url, include },
      { id: "south", url: south.url, include },
    ]);
    const { names } = await outcome(session, calling(session));
    expect(names).toEqual([expect.stringMatching(/^north__orders_find_\w{8}$/), expect.stringMatching(/^south__/)]);
    expect((await outcome(session, calling(session, names[1]!))).call.output).toEqual(says("I am orders.find"));
    expect([north, south].map((wire) => wire.sent("tools/call").length)).toEqual([0, 1]);
  });

  test("of a server that is down is left out, until it is back", async () => {
    const [up, down] = await Promise.all([wireTo(shopServer()), wireTo(shopServer())]);
    down.meddle("*", () => Promise.reject(new Error("Hang up")), Infinity);
    const include = ["reply"];
    const session = await sessionWith([
      { id: "down", url: down.url, include },
      { url: up.url, include },
    ]);
    expect(await outcome(session, calling(session, hello))).toMatchObject({
      names: ["shop__reply"],
      call: { status: "completed" },
    });
    down.mend();
    expect((await outcome(session, calling(session))).names).toEqual(["down__reply", "shop__reply"]);
  });

  test("of a server that hangs is waited for once, not in every round", async () => {
    const { session, wire } = await connect(shopServer(), { listTimeoutMs: 500 });
    wire.holdAnswer("server/discover");
    for (let turn = 0; turn < 2; turn++) expect((await outcome(session, calling(session))).names).toEqual([]);
    await until(() => wire.log[0]?.dropped, "the request to be dropped");
    expect(wire.log).toHaveLength(1);
  });
});

test.concurrent.for([
  ["by default, even if it is marked read-only", {}, "reply", "awaiting_approval"],
  ["unless it is read-only and the annotations are trusted", { trustAnnotations: true }, "reply", "completed"],
  ["if it is trusted but not read-only", { trustAnnotations: true }, "reindex", "awaiting_approval"],
  ["unless the user says so", { overrides: { reply: { needsApproval: false } } }, "reply", "completed"],
  [
    "if the user says so, over trusted annotations",
    { trustAnnotations: true, defaults: { needsApproval: true } },
    "reply",
    "awaiting_approval",
  ],
] as const)("a call needs approval %s", async ([, source, tool, expected]) => {
  const { session, wire } = await connect(shopServer(), { defaults: {}, ...source });
  const run = await calling(session, [`shop__${tool}`, hello[1]]);
  await session.call(run, `shop__${tool}`, expected);
  expect(wire.sent("tools/call")).toHaveLength(expected === "completed" ? 1 : 0);
});

test("each tenant's credentials reach the server, and no frame, log or stored byte", async () => {
  const frames: unknown[] = [];
  for (const [tenant, token] of Object.entries(TOKENS)) {
    const shop = shopServer();
    const { session, wire } = await connect(shop, {}, tenant);
    const reader = await session.socket();
    wire.meddle("tools/list", rpcError(-32000, `No tools for ${token}`));
    await outcome(session, calling(session));
    for (const fault of [
      status(401, `Bad token ${token}`),
      rpcError(-32000, `Expired: ${token}`),
      status(500, token),
    ]) {
      wire.meddle("tools/call", fault);
      expect((await outcome(session, calling(session, hello))).call.error).toContain('The MCP server "shop" answered');
    }
    const run = await calling(session, "shop__export");
    await (await shop.jobs.next()).fail({ code: -32000, message: `Revoked: ${token}` });
    expect((await outcome(session, run)).call.error).toBe("Revoked: [redacted]");
    expect(new Set(wire.log.map(({ headers }) => headers.get("authorization")))).toEqual(new Set([`Bearer ${token}`]));
    frames.push(reader.frames);
  }
  const files = readdirSync(worker().state, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const stored = files.map((file) => readFileSync(join(file.parentPath, file.name), "latin1")).join();
  expect(stored.includes("Revoked: ")).toBe(true);
  const everywhere = stored + JSON.stringify(frames) + worker().output;
  expect(Object.values(TOKENS).filter((token) => everywhere.includes(token))).toEqual([]);
});

test("a key in the URL's query is blanked out of an error, however the server spells it", async () => {
  const key = "c2VjcmV0/a2V5+MTIzNA==";
  const wire = await wireTo(shopServer());
  const url = `${wire.url}?key=${encodeURIComponent(key)}`;
  const session = await sessionWith([{ url }]);
  wire.meddle("tools/call", rpcError(-32000, `${key} has expired, in ${new URL(url).search}`));
  expect((await outcome(session, calling(session, hello))).call.error).toMatch(
    /: \[redacted] has .* \?key=\[redacted]$/,
  );
});

test("a key that holds another credential is blanked out of an error whole", async () => {
  const wire = await wireTo(shopServer());
  const session = await sessionWith([{ url: `${wire.url}?account=acme-corp&key=acme-corp.s3cr3t-p4rt` }]);
  wire.meddle("tools/call", rpcError(-32000, "acme-corp.s3cr3t-p4rt has expired"));
  expect((await outcome(session, calling(session, hello))).call.error).toMatch(/: \[redacted] has expired$/);
});

test("a password of short words is blanked out of an error", async () => {
  const password = "abcd efgh ijkl mnop";
  const wire = await wireTo(shopServer());
  const session = await sessionWith([{ url: wire.url, headers: { "x-password": password } }]);
  wire.meddle("tools/call", rpcError(-32000, `${password} has expired`));
  expect((await outcome(session, calling(session, hello))).call.error).toMatch(/: \[redacted] has expired$/);
});

test("a long call's token is blanked out of its error, however many have been issued since", async () => {
  const wire = await wireTo(shopServer());
  let issued = 0;
  const headers = () => ({ authorization: `Bearer secret-${++issued}-token` });
  const toolSources = [mcpSource({ id: "shop", url: wire.url, headers, defaults: { needsApproval: false } })];
  const ask = async (reply: ScriptReply) => {
    const session = await testSession({ model: scriptedModel([reply, "Done"]), toolSources });
    return session.result(await session.send({ input: "Go" }));
  };
  const others = Promise.withResolvers<void>();
  wire.meddle("tools/call", async (forward, sent) => {
    await others.promise;
    return rpcError(-32000, `${sent.headers.get("authorization")} has expired`)(forward, sent);
  });
  const long = ask([{ call: hello[0], input: hello[1] }]);
  await wire.sees("tools/call");
  await Promise.all(Array.from({ length: 20 }, () => ask("Hi")));
  others.resolve();
  expect(JSON.stringify(await long)).toContain("error: [redacted] has expired");
});

test("headers can be renewed for each step, and go through the user's fetch", async () => {
  const { session, wire } = await connect(shopServer(), {}, "renewing");
  await outcome(session, calling(session, hello));
  const seen = wire.log.map(({ headers }) => `${headers.get("authorization")} ${headers.get("x-signed")}`);
  expect(seen).toEqual(["Bearer 1 yes", "Bearer 2 yes", "Bearer 3 yes", "Bearer 4 yes"]);
});

test("any two tools get different names that providers accept", async () => {
  const text = fc.oneof(
    fc.string({ unit: fc.constantFrom("a", "_", ".", "1"), minLength: 1, maxLength: 3 }),
    fc.string({ unit: "binary", minLength: 1, maxLength: 128, size: "max" }),
  );
  const pairs = fc.uniqueArray(fc.tuple(text, text), {
    selector: (pair) => JSON.stringify(pair),
    maxLength: 200,
    size: "max",
  });
  const property = fc.property(pairs, (tools) => {
    const names = tools.map(([source, tool]) => exposedName(source, tool));
    expect(names.filter((name) => !/^[a-zA-Z_][a-zA-Z0-9_-]{0,63}$/.test(name))).toEqual([]);
    expect(new Set(names).size).toBe(tools.length);
  });
  await fc.assert(property, { seed: 5, numRuns: 30 });
});

test.for([
  [{ id: "" }, "needs an id"],
  [{ url: "shop.example/mcp" }, "url must be an http(s) URL"],
  [{ url: "https://me:secret@shop.example/mcp" }, "put credentials in headers"],
  [{ overrides: { a: { name: "find orders" } } }, 'the name "find orders" must be'],
  [{ overrides: { a: { name: "find" }, b: { name: "find" } } }, 'two tools are named "find"'],
] as const)("the options %j are refused", ([options, message]) => {
  expect(() => mcpSource({ id: "shop", url: "https://shop.example/mcp", ...options })).toThrow(message);
});

test.each(["src/index.ts", "src/directory/index.ts"])("%s bundles nothing of MCP", async (entry) => {
  expect((await bundle(entry)).includes("@modelcontextprotocol")).toBe(false);
});

test("MCP bundles nothing of the directory", async () => {
  expect((await bundle("src/tools/mcp/index.ts")).includes("src/directory/")).toBe(false);
});

test("with oauth and no directory, open tools work, and a login says what it lacks", async () => {
  const { session } = await connect(shopServer(), { oauth: true });
  const { calls } = await outcome(session, calling(session, ["shop__reply", { with: says("Hi") }], "connect_shop"));
  expect(calls).toMatchObject([
    { status: "completed" },
    { status: "failed", error: expect.stringContaining("Logins need the directory") },
  ]);
});
