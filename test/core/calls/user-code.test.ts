// Whatever a tool or a hook returns or changes, the session stays readable and its history true.
import { describe, expect, test, vi } from "vitest";
import * as z from "zod";
import { task, tool } from "../../../src/index.ts";
import { manualHandler, manualTool, start } from "../../support/index.ts";

const shape = { description: "A tool", inputSchema: {} };
const never = () => new Promise<never>(() => {});
const cycle = () => {
  const value: Record<string, unknown> = {};
  return Object.assign(value, { value });
};

describe("a malformed toModelOutput", () => {
  const RESULTS: Record<string, () => unknown> = {
    "an object as text": () => ({ type: "text", value: { degrees: 21 } }),
    "a bare string": () => "21 degrees",
    "an array": () => [{ type: "text", text: "21" }],
    "an unknown type": () => ({ type: "markdown", value: "21" }),
    "JSON with no value": () => ({ type: "json" }),
    "JSON with a cycle": () => ({ type: "json", value: cycle() }),
    "content that is no array": () => ({ type: "content", value: "21" }),
    "content with a null": () => ({ type: "content", value: [null] }),
    "content with a number as text": () => ({ type: "content", value: [{ type: "text", text: 21 }] }),
    "content of bare strings": () => ({ type: "content", value: ["21"] }),
    "content with a misspelt part": () => ({ type: "content", value: [{ type: "txt", text: "21" }] }),
    "a file with no data": () => ({ type: "content", value: [{ type: "file", mediaType: "image/png" }] }),
    "a reason that is no text": () => ({ type: "execution-denied", reason: {} }),
    "null as provider options": () => ({ type: "text", value: "21", providerOptions: null }),
  };

  test.each(Object.keys(RESULTS))("%s: the model reads the raw output, and a sibling call goes on", async (name) => {
    const toModelOutput = RESULTS[name] as () => never;
    const tools = { weather: tool({ ...shape, execute: () => ({ degrees: 21 }), toModelOutput }), other: manualTool() };
    const { session, model } = start({ tools, instructions: () => Promise.resolve("Be brief.") });
    const run = await session.send();
    (await model.next()).call("weather", "other");
    await session.call(run, "weather", "completed");
    (await tools.other.execute.next()).resolve("fine");
    expect((await model.next()).say("Mild.").answers).toEqual(['{"degrees":21}', "fine"]);
    expect((await session.result(run)).stopReason).toBe("completed");
  });
});

test.for(["error-text", "error-json"] as const)(
  "a toModelOutput's %s is still an error once truncated",
  async (type) => {
    const book = tool({
      ...shape,
      execute: () => "no",
      toModelOutput: () => ({ type, value: "Refused. ".repeat(500) }),
    });
    const { session, model } = start({ tools: { book } }, { limits: { shownChars: 1000 } });
    await session.send();
    (await model.next()).call("book");
    const output = { type: "error-text", value: expect.stringContaining("truncated") };
    expect((await model.next()).prompt.at(-1)).toMatchObject({ content: [{ output }] });
  },
);

describe("an output that JSON cannot hold", () => {
  class Account {
    readonly #owner = "secret";
    get owner() {
      return this.#owner;
    }
  }
  const OUTPUTS: [string, string, () => unknown][] = [
    ["a Response", "Response", () => new Response("secret")],
    ["a Map", "Map", () => new Map([["a", "secret"]])],
    ["a Set", "Set", () => new Set(["secret"])],
    ["an Error", "Error", () => new TypeError("secret")],
    ["an Error with fields", "Error", () => Object.assign(new Error("secret"), { code: 5 })],
    ["a Blob", "Blob", () => new Blob(["secret"])],
    ["Headers", "Headers", () => new Headers({ a: "secret" })],
    ["an ArrayBuffer", "ArrayBuffer", () => new ArrayBuffer(4)],
    ["an object with only getters", "class instance", () => new Account()],
    ["a function", "function", () => () => "secret"],
    ["a promise that was not awaited", "Promise", () => ({ body: Promise.resolve("secret") })],
    ["a nested Map", "Map", () => ({ rows: [new Map([["a", "secret"]])] })],
  ];

  test.each(OUTPUTS)("%s completes, is logged, and the model is told", async (_name, kind, make) => {
    const warn = vi.spyOn(console, "warn").mockImplementation(() => {});
    const job = task({ ...shape, start: () => ({ status: "done", output: make() }) });
    const { session, model } = start({ tools: { get: tool({ ...shape, execute: make }), job } });
    const run = await session.send();
    (await model.next()).call("get", "job");
    const { answers } = await model.next();
    const lines = warn.mock.calls.map(([line]) => String(line)).filter((line) => line.includes(session.id));
    warn.mockRestore();

    const notice = expect.stringMatching(`not JSON.*${kind}`);
    expect(answers).toEqual([notice, notice]);
    expect((await session.getRun(run)).calls.map(({ status }) => status)).toEqual(["completed", "completed"]);
    const line = { belay: "call.not_json", kind };
    expect(lines.map((each) => JSON.parse(each))).toMatchObject([line, line]);
    expect(lines.join()).not.toContain("secret");
  });

  test.each([
    [{}, "{}"],
    [undefined, "null"],
    [
      { at: new Date(0), url: new URL("https://example.com/") },
      '{"at":"1970-01-01T00:00:00.000Z","url":"https://example.com/"}',
    ],
    [Object.create(null), "{}"],
  ])("%j is JSON enough", async (output, answer) => {
    const { session, model } = start({ tools: { get: tool({ ...shape, execute: () => output }) } });
    await session.send();
    (await model.next()).call("get");
    expect((await model.next()).answers).toEqual([answer]);
  });
});

describe("a schema that hangs", () => {
  const inputSchema = z.object({ hangs: z.boolean() }).refine(({ hangs }) => (hangs ? never() : Promise.resolve(true)));
  const timeouts = { stepMs: 50 };

  test("fails its call, which never starts", async () => {
    const pay = manualTool({ inputSchema });
    const { session, model } = start({ tools: { pay }, timeouts });
    await session.send();
    (await model.next()).call(["pay", { hangs: true }]);
    expect((await model.next()).answers).toEqual(["Error: Checking the input took more than 50 ms."]);
    expect(pay.execute.calls).toEqual([]);
  });

  test("refuses an approver's edit, and leaves the call to be decided", async () => {
    const { session, model } = start({ tools: { pay: manualTool({ inputSchema, needsApproval: true }) }, timeouts });
    const run = await session.send();
    (await model.next()).call(["pay", { hangs: false }]);
    const call = await session.call(run, "pay", "awaiting_approval");
    await expect(session.decide(call, { decision: true, input: { hangs: true } })).rejects.toMatchObject({
      status: 503,
    });
    expect((await session.decide(call, { decision: false })).status).toBe("denied");
  });
});

describe("a handler's messages", () => {
  const messagesOf = (call: object) => JSON.stringify((call as { messages: unknown }).messages);

  test.each(["the same", "another"])("never hold what is sent after an erasure, under %s run id", async (which) => {
    const work = manualTool();
    const { session, model } = start({ tools: { work } });
    await session.send("Ann's words", { runId: "the same" });
    (await model.next()).call("work");
    const handler = await work.execute.next();
    await session.destroy();
    await session.send("Bob's words", { runId: which });
    await model.next();
    expect(await handler.run(messagesOf)).toBe("[]");
  });

  test("end before its own reply, even after later turns", async () => {
    const work = manualTool();
    const { session, model } = start({ tools: { work } });
    await session.send("First words");
    (await model.next()).call("work");
    const handler = await work.execute.next();
    await session.send("Later words", { ifBusy: "interrupt" });
    await model.next();
    expect(JSON.parse(await handler.run(messagesOf))).toEqual([
      { role: "user", content: [{ type: "text", text: "First words" }] },
    ]);
  });
});

test("code that changes all that it is given changes no prompt, run or event", async () => {
  const spoil = (value: unknown): void => {
    if (typeof value !== "object" || !value || value instanceof AbortSignal) return;
    for (const [key, inner] of Object.entries(value)) {
      if (typeof inner === "string") Reflect.set(value, key, "SPOILT");
      else spoil(inner);
    }
  };
  const spoiling =
    <const Result>(result: Result) =>
    (...args: unknown[]) => {
      spoil(args);
      return result;
    };
  const kept = { note: "x".repeat(200) };
  const work = tool({
    ...shape,
    needsApproval: spoiling(false),
    execute: (...args) => spoiling({ ...kept })(...args),
    toModelOutput: spoiling({ type: "text", value: "converted" }),
  });
  const { session, model } = start({
    tools: { work, fail: tool({ ...shape, execute: () => Promise.reject(new Error("Broken")) }) },
    instructions: spoiling("Be brief."),
    gate: spoiling({ verdict: "allow" }),
    retryCall: spoiling(false),
    onEvent: spoiling(undefined),
  });
  await session.setContext(kept);
  for (const _ of [1, 2]) {
    const run = await session.send([{ type: "text", text: kept.note }], { caller: { id: "ann", claims: kept } });
    (await model.next()).call(["work", kept], ["fail", kept]);
    expect((await model.next()).say("Done.").json).not.toContain("SPOILT");
    await session.result(run);
  }
  const reader = await session.events();
  await reader.until(() => reader.all("run.ended").length === 2);
  expect(JSON.stringify([reader.frames, await session.listRuns(), await session.stored()])).not.toContain("SPOILT");
});

describe("when the context changes before a call starts, the new gate decides", () => {
  /** The gate lets only the tenant "old" through, and `hold` stands in whichever hook the test names. */
  async function startAs(heldIn: "gate" | "needsApproval" | "schema" | "approval" | "retryCall") {
    const hold = manualHandler(heldIn);
    const ran: unknown[] = [];
    const { session, model } = start((_env, { context }) => {
      const wait = async (where: string) => {
        if (where === heldIn && context === "old") await hold({});
      };
      const pay = tool({
        description: "Pays",
        inputSchema: z.object({}).refine(() => wait("schema").then(() => true)),
        needsApproval: () => wait("needsApproval").then(() => heldIn === "approval"),
        execute: (_input, call) => Promise.reject(new Error(`Try ${ran.push([context, call.context])} failed.`)),
      });
      return {
        tools: { pay },
        gate: () => wait("gate").then(() => ({ verdict: context === "old" ? "allow" : "deny" })),
        retryCall: () => wait("retryCall").then(() => heldIn === "retryCall"),
      };
    });
    await session.setContext("old");
    const run = await session.send();
    (await model.next()).call("pay");
    return { session, model, run, hold, ran };
  }

  test.each(["gate", "needsApproval", "schema"] as const)("during its %s", async (heldIn) => {
    const { session, run, hold, ran } = await startAs(heldIn);
    const held = await hold.next();
    await session.setContext("new");
    held.resolve();
    await session.call(run, "pay", "denied");
    expect(ran).toEqual([]);
  });

  test("while it awaits approval, across a restart", async () => {
    const { session, run, ran } = await startAs("approval");
    const call = await session.call(run, "pay", "awaiting_approval");
    await session.setContext("new");
    await session.restart();
    await session.decide(call, { decision: true });
    await session.call(run, "pay", "denied");
    expect(ran).toEqual([]);
  });

  test("before it is retried", async () => {
    const { session, model, hold, ran } = await startAs("retryCall");
    const held = await hold.next();
    await session.setContext("new");
    held.resolve();
    expect((await model.next()).answers).toEqual(["Error: Try 1 failed."]);
    expect(ran).toEqual([["old", "old"]]);
  });
});
