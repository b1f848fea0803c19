import { createAnthropic } from "@ai-sdk/anthropic";
import { createGoogle } from "@ai-sdk/google";
import { createOpenAI } from "@ai-sdk/openai";
import { dynamicTool, tool as sdkTool } from "ai";
import { createWorker, defineAgent, openRouterUsage, subAgent } from "belay-agents";
import { live } from "belay-agents/live";
import { mcpSource } from "belay-agents/mcp";
import { scriptedModel, stopAtEachStep } from "belay-agents/testing";
import { describe, expect, test, vi } from "vitest";
import * as z from "zod";
import { resolve } from "../../src/agent/resolve.ts";
import { checkTool } from "../../src/tools/check.ts";
import { start } from "../support/index.ts";

const fn = () => {};
const model = scriptedModel(["Hello."]);
const inputSchema = z.object({});
const openai = createOpenAI({ apiKey: "key" });
const anthropic = createAnthropic({ apiKey: "key" });

/** Each takes options that the types would refuse, as JavaScript or a spread lets through. */
const declare = {
  agent: (options: object) => resolve({ model, ...options }),
  tool: (options: object) => checkTool({ description: "A tool", inputSchema, ...options }),
  subAgent: (options: object) => subAgent({ description: "A helper", ...options }),
  defineAgent: (options: object) => defineAgent(() => ({ model }), options),
  createWorker: (options: object) => createWorker(options),
  live: (options: object) => live(openai.experimental_realtime("realtime"), options),
  mcpSource: (options: object) => mcpSource({ id: "shop", url: "http://127.0.0.1/mcp", ...options }),
  openRouterUsage: (options: object) => openRouterUsage({ apiKey: "key", ...options }),
};
type Place = keyof typeof declare;

test.each<[Place, object, key: string, meant: string]>([
  ["tool", { needApproval: true }, "needApproval", "needsApproval"],
  ["tool", { needAproval: true }, "needAproval", "needsApproval"],
  ["tool", { needsAproval: "yes" }, "needsAproval", "needsApproval"],
  ["tool", { needs_approval: true }, "needs_approval", "needsApproval"],
  ["tool", { NeedsApproval: true }, "NeedsApproval", "needsApproval"],
  ["tool", { requireApproval: fn }, "requireApproval", "needsApproval"],
  ["tool", { needsApproval: false, needsApprovals: true }, "needsApprovals", "needsApproval"],
  ["tool", { privat: true }, "privat", "private"],
  ["tool", { exectue: fn }, "exectue", "execute"],
  ["tool", { cancle: fn }, "cancle", "cancel"],
  ["tool", { timeout: 5000 }, "timeout", "timeoutMs"],
  ["tool", { pollIntervalSeconds: 5 }, "pollIntervalSeconds", "pollIntervalMs"],
  ["tool", anthropic.tools.bash_20250124({ needApproval: true } as object), "needApproval", "needsApproval"],
  ["agent", { gates: [fn] }, "gates", "gate"],
  ["agent", { gaet: fn }, "gaet", "gate"],
  ["agent", { tool: {} }, "tool", "tools"],
  ["agent", { max_rounds: 3 }, "max_rounds", "maxRounds"],
  ["agent", { summarise: true }, "summarise", "summarize"],
  ["agent", { timeouts: { idle: 5 } }, "timeouts.idle", "idleMs"],
  ["agent", { retention: { idleMS: 5 } }, "retention.idleMS", "idleMs"],
  ["agent", { modelSettings: { max_output_tokens: 5 } }, "modelSettings.max_output_tokens", "maxOutputTokens"],
  ["subAgent", { needApproval: true }, "needApproval", "needsApproval"],
  ["subAgent", { gates: fn }, "gates", "gate"],
  ["subAgent", { timeout: 5 }, "timeout", "timeoutMs"],
  ["subAgent", { timeout: { idleMs: 5 } }, "timeout", "timeouts"],
  ["defineAgent", { limit: {} }, "limit", "limits"],
  ["defineAgent", { limits: { queueRuns: 1 } }, "limits.queueRuns", "queuedRuns"],
  ["createWorker", { origin: "https://shop.example" }, "origin", "origins"],
  ["createWorker", { authorise: fn }, "authorise", "authorize"],
  ["live", { silence: 5 }, "silence", "silenceMs"],
  ["mcpSource", { includes: ["read"] }, "includes", "include"],
  ["mcpSource", { defaults: { privat: true } }, "defaults.privat", "private"],
  ["mcpSource", { overrides: { pay: { needApproval: true } } }, "overrides.pay.needApproval", "needsApproval"],
  ["openRouterUsage", { baseUrl: "http://127.0.0.1" }, "baseUrl", "baseURL"],
])("%s refuses a misspelt option (%#)", (place, options, key, meant) => {
  expect(() => declare[place](options)).toThrow(`${key}: There is no such option. Did you mean "${meant}"?`);
});

test.each<[Place, object, name: string]>([
  ["tool", { pollIntervalMs: NaN }, "pollIntervalMs"],
  ["tool", { pollIntervalMs: -1 }, "pollIntervalMs"],
  ["tool", { timeoutMs: NaN }, "timeoutMs"],
  ["tool", { timeoutMs: "5000" }, "timeoutMs"],
  ["tool", { needsApproval: "yes" }, "needsApproval"],
  ["tool", { approver: "users" }, "approver"],
  ["tool", { idempotent: "false" }, "idempotent"],
  ["tool", { execute: "run" }, "execute"],
  ["tool", { inputSchema: undefined, parameters: inputSchema }, "inputSchema"],
  ["agent", { model: undefined }, "model"],
  ["agent", { model: "a-name" }, "model"],
  ["agent", { model: { ...model, modelId: 1n } }, "model"],
  ["agent", { summarize: { ...model, provider: {} } }, "summarize"],
  ["agent", { describeImages: true }, "describeImages"],
  ["agent", { gate: { verdict: "deny" } }, "gate"],
  ["agent", { instructions: ["Be brief."] }, "instructions"],
  ["agent", { tools: Promise.resolve({}) }, "tools"],
  ["agent", { toolSources: [{ id: "shop" }] }, "toolSources"],
  ["agent", { timeouts: 5000 }, "timeouts"],
  ["agent", { timeouts: { stepMs: NaN } }, "timeouts.stepMs"],
  ["agent", { retention: {} }, "retention.idleMs"],
  ["agent", { live: { voice: "marin" } }, "live"],
  ["agent", { prices: { big: { input: Infinity, output: 1 } } }, "prices.big.input"],
  ["agent", { prices: { big: { input: 1, output: 1n } } }, "prices.big.output"],
  ["subAgent", { approver: "users" }, "approver"],
  ["defineAgent", { limits: { queuedRuns: NaN } }, "limits.queuedRuns"],
  ["createWorker", { origins: "https://shop.example" }, "origins"],
  ["live", { awayMs: 0 }, "awayMs"],
  ["mcpSource", { defaults: { needsApproval: null } }, "defaults.needsApproval"],
])("%s refuses a value of the wrong type (%#)", (place, options, name) => {
  expect(() => declare[place](options)).toThrow(`${name}: Expected`);
});

test.each(Object.entries({ verify: fn, undo: fn, userMayUndo: true }))(
  "subAgent refuses a tool's %s, which would have no effect",
  (name, value) => {
    expect(() => declare.subAgent({ [name]: value })).toThrow(`subAgent: ${name}: A sub-agent has no such option.`);
  },
);

describe("what is no mistake is accepted", () => {
  test.each<[Place, object]>([
    ["tool", { name: "pay", tags: [], pool: {}, state: fn, status: "beta", approved: true, executor: fn, _cancel: fn }],
    ["tool", { pollIntervalMs: 0, timeoutMs: Infinity, needsApproval: null, execute: undefined }],
    ["agent", { name: "Ada", mode: "fast", date: fn, rate: 5, line: 1, widget: {}, instructors: [], constructor: 1 }],
    ["agent", { gate: null, onEvent: false, live: "", maxRounds: Infinity, budget: { run: { cost: Infinity } } }],
    ["subAgent", { name: "Ada", undo: undefined, idempotent: true, finishOnStop: true }],
    ["defineAgent", { limits: { queuedRuns: 0, subAgentDepth: 0, readers: undefined } }],
  ])("%s with the app's own keys, or with options that are off (%#)", (place, options) => {
    expect(() => declare[place](options)).not.toThrow();
  });

  test("every field of an AI SDK tool", () => {
    const fields = {
      description: () => "A tool",
      title: "Tool",
      inputSchema,
      outputSchema: z.void(),
      contextSchema: z.object({}),
      inputExamples: [{ input: {} }],
      strict: true,
      deferLoading: true,
      metadata: {},
      providerOptions: {},
      needsApproval: () => true,
      onInputStart: fn,
      onInputDelta: fn,
      onInputAvailable: fn,
      execute: fn,
    };
    expect(() => declare.tool(sdkTool(fields))).not.toThrow();
    expect(() => declare.tool(dynamicTool({ inputSchema, execute: fn }))).not.toThrow();
  });

  test.each(Object.entries({ openai, anthropic, google: createGoogle({ apiKey: "key" }) }))(
    "every tool of %s",
    (_, provider) => {
      const factories = Object.values(provider.tools).filter((each) => typeof each === "function");
      expect(factories.length).toBeGreaterThan(3);
      for (const make of factories as ((args: object) => object)[]) {
        expect(() => declare.tool(make({ requireApproval: "never" }))).not.toThrow();
      }
    },
  );
});

describe("in a session", () => {
  const misspelt = () => ({ description: "Pay", inputSchema, needApproval: true, execute: vi.fn(fn) });

  test.each([
    ["an agent's option", { gates: fn }, 'gates: There is no such option. Did you mean "gate"?'],
    ["a plain tool", { tools: { pay: misspelt() } }, 'The tool "pay": needApproval: There is no such option.'],
    ["an AI SDK tool", { tools: { pay: sdkTool(misspelt()) } }, 'The tool "pay": needApproval'],
  ])("a mistake in %s ends the run with an error that names it", async (_, options, message) => {
    const { session } = start(options as object);
    const result = await session.result(await session.send("Pay"));
    expect(result).toMatchObject({ stopReason: "error", rounds: [] });
    expect(result.error?.message).toContain(message);
  });

  test("a source's tool with a mistake never runs, and its other tools do", async () => {
    const pay = misspelt();
    const tools = { pay, ping: { inputSchema, execute: () => "pong" } };
    const { session } = start({
      model: scriptedModel([[{ call: "pay" }, { call: "ping" }], "Done."]),
      toolSources: [{ id: "shop", tools: () => tools }],
    });
    const { rounds } = await session.result(await session.send("Pay"));
    expect(rounds[0]?.calls.map(({ status }) => status)).toEqual(["failed", "completed"]);
    expect(pay.execute).not.toHaveBeenCalled();
  });
});

test("a scenario with a misspelt check does not pass", async () => {
  const scenario = { agent: { model }, input: "Hi", checks: fn };
  await expect(stopAtEachStep(() => scenario)).rejects.toThrow('Did you mean "check"?');
});
