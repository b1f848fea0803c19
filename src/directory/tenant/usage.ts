// The tenant's usage, by owner, day and model.
import * as z from "zod";
import type { LedgerEntry, Spending } from "../../core/filing/records.ts";
import { usageOf } from "../../core/usage/ledger.ts";
import type { UsageQuery, UsageReport } from "../../protocol/directory/tenants.ts";
import { GATE, plus, sumOf } from "../spending.ts";
import { decodeCursor, encodeCursor } from "./cursor.ts";
import type { Database } from "./database.ts";

/** The rows of the whole tenant are under an owner that no id can be, so that a total never reads every owner's. */
export const EVERYONE = "/";
const NO_OWNER = "";
const MAX_ROWS = 1000;

const Place = z.tuple([z.string()]);

interface Row {
  day: string;
  model: string;
  spending: Spending;
}

/** The first and the last UTC day. */
export interface Days {
  from?: string;
  to?: string;
}

export function addCharge(db: Database, owner: string | undefined, { day, model, spending }: LedgerEntry): void {
  for (const account of [owner ?? NO_OWNER, EVERYONE]) {
    const key = [account, day, model.toWellFormed()];
    const [row] = db.all<{ spending: string }>(
      "SELECT spending FROM usage WHERE owner = ? AND day = ? AND model = ?",
      ...key,
    );
    const sum = row ? plus(JSON.parse(row.spending) as Spending, spending) : spending;
    db.all("INSERT OR REPLACE INTO usage VALUES (?, ?, ?, ?)", ...key, JSON.stringify(sum));
  }
}

export function spentBy(db: Database, owner: string, days: Days): Spending {
  return totalOf(rowsOf(db, owner, days));
}

export function usageReport(db: Database, query: UsageQuery): UsageReport {
  const { by = "day" } = query;
  const limit = Math.min(query.limit ?? MAX_ROWS, MAX_ROWS);
  const [start = ""] = decodeCursor(query.cursor, Place) ?? [];
  const usedBy = (owner: string): Row[] => rowsOf(db, owner, query).filter(({ model }) => model !== GATE);
  const all = usedBy(EVERYONE);
  const keys =
    by === "owner"
      ? ownersFrom(db, start, limit + 1)
      : [...new Set(all.map((row) => row[by]))].filter((key) => key >= start).sort();
  const groups = by === "owner" ? undefined : Map.groupBy(all, (row) => row[by]);
  const rows = keys.slice(0, limit).flatMap((key) => {
    const own = groups?.get(key) ?? usedBy(key);
    return own.length ? { key, usage: usageOf(totalOf(own)) } : [];
  });
  const next = keys[limit];
  return { total: usageOf(totalOf(all)), rows, cursor: next === undefined ? undefined : encodeCursor([next]) };
}

function totalOf(rows: Row[]): Spending {
  return sumOf(rows.map(({ spending }) => spending));
}

function rowsOf(db: Database, owner: string, { from = "", to = "9999-12-31" }: Days): Row[] {
  const statement = "SELECT day, model, spending FROM usage WHERE owner = ? AND day BETWEEN ? AND ?";
  const rows = db.all<Record<keyof Row, string>>(statement, owner, from, to);
  return rows.map((row) => ({ ...row, spending: JSON.parse(row.spending) as Spending }));
}

/** Steps from each owner to the next, so that it reads one row of each and not all their days. */
function ownersFrom(db: Database, start: string, count: number): string[] {
  const next = (comparison: string, owner: string): string | undefined =>
    db.all<{ owner: string }>(`SELECT owner FROM usage WHERE owner ${comparison} ? ORDER BY owner LIMIT 1`, owner)[0]
      ?.owner;
  const owners: string[] = [];
  for (let owner = next(">=", start); owner !== undefined && owners.length < count; owner = next(">", owner)) {
    if (owner !== EVERYONE) owners.push(owner);
  }
  return owners;
}
