// How a call moves: every other file changes one through these.
import { sameJson } from "../../protocol/json.ts";
import type { Settlement } from "../../protocol/shapes.ts";
import type { Change } from "../change.ts";
import type { NewCall } from "../inputs.ts";
import { talliesOf } from "../usage/ledger.ts";
import { isOpen } from "../../protocol/calls.ts";
import { isWindingDown } from "../read.ts";
import type { ActiveRun, CallRecord, ToolTraits } from "../records.ts";
import { callView } from "../runs/view.ts";

const MAX_STARTS = 3;

/** Stores a call, and tells readers if they can see a difference. */
export function save(change: Change, call: CallRecord): CallRecord {
  const { head } = change;
  const before = change.get(`call/${call.id}`);
  const unfinished = isOpen(call) || call.duty !== undefined || call.settlement?.state === "pending";
  if (!unfinished) head.calls = head.calls.filter((id) => id !== call.id);
  else if (!head.calls.includes(call.id)) head.calls.push(call.id);

  if (call.erased !== undefined) {
    // Its content is gone, and must not come back with a late output.
    change.put(`call/${call.id}`, unfinished ? call : undefined);
    return call;
  }
  change.put(`call/${call.id}`, call);
  const view = callView(call);
  // Progress is a live frame, not an event.
  const looksSame = before && sameJson({ ...callView(before), progress: call.progress }, view);
  // That a sub-agent has stopped spending is news for this object's own parent, which hears only of events.
  if (looksSame && before.child?.spending === call.child?.spending) return call;
  const type = before?.settlement || head.active?.id !== call.runId ? "call.settled" : "call.updated";
  change.emit({ type, runId: call.runId, round: call.round, call: view });
  return call;
}

export function open(change: Change, run: ActiveRun, { traits, ...call }: NewCall): void {
  const base = { ...call, runId: run.id, round: run.rounds, caller: run.caller, starts: 0 };
  if ("error" in traits) {
    save(change, { ...base, traits: { kind: "handler", timeoutMs: 0 }, status: "failed", error: traits.error });
  } else {
    save(change, { ...base, traits, status: "checking", duty: { kind: "check", cuts: 0 } });
  }
}

/** Starts a call's work. It is stored as started before it is, so a restart never finds work that it does not know of. */
export function begin(change: Change, call: CallRecord, traits: ToolTraits): void {
  const fresh = { error: undefined, handle: undefined, question: undefined, answer: undefined };
  const started = { ...call, ...fresh, traits, starts: call.starts + 1 };
  started.deadline ??= change.now + traits.timeoutMs;
  if (traits.kind === "agent" && !call.child) {
    started.child = { seq: 0, spending: true, gateCost: 0 };
    change.put(`child/${call.id}`, true);
    for (const tally of talliesOf(change, call.runId)) tally.unknown++;
  }
  if (traits.kind === "posted") save(change, { ...started, status: "waiting", duty: undefined });
  else save(change, { ...started, status: "running", duty: { kind: traits.kind === "handler" ? "execute" : "start" } });
}

/** Closes a call whose outcome is known. */
export function close(change: Change, call: CallRecord, outcome: Pick<CallRecord, "status" | "error">): CallRecord {
  // A result can be posted before `start` has returned, and `start` is then left to finish.
  const duty = call.duty?.kind === "start" ? call.duty : undefined;
  return save(change, { ...call, ...outcome, duty, deadline: undefined, question: undefined });
}

/** Closes a call whose work failed, and offers it to `retryCall`. */
export function fail(change: Change, call: CallRecord, error: string): void {
  const failed = close(change, call, { status: "failed", error });
  // A sub-agent's object holds one run, so another start would only read the same failure. A posted error stands,
  // since a second delivery of it would be taken for the next start's.
  const isFinal = call.traits.kind === "agent" || call.posted;
  if (change.head.traits?.retryCall && !isFinal && mayStartAgain(change, call)) {
    save(change, { ...failed, duty: { kind: "again", cuts: 0 } });
  }
}

/** For an open call whose work has vanished: a restart cut it, or the remote side lost it. */
export function recover(change: Change, call: CallRecord): void {
  if (call.traits.idempotent && mayStartAgain(change, call)) {
    save(change, { ...call, status: "running", duty: { kind: "again", cuts: 0 } });
  } else {
    cutShort(change, { ...call, duty: undefined }, "interrupted");
  }
}

/** Drops the plan to start a call again. */
export function giveUp(change: Change, call: CallRecord, error?: string): void {
  if (isOpen(call)) cutShort(change, { ...call, error, duty: undefined }, "interrupted");
  else save(change, { ...call, duty: undefined });
}

/** Closes a call before its work has ended. */
export function cutShort(change: Change, call: CallRecord, status: "cancelled" | "timed_out" | "interrupted"): void {
  if (!isOpen(call)) {
    if (call.duty?.kind === "again") giveUp(change, call);
  } else if (call.starts === 0) {
    close(change, call, { status: "not_started", error: call.error });
  } else {
    // The work may still finish, so the truth comes later.
    const duty = call.duty?.kind === "again" ? undefined : call.duty;
    const deadline = status === "cancelled" && call.duty?.kind !== "again" ? call.deadline : undefined;
    const settlement = { state: "pending" } as const;
    pursue(change, save(change, { ...call, status, settlement, duty, deadline, question: undefined }));
  }
}

/** Whether the work of a stopped call is being left to finish. */
export function isFinishing(call: CallRecord): boolean {
  return !!call.traits.finishOnStop && call.settlement?.state === "pending" && call.deadline !== undefined;
}

/** Takes the next step towards the truth about a call that was cut short. */
export function pursue(change: Change, call: CallRecord): void {
  const doing = call.duty?.kind;
  // A `start` is awaited for its handle, and a handler until its timeout.
  const awaited = doing === "start" || doing === "cancel" || (doing === "execute" && call.deadline !== undefined);
  if (awaited || isFinishing(call)) return;
  if (call.traits.cancels) oweCancel(change, call);
  else settle(change, call, { state: "unknown" });
}

export function oweCancel(change: Change, call: CallRecord): void {
  const count = call.duty?.kind === "cancel" ? call.duty.attempts.count : 0;
  save(change, { ...call, deadline: undefined, duty: { kind: "cancel", attempts: { count, nextAt: change.now } } });
}

export function settle(change: Change, call: CallRecord, settlement: Settlement): void {
  save(change, { ...call, settlement, duty: undefined, deadline: undefined });
}

/** The call's deadline has passed. */
export function expire(change: Change, call: CallRecord): void {
  if (call.status === "awaiting_approval") cutShort(change, { ...call, error: "Nobody decided in time." }, "timed_out");
  else if (isOpen(call)) cutShort(change, call, "timed_out");
  else pursue(change, save(change, { ...call, deadline: undefined }));
}

function mayStartAgain(change: Change, call: CallRecord): boolean {
  return call.starts < MAX_STARTS && !isWindingDown(change.head);
}
