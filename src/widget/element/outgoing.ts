// The messages and stops that the browser keeps until the server has them.
import type { RunInput } from "../../client/index.ts";
import { type Store, storeFor } from "./store.ts";

/** A message that the view does not have yet. Its id is its run's, so sending it twice, or from two tabs, is safe. */
export interface Outgoing {
  id: string;
  sessionId: string;
  /** When it was written, which orders the messages. */
  at: number;
  /** Absent when it asks for another answer to the entry that it replaces. Empty when it had only files, and lost them. */
  input?: RunInput;
  replaces?: string;
  /** Why it was not sent. It then waits for the user. */
  failure?: Failure;
}

export interface Failure {
  code?: string;
  message?: string;
  retryAfter?: number;
}

export interface Stop {
  runId: string;
  sessionId: string;
  reason?: string;
  /** The last event that the user had seen. */
  lastSeq?: number;
}

/** Stored with the run, so that every tab, and the next visit, can tell a removed message from a stopped one. */
export const REMOVED = "Removed from the queue";

/** How the keys in a user's store begin. */
export const OUTBOX = "outbox ";
export const MESSAGE = "outbox message ";
export const STOP = "outbox stop ";
/** Holds the time from which a page has been asking who is signed in. What is written meanwhile may be anyone's. */
export const UNCONFIRMED = "outbox unconfirmed";

/** Whether the message has failed in a way that another try may mend. It then holds back the messages behind it. */
export function mayRetry({ failure, input }: Outgoing): boolean {
  return !!failure && input !== "" && !["refused", "too_large", "invalid_request"].includes(failure.code ?? "");
}

/** Whether an earlier page left something for the Worker at this address. */
export function hasUndelivered(url: string): boolean {
  const store = storeFor(url);
  return store.keys().some((key) => key.includes(` ${OUTBOX}`) && !store.get<Outgoing>(key)?.failure);
}

/** A stop holds no text, and is still delivered after its user has left. */
export function forgetAllButStops(store: Store, start?: string): void {
  const keys = store.keys(start).filter((key) => !key.includes(STOP));
  // Other tabs see each deletion by itself, and would deliver a message that outlasted the mark.
  for (const key of keys) if (!key.endsWith(UNCONFIRMED)) store.delete(key);
  for (const key of keys) store.delete(key);
}

/** Finishes the checks that were left unanswered, now that it is known who, if anyone, is signed in. */
export function forgetUnconfirmed(url: string, isSignedIn?: (user: string) => boolean): void {
  const store = storeFor(url);
  for (const key of store.keys()) {
    const owner = key.slice(0, key.indexOf(" ") + 1);
    if (key === owner + UNCONFIRMED && !isSignedIn?.(decodeURIComponent(owner.trim()))) forgetAllButStops(store, owner);
  }
}
