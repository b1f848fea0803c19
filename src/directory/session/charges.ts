// The charges that a session has to report. Each object reports its own, so that an erased parent loses none.
import type { EventRecord } from "../../core/events.ts";
import type { LedgerEntry, Spending } from "../../core/filing/records.ts";
import { allEventsAfter, eventAt } from "../../core/read.ts";
import type { State } from "../../core/state.ts";
import { ASSUMED_PRICE, costOf } from "../../core/usage/prices.ts";
import { dayOf, GATE, plus, sumOf } from "../spending.ts";

type ChargeEvent = Extract<EventRecord, { type: "usage.recorded" }>;

/** The tenant's charges after this seq, with those that have no event: the gate's, and those from before an erasure. */
export function chargesAfter(state: State, after: number): LedgerEntry[] {
  const { filing, erasedSeq } = state.head;
  const since = filing?.since ?? Infinity;
  const entries = (state.get("unreported") ?? []).filter(({ seq }) => seq > after);
  for (const event of allEventsAfter(state, Math.max(after, since, erasedSeq))) {
    if (event.type !== "usage.recorded" || event.origin === "subAgent") continue;
    const { seq, model, origin } = event;
    if (!origin) {
      entries.push({ seq, model, day: dayOf(event.at), spending: spendingOf(event) });
    } else if (origin.replaces > since) {
      const earlier = eventAt(state, origin.replaces) as ChargeEvent;
      entries.push({ seq, model, day: dayOf(earlier.at), spending: plus(spendingOf(event), spendingOf(earlier), -1) });
    }
  }
  return entries;
}

/** Like an estimate, what a gate costs counts against budgets and is no part of the usage. */
export function gateCharge(seq: number, now: number, cost: number): LedgerEntry {
  return { seq, model: GATE, day: dayOf(now), spending: { ...sumOf([]), estimate: { tokens: 0, cost } } };
}

function spendingOf({ usage: { complete, ...usage }, estimate }: ChargeEvent): Spending {
  // The estimate of an incomplete charge holds the assumed price already.
  const assumed = { tokens: 0, cost: usage.cost === undefined ? costOf(usage, ASSUMED_PRICE) : 0 };
  return { usage, unknown: complete ? 0 : 1, estimate: estimate ?? assumed };
}
