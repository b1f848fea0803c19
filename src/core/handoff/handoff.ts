// While a conversation is handed to a person, no run asks a model.
import type { Change } from "../change.ts";
import { loadAgentIfUnknown } from "../jobs.ts";

/** A handoff that has already begun stays as it is. */
export function startHandoff(change: Change, by: string, reason: string | undefined): void {
  if (change.head.handoff) return;
  const handoff = { by, at: new Date(change.now).toISOString(), reason };
  change.head.handoff = handoff;
  change.emit({ type: "handoff.started", runId: "", handoff });
  loadAgentIfUnknown(change);
}

export function endHandoff(change: Change): void {
  if (!change.head.handoff) return;
  change.head.handoff = undefined;
  change.emit({ type: "handoff.ended", runId: "" });
}
