// The directory's copy of each session: taking a report into it, and erasing an owner from it.
import type { Report } from "../messages.ts";
import type { Hold } from "./budget.ts";
import type { Database } from "./database.ts";
import { abandonReceipt } from "./halts.ts";
import { removeCalls, updateInbox } from "./inbox.ts";
import { addPush, removePush } from "./pushes.ts";
import { addText, fold, removeTexts } from "./texts.ts";

export interface SessionRow {
  number: number;
  id: string;
  /** The seq of the latest report. Its charges have all been counted. */
  seq: number;
  revision: number;
  /** The seq up to which its texts and calls have been taken. */
  through: number;
  erased_seq: number;
  /** How many rows it has in `texts`. */
  texts: number;
  owner: string | null;
  /** A `Hold`, as JSON. */
  reservation: string | null;
  summary: string | null;
}

const COLUMNS = "number, id, seq, revision, through, erased_seq, texts, owner, reservation, summary";

/** The session's row, which is made if this is its first report. */
export function rowOf(db: Database, { id, unnamed }: Report): SessionRow {
  const [known] = db.all<SessionRow>(`SELECT ${COLUMNS} FROM sessions WHERE id = ?`, id);
  if (known) return known;
  const statement = `INSERT INTO sessions (id, unnamed, seq, through, erased_seq, texts, state)
                     VALUES (?, ?, 0, 0, 0, 0, 'idle') RETURNING ${COLUMNS}`;
  return db.all<SessionRow>(statement, id, unnamed ? 1 : 0)[0] as SessionRow;
}

/**
 * Stores all of a report but its charges and its part of a halt. `isOwnerErased` keeps out what the session says of
 * itself, since it has yet to hear. Returns the new row.
 */
export function saveReport(
  db: Database,
  before: SessionRow,
  report: Report,
  hold: Hold | undefined,
  isOwnerErased: boolean,
): SessionRow {
  const { id, seq, revision = 0, erasedSeq, closed } = report;
  const { summary, events }: Partial<Report> = isOwnerErased ? {} : report;
  const row = { ...before, seq, revision, erased_seq: erasedSeq };
  const isNewlyErased = erasedSeq > before.erased_seq;
  // A session may have reported its text before it had the owner whose erasure has overtaken it.
  if (isNewlyErased || isOwnerErased) {
    removeContent(db, row);
    Object.assign(row, { texts: 0, through: Math.max(before.through, erasedSeq) });
  }
  if (isNewlyErased) abandonReceipt(db, id);
  if (!events) {
    row.through = seq;
  } else if (events.after <= row.through && events.through > row.through) {
    // Events that leave a gap are not taken. The answer tells the session where to start.
    for (const { seq: at, text } of events.texts)
      if (at > row.through) row.texts = addText(db, row.number, row.texts, text);
    updateInbox(db, id, events);
    row.through = events.through;
  }

  if (closed === "erased") removePush(db, "erase", id);
  else if (isOwnerErased) addPush(db, "erase", report);
  // A row keeps its owner for as long as erasing that owner has something to do here.
  const isOwned = report.ownedAt !== undefined && !isOwnerErased && closed !== "erased";
  row.owner = (isOwned && report.owner) || null;
  row.reservation = hold ? JSON.stringify(hold) : null;
  row.summary = summary ? JSON.stringify(summary) : null;
  if (JSON.stringify(row) === JSON.stringify(before)) return before;

  db.all(
    `UPDATE sessions SET seq = ?, revision = ?, through = ?, erased_seq = ?, texts = ?, owner = ?, reservation = ?,
       summary = ?, state = ?, stop_reason = ?, updated_at = ?, title = ? WHERE number = ?`,
    row.seq,
    row.revision,
    row.through,
    row.erased_seq,
    row.texts,
    row.owner,
    row.reservation,
    row.summary,
    // A halt must also wait for an unlisted session, whose sub-agents may not have been erased yet.
    report.summary?.state ?? (hold || report.atWork ? "running" : "idle"),
    summary?.lastStopReason ?? null,
    summary ? Date.parse(summary.updatedAt) : null,
    summary ? fold(summary.title) : null,
    row.number,
  );
  return row;
}

/** Unlists the owner's sessions and deletes their text at once. Each is then told until it has erased itself. */
export function eraseOwner(db: Database, owner: string, now: number): void {
  db.all("INSERT INTO erased_owners VALUES (?, ?) ON CONFLICT DO UPDATE SET at = max(at, excluded.at)", owner, now);
  const own = "sessions INDEXED BY by_owner";
  for (const row of db.all<SessionRow>(`SELECT number, id FROM ${own} WHERE owner = ?`, owner)) removeContent(db, row);
  db.all(
    `INSERT OR IGNORE INTO pushes (reason, session, unnamed, owner) SELECT 'erase', id, unnamed, owner FROM ${own} WHERE owner = ?`,
    owner,
  );
  db.all(
    `UPDATE ${own} SET owner = NULL, texts = 0, summary = NULL, title = NULL, stop_reason = NULL, updated_at = NULL WHERE owner = ?`,
    owner,
  );
}

function removeContent(db: Database, { number, id }: SessionRow): void {
  removeTexts(db, number);
  removeCalls(db, id);
}
