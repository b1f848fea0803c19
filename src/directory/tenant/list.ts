// Listing and searching sessions. One request does a bounded amount of work, and its cursor says where that ended.
import * as z from "zod";
import type { SessionsPage, SessionsQuery, Summary } from "../../protocol/directory/sessions.ts";
import { Refusal } from "../../protocol/errors.ts";
import { decodeCursor, encodeCursor } from "./cursor.ts";
import type { Database, SqlValue } from "./database.ts";
import { fold, MAX_QUERY_CHARS, searchTexts, type Work } from "./texts.ts";

const LIMIT = { usual: 20, max: 100 };
/** One request ends once it has read this many rows, or searched this many characters. */
const MAX_WORK: Work = { rows: 10_000, chars: 8_000_000 };
const BATCH_SIZE = 200;
/** The name that SQLite gives the index behind `id UNIQUE`. */
const BY_ID = "sqlite_autoindex_sessions_1";

/** The session that the next page starts with, and the first of its texts that has not been searched. */
const Place = z.tuple([z.number(), z.string(), z.int().min(0)]);

interface Row {
  number: number;
  id: string;
  texts: number;
  state: string;
  stop_reason: string | null;
  updated_at: number;
  title: string;
  summary: string;
}

export function listSessions(db: Database, query: SessionsQuery): SessionsPage {
  const { state, stopReason } = query;
  const limit = Math.min(query.limit ?? LIMIT.usual, LIMIT.max);
  const text = fold(query.q ?? "");
  if (text.length > MAX_QUERY_CHARS) throw new Refusal("invalid_request", `q: At most ${MAX_QUERY_CHARS} characters`);
  const start = decodeCursor(query.cursor, Place);

  const sessions: Summary[] = [];
  const work: Work = { rows: 0, chars: 0 };
  const isSpent = (): boolean => work.rows >= MAX_WORK.rows || work.chars >= MAX_WORK.chars;
  for (const row of candidates(db, query, start, limit + 1)) {
    const endAt = (piece: number): SessionsPage => ({
      sessions,
      cursor: encodeCursor([row.updated_at, row.id, piece]),
    });
    let piece: number | undefined = row.id === start?.[1] && row.updated_at === start[0] ? start[2] : 0;
    if (isSpent()) return endAt(piece);
    work.rows++;
    if ((state && row.state !== state) || (stopReason && row.stop_reason !== stopReason)) continue;

    let found = row.title.includes(text);
    while (!found && piece !== undefined) {
      if (isSpent()) return endAt(piece);
      const batch = searchTexts(db, row, piece, text);
      work.rows += batch.rows;
      work.chars += batch.chars;
      ({ found, next: piece } = batch);
    }
    if (!found) continue;
    if (sessions.length === limit) return endAt(0);
    sessions.push(JSON.parse(row.summary) as Summary);
  }
  return { sessions };
}

/** The sessions of the narrowest index that suits the query, latest first. Most pages need only the first batch. */
function* candidates(
  db: Database,
  query: SessionsQuery,
  start: z.output<typeof Place> | undefined,
  firstBatch: number,
): Generator<Row> {
  const [index, condition, ...values] = indexFor(query);
  const since = query.since === undefined ? 0 : Date.parse(query.since);
  let [time, id] = start ?? [Number.MAX_SAFE_INTEGER, ""];
  for (let [comparison, size] = ["<=", firstBatch]; ; [comparison, size] = ["<", BATCH_SIZE]) {
    const rows = db.all<Row>(
      `SELECT number, id, texts, state, stop_reason, updated_at, title, summary FROM sessions INDEXED BY ${index}
       WHERE ${condition} AND updated_at >= ? AND (updated_at, id) ${comparison} (?, ?)
       ORDER BY updated_at DESC, id DESC LIMIT ?`,
      ...values,
      since,
      time,
      id,
      size,
    );
    yield* rows;
    const last = rows.at(-1);
    if (!last || rows.length < size) return;
    [time, id] = [last.updated_at, last.id];
  }
}

/** SQLite uses a partial index only for a query that repeats its condition. */
function indexFor(query: SessionsQuery): [index: string, condition: string, ...SqlValue[]] {
  const { id, owner, state, stopReason } = query;
  if (id !== undefined) return owner === undefined ? [BY_ID, "id = ?", id] : [BY_ID, "id = ? AND owner = ?", id, owner];
  if (owner !== undefined) return ["by_owner", "owner = ?", owner];
  if (state && state !== "idle") return ["by_state", "state = ? AND state <> 'idle'", state];
  if (stopReason && stopReason !== "completed") {
    return ["by_stop_reason", "stop_reason = ? AND stop_reason <> 'completed'", stopReason];
  }
  return ["by_time", "updated_at IS NOT NULL"];
}
