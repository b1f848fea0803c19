import { describe, expect, test } from "vitest";
import type { RunInput } from "../../src/protocol/shapes/input.ts";
import { manualTool, mockModel, start } from "../support/index.ts";
import { anthropic } from "./dialects/anthropic.ts";
import { openaiChat, openrouter } from "./dialects/chat.ts";
import { ASK, startOn } from "./setup.ts";
import type { Wire } from "./wire.ts";

type Block = { cache_control?: { ttl?: string } };

const words = (count: number) => "lorem ".repeat(count);
const instructions = words(800);
const marked = (text: string, ttl?: string): RunInput => [
  { type: "text", text, providerOptions: { anthropic: { cacheControl: { type: "ephemeral", ...(ttl && { ttl }) } } } },
];

/** A request as Anthropic's cache sees it: the tools, the instructions, and then each message's blocks. */
function blocksOf(json: string): Block[] {
  const { tools = [], system = [], messages } = JSON.parse(json);
  const blocks = messages.flatMap(({ content, ...message }: { content: string | object[] | null }) => {
    if ("tool_call_id" in message || !content) return { ...message, content };
    return typeof content === "string" ? { type: "text", text: content } : content;
  });
  return [...tools, ...system, ...blocks];
}

const marksIn = (json: string) => blocksOf(json).flatMap((block) => block.cache_control ?? []);

/** The share of all input that is read from the cache. A mark stores its prefix, and finds one within 20 blocks. */
function cachedShare({ requests }: Wire) {
  const stored = new Set<string>();
  let [read, input] = [0, 0];
  for (const { json } of requests) {
    const blocks = blocksOf(json);
    let prefix = "";
    const prefixes = blocks.map((block) => (prefix += JSON.stringify({ ...block, cache_control: undefined })));
    const marks = blocks.flatMap((block, index) => (block.cache_control ? index : []));
    expect(marks.length).toBeLessThanOrEqual(4);
    const inReach = marks.flatMap((mark) => prefixes.slice(Math.max(mark - 19, 0), mark + 1));
    read += Math.max(0, ...inReach.map((each) => (stored.has(each) ? each.length : 0)));
    input += prefix.length;
    for (const mark of marks) stored.add(prefixes[mark]!);
  }
  return read / input;
}

describe.each([anthropic, openrouter])("$name's cache", (dialect) => {
  test.each([
    ["with no settings", (text: string) => text],
    ["when the user marks every input", marked],
  ])("serves nine tenths of a 12-turn conversation %s", async (_, inputOf) => {
    const weather = manualTool({ execute: () => words(250) });
    const { wire, turn } = startOn(dialect, { instructions, tools: { weather } });
    for (let count = 0; count < 12; count++) {
      wire.say({ text: "Looking." }, ASK).say({ text: words(40) });
      await turn(inputOf(words(40)));
    }
    expect(cachedShare(wire)).toBeGreaterThan(0.9);
  });

  test("still finds the last prompt after a round of more than 20 blocks", async () => {
    const { wire, turn } = startOn(dialect);
    wire.say(...Array(25).fill(ASK)).say({ text: "Cold" });
    await turn(words(8000));
    expect(cachedShare(wire)).toBeGreaterThan(0.45);
  });

  test("gets only the user's own marks with promptCaching: false", async () => {
    const { wire, turn } = startOn(dialect, { promptCaching: false });
    wire.say(ASK).say({ text: "Cold" });
    await turn(marked("Hello"));
    expect(marksIn(wire.last)).toHaveLength(1);
  });

  test("never gets a short-lived mark before the user's long-lived one", async () => {
    const { wire, turn } = startOn(dialect);
    wire.say(ASK).say({ text: "Cold" });
    await turn(marked("Hello", "1h"));
    expect(marksIn(wire.last).map(({ ttl }) => ttl)).toEqual(["1h", "1h", undefined]);
  });
});

test("the user's marks on tools and on the request count towards the four", async () => {
  const providerOptions = { anthropic: { cacheControl: { type: "ephemeral" } } };
  const tools = Object.fromEntries(["a", "b", "c"].map((name) => [name, manualTool({ providerOptions })]));
  const { wire, goOn } = startOn(anthropic, { tools, modelSettings: { providerOptions } });
  await goOn();
  expect(wire.last.split("cache_control")).toHaveLength(5);
});

test("a provider that needs no mark gets none", async () => {
  expect(await startOn(openaiChat).goOn()).not.toContain("cache");
});

test.each([
  ["amazon-bedrock", "us.anthropic.claude-sonnet-5-5", '"bedrock":{"cachePoint":{"type":"default"}}'],
  ["bedrock.anthropic.messages", "anthropic.claude-sonnet-5-5", '"cacheControl":{"type":"ephemeral"}'],
  ["vertex.anthropic.messages", "claude-sonnet-5-5", '"cacheControl":{"type":"ephemeral"}'],
  ["gateway", "anthropic/claude-sonnet-5.5", '"gateway":{"caching":"auto"}'],
])("%s is asked to cache in its own way", async (provider, modelId, expected) => {
  const model = { ...mockModel({ modelId }), provider };
  await start({ model }).session.send();
  expect(JSON.stringify((await model.next()).request)).toContain(expected);
});

test("a source's tools keep one order, however it lists them", async () => {
  const orders = [
    ["b", "a"],
    ["a", "b"],
  ];
  const tools = () => Object.fromEntries((orders.shift() ?? []).map((name) => [name, manualTool()]));
  const { goOn } = startOn(anthropic, { toolSources: [{ id: "source", tools }] });
  const [first, second] = [JSON.parse(await goOn()).tools, JSON.parse(await goOn()).tools];
  expect(first).toHaveLength(3);
  expect(second).toEqual(first);
});
