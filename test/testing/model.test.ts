import type { LanguageModelV4Message, LanguageModelV4Prompt, LanguageModelV4StreamPart } from "@ai-sdk/provider";
import { describe, expect, test } from "vitest";
import { scriptedModel, testInvocation, type Script } from "../../src/testing/index.ts";
import { manualTool, start } from "../support/index.ts";

const user = (text: string): LanguageModelV4Message => ({ role: "user", content: [{ type: "text", text }] });
const note = (text: string) => user(`<app_note>\n${text}\n</app_note>`);
const reply: LanguageModelV4Message = { role: "assistant", content: [{ type: "text", text: "Yes" }] };
const calls = (...ids: string[]): LanguageModelV4Message => ({
  role: "assistant",
  content: ids.map((toolCallId) => ({ type: "tool-call", toolCallId, toolName: "look", input: {} })),
});
const answers = (...ids: string[]): LanguageModelV4Message => ({
  role: "tool",
  content: ids.map((toolCallId) => ({
    type: "tool-result",
    toolCallId,
    toolName: "look",
    output: { type: "json", value: 7 },
  })),
});

async function parts(script: Script, prompt: LanguageModelV4Prompt = [user("Hi")], abortSignal?: AbortSignal) {
  const all: LanguageModelV4StreamPart[] = [];
  for await (const part of (await scriptedModel(script).doStream({ prompt, abortSignal })).stream) all.push(part);
  return all;
}

describe("the scripted model", () => {
  test("plays a list from its start for each message", async () => {
    const model = scriptedModel([[{ reasoning: "Hmm" }, "Looking", { call: "look", input: { at: 1 } }], "I found it."]);
    const { session } = start({ model, tools: { look: manualTool({ execute: (input) => input }) } });
    for (const input of ["Once", "Twice"]) {
      expect(await session.result(await session.send(input))).toMatchObject({
        text: "I found it.",
        rounds: [{ reasoning: "Hmm", text: "Looking", calls: [{ output: { at: 1 } }] }, {}],
      });
    }
  });

  test("tells a function what was said and answered", async () => {
    const script: Script = ({ said, round, answers }) => [JSON.stringify([said, round, answers])];
    const reply = await parts(script, [user("Old"), user("New"), calls("a"), answers("a")]);
    expect(reply).toContainEqual(expect.objectContaining({ delta: '["New",2,[{"tool":"look","text":"7"}]]' }));
  });

  test.each<[string, LanguageModelV4Prompt, unknown[]]>([
    ["notes around a message", [note("A"), user("Hi"), note("B")], ["Hi", 1, ["A", "B"]]],
    ["a note after a reply", [user("Hi"), reply, note("A")], ["Hi", 2, ["A"]]],
    ["a note before a new message", [user("Hi"), reply, note("A"), user("Bye")], ["Bye", 1, ["A"]]],
    ["a note alone", [note("A")], ["", 1, ["A"]]],
    ["steering", [user("Hi"), calls("a"), answers("a"), note("A"), user("No"), user("Go")], ["Go", 2, ["A"]]],
    [
      "a message after a steered run",
      [user("Hi"), calls("a"), answers("a"), user("No"), reply, user("Go")],
      ["Go", 1, []],
    ],
  ])("reads %s", async (_, prompt, expected) => {
    const script: Script = ({ said, round, notes }) => [JSON.stringify([said, round, notes])];
    expect(await parts(script, prompt)).toContainEqual(expect.objectContaining({ delta: JSON.stringify(expected) }));
  });

  test("finishes as it is told to, or not at all", async () => {
    expect((await parts([["Cut", { finish: "length", outputTokens: 3 }, "Unsent"]])).slice(-2)).toMatchObject([
      { type: "text-end" },
      { finishReason: { unified: "length" }, usage: { outputTokens: { total: 3 } } },
    ]);
    expect((await parts([["Cut", { finish: false }]])).at(-1)).toMatchObject({ delta: "Cut" });
  });

  test("gives up a wait when its signal fires", async () => {
    await expect(parts([[{ waitMs: 600_000 }]], undefined, AbortSignal.timeout(1))).rejects.toThrow(/abort/i);
  });

  test("says when its list has run out", async () => {
    await expect(parts(["One"], [user("Hi"), calls("a"), answers("a")])).rejects.toThrow("no reply for round 2");
  });

  test.each<[string, LanguageModelV4Prompt, string]>([
    ["a call with no answer", [user("Hi"), calls("a", "b"), answers("a")], "no answer follows the call b"],
    ["an answer that comes late", [user("Hi"), calls("a"), user("Hi"), answers("a")], "no answer follows the call a"],
    ["a note before an answer", [user("Hi"), calls("a"), note("A"), answers("a")], "no answer follows the call a"],
    ["an answer with no call", [user("Hi"), answers("a")], "follows no unanswered call"],
    ["two answers", [user("Hi"), calls("a"), answers("a", "a")], "follows no unanswered call"],
    ["a repeated id", [user("Hi"), calls("a"), answers("a"), calls("a"), answers("a")], "used twice"],
    ["an empty message", [user("Hi"), calls()], "message 1 is empty"],
    ["a blank message", [user(" ")], "message 0 is empty"],
    ["half a character", [user("🧗"[0]!)], "lone surrogate"],
    ["no message", [{ role: "system", content: "Hi" }], "no message"],
  ])("refuses a prompt with %s", async (_, prompt, why) => {
    await expect(parts(() => "Hi", prompt)).rejects.toMatchObject({
      statusCode: 400,
      message: expect.stringContaining(why),
    });
  });
});

test("testInvocation records progress and the first cancelRun, and carries the given signal", () => {
  const signal = AbortSignal.abort();
  const call = testInvocation({ signal });
  expect(call.cancelled).toBeUndefined();
  call.progress(1);
  call.progress(2);
  call.cancelRun("First");
  call.cancelRun("Second");
  expect([call.progressed, call.cancelled, call.signal === signal]).toEqual([[1, 2], { reason: "First" }, true]);
  expect(call.idempotencyKey).not.toBe(testInvocation().idempotencyKey);
});
