import { dynamicTool, jsonSchema, tool as sdkTool } from "ai";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import * as z from "zod";
import { tool } from "../../src/index.ts";
import type { Tools } from "../../src/tools/tool.ts";
import { manualHandler, manualTask, manualTool, start, until } from "../support/index.ts";

/** Has the model make one call, and gives the requests before and after it. */
async function called(tools: Tools, name: string, input: unknown = {}) {
  const { session, model } = start({ tools });
  const run = await session.send();
  const first = (await model.next()).call([name, input]);
  return { session, run, first, second: await model.next() };
}

describe("the factory", () => {
  test("runs once for each waking and each context, and is never stored", async () => {
    const seen: unknown[] = [];
    const { session, model } = start(async (env, { sessionId, context }) => {
      seen.push([env.BELAY_API_KEY.length > 0, sessionId, context]);
      return { instructions: "secret-instructions" };
    });
    const turn = async () => {
      const run = await session.send();
      (await model.next()).say("Hi");
      await session.result(run);
    };
    await session.getSession();
    expect(seen).toEqual([]);
    await turn();
    await turn();
    await session.setContext("acme");
    await turn();
    await session.hibernate();
    await turn();
    expect(seen).toEqual([undefined, "acme", "acme"].map((context) => [true, session.id, context]));
    expect(await session.stored()).not.toContain("secret");
  });

  test("that throws ends the run, and is tried again for the next", async () => {
    const { session, model } = start(() => {
      throw new Error("No such tenant");
    });
    const { stopReason, error } = await session.result(await session.send());
    expect([stopReason, error?.message]).toEqual(["error", expect.stringContaining("No such tenant")]);

    session.agent = {};
    const run = await session.send();
    (await model.next()).say("Mended");
    expect((await session.result(run)).text).toBe("Mended");
  });

  test("that takes over 30 seconds ends the run", async () => {
    const wait = globalThis.setTimeout;
    const hurried = (wake: () => void, ms?: number) => wait(wake, ms === 30_000 ? 1 : ms);
    const timers = vi.spyOn(globalThis, "setTimeout").mockImplementation(hurried as typeof wait);
    onTestFinished(() => timers.mockRestore());
    const { session } = start(() => new Promise(() => {}));
    const { stopReason, error } = await session.result(await session.send());
    expect([stopReason, error?.message]).toEqual(["error", expect.stringContaining("factory")]);
  });

  test("that hangs holds up neither reads nor stops", async () => {
    let released = false;
    const { session, model } = start(() => until(() => released && {}));
    const run = await session.send();
    expect((await session.getRun(run)).status).toBe("running");
    expect((await session.abort())[0]?.result?.stopReason).toBe("cancelled");
    released = true;
    await session.send("Next");
    expect((await model.next()).request.said).toBe("Next");
  });
});

describe("options", () => {
  test("modelSettings and a function's instructions reach the request", async () => {
    const modelSettings = { temperature: 0.2, providerOptions: { vendor: { effort: "low" } } };
    const { session, model } = start({ modelSettings, instructions: async ({ caller }) => `Help ${caller.id}.` });
    await session.send("Hi", { caller: { id: "ada" } });
    const { request } = await model.next();
    expect(request).toMatchObject(modelSettings);
    expect(request.prompt[0]).toMatchObject({ role: "system", content: "Help ada." });
  });

  test("maxRounds ends a run that keeps calling", async () => {
    const { session, model } = start({ maxRounds: 2, tools: { again: manualTool({ execute: () => "more" }) } });
    const run = await session.send();
    (await model.next()).call("again");
    (await model.next()).call("again");
    const { stopReason, text, rounds } = await session.result(run);
    expect([stopReason, text, rounds.length, model.requests.length]).toEqual(["max_rounds", "", 2, 2]);
  });
});

describe("a tool", () => {
  test("is told about its call", async () => {
    const work = manualTool();
    const { session, model } = start({ tools: { work } });
    await session.setContext({ tenant: "acme" });
    const run = await session.send();
    (await model.next()).call("work");
    const { call } = await work.execute.next();
    const { id } = await session.call(run, "work", "running");
    expect([call.callId, call.runId, call.sessionId, call.context]).toEqual([
      id,
      run.id,
      session.id,
      { tenant: "acme" },
    ]);
  });

  test("gets its input as the schema parses it", async () => {
    const inputSchema = z.object({ day: z.iso.date().transform((day) => new Date(day)), hour: z.number().default(9) });
    const book = tool({
      description: "Book",
      inputSchema,
      execute: ({ day, hour }) => `${day.getUTCFullYear()} ${hour}`,
    });
    const { first, second } = await called({ book }, "book", { day: "2027-01-02" });
    expect(first.request.tools).toMatchObject([
      { type: "function", name: "book", description: "Book", inputSchema: { properties: { day: { type: "string" } } } },
    ]);
    expect(second.answers).toEqual(["2027 9"]);
  });

  test.each([
    [{ n: 2 }, /^ok$/],
    [{ n: "two" }, /^Error: /],
  ])("with plain JSON Schema checks the input %j", async (input, answer) => {
    const count = tool({
      description: "Count",
      inputSchema: { type: "object", properties: { n: { type: "number" } }, required: ["n"] },
      execute: () => "ok",
    });
    expect((await called({ count }, "count", input)).second.answers[0]).toMatch(answer);
  });

  test("with any Standard Schema is checked by it", async () => {
    const json = () => ({ type: "object" });
    const standard = {
      version: 1,
      vendor: "test",
      validate: () => ({ issues: [{ message: "Never good enough" }] }),
      jsonSchema: { input: json, output: json },
    } as const;
    const picky = tool({ description: "Picky", inputSchema: { "~standard": standard }, execute: () => "ran" });
    expect((await called({ picky }, "picky")).second.answers[0]).toContain("Never good enough");
  });

  test("that returns nothing has completed", async () => {
    const { session, run } = await called({ noop: manualTool({ execute: () => {} }) }, "noop");
    expect((await session.getRun(run)).calls[0]?.status).toBe("completed");
  });
});

describe("an AI SDK tool, unchanged,", () => {
  test("gets its call's id and the messages so far", async () => {
    const weather = sdkTool({
      description: "Weather",
      inputSchema: z.object({ city: z.string() }),
      execute: ({ city }, { toolCallId, messages }) => ({ city, toolCallId, roles: messages.map(({ role }) => role) }),
    });
    const { session, run } = await called({ weather }, "weather", { city: "Lyon" });
    const [call] = (await session.getRun(run)).calls;
    expect(call?.output).toEqual({ city: "Lyon", toolCallId: call?.id, roles: ["user"] });
  });

  test("is stopped through its abortSignal", async () => {
    const wait = sdkTool({
      inputSchema: jsonSchema({ type: "object" }),
      execute: (_, { abortSignal }) => scheduler.wait(60_000, { signal: abortSignal }),
    });
    const { session, model } = start({ tools: { wait } });
    const run = await session.send();
    (await model.next()).call("wait");
    await session.call(run, "wait", "running");
    await session.abort();
    await session.call(run, "wait", "settled stopped");
  });

  test("may be a generator, with a description and a model output that are functions", async () => {
    const brew = sdkTool({
      description: () => "Brew tea",
      inputSchema: z.object({}),
      async *execute() {
        yield "boiling";
        yield "ready";
      },
      toModelOutput: async ({ output }) => ({ type: "text", value: `Tea is ${output}` }),
    });
    const { session, run, first, second } = await called({ brew }, "brew");
    expect(first.request.tools).toMatchObject([{ description: "Brew tea" }]);
    expect(second.answers).toEqual(["Tea is ready"]);
    expect((await session.getRun(run)).calls[0]?.output).toBe("ready");
  });

  test("converts its output with the input as its schema parsed it", async () => {
    const search = sdkTool({
      inputSchema: z.object({ tags: z.array(z.string()).default(["all"]) }),
      execute: () => "raw",
      toModelOutput: ({ input }) => ({ type: "text", value: input.tags.join() }),
    });
    expect((await called({ search }, "search")).second.answers).toEqual(["all"]);
  });

  test("may be dynamic", async () => {
    const any = dynamicTool({ inputSchema: z.object({}), execute: () => "ran" });
    expect((await called({ any }, "any")).second.answers).toEqual(["ran"]);
  });
});

test("a description that is a function is asked for each request", async () => {
  let asked = 0;
  const clock = sdkTool({
    description: () => `Asked ${++asked} times`,
    inputSchema: z.object({}),
    execute: () => "noon",
  });
  const { session, model } = start({ tools: { clock } });
  await session.send();
  (await model.next()).call("clock");
  expect((await model.next()).request.tools).toMatchObject([{ description: "Asked 2 times" }]);
});

test("a tool that cannot be offered is named if it is the agent's own, and left out if it is a source's", async () => {
  const tools = { fine: manualTool(), dated: manualTool({ inputSchema: z.object({ day: z.date() }) }) };
  const own = start({ tools });
  expect((await own.session.result(await own.session.send())).error?.message).toMatch(/^The tool "dated": Date/);

  const { session, model } = start({ toolSources: [{ id: "catalog", tools: () => tools }] });
  await session.send();
  expect((await model.next()).tools).toEqual(["fine"]);
});

describe("a tool source", () => {
  test("keeps its cache across a restart, and loses it when the context changes", async () => {
    const found: unknown[] = [];
    const { session, model } = start({
      toolSources: [
        {
          id: "tenant",
          tools: ({ cache, context = null }) => {
            found.push(cache.get());
            cache.set(context);
            return {};
          },
        },
      ],
    });
    const turn = async () => {
      const run = await session.send();
      (await model.next()).say("Hi");
      await session.result(run);
    };
    await session.setContext("acme");
    await turn();
    await session.restart();
    await turn();
    await session.setContext("globex");
    await turn();
    expect(found).toEqual([undefined, "acme", undefined]);
  });

  test("is asked before each request, and loses a clash to the agent's own tool", async () => {
    const says = (output: string) => manualTool({ execute: () => output });
    let tools: Tools = { shared: says("source") };
    const { session, model } = start({
      tools: { shared: says("own") },
      toolSources: [{ id: "catalog", tools: () => tools }],
    });
    await session.send();
    const first = await model.next();
    tools = { ...tools, added: says("added") };
    first.call("shared");
    const second = (await model.next()).call("added");
    expect([first.tools, second.tools.toSorted()]).toEqual([["shared"], ["added", "shared"]]);
    expect((await model.next()).answers).toEqual(["own", "added"]);
  });

  test("gets back its own task's poll and cancel, though another source now has that name", async () => {
    const [mine, rival] = [manualTask(), manualTask()];
    const source = { id: "mine", tools: () => ({ job: mine }) };
    const { session, model } = start({ toolSources: [source] });
    const run = await session.send();
    (await model.next()).call("job");
    (await mine.start.next()).resolve({ status: "pending", handle: "h", retryInMs: 60_000 });
    await session.call(run, "job", "waiting");

    session.agent = { toolSources: [{ id: "rival", tools: () => ({ job: rival }) }, source] };
    await session.restart();
    await session.passTime(60_000);
    expect((await mine.poll.next()).input).toBe("h");
    await session.abort();
    expect((await mine.cancel.next()).input).toBe("h");
    expect([...rival.poll.calls, ...rival.cancel.calls]).toEqual([]);
  });

  test("that is slow is signalled by a stop, which does not wait for it", async () => {
    const tools = manualHandler();
    const { session, model } = start({ toolSources: [{ id: "slow", tools }] });
    await session.send();
    const asked = await tools.next();
    expect((await session.abort())[0]?.result?.stopReason).toBe("cancelled");
    expect(asked.isSignalled).toBe(true);
    expect(model.requests).toEqual([]);
  });
});
