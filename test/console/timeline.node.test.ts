import { expect, test } from "vitest";
import { layOut } from "../../src/console/timeline/rows.ts";
import { detailOf, dollars, visible } from "../../src/console/timeline/words.ts";
import type { StoredEvent } from "../../src/protocol/frames.ts";
import type { Call } from "../../src/protocol/shapes/call.ts";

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
