// The session's context, and what is known of the agent that the factory makes from it.
import { type Json, sameJson } from "../protocol/json.ts";
import { outdateChecks } from "./calls/approvals.ts";
import type { Change } from "./change.ts";
import type { CommandOf } from "./inputs.ts";
import { loadAgent } from "./jobs.ts";
import { newConsumer } from "./outbox/outbox.ts";
import type { AgentTraits } from "./state.ts";

export function setContext(change: Change, context: Json): void {
  const { head } = change;
  const differs = !sameJson(change.get("context"), context);
  change.put("context", context);
  head.contextId++;
  head.usedAt = change.now;
  if (differs) outdateChecks(change);
  loadAgent(change);
}

/** The agent has been loaded, and may differ from the one before. */
export function agentLoaded({ head }: Change, traits: AgentTraits): void {
  // With nothing to record, a session's first turn is spared a write.
  if (!head.traits && !Object.values(traits).some(Boolean)) return;
  if (traits.onEvent) {
    // A hook that a deploy adds starts with the active run, and not with years of history.
    const recent = head.active ? head.active.seq - 1 : head.seq;
    head.outbox.onEvent ??= newConsumer(head.traits ? recent : head.erasedSeq);
  }
  head.traits = traits;
}

/** A value that was found under another context may be another tenant's, and is dropped. */
export function cacheSource(change: Change, { source, contextId, value }: CommandOf<"cacheSource">): void {
  if (contextId === change.head.contextId) change.put(`source/${source}`, { contextId, value });
}
