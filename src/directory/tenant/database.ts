// The directory's tables. A change to them needs a new FORMAT and a migration.
import { Refusal } from "../../protocol/errors.ts";

export type SqlValue = string | number | null;

/** A SQLite database, as a Durable Object has it. */
export interface Database {
  /** Runs one statement, and returns its rows. */
  all: <Row>(statement: string, ...values: SqlValue[]) => Row[];
  transaction: <Result>(writes: () => Result) => Result;
}

const FORMAT = 1;

// Each index costs a billed row whenever it changes, so the partial ones leave out what a plain turn ends in.
// Text that users wrote is stored as JSON, since SQLite would mangle a lone surrogate.
const TABLES = [
  // A row for each session and sub-agent that has ever reported. It stays, so that a late report is known to be late.
  `CREATE TABLE sessions (
    number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, unnamed INTEGER NOT NULL,
    seq INTEGER NOT NULL, revision INTEGER NOT NULL DEFAULT 0, through INTEGER NOT NULL, erased_seq INTEGER NOT NULL,
    texts INTEGER NOT NULL, owner TEXT, state TEXT NOT NULL, stop_reason TEXT, updated_at INTEGER, reservation TEXT,
    title TEXT, summary TEXT)`,
  `CREATE INDEX by_time ON sessions (updated_at, id) WHERE updated_at IS NOT NULL`,
  `CREATE INDEX by_owner ON sessions (owner, updated_at, id) WHERE owner IS NOT NULL`,
  `CREATE INDEX by_state ON sessions (state, updated_at, id) WHERE state <> 'idle'`,
  `CREATE INDEX by_stop_reason ON sessions (stop_reason, updated_at, id) WHERE stop_reason <> 'completed'`,
  // A key holds its session's number, so a session's texts are one range and need no index.
  `CREATE TABLE texts (key INTEGER PRIMARY KEY, chars INTEGER NOT NULL, text TEXT NOT NULL)`,
  `CREATE TABLE calls (
    session TEXT NOT NULL, id TEXT NOT NULL, state TEXT NOT NULL, since TEXT NOT NULL, chars INTEGER NOT NULL,
    entry TEXT NOT NULL, PRIMARY KEY (session, id))`,
  `CREATE INDEX by_wait ON calls (state, since, id)`,
  `CREATE TABLE usage (
    owner TEXT NOT NULL, day TEXT NOT NULL, model TEXT NOT NULL, spending TEXT NOT NULL,
    PRIMARY KEY (owner, day, model)) WITHOUT ROWID`,
  `CREATE TABLE erased_owners (owner TEXT PRIMARY KEY, at INTEGER NOT NULL) WITHOUT ROWID`,
  `CREATE TABLE receipts (
    session TEXT PRIMARY KEY, stopping INTEGER NOT NULL, spending TEXT NOT NULL, parts TEXT NOT NULL)`,
  `CREATE TABLE pushes (
    reason TEXT NOT NULL, session TEXT NOT NULL, unnamed INTEGER NOT NULL, owner TEXT,
    count INTEGER NOT NULL DEFAULT 0, next_at INTEGER NOT NULL DEFAULT 0, PRIMARY KEY (reason, session)) WITHOUT ROWID`,
  `CREATE INDEX by_due ON pushes (next_at)`,
  // `url` is a digest of the MCP server's URL, and `sealed` is encrypted.
  `CREATE TABLE logins (
    owner TEXT NOT NULL, server TEXT NOT NULL, url TEXT NOT NULL, id TEXT NOT NULL, origin TEXT NOT NULL,
    connected_at INTEGER NOT NULL, scope TEXT NOT NULL, sealed TEXT NOT NULL, refreshing INTEGER NOT NULL,
    PRIMARY KEY (owner, server, url)) WITHOUT ROWID`,
  `CREATE TABLE login_attempts (
    id TEXT PRIMARY KEY, owner TEXT NOT NULL, server TEXT NOT NULL, url TEXT NOT NULL, browser TEXT NOT NULL,
    expires_at INTEGER NOT NULL, sealed TEXT NOT NULL, used INTEGER NOT NULL) WITHOUT ROWID`,
  `CREATE TABLE login_waits (
    call TEXT PRIMARY KEY, owner TEXT NOT NULL, server TEXT NOT NULL, url TEXT NOT NULL, session TEXT NOT NULL,
    unnamed INTEGER NOT NULL, at INTEGER NOT NULL, due INTEGER NOT NULL) WITHOUT ROWID`,
  // Only the registry has rows here.
  `CREATE TABLE tenants (id TEXT PRIMARY KEY) WITHOUT ROWID`,
  `CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID`,
];

/** Makes the tables of a new object. One in a newer format is refused, and left as it is. */
export function openDatabase(db: Database): void {
  if (db.all("SELECT 1 FROM sqlite_master WHERE name = 'settings'").length) {
    const [format] = db.all<{ value: string }>("SELECT value FROM settings WHERE name = 'format'");
    if (Number(format?.value) <= FORMAT) return;
    throw new Refusal("unavailable", "This directory was written by a newer release. Deploy that release again.");
  }
  db.transaction(() => {
    for (const statement of TABLES) db.all(statement);
    db.all("INSERT INTO settings VALUES ('format', ?)", String(FORMAT));
  });
}
