// The calls that wait for a login, so that their sessions can sleep until they are told of one.
import type { Database } from "../tenant/database.ts";
import { addPush, removePush } from "../tenant/pushes.ts";
import { BY_KEY, type LoginKey, partsOf } from "./vault.ts";

/** The object that holds a call: a session's, or a sub-agent's. */
export interface Waiter {
  session: string;
  unnamed: number;
}

/** A call that still waits says so again every few minutes. */
const FORGET_AFTER_MS = 86_400_000;

export function addWait(db: Database, callId: string, key: LoginKey, { session, unnamed }: Waiter, now: number): void {
  db.all("DELETE FROM login_waits WHERE at < ?", now - FORGET_AFTER_MS);
  const statement = "INSERT OR REPLACE INTO login_waits VALUES (?, ?, ?, ?, ?, ?, ?, 0)";
  db.all(statement, callId, ...partsOf(key), session, unnamed, now);
}

export function removeWait(db: Database, callId: string): void {
  db.all("DELETE FROM login_waits WHERE call = ?", callId);
}

export function waiterOf(db: Database, owner: string, callId: string): Waiter | undefined {
  return db.all<Waiter>("SELECT session, unnamed FROM login_waits WHERE call = ? AND owner = ?", callId, owner)[0];
}

/** The login has come. Each session that waits for it gets a push. */
export function endWaits(db: Database, key: LoginKey): void {
  const statement = `UPDATE login_waits SET due = 1 WHERE ${BY_KEY} RETURNING session, unnamed`;
  for (const { session, unnamed } of db.all<Waiter>(statement, ...partsOf(key))) {
    addPush(db, "login", { id: session, unnamed: unnamed ? true : undefined });
  }
}

/** One attempt at a push. `tell` returns the ids of the calls that need not be told again. */
export async function tellWaiter(
  db: Database,
  session: string,
  tell: (callIds: string[]) => Promise<string[]>,
): Promise<void> {
  const due = (): string[] =>
    db.all<{ call: string }>("SELECT call FROM login_waits WHERE session = ? AND due", session).map(({ call }) => call);
  // A call that has gone on, and already waits for another login, is no longer due.
  for (const callId of await tell(due())) db.all("DELETE FROM login_waits WHERE call = ? AND due", callId);
  if (!due().length) removePush(db, "login", session);
}
