import { expect } from "vitest";
import type { Run } from "../../src/protocol/shapes/run.ts";

/** What today's code must answer for a run that the first release gave: all that it had, and the fields added since. */
export function withAddedFields(run: Run): Run {
  const text = expect.any(String);
  return { createdAt: text, endedAt: run.result ? text : undefined, callerId: text, ...run };
}
