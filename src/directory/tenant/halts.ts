// Halting a tenant, and the receipt that its sessions fill in.
import * as z from "zod";
import type { Spending, TenantStatus } from "../../core/filing/records.ts";
import { usageOf } from "../../core/usage/ledger.ts";
import type { PageQuery } from "../../protocol/directory/sessions.ts";
import type { Receipt } from "../../protocol/directory/tenants.ts";
import { Refusal } from "../../protocol/errors.ts";
import type { Report, SessionReceipt } from "../messages.ts";
import { plus, sumOf } from "../spending.ts";
import { decodeCursor, encodeCursor } from "./cursor.ts";
import type { Database } from "./database.ts";
import { addPush, countPushes, hasPush, removePush } from "./pushes.ts";
import { haltInForce, saveSettings, type Settings, settingsOf } from "./settings.ts";

/** A page ends at this many sessions, or with the session that brings it to this many runs and calls. */
const MAX_PAGE = { sessions: 1000, entries: 5000 };
const BATCH_SIZE = 50;

const Place = z.tuple([z.string()]);

type Parts = Pick<SessionReceipt, "runIds" | "calls">;

/** The sums over all of a receipt's sessions. They are kept up to date, so that a page reads only its own rows. */
interface Totals {
  stopping: number;
  spending: Spending;
}

/** A halt that is in force stays as it is. */
export function startHalt(db: Database, by: string, reason: string | undefined, now: number): void {
  const settings = settingsOf(db);
  if (haltInForce(settings)) return;
  const version = settings.version + 1;
  // Clients name a halt by its time, so no two have the same.
  const at = Math.max(now, (settings.halt?.at ?? 0) + 1);
  saveSettings(db, { ...settings, version, halt: { id: version, by, at, reason } });
  db.all("DELETE FROM receipts");
  db.all("DELETE FROM settings WHERE name = 'receipt'");
  // A sub-agent, whose name starts with a slash, is stopped by its parent.
  db.all(`INSERT OR REPLACE INTO pushes (reason, session, unnamed)
          SELECT 'halt', id, unnamed FROM sessions INDEXED BY by_state WHERE state <> 'idle' AND id NOT LIKE '/%'`);
}

/** The halt still goes to the sessions that have yet to take it. `at` is the time of the halt that is meant. */
export function liftHalt(db: Database, now: number, at?: string): void {
  const settings = settingsOf(db);
  if (settings.halt && at !== undefined && Date.parse(at) !== settings.halt.at) {
    throw new Refusal("halt_conflict", "That is not the tenant's last halt, so nothing was lifted.");
  }
  const halt = haltInForce(settings);
  if (halt) saveSettings(db, { ...settings, version: settings.version + 1, halt: { ...halt, liftedAt: now } });
}

/** The last halt, if it has been lifted and this session has yet to take it. */
export function haltMissedBy(db: Database, { halt }: Settings, session: string): TenantStatus["missedHalt"] {
  if (halt?.liftedAt === undefined || !hasPush(db, "halt", session)) return undefined;
  const { id, at, reason, liftedAt } = halt;
  return { id, at, reason, liftedAt };
}

/** Takes what a session's latest report says of the halt. */
export function followHalt(db: Database, settings: Settings, report: Report): void {
  const { id, receipt } = report;
  const { halt } = settings;
  if (!halt) return;
  if (receipt?.haltId === halt.id) saveReceipt(db, id, receipt.spending, receipt);
  if (report.haltTaken === halt.id || report.departed) removePush(db, "halt", id);
  // It went on while the directory was out of its reach, and may not get this answer either.
  else if (report.atWork && haltInForce(settings)) addPush(db, "halt", report);
}

/** The session has been erased or has moved away, and will never say what became of its calls. */
export function abandonReceipt(db: Database, session: string): void {
  const statement = "SELECT spending, parts FROM receipts WHERE session = ? AND stopping";
  for (const row of db.all<{ spending: string; parts: string }>(statement, session)) {
    const parts = JSON.parse(row.parts) as Parts;
    for (const call of parts.calls) if (call.outcome === "stopping") call.outcome = "unknown";
    saveReceipt(db, session, JSON.parse(row.spending) as Spending, parts);
  }
}

function saveReceipt(db: Database, session: string, spending: Spending, { runIds, calls }: Parts): void {
  const stopping = calls.filter(({ outcome }) => outcome === "stopping").length;
  const row = { spending: JSON.stringify(spending), parts: JSON.stringify({ runIds, calls }) };
  const [old] = db.all<typeof row & { stopping: number }>("SELECT * FROM receipts WHERE session = ?", session);
  if (old?.spending === row.spending && old.parts === row.parts) return;
  db.all("INSERT OR REPLACE INTO receipts VALUES (?, ?, ?, ?)", session, stopping, row.spending, row.parts);

  const before = totalsOf(db);
  const others = old ? plus(before.spending, JSON.parse(old.spending) as Spending, -1) : before.spending;
  const totals: Totals = {
    stopping: before.stopping - (old?.stopping ?? 0) + stopping,
    spending: plus(others, spending),
  };
  db.all("INSERT OR REPLACE INTO settings VALUES ('receipt', ?)", JSON.stringify(totals));
}

function totalsOf(db: Database): Totals {
  const [row] = db.all<{ value: string }>("SELECT value FROM settings WHERE name = 'receipt'");
  return row ? (JSON.parse(row.value) as Totals) : { stopping: 0, spending: sumOf([]) };
}

export function readReceipt(db: Database, query: PageQuery = {}): Receipt {
  const { halt } = settingsOf(db);
  if (!halt) throw new Refusal("not_found", "This tenant has never been halted.");
  const { stopping, spending } = totalsOf(db);
  const pendingSessions = countPushes(db, "halt");
  return {
    by: halt.by,
    at: new Date(halt.at).toISOString(),
    reason: halt.reason,
    liftedAt: halt.liftedAt === undefined ? undefined : new Date(halt.liftedAt).toISOString(),
    pendingSessions,
    settled: !pendingSessions && !stopping,
    usage: usageOf(spending),
    ...pageOf(db, query),
  };
}

function pageOf(db: Database, query: PageQuery): Pick<Receipt, "runs" | "calls" | "cursor"> {
  const limit = Math.min(query.limit ?? MAX_PAGE.sessions, MAX_PAGE.sessions);
  const page: Pick<Receipt, "runs" | "calls"> = { runs: [], calls: [] };
  let [after = ""] = decodeCursor(query.cursor, Place) ?? [];
  for (let sessions = 0; ;) {
    const statement = "SELECT session, parts FROM receipts WHERE session > ? ORDER BY session LIMIT ?";
    const rows = db.all<{ session: string; parts: string }>(statement, after, BATCH_SIZE);
    for (const { session: sessionId, parts } of rows) {
      const isFull = sessions++ === limit || page.runs.length + page.calls.length >= MAX_PAGE.entries;
      if (isFull) return { ...page, cursor: encodeCursor([after]) };
      const { runIds, calls } = JSON.parse(parts) as Parts;
      for (const runId of runIds) page.runs.push({ sessionId, runId });
      for (const call of calls) page.calls.push({ sessionId, ...call });
      after = sessionId;
    }
    if (rows.length < BATCH_SIZE) return page;
  }
}
