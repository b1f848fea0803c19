// The decisions that a directory adds to a session's own. Like those, they do no I/O and read no clock.
import { outdateChecks } from "../../core/calls/approvals.ts";
import { unresolvedCalls } from "../../core/calls/read.ts";
import type { Change, FilingRules } from "../../core/change.ts";
import { refuseIfClosed } from "../../core/erase.ts";
import type { Filing, FilingCommand } from "../../core/filing/records.ts";
import { loadAgent, loadAgentIfUnknown } from "../../core/jobs.ts";
import { newConsumer } from "../../core/outbox/outbox.ts";
import { isInFlight } from "../../core/retry.ts";
import type { State } from "../../core/state.ts";
import { addRounded } from "../../core/usage/prices.ts";
import { DEFAULT_TENANT } from "../../protocol/directory/option.ts";
import { Refusal } from "../../protocol/errors.ts";
import { chargesAfter, gateCharge } from "./charges.ts";
import { hear } from "./hear.ts";
import { followStoppingCalls, hasSubAgentAtWork } from "./sub-agents.ts";

export const FILING_RULES: FilingRules = { apply, decided, beforeErasure };

function apply(change: Change, command: FilingCommand): void {
  // Either someone waits for the report, or the directory has just been heard from. Neither should sit out a back-off.
  const retry = change.head.outbox.directory?.retry;
  if (retry?.nextAt && !isInFlight(retry)) retry.nextAt = change.now;
  switch (command.action) {
    case "setOwner":
      return setOwner(change, command);
    case "setTitle":
      return setTitle(change, command.title);
    case "hear":
      return hear(change, command.status, command.seq);
    case "departed":
      return change.put("departure", undefined);
  }
}

function decided(change: Change, before: State): void {
  if (change.events.length) eventsStored(change);
  const { filing, outbox, lineage } = change.head;
  if (!filing || !outbox.directory || lineage) return;
  followStoppingCalls(change, before, filing);
  followGateCost(change, before);
  if (!hasUntoldChange(change, before)) return;
  filing.revision = (filing.revision ?? 0) + 1;
  // The outbox delivers only to a consumer that is behind.
  outbox.directory.delivered = Math.min(outbox.directory.delivered, change.head.seq - 1);
}

/** No event says what a gate has cost, so the charge is kept until it is reported. It includes sub-agents' gates. */
function followGateCost(change: Change, before: State): void {
  const cost = addRounded(change.head.totals.gateCost, -before.head.totals.gateCost);
  if (cost <= 0) return;
  // The directory tells a new charge from a repeated one by its seq.
  if (!change.events.length) announce(change);
  const unreported = (change.get("unreported") ?? []).filter(({ seq }) => seq > reportedThrough(change));
  change.put("unreported", [...unreported, gateCharge(change.head.seq, change.now, cost)]);
}

/** Whether a decision has changed what the session reports, with no event that says so. */
function hasUntoldChange(after: State, before: State): boolean {
  const differs = (read: (state: State) => unknown): boolean => read(after) !== read(before);
  // A sub-agent's last report may only say that it has ended, which completes its run's usage.
  const isUsageNew = differs(({ head }) => head.totals.unknown);
  // Any event brings a report, but that has the receipt only if the event is about something on it.
  if (differs(({ head }) => head.seq)) return isUsageNew && !!after.get("halt");
  return (
    isUsageNew ||
    differs(({ head }) => head.seq > head.erasedSeq && head.usedAt) ||
    // A retry may be given up.
    differs((state) => unresolvedCalls(state).length) ||
    differs(hasSubAgentAtWork)
  );
}

/** A session is filed by its first event, and a plain read stores none. */
function eventsStored({ head, events }: Change): void {
  const before = (events[0]?.seq ?? 1) - 1;
  const { tenant = DEFAULT_TENANT, owner, heard } = head.lineage?.filing ?? {};
  head.filing ??= { tenant, owner, heard, since: before };
  head.outbox.directory ??= newConsumer(before);
}

function beforeErasure(change: Change): () => void {
  const charges = chargesAfter(change, reportedThrough(change));
  const departure = change.get("departure");
  return () => {
    if (charges.length) change.put("unreported", charges);
    if (departure) change.put("departure", departure);
  };
}

function reportedThrough({ head }: Change): number {
  return head.outbox.directory?.delivered ?? head.seq;
}

function setOwner(change: Change, command: Extract<FilingCommand, { action: "setOwner" }>): void {
  const { tenant, owner, admission, creation } = command;
  const { head, now } = change;
  const { filing } = head;
  refuseIfClosed(head);
  const isRepeat = filing?.tenant === tenant && filing.owner === owner;
  if (!isRepeat) {
    if (filing?.owner !== undefined) {
      throw new Refusal("owner_conflict", "This session has another tenant or owner, and cannot be moved.");
    }
    const kept = filing?.tenant === tenant ? filing : moveTo(change, tenant);
    // Until the directory says when the owner was last erased, no earlier token of theirs is trusted.
    head.filing = { ...kept, owner, ownedAt: admission?.at ?? now, tokensAfter: now };
    // The factory may give this owner another agent.
    head.contextId++;
    outdateChecks(change);
    loadAgent(change);
  }
  const isUnlisted = head.seq === head.erasedSeq;
  if (creation?.title !== undefined) setTitle(change, creation.title);
  if (!change.events.length && (!isRepeat || (creation && isUnlisted))) announce(change);
  if (admission) hear(change, admission.status);
}

/** What the session has used so far stays with the tenant that it leaves. */
function moveTo(change: Change, tenant: string): Filing {
  const { filing, seq } = change.head;
  if (filing) {
    change.put("departure", { seq: seq + 1, charges: chargesAfter(change, reportedThrough(change)) });
    change.put("unreported", undefined);
    change.put("halt", undefined);
  }
  return { tenant, since: seq, revision: filing?.revision, stopping: filing?.stopping };
}

function setTitle(change: Change, title: string): void {
  refuseIfClosed(change.head);
  if (change.get("title") === title) return;
  change.put("title", title);
  announce(change, title);
}

function announce(change: Change, title?: string): void {
  change.emit({ type: "session.updated", runId: "", title });
  loadAgentIfUnknown(change);
}
