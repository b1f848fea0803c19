// Builds a report from a session's state and its journal.
import type { Departure, Filing, HaltRecord } from "../../core/filing/records.ts";
import { isErasingSubAgents } from "../../core/jobs.ts";
import { allEventsAfter } from "../../core/read.ts";
import type { State } from "../../core/state.ts";
import type { Report } from "../messages.ts";
import { chargesAfter } from "./charges.ts";
import { digestOf } from "./digest.ts";
import { isAtWork, receiptOf } from "./halt.ts";
import { hasSubAgentAtWork } from "./sub-agents.ts";
import { summaryOf } from "./summary.ts";

/** How much the directory is known to have. A long backlog of events takes several reports, and charges take one. */
export interface Progress {
  /** The seq of the latest report that it has taken. */
  seq: number;
  /** It has the events up to this seq. */
  through: number;
}

/** `wholeReceipt` includes the session's part of the receipt even if no event has changed it. */
export function reportOf(state: State, filing: Filing, known: Progress, wholeReceipt: boolean): Report {
  const { name, seq, erasedSeq, active, lineage, closed } = state.head;
  const step = active?.step.kind;
  const own = {
    id: name,
    seq,
    revision: filing.revision,
    erasedSeq,
    owner: filing.owner,
    charges: chargesAfter(state, known.seq),
    keepsReservation: step === "prepare" || step === "request" || step === "voice" || undefined,
  };
  if (lineage) return own;

  const halt = state.get("halt");
  const hasSubAgent = hasSubAgentAtWork(state);
  return {
    ...own,
    ownedAt: filing.ownedAt,
    summary: seq > erasedSeq ? summaryOf(state, filing) : undefined,
    events: digestOf(state, known.through),
    atWork: hasSubAgent || isAtWork(state) || undefined,
    haltTaken: hasSubAgent ? undefined : filing.haltTaken,
    receipt: halt && (wholeReceipt || mayHaveChanged(state, halt, known.seq)) ? receiptOf(state, halt) : undefined,
    closed: closed && (isErasingSubAgents(state) ? "erasing" : "erased"),
  };
}

/** The last report to the tenant that a session has left. */
export function departureReport({ head }: State, { seq, charges }: Departure): Report {
  return { id: head.name, seq, revision: head.filing?.revision, erasedSeq: seq, charges, departed: true };
}

/** The record stays after the halt is lifted, and most later reports have nothing to add to its receipt. */
function mayHaveChanged(state: State, halt: HaltRecord, knownSeq: number): boolean {
  if (knownSeq <= halt.seq) return true;
  for (const event of allEventsAfter(state, knownSeq)) {
    if (halt.runIds.includes(event.runId) || ("snapshot" in event && halt.callIds.includes(event.snapshot.id)))
      return true;
  }
  return false;
}

/** Whether the events after this seq change nothing that the directory shows, apart from the time. */
export function isUneventful(state: State, after: number): boolean {
  if (after < state.head.erasedSeq) return false;
  for (const { type } of allEventsAfter(state, after)) {
    if (type !== "round.started" && type !== "round.retracted") return false;
  }
  return true;
}
