import type { Call } from "../../protocol/shapes/call.ts";

/** A call and all the calls of the sub-agents below it. */
export function withDescendants(call: Call): Call[] {
  return [call, ...(call.children ?? []).flatMap(withDescendants)];
}
