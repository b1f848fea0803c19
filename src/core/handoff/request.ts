// The two ways into a handoff. Both stop the active run.
import type { Change } from "../change.ts";
import { stopRun } from "../runs/stop.ts";
import { startHandoff } from "./handoff.ts";

export function handOffNow(change: Change, by: string, reason: string | undefined): void {
  const { active } = change.head;
  startHandoff(change, by, reason);
  if (active) stopRun(change, active, { by: "client", when: "now", reason });
}

/** A handler's wish is kept on the active run, and takes effect however that run ends. */
export function handOffAfterRound(change: Change, reason: string | undefined, round?: number): void {
  const { active } = change.head;
  // A handler can outlive its run, and the user has still been promised a person.
  if (!active) return startHandoff(change, "tool", reason);
  active.handOff ??= { reason };
  stopRun(change, active, { by: "tool", when: "after_round", reason }, round);
}
