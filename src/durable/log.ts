// Structured lines for Workers Logs: ids, states and counts, and never content.
import type { EventRecord } from "../core/events.ts";
import { isOpen } from "../protocol/calls.ts";
import { dig } from "../protocol/json.ts";
import { platformCauseOf } from "../protocol/platform-errors.ts";

type Fields = Record<string, string | number | undefined>;

/** Logs the end of a run, and each change to a call that has closed. */
export function logEvent(sessionId: string, event: EventRecord): void {
  const line = { belay: event.type, sessionId, runId: event.runId };
  if ("ending" in event) {
    const { stopReason, cancel, error, usage, leftOut = [] } = event.ending;
    const { inputTokens, outputTokens } = usage;
    const rounds = event.run.rounds.filter((round) => !round.cut).length;
    for (const { what, entryId } of leftOut) log({ ...line, belay: "prompt.left_out", what, entryId });
    log({ ...line, stopReason, by: cancel?.by, code: error?.code, rounds, inputTokens, outputTokens });
  } else if ("snapshot" in event && !isOpen(event.snapshot)) {
    const { id, status, settlement } = event.snapshot;
    log({ ...line, callId: id, status, settlement });
  }
}

export function logWarning(sessionId: string, event: string, fields: Fields, error?: unknown): void {
  console.warn(
    JSON.stringify({ belay: event, sessionId, ...fields, error: nameOf(error), cause: platformCauseOf(error) }),
  );
}

/** User code can throw anything, even a value that throws when it is read. */
function nameOf(error: unknown): string | undefined {
  try {
    const name = dig(error, "cause", "name") ?? dig(error, "name");
    return typeof name === "string" && /^\w{1,60}$/.test(name) ? name : undefined;
  } catch {
    return undefined;
  }
}

function log(fields: Fields): void {
  console.log(JSON.stringify(fields));
}
