import { createAnthropic } from "@ai-sdk/anthropic";
import { createOpenRouter } from "@openrouter/ai-sdk-provider";
import { describe, expect, test } from "vitest";
import type { AgentOptions } from "../../src/agent/options.ts";
import { manualTool, until } from "../support/index.ts";
import { anthropic } from "./dialects/anthropic.ts";
import { openrouter } from "./dialects/chat.ts";
import { ASK, startOn } from "./setup.ts";
import { BASE_URL, type Dialect, signed } from "./wire.ts";

let thoughts = 0;
/** OpenRouter's package drops a thought that repeats an earlier one. */
const think = () => ({ think: `Thought ${++thoughts}` });
const settings = { baseURL: BASE_URL, apiKey: "key" };
const signaturesIn = (json: string) => [...json.matchAll(/signature-of-reply(\d+)/g)].map(([, reply]) => Number(reply));

/** A request's content, less its cache marks. OpenRouter's package writes marked text as a list. */
function contentOf(value: unknown) {
  return JSON.stringify(value, (key, inner) => {
    if (key === "cache_control") return undefined;
    return key === "content" && typeof inner === "string" ? [{ type: "text", text: inner }] : inner;
  });
}

/** Like current Claude models, it takes a signature only after exactly what came before it, other thinking included. */
function binding(dialect: Dialect, model: Dialect["model"]): Dialect {
  const prefixes = new Map<string, string>();
  return {
    ...dialect,
    model,
    fault(body: { tools: unknown; system: unknown; messages: unknown[] }, issued) {
      const { tools, system, messages } = body;
      const prefix = (length: number) => contentOf([tools, system, messages.slice(0, length)]);
      for (const [index, message] of messages.entries()) {
        const replies = signaturesIn(JSON.stringify(message));
        if (replies.some((reply) => prefixes.get(signed(`reply${reply}`)) !== prefix(index))) {
          return "The block is bound to a different conversation.";
        }
      }
      prefixes.set(signed(`reply${prefixes.size + 1}`), prefix(messages.length));
      return dialect.fault(body as never, issued);
    },
  };
}

const direct = () => binding(anthropic, (fetch) => createAnthropic({ ...settings, fetch })("claude-sonnet-5-5"));
const routed = () =>
  binding(openrouter, (fetch) => createOpenRouter({ ...settings, fetch }).chat("anthropic/claude-sonnet-5.5"));
const betweenTools = { providerOptions: { anthropic: { thinking: { type: "between_tools" } } } };

describe.each<[string, () => Dialect, Partial<AgentOptions>]>([
  ["Anthropic", direct, {}],
  ["Anthropic with between_tools", direct, { modelSettings: betweenTools }],
  ["OpenRouter", routed, {}],
])("bound thinking on %s", (_, dialect, options) => {
  test("all goes back while nothing changes, also after a restart", async () => {
    const { session, wire, turn, goOn } = startOn(dialect(), options);
    wire.say(think(), ASK).say(think(), { text: "Cold" });
    await turn();
    await session.restart();
    expect(signaturesIn(await goOn())).toEqual([1, 2]);
  });

  test("is left out after a stopped call that settles, and kept before it", async () => {
    const [pay, look] = [manualTool({ finishOnStop: true }), manualTool()];
    const { session, wire } = startOn(dialect(), { ...options, tools: { pay, look } });
    wire.say(think(), { call: "pay", args: "{}" }).say(think(), { call: "look", args: "{}" });
    wire.say(think(), ASK).say({ text: "Paid" });
    const stopped = await session.send();
    const paying = await pay.execute.next();
    await session.abort();
    const next = await session.send();
    const looking = await look.execute.next();
    paying.resolve("receipt");
    await session.call(stopped, "pay", "settled completed");
    looking.resolve("found");

    expect((await session.result(next)).text).toBe("Paid");
    expect(wire.last).toContain("receipt");
    expect(signaturesIn(wire.last)).toEqual([1, 3]);
  });

  test("follows instructions that change, and change back", async () => {
    const versions = ["A", "B", "B", "A"];
    const { wire, turn } = startOn(dialect(), { ...options, instructions: () => versions.shift()! });
    wire.say(think(), ASK).say(think(), ASK).say(think(), ASK).say({ text: "Cold" });
    expect((await turn()).text).toBe("Cold");
    expect(wire.requests.map(({ json }) => signaturesIn(json))).toEqual([[], [], [2], [1]]);
  });

  test("is left out when the tools change", async () => {
    const { session, wire, agent, turn, goOn } = startOn(dialect(), options);
    wire.say(think(), { text: "Hello" });
    await turn();
    session.agent = { ...agent, tools: { ...agent.tools, added: manualTool() } };
    await session.restart();
    expect(signaturesIn(await goOn())).toEqual([]);
  });

  test("does not fail a run in which the window moves", async () => {
    const { session, wire } = startOn(dialect(), { ...options, contextWindow: 1500 });
    for (let round = 0; round < 6; round++) wire.say(think(), { text: "Long. ".repeat(250) }, ASK);
    wire.say({ text: "Cold" });
    const run = await session.send();
    await until(() => wire.faults.length || wire.requests.length === 7, "every request");
    expect((await session.result(run)).text).toBe("Cold");
    expect(wire.last.split("Long. ").length).toBeLessThan(6 * 250);
  });
});

describe("blank text between signed blocks", () => {
  test.each([
    ["an older model", () => anthropic, "\n\n", ["thinking", "text", "thinking", "tool_use"]],
    ["an older model", () => anthropic, "", ["thinking", "text", "thinking", "tool_use"]],
    ["a current model", direct, "\n\n", ["thinking", "text", "thinking", "tool_use"]],
    ["a current model", direct, "", ["tool_use"]],
  ])("%s never gets them back in other places (%#)", async (_, dialect, text, expected) => {
    const { wire, turn } = startOn(dialect());
    wire.say(think(), { text }, think(), ASK).say({ text: "Cold" });
    await turn();
    expect(JSON.parse(wire.last).messages[1].content.map(({ type }: { type: string }) => type)).toEqual(expected);
  });
});

test("an older Claude model gets all its thinking back, whatever has changed", async () => {
  const versions = ["A", "B"];
  const { wire, turn } = startOn(anthropic, { instructions: () => versions.shift()! });
  wire.say(think(), ASK).say({ text: "Cold" });
  await turn();
  expect(signaturesIn(wire.last)).toEqual([1]);
});
