// An isolate's objects share 128 MB, and a provider holds a request's files until its reply ends. So the requests that
// carry many bytes take turns, across all the sessions of the isolate.
import { delay } from "@ai-sdk/provider-utils";

/** A request with fewer bytes than this never waits. */
const MIN_BYTES = 1024 * 1024;
/** A provider needs about twice this much while it builds the requests. */
const MAX_BYTES = 21 * 1024 * 1024;
/** A turn lapses after this long, so that neither a slow reply nor an object that was reset holds up the others. */
const TURN_MS = 30_000;
/** Objects cannot resolve one another's promises, so one that waits has to look. */
const POLL_MS = 25;
/** One that has not looked for this long was reset. */
const WAITER_MS = 5000;

interface Turn {
  bytes: number;
  expiresAt: number;
}

/** By the object's address, in order of arrival. An object makes one request at a time. */
const turns = new Map<string, Turn>();

/** Waits until the isolate has room for a request with this many bytes. Throws if the signal fires. */
export async function waitForTurn(address: string, bytes: number, signal: AbortSignal): Promise<void> {
  endTurn(address);
  const turn = { bytes, expiresAt: Infinity };
  for (turns.set(address, turn); !fits(turn); turns.set(address, turn)) {
    turn.expiresAt = Date.now() + WAITER_MS;
    await delay(POLL_MS, { abortSignal: signal });
  }
  turn.expiresAt = Date.now() + TURN_MS;
}

export function isLarge(bytes: number): boolean {
  return bytes >= MIN_BYTES;
}

export function endTurn(address: string): void {
  turns.delete(address);
}

function fits(turn: Turn): boolean {
  let ahead = 0;
  for (const [address, other] of turns) {
    if (other === turn) break;
    if (other.expiresAt > Date.now()) ahead += other.bytes;
    else turns.delete(address);
  }
  return !ahead || ahead + turn.bytes <= MAX_BYTES;
}
