import { expect, test } from "vitest";
import { layOut } from "../../src/console/timeline/rows.ts";
import { detailOf, dollars, exactText, tokensInAndOut } from "../../src/console/timeline/words.ts";
import type { StoredEvent } from "../../src/protocol/frames.ts";
import type { Call } from "../../src/protocol/shapes/call.ts";
import { visible } from "../../src/widget/element/visible.ts";

function barsOf(...statuses: Call["status"][]) {
  const stored = (seq: number) => ({ seq, at: new Date(seq * 1000).toISOString(), runId: "run", round: 1 });
  const updates = statuses.map((status, index): StoredEvent => {
    return { type: "call.updated", ...stored(index + 1), call: { id: "call", tool: "refund", input: {}, status } };
  });
  return layOut([{ type: "round.started", ...stored(0) }, ...updates]).rows[1]!.bars;
}

test("a call that is only being checked is not drawn as awaiting approval", () => {
  expect(barsOf("checking", "running", "completed")).toEqual([
    { phase: "checking", from: 1000, to: 2000 },
    { phase: "working", from: 2000, to: 3000 },
  ]);
  const phases = barsOf("checking", "awaiting_approval", "checking", "running").map(({ phase }) => phase);
  expect(phases).toEqual(["checking", "asking", "checking", "working"]);
});

test("characters that reorder a call's input are spelt out, in a form that JSON reads back", () => {
  const input = { file: "safe\u202egnp.exe", account: "12\u200f 34\u061c" };
  const call: Call = { id: "call", tool: "send", input, status: "awaiting_approval" };
  expect(detailOf(call)).toBe("safe\\u202egnp.exe, 12\\u200f 34\\u061c");
  expect(JSON.parse(visible(JSON.stringify(input)))).toEqual(input);
});

test("a small cost is not shown as none", () => {
  expect([0, 0.00002, 0.0012, 12.345678].map(dollars)).toEqual(["$0.00", "<$0.0001", "$0.0012", "$12.35"]);
});

test("values that differ look different", () => {
  const values = [5, "5", "5 ", '"5"', true, "true", null, "null", "", [], "[]", "a\u202e", "a\\u202e", "a\r", "a"];
  expect(new Set(values.map((value) => exactText(value).trim())).size).toBe(values.length);
  expect(["5", "A-1", "Dear Ada,\nthanks"].map(exactText)).toEqual(['"5"', "A-1", "Dear Ada,\nthanks"]);
});

test("characters that take no room are spelt out, apart from those that emoji and scripts are written with", () => {
  expect(visible("a\u{e0041}\u00ad\u2062\u0008b")).toBe("a\\udb40\\udc41\\u00ad\\u2062\\u0008b");
  const ordinary = "👩‍👩‍👧 ❤️ می\u200cروم\n\t";
  expect(visible(ordinary)).toBe(ordinary);
});

test("incomplete usage shows whatever is known", () => {
  const none = { inputTokens: 0, outputTokens: 0, complete: false };
  expect([none, { ...none, outputTokens: 7 }, { ...none, cost: 0.5 }].map(tokensInAndOut)).toEqual([
    "not reported",
    "0 / 7, or more",
    "0 / 0 · $0.50, or more",
  ]);
});
