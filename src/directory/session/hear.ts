// What a session does when it hears where its tenant stands: it takes a halt, or is erased with its owner.
import { stopBackgroundCalls } from "../../core/calls/background.ts";
import type { Change } from "../../core/change.ts";
import { erase } from "../../core/erase.ts";
import type { Filing, TenantStatus } from "../../core/filing/records.ts";
import { abort } from "../../core/runs/stop.ts";
import type { Cancel } from "../../protocol/shapes/result.ts";
import { callsToStop, findUnderWay, type Halt, runsToStop } from "./halt.ts";

/** `reportSeq` is that of the report which the directory has answered. Without one, it has spoken first. */
export function hear(change: Change, status: TenantStatus, reportSeq?: number): void {
  const { head } = change;
  const { filing, active } = head;
  if (filing?.tenant !== status.tenant) return;
  if (status.owner && status.owner.id === filing.owner) hearOfOwner(change, filing, status.owner.erasedAt);

  const { version, hasBudget, halt, missedHalt } = status;
  if (!version || version < (filing.heard?.version ?? 0)) return;
  const knownHaltId = filing.heard?.haltId;
  filing.heard = { version, hasBudget, haltId: halt?.id };
  if (missedHalt && missedHalt.id !== filing.haltTaken) takeHalt(change, filing, missedHalt);
  if (!halt) return;
  if (halt.id !== knownHaltId) {
    takeHalt(change, filing, halt, status.at, reportSeq);
  } else if (active && active.seq <= (reportSeq ?? 0)) {
    // A run that is newer than the report may have been sent after the halt was lifted. It asks for itself.
    abort(change, active.id, cancelBy(halt));
  }
}

/** A halt that has not been lifted is known to have been in force at the time `inForceAt`. */
function takeHalt(change: Change, filing: Filing, halt: Halt, inForceAt?: number, reportSeq?: number): void {
  const runs = runsToStop(change, halt, inForceAt, reportSeq);
  filing.haltTaken = halt.id;
  // A sub-agent's calls are on the receipt of the session at the top.
  if (!change.head.lineage) change.put("halt", findUnderWay(change, halt, runs, reportSeq === undefined));
  for (const { runId } of callsToStop(change, halt)) stopBackgroundCalls(change, runId);
  for (const { id } of runs) abort(change, id, cancelBy(halt));
}

function cancelBy({ reason }: Halt): Cancel {
  return { by: "client", when: "now", reason };
}

function hearOfOwner(change: Change, filing: Filing, erasedAt: number): void {
  if (filing.ownedAt === undefined) return;
  if (erasedAt < filing.ownedAt) {
    filing.tokensAfter = erasedAt;
  } else {
    change.head.closed = true;
    erase(change);
  }
}

/** Whether hearing this could change anything. Most answers say nothing new, and need no decision. */
export function isNews(filing: Filing, { version, halt, missedHalt, owner }: TenantStatus): boolean {
  const isOwnerKnown = filing.ownedAt === undefined || !owner || owner.erasedAt === filing.tokensAfter;
  return version !== (filing.heard?.version ?? 0) || !!(halt ?? missedHalt) || !isOwnerKnown;
}
