import { expect, test } from "vitest";
import { layOut } from "../../src/console/timeline/rows.ts";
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
