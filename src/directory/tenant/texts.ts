// The text that search reads. It is scanned and not indexed: an index would cost over ten rows a message, find no short
// or unspaced words, and make one owner's search read another's entries.
import type { Database } from "./database.ts";

/** A session's number times this is the key of its first text. */
const KEYS_PER_SESSION = 2 ** 24;
/** A long text is kept in pieces, which overlap by the longest query. */
const PIECE_CHARS = 128 * 1024;
export const MAX_QUERY_CHARS: number = 16 * 1024;
const BATCH_SIZE = 32;
/** At worst the whole query is compared at each place in a text, so each this many of its characters count as a pass. */
const CHARS_PER_PASS = 256;

/** The form in which text is stored and queries are compared. */
export function fold(text: string): string {
  // A capital sigma becomes one of two letters, by its place in a word. SQLite may take a NUL for the end of a text.
  return text.toWellFormed().normalize("NFKC").toLowerCase().replaceAll("ς", "σ").replaceAll("\0", "\ufffd");
}

/** Adds a text to a session that has `count` pieces, and returns how many it then has. */
export function addText(db: Database, session: number, count: number, text: string): number {
  const folded = fold(text);
  for (let start = 0; start < folded.length && count < KEYS_PER_SESSION; start += PIECE_CHARS) {
    const piece = folded.slice(start, start + PIECE_CHARS + MAX_QUERY_CHARS).toWellFormed();
    db.all("INSERT INTO texts VALUES (?, ?, ?)", session * KEYS_PER_SESSION + count++, piece.length, piece);
  }
  return count;
}

export function removeTexts(db: Database, session: number): void {
  db.all("DELETE FROM texts WHERE key >= ? AND key < ?", session * KEYS_PER_SESSION, (session + 1) * KEYS_PER_SESSION);
}

/** What a search has read. A character counts once for each pass over it. */
export interface Work {
  rows: number;
  chars: number;
}

/** Looks through a few of a session's pieces, from the one at `start`. `next` is set if more remain. */
export function searchTexts(
  db: Database,
  session: { number: number; texts: number },
  start: number,
  query: string,
): Work & { found: boolean; next?: number } {
  const passes = Math.ceil(query.length / CHARS_PER_PASS);
  const first = session.number * KEYS_PER_SESSION;
  const end = Math.min(start + Math.ceil(BATCH_SIZE / passes), session.texts);
  const statement = "SELECT chars, instr(text, ?) AS at FROM texts WHERE key >= ? AND key < ?";
  const rows = start < end ? db.all<{ chars: number; at: number }>(statement, query, first + start, first + end) : [];
  return {
    found: rows.some(({ at }) => at > 0),
    rows: rows.length,
    chars: rows.reduce((sum, { chars }) => sum + (chars < query.length ? chars : chars * passes), 0),
    next: end < session.texts ? end : undefined,
  };
}
