import { expect, test } from "vitest";
import { play, traceOf } from "./schedule.ts";
import { seeded } from "./seeded.ts";
import { COMMON, DIRECTORY } from "./situations.ts";

test("2,000 seeded schedules keep every rule, and reach every common situation", { timeout: 300_000 }, async () => {
  const seen = new Set<string>();
  for (let seed = 1; seed <= 2000; seed++) {
    await play(seeded(seed), seen);
    if (seed % 100 === 0) await new Promise(setImmediate);
  }
  expect([...COMMON, ...DIRECTORY.common].filter((situation) => !seen.has(situation))).toEqual([]);
});

test("a seed plays the same way every time", async () => {
  for (let seed = 1; seed <= 25; seed++) expect(await traceOf(seeded(seed))).toBe(await traceOf(seeded(seed)));
});
