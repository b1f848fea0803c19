import { expect, test } from "vitest";
import * as z from "zod";
import { readBranch } from "../../../src/core/history/branch.ts";
import { MAX_PROMPT } from "../../../src/core/window/size.ts";
import { scriptedModel } from "../../../src/testing/index.ts";
import { tool } from "../../../src/tools/tool.ts";
import { CountingStorage, wake } from "./history.ts";

const inputSchema = z.object({});

test("a round reads no more rows for the rounds that came before it", async () => {
  const storage = new CountingStorage();
  const reads: number[] = [];
  const model = scriptedModel(({ round }) => {
    reads[round] = storage.reads;
    return round < 60 ? [{ call: "fetch" }] : "Done";
  });
  // Together, these outputs are far more than the session's cache of rows holds.
  const fetch = tool({ inputSchema, execute: () => "Words. ".repeat(2000) });
  await wake(storage, { model, maxRounds: 60, tools: { fetch } }).turn();
  expect(reads[60]! - reads[40]!).toBeLessThan(1.5 * (reads[21]! - reads[1]!));
});

test("rounds that were built for earlier prompts read as if built anew, even after a late settlement", async () => {
  const late = Promise.withResolvers<string>();
  const stubborn = tool({
    inputSchema,
    execute: () => {
      runtime.dispatch({ type: "cancelCall", callId: runtime.state.head.calls[0]! });
      return late.promise;
    },
  });
  const quick = tool({ inputSchema, execute: () => "Fine" });
  const prompts: { kept: unknown; anew: unknown; hasReceipt: boolean }[] = [];
  const model = scriptedModel(({ round }) => {
    const { id, node } = runtime.state.head.active!;
    const query = { leafId: id, window: node.window, model, maxSize: MAX_PROMPT };
    const kept = runtime.transcript.read(query);
    const hasReceipt = JSON.stringify(kept.find((segment) => segment.round === 1) ?? {}).includes("Receipt");
    prompts.push({ kept, anew: readBranch(runtime.state, query), hasReceipt });
    if (round === 4) late.resolve("Receipt");
    return round === 1 ? [{ call: "stubborn" }] : round < 7 ? [{ call: "quick" }, { call: "quick" }] : "Done";
  });
  const session = wake(new CountingStorage(), { model, tools: { stubborn, quick } });
  const { runtime } = session;
  await session.turn();
  for (const { kept, anew } of prompts) expect(kept).toEqual(anew);
  expect(prompts.map(({ hasReceipt }) => hasReceipt)).toEqual([false, false, false, false, true, true, true]);
});
