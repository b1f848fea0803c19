import type { Run } from "../protocol/shapes.ts";

/** Where a run stands, for an error's message. */
export function describeRun({ status, calls }: Run): string {
  const states = calls.map(
    (call) => `, ${call.tool} is ${call.settlement?.state === "pending" ? "not settled" : call.status}`,
  );
  return `the run is ${status}${states.join("")}`;
}
