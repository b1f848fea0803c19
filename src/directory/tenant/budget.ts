// A tenant's budget. It holds because a request is judged and reserved with no `await` between the two.
import { addRounded } from "../../core/usage/prices.ts";
import type { Amount, BudgetBody, TenantBudget } from "../../protocol/directory/tenants.ts";
import type { Report, Reservation } from "../messages.ts";
import { amountOf, dayOf } from "../spending.ts";
import type { Database } from "./database.ts";
import { EVERYONE, spentBy } from "./usage.ts";

/** A session's reservation. It makes one request at a time, so each replaces the one before. */
export interface Hold extends Reservation {
  owner?: string;
  /** The seq of the report that asked for it. */
  seq: number;
}

/** By the id of the session or the sub-agent. */
export type Holds = Map<string, Hold>;

/** A session with a reservation is never idle, so this reads no more than the busy ones. */
export function readHolds(db: Database): Holds {
  const rows = db.all<{ id: string; reservation: string }>(
    "SELECT id, reservation FROM sessions INDEXED BY by_state WHERE state <> 'idle' AND reservation IS NOT NULL",
  );
  return new Map(rows.map(({ id, reservation }) => [id, JSON.parse(reservation) as Hold]));
}

/** What a session has reserved after this report. It reserves even with no budget, in case one is set. */
export function nextHold(
  stored: string | null,
  { seq, owner, keepsReservation }: Report,
  reserve: Reservation | undefined,
  fits: (hold: Hold) => boolean,
): { hold?: Hold; reserved?: boolean } {
  const earlier = stored ? (JSON.parse(stored) as Hold) : undefined;
  // A report with the reservation's own seq may have been made before it, and so cannot release it.
  const sameSeq = earlier?.seq === seq ? earlier : undefined;
  const kept = keepsReservation ? earlier : sameSeq;
  if (!reserve) return { hold: kept };

  const [tokens, cost] = [Math.max(reserve.tokens, sameSeq?.tokens ?? 0), Math.max(reserve.cost, sameSeq?.cost ?? 0)];
  const hold = { owner, seq, tokens, cost };
  const reserved = fits(hold);
  return { hold: reserved ? hold : kept, reserved };
}

/** Whether both limits have room for what this session asks, beside the reservations of the others. */
export function hasRoom(
  db: Database,
  budget: BudgetBody,
  now: number,
  all: Holds,
  session: string,
  asked: Hold,
): boolean {
  const others = [...all].flatMap(([id, hold]) => (id === session ? [] : hold));
  const { total, perOwner } = budget;
  const { owner } = asked;
  const { from } = periodAt(budget, now);
  const fits = (limit: Amount, account: string, holds: Hold[]): boolean =>
    Object.values(remainder(db, limit, account, from, [...holds, asked])).every((left) => left >= 0);
  if (total && !fits(total, EVERYONE, others)) return false;
  if (!perOwner || owner === undefined) return true;
  return fits(
    perOwner,
    owner,
    others.filter((hold) => hold.owner === owner),
  );
}

export function budgetView(db: Database, budget: BudgetBody, now: number, holds: Holds): TenantBudget {
  const { from, resetsAt } = periodAt(budget, now);
  const left = Object.entries(remainder(db, budget.total ?? {}, EVERYONE, from, [...holds.values()]));
  return { ...budget, left: Object.fromEntries(left.map(([unit, amount]) => [unit, Math.max(amount, 0)])), resetsAt };
}

/** What is left of each part of a limit. It is below 0 where the limit has been passed. */
function remainder(db: Database, limit: Amount, account: string, from: string, holds: Hold[]): Amount {
  const spent = amountOf(spentBy(db, account, { from }));
  const left: Amount = {};
  for (const unit of ["tokens", "cost"] as const) {
    const most = limit[unit];
    if (most !== undefined) left[unit] = addRounded(most, -holds.reduce((sum, hold) => sum + hold[unit], spent[unit]));
  }
  return left;
}

function periodAt({ period }: BudgetBody, now: number): { from: string; resetsAt: string } {
  const date = new Date(now);
  const [year, month, day] = [date.getUTCFullYear(), date.getUTCMonth(), date.getUTCDate()];
  const [start, end] =
    period === "day" ? [now, Date.UTC(year, month, day + 1)] : [Date.UTC(year, month), Date.UTC(year, month + 1)];
  return { from: dayOf(start), resetsAt: new Date(end).toISOString() };
}
