// The ceiling on what a guest's session stores. The database knows its own size, so nothing is counted or written.
import { type Grant, GUEST_STORED_BYTES } from "../access/grant.ts";
import { findRun } from "../core/runs/read.ts";
import type { State } from "../core/state.ts";
import { isRead, type OperationName } from "../protocol/operations.ts";
import { Refusal } from "../protocol/errors.ts";
import { byteLength } from "../protocol/json.ts";

interface Session {
  state: State;
  platform: { storedBytes?: () => number };
}

/** How many more bytes this caller may store. Only a guest has a ceiling. */
export function roomFor({ platform }: Session, grant: Grant): number {
  if (!grant.guest) return Infinity;
  return Math.max(0, (grant.storedBytes ?? GUEST_STORED_BYTES) - (platform.storedBytes?.() ?? 0));
}

/** Refuses a guest's command if the session has no room for it. Any operation is taken to store its arguments. */
export function checkGuestStorage(
  session: Session,
  grant: Grant,
  name: OperationName | "startVoice" | "setTitle",
  args: { runId?: string; callId?: string; input?: unknown; [other: string]: unknown },
): void {
  if (!grant.guest || isAlwaysTaken(session.state, name, args)) return;
  if (byteLength(JSON.stringify(args)) <= roomFor(session, grant)) return;
  const ceiling = grant.storedBytes ?? GUEST_STORED_BYTES;
  throw new Refusal(
    "too_large",
    `This conversation has no room for that: a guest may store ${ceiling} bytes (guests.storedBytes). Send less, or start a new conversation.`,
  );
}

/** A guest with no room can still read, stop and decide, and repeat a command whose answer was lost. */
function isAlwaysTaken(
  state: State,
  name: string,
  args: { runId?: string; callId?: string; input?: unknown },
): boolean {
  switch (name) {
    case "send":
    case "startVoice":
      return !!findRun(state, args.runId);
    case "abort":
      // A stop that names an unknown run is stored, for when that run is sent.
      return args.runId === undefined || !!findRun(state, args.runId);
    case "decide":
      return args.input === undefined;
    case "submitResult":
      return !!state.get(`call/${args.callId}`)?.posted;
    case "cancelToolCall":
    case "undo":
    case "removeSchedule":
    case "destroy":
      return true;
    default:
      return isRead(name);
  }
}
