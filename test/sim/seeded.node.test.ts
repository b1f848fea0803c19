import { expect, test } from "vitest";
import { play, traceOf } from "./schedule.ts";
import { seeded } from "./seeded.ts";

/** Schedules that all pass show little unless they reach these. */
const SITUATIONS = [
  ...["cancelled", "timed_out", "interrupted"].flatMap((status) =>
    ["pending", "stopped", "completed", "unknown"].map((settlement) => `${status}, ${settlement}`),
  ),
  ...["completed", "error", "length", "max_rounds"].map((reason) => `ended: ${reason}`),
  ...["client", "newer_run", "parent"].map((by) => `ended: by ${by}, now`),
  ...["client", "tool", "hook"].map((by) => `ended: by ${by}, after_round`),
  ...["after", "outputs lost", "writes lost"].map((how) => `crash: ${how}`),
  "awaiting_approval",
  "denied",
  "not_started",
  "retried",
  ...["execute", "start", "poll", "cancel"].map((step) => `${step} took the last connection`),
  "started again",
  "retracted",
  "partial after a restart",
  "cancels used up",
  "reconnected in a reply",
  "erased",
  "context changed while a gate decided",
  "onEvent after an erasure",
  "a call with children",
  "the deepest message",
  ...["whole turns", "inside a turn", "after a refusal"].map((how) => `trimmed ${how}`),
  "summarised",
  ...["summary", "description"].flatMap((purpose) =>
    ["failed", "timed out", "stopped", "cut by a crash"].map((fate) => `a ${purpose} ${fate}`),
  ),
  "an image described",
  "a file in a prompt",
  "a tool's file in a prompt",
  "a refused file left out",
  "refused text left out",
  "fell back",
  "a file downloaded",
  "a file erased",
  "edited",
  "regenerated",
  "switched branch",
  "an effect was told",
  "an effect was told already",
  "more effects than a note lists",
  ...["a read-only call", "a call that never began"].map((call) => `${call} was not told`),
  ...["joined", "ran by itself", "was cancelled"].map((fate) => `a steering message ${fate}`),
  "a batch waited",
  "a message was repeated",
  "a copy read the same conversation",
  "handed off by key",
  "handed off by tool",
  "a run was handed off",
  "handed back",
  "a typed answer",
  "a corrected answer",
  "an invalid output",
  "a round had its own model",
  ...["passes", "replaces", "refuses", "failed", "timed out"].map((fate) => `onInput ${fate}`),
  ...["an erasure", "a crash"].map((cause) => `onInput was cut by ${cause}`),
  "stopped while it was screened",
  ...["busy", "not_found", "forbidden", "run_conflict"].map((code) => `send refused with ${code}`),
  ...["run_conflict", "invalid_request"].map((code) => `appendMessages refused with ${code}`),
  "select refused with busy",
  "a write refused with gone",
];

test("10,000 seeded schedules keep every rule, and reach every situation", { timeout: 300_000 }, async () => {
  const seen = new Set<string>();
  for (let seed = 1; seed <= 10_000; seed++) {
    await play(seeded(seed), seen);
    if (seed % 100 === 0) await new Promise(setImmediate);
  }
  expect(SITUATIONS.filter((situation) => !seen.has(situation))).toEqual([]);
});

test("a seed plays the same way every time", async () => {
  for (let seed = 1; seed <= 50; seed++) expect(await traceOf(seeded(seed))).toBe(await traceOf(seeded(seed)));
});
