// The calls that need a person: those that await approval, and those whose outcome is unknown.
import * as z from "zod";
import type { InboxEntry, InboxPage, InboxQuery } from "../../protocol/directory/tenants.ts";
import type { EventDigest } from "../messages.ts";
import { decodeCursor, encodeCursor } from "./cursor.ts";
import type { Database } from "./database.ts";

const LIMIT = { usual: 20, max: 100 };
const MAX_PAGE_CHARS = 1_000_000;

const Place = z.tuple([z.string(), z.string()]);

export function updateInbox(db: Database, session: string, { waiting, others }: EventDigest): void {
  for (const id of others) db.all("DELETE FROM calls WHERE session = ? AND id = ?", session, id);
  for (const { state, since, ...entry } of waiting) {
    const json = JSON.stringify(entry);
    // A sub-agent's open calls come again with each of its changes, and keep their place.
    db.all(
      `INSERT INTO calls VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE
       SET since = iif(state = excluded.state, since, excluded.since),
           state = excluded.state, chars = excluded.chars, entry = excluded.entry
       WHERE entry <> excluded.entry`,
      session,
      entry.call.id,
      state,
      since,
      json.length,
      json,
    );
  }
}

export function removeCalls(db: Database, session: string): void {
  db.all("DELETE FROM calls WHERE session = ?", session);
}

export function listCalls(db: Database, query: InboxQuery): InboxPage {
  const limit = Math.min(query.limit ?? LIMIT.usual, LIMIT.max);
  const rows = db.all<{ session: string; id: string; since: string; chars: number; entry: string }>(
    `SELECT * FROM calls INDEXED BY by_wait WHERE state = ? AND (since, id) >= (?, ?) ORDER BY since, id LIMIT ?`,
    query.state,
    ...(decodeCursor(query.cursor, Place) ?? ["", ""]),
    limit + 1,
  );
  const calls: InboxEntry[] = [];
  let chars = 0;
  for (const row of rows) {
    if (calls.length === limit || chars >= MAX_PAGE_CHARS) return { calls, cursor: encodeCursor([row.since, row.id]) };
    const entry = JSON.parse(row.entry) as Omit<InboxEntry, "sessionId" | "since">;
    calls.push({ sessionId: row.session, since: row.since, ...entry });
    chars += row.chars;
  }
  return { calls };
}
