import { expect, test } from "vitest";
import { scriptedModel } from "../../../src/testing/index.ts";
import { wake, writeHistory } from "./history.ts";

test("what a session reads on waking does not grow with its length", async () => {
  const costs = [];
  for (const turns of [250, 500]) {
    const prompts: string[][] = [];
    const model = scriptedModel(({ prompt }) => {
      prompts.push(prompt.map((message) => JSON.stringify(message.content)));
      return ["Fine"];
    });
    // Long replies, so that a short test overflows the largest prompt.
    const storage = writeHistory(turns, "Words. ".repeat(3000));
    const session = wake(storage, { model });
    const [first, second] = [await session.turn(), await session.turn()];
    expect(prompts[0]!.length).toBeLessThan(200);
    expect(prompts[0]!.at(-3)).toContain(`Turn ${turns}.`);
    expect(session.rowsRead).toBeLessThan(5);
    expect(second).toBeLessThan(50);
    costs.push(first);
  }
  expect(costs[1]).toBe(costs[0]);
});
