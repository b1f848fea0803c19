import { DatabaseSync, type StatementSync } from "node:sqlite";
import { type Database, openDatabase, type SqlValue } from "../../../src/directory/tenant/database.ts";
import type { HostDisk } from "../host.ts";

/** Making the tables and preparing the statements would take longer than a schedule, so each disk is used again. */
const spare: SqlDisk[] = [];

/** A directory's database and alarm. The writes of a turn can be taken back until they are confirmed. */
export class SqlDisk implements Database, HostDisk {
  alarm = Infinity;
  readonly #db = new DatabaseSync(":memory:");
  readonly #statements = new Map<string, StatementSync>();
  /** The alarm as it stood before each turn that is not yet confirmed. Each such turn has a savepoint. */
  #alarms: number[] = [];

  /** A disk with empty tables. Give it back with `release`. */
  static take() {
    const disk = spare.pop() ?? new SqlDisk();
    openDatabase(disk);
    disk.all("BEGIN");
    return disk;
  }

  release() {
    this.all("ROLLBACK");
    this.alarm = Infinity;
    this.#alarms = [];
    spare.push(this);
  }

  all<Row>(statement: string, ...values: SqlValue[]) {
    if (!this.#statements.has(statement)) this.#statements.set(statement, this.#db.prepare(statement));
    return this.#statements.get(statement)!.all(...values) as Row[];
  }

  /** A whole turn is kept or lost as one, and a directory that throws fails the schedule. */
  transaction<Result>(writes: () => Result) {
    return writes();
  }

  setAlarm(at: number) {
    this.alarm = at;
  }

  beginTurn() {
    this.all(`SAVEPOINT turn${this.unconfirmed}`);
    this.#alarms.push(this.alarm);
  }

  /** How many turns could still be lost. */
  get unconfirmed() {
    return this.#alarms.length;
  }

  confirm() {
    if (this.unconfirmed) this.all("RELEASE turn0");
    this.#alarms = [];
  }

  /** Keeps the oldest `count` of the unconfirmed turns for good, and loses the rest. */
  keep(count: number) {
    if (count < this.unconfirmed) {
      this.all(`ROLLBACK TO turn${count}`);
      this.alarm = this.#alarms[count]!;
    }
    this.confirm();
  }
}
