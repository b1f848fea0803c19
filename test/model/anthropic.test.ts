import { anthropic as provider } from "@ai-sdk/anthropic";
import { describe, expect, test } from "vitest";
import type { AgentOptions } from "../../src/agent/options.ts";
import { manualTool } from "../support/index.ts";
import { anthropic, block, message } from "./dialects/anthropic.ts";
import { ASK, startOn } from "./setup.ts";

const PAGE = { url: "https://example.com/oslo", title: "Oslo", encrypted_content: "sealed-page", page_age: null };
const CITATION = { ...PAGE, type: "web_search_result_location", cited_text: "Cold", encrypted_index: "sealed-index" };

const text = (index: number, words: string, ...more: object[]) =>
  block(index, { type: "text", text: "" }, [{ type: "text_delta", text: words }, ...more]);
const hosted = (index: number, name: string, input: object) =>
  block(index, { type: "server_tool_use", id: "srvtoolu_1", name, input: {} }, [
    { type: "input_json_delta", partial_json: JSON.stringify(input) },
  ]);
const search = (index: number) => hosted(index, "web_search", { query: "Oslo" });
const found = (index: number) =>
  block(index, {
    type: "web_search_tool_result",
    tool_use_id: "srvtoolu_1",
    content: [{ ...PAGE, type: "web_search_result" }],
  });
const call = (index: number, name: string, more = {}) =>
  block(index, { type: "tool_use", id: `toolu_${name}`, name, input: {}, ...more });

function startWithTools(options: Partial<AgentOptions> = {}) {
  const tools = {
    search: provider.tools.webSearch_20250305(),
    code_execution: provider.tools.codeExecution_20250825(),
  };
  return startOn(anthropic, { ...options, tools: { ...tools, ...options.tools } });
}

describe("a tool that Anthropic runs", () => {
  test("goes back with its result and citations, and names each source once", async () => {
    const { wire, turn, goOn } = startWithTools();
    const cited = text(2, "Cold", { type: "citations_delta", citation: CITATION });
    wire.play(message("one", [search(0), found(1), cited], { stop_reason: "end_turn" }));
    const { rounds } = await turn();
    expect(rounds).toMatchObject([
      { text: "Cold", calls: [], sources: [{ url: PAGE.url, title: "Oslo", citations: [{ text: "Cold" }] }] },
    ]);
    expect(await goOn()).toMatch(/server_tool_use.*sealed-page.*sealed-index/);
  });

  test("starts a new paragraph in every view of the reply, and the model gets back what it wrote", async () => {
    const { session, wire, turn, goOn } = startWithTools();
    const reader = await session.socket();
    const blocks = [text(0, "Let me search."), search(1), found(2), text(3, "## It is "), text(4, "cold")];
    wire.play(message("one", blocks, { stop_reason: "end_turn" }));
    const whole = "Let me search.\n\n## It is cold";
    expect((await turn()).text).toBe(whole);
    await reader.sees("round.replied", (frame) => frame.text === whole);
    expect(reader.text).toBe(whole);
    expect(await (await session.request("GET", "/chat")).text()).toContain(JSON.stringify(whole));
    expect(await goOn()).toContain('"text":"## It is "');
  });

  test("goes on after a pause, and answers in the next reply", async () => {
    const { wire, turn, goOn } = startWithTools();
    wire.play(message("one", [text(0, "Searching"), search(1)], { stop_reason: "pause_turn" }));
    wire.play(message("two", [found(0), text(1, "Cold")], { stop_reason: "end_turn" }));
    expect(await turn()).toMatchObject({ stopReason: "completed", text: "Cold" });
    expect(JSON.parse(wire.last).messages.at(-1).content.at(-1)).toMatchObject({ type: "server_tool_use" });
    expect(await goOn()).toMatch(/server_tool_use.*sealed-page/);
  });

  test("is left out once a stop has cut it off from its result", async () => {
    const slow = manualTool();
    const { session, wire, goOn } = startWithTools({ tools: { slow } });
    wire.play(message("one", [text(0, "Searching"), search(1), call(2, "slow")], { stop_reason: "tool_use" }));
    await session.send();
    await slow.execute.next();
    await session.abort();
    expect(await goOn()).toMatch(/Searching.*may have taken effect/);
    expect(wire.last).not.toContain("srvtoolu_1");
  });

  test("is left out of a result's history too, if it never answered", async () => {
    const { wire, turn } = startWithTools({ maxRounds: 1 });
    wire.play(message("one", [text(0, "Searching"), search(1)], { stop_reason: "pause_turn" }));
    const { stopReason, history } = await turn();
    expect([stopReason, history[1]?.content]).toEqual(["max_rounds", [{ type: "text", text: "Searching" }]]);
  });

  test("is left out when the reply with its result is cut by the token limit", async () => {
    const { wire, turn, goOn } = startWithTools();
    wire.play(message("one", [search(0)], { stop_reason: "pause_turn" }));
    wire.play(message("two", [found(0), text(1, "It is")], { stop_reason: "max_tokens" }));
    expect((await turn()).stopReason).toBe("length");
    expect(await goOn()).not.toContain("srvtoolu_1");
  });

  test("is never trimmed away from its result", async () => {
    const { wire, turn } = startWithTools({ contextWindow: 1000 });
    wire.play(
      message("one", [text(0, "Long. ".repeat(1000)), search(1), call(2, "weather")], { stop_reason: "tool_use" }),
    );
    wire.play(message("two", [found(0), call(1, "weather", { id: "toolu_2" })], { stop_reason: "tool_use" }));
    wire.say(ASK).say({ text: "Cold" });
    expect((await turn()).text).toBe("Cold");
    expect(wire.requests.map(({ json }) => json.split("srvtoolu_1").length - 1)).toEqual([0, 1, 2, 0]);
  });

  test("may be code that calls our tools, and goes on in its container for that turn alone", async () => {
    const { wire, turn, goOn, asked } = startWithTools();
    const caller = { type: "code_execution_20250825", tool_id: "srvtoolu_1" };
    const waiting = { stop_reason: "tool_use", container: { id: "box", expires_at: "2030-01-01T00:00:00Z" } };
    const content = [{ type: "tool_use", id: "toolu_2", name: "weather", input: { city: "Bodø" }, caller }];
    const output = { type: "code_execution_result", stdout: "Sleet", stderr: "", return_code: 0, content: [] };
    const ran = block(0, { type: "code_execution_tool_result", tool_use_id: "srvtoolu_1", content: output });
    wire.play(
      message("one", [hosted(0, "code_execution", { code: "weather()" }), call(1, "weather", { caller })], waiting),
    );
    // The code's next call comes with no model behind it.
    const resumed = { id: "two", content, usage: { input_tokens: 0, output_tokens: 0 }, ...waiting };
    wire.play([{ type: "message_start", message: resumed }, { type: "message_stop" }]);
    wire.play(message("three", [ran, text(1, "Cold")], { stop_reason: "end_turn" }));

    expect(await turn()).toMatchObject({ text: "Cold", usage: { inputTokens: 200, complete: true } });
    expect(asked).toEqual([{}, { city: "Bodø" }]);
    await goOn();
    expect(wire.requests.map(({ json }) => JSON.parse(json).container)).toEqual([undefined, "box", "box", undefined]);
  });
});

test("a server that counts the reply but not the prompt leaves the usage incomplete", async () => {
  const { wire, turn } = startOn(anthropic);
  const [, ...rest] = message("one", [text(0, "Cold")], { stop_reason: "end_turn" });
  wire.play([{ type: "message_start", message: { id: "one", usage: { input_tokens: 0, output_tokens: 0 } } }, ...rest]);
  expect(await turn()).toMatchObject({ text: "Cold", usage: { inputTokens: 0, outputTokens: 10, complete: false } });
});

test("Anthropic's own summary goes back as it came, and is no part of the answer", async () => {
  const { wire, turn } = startOn(anthropic);
  const summary = block(0, { type: "compaction" }, [{ type: "compaction_delta", content: "So far" }]);
  wire.play(message("one", [summary], { stop_reason: "compaction" })).say({ text: "Cold" });
  expect((await turn()).rounds.map((round) => round.text)).toEqual(["", "Cold"]);
  expect(wire.last).toContain('{"type":"compaction","content":"So far"}');
});

test("redacted reasoning goes back, and cached input is counted", async () => {
  const { wire, turn, goOn } = startOn(anthropic);
  wire.play(
    message("one", [block(0, { type: "redacted_thinking", data: "sealed" }), text(1, "Cold")], {
      stop_reason: "end_turn",
    }),
  );
  expect((await turn()).usage).toMatchObject({ inputTokens: 100, cachedInputTokens: 40 });
  expect(await goOn()).toContain('{"type":"redacted_thinking","data":"sealed"}');
});

test("a refusal ends the run as an error, and runs no call", async () => {
  const { wire, turn, goOn, asked } = startOn(anthropic);
  wire.play(message("one", [text(0, "Well"), call(1, "weather")], { stop_reason: "refusal" }));
  expect((await turn()).error?.code).toBe("content_filter");
  expect(asked).toEqual([]);
  await goOn();
});

test("a tool's blank text is kept out of its answer", async () => {
  const value = [{ type: "text" as const, text: "" }];
  const quiet = manualTool({ execute: () => "", toModelOutput: () => ({ type: "content", value }) });
  const { wire, turn } = startOn(anthropic, { tools: { quiet } });
  wire.say({ call: "quiet", args: "" }).say({ text: "Done" });
  expect((await turn()).text).toBe("Done");
});

test("a document's citations keep their quotes and pages, in the round and on /chat", async () => {
  const { session, wire } = startOn(anthropic);
  const cite = (cited_text: string, start_page_number: number, end_page_number: number) => {
    const place = { document_index: 0, document_title: "Contract", start_page_number, end_page_number };
    return { type: "citations_delta", citation: { type: "page_location", cited_text, ...place } };
  };
  const blocks = [text(0, "45 days", cite("Net 45", 3, 4)), text(1, ", in euros", cite("In EUR", 7, 9))];
  wire.play(message("one", blocks, { stop_reason: "end_turn" }));
  const document = { mediaType: "application/pdf", filename: "contract.pdf" };
  const providerMetadata = { anthropic: { citations: { enabled: true } } };
  const parts = [
    { type: "file", url: `data:application/pdf;base64,${btoa("%PDF-1.7")}`, ...document, providerMetadata },
  ];
  const streamed = await (
    await session.request("POST", "/chat", { messages: [{ id: "m1", role: "user", parts }] })
  ).text();

  const citations = [
    { text: "Net 45", startPage: 3, endPage: 3 },
    { text: "In EUR", startPage: 7, endPage: 8 },
  ];
  expect(wire.last).toContain('"citations":{"enabled":true}');
  expect((await session.result("m1")).rounds[0]?.sources).toEqual([{ title: "Contract", ...document, citations }]);
  expect(streamed.split("\n").find((line) => line.includes("source-document"))).toContain(JSON.stringify(citations));
});
