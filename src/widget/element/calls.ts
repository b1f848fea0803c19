import type { Call, RunView } from "../../client/index.ts";

/** A run's own calls, without those of its sub-agents. */
export function callsOf({ rounds }: RunView): Call[] {
  return rounds.flatMap(({ calls }) => calls);
}
