import type { Call } from "../protocol/shapes/call.ts";
import type { Run } from "../protocol/shapes/run.ts";

/** Where a run stands, for an error's message. */
export function describeRun({ status, calls }: Run): string {
  return `the run is ${status}${calls.map((call) => `, ${call.tool} is ${stateOf(call)}`).join("")}`;
}

function stateOf({ status, settlement, undo }: Call): string {
  if (settlement?.state === "pending") return "not settled";
  return undo?.state === "pending" ? "not yet undone" : status;
}
