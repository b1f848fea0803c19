import { expect, test } from "vitest";
import { enumerate, PAIRS } from "./enumerated.ts";

// A sub-agent's pairings are slow, so one of its stops is left to `npm run sim -- --enumerated`.
const quick = PAIRS.filter(([scenario, stop]) => scenario !== "a sub-agent" || stop !== "now");

test.each(quick)("a stop at every turn, against crashes: %s, with %s", async (scenario, stop) => {
  expect(await enumerate(scenario, stop, { isQuick: true })).toBeGreaterThan(10);
});
