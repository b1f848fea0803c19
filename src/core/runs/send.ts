// How a run is sent and queued.
import { Refusal } from "../../protocol/errors.ts";
import { fingerprint } from "../../protocol/fingerprint.ts";
import type { Json } from "../../protocol/json.ts";
import type { RunInput } from "../../protocol/shapes/input.ts";
import type { Trigger } from "../../protocol/shapes/run.ts";
import type { Change } from "../change.ts";
import { refuseIfClosed } from "../erase.ts";
import { appendedMessage } from "../history/appended.ts";
import { sameInput, storeInput } from "../history/files.ts";
import { refuseDuringHandoff, replaceableEntry } from "../history/rewind.ts";
import type { SendCommand } from "../inputs.ts";
import type { State } from "../state.ts";
import { emptyTotals } from "../usage/ledger.ts";
import { endUnstarted } from "./end.ts";
import { stopIfWaitingFor } from "./moving-on.ts";
import { findRun, queuedEventOf } from "./read.ts";
import type { RunRecord } from "./records.ts";
import { checkRoom } from "./queue-limits.ts";
import { earlyAbortOf, stopRun } from "./stop.ts";
import { claimThread } from "./threads.ts";

export function send(change: Change, command: SendCommand, kind: RunRecord["kind"] = "run"): void {
  const { runId, movesOn } = command;
  refuseIfClosed(change.head);
  if (command.thread) claimThread(change, command.thread);
  const known = findRun(change, runId);
  if (known) checkRepeat(change, known, command);
  else if (change.get(`message/${runId}`)) throw new Refusal("run_conflict", "A message has this id. Use a new runId.");
  else enqueue(change, command, kind);
  if (movesOn && change.head.queue.includes(runId)) stopIfWaitingFor(change, movesOn);
}

function checkRepeat(state: State, run: RunRecord, command: SendCommand): void {
  const queued = queuedEventOf(state, run);
  if (command.replaces !== queued.replaces) {
    throw new Refusal("run_conflict", "This runId was already sent with another replaces. Use a new runId.");
  }
  if (run.ended && command.request && command.request !== run.request) {
    throw new Refusal("run_conflict", "This runId was already sent by another request. Use a new runId.");
  }
  const { input } = sentOrReplaced(state, command);
  // An input that `onInput` replaced was never stored, so only its fingerprint is left to compare.
  if (run.sentAs ? run.sentAs === fingerprint(input) : sameInput(state, input, queued.input)) return;
  throw new Refusal("run_conflict", "This runId was already sent with another input. Use a new runId.");
}

/** A send with no input of its own takes the input of the entry that it replaces, with its metadata and trigger. */
function sentOrReplaced(state: State, command: SendCommand): { input: RunInput; metadata?: Json; trigger?: Trigger } {
  const { input = "", metadata, replaces, replacesAny, caller, trigger } = command;
  if (replaces === undefined) return { input, metadata, trigger };
  const entry = replaceableEntry(state, replaces, replacesAny ? undefined : caller.id);
  if (command.input !== undefined) return { input, metadata };
  const old = entry.kind === "message" ? appendedMessage(state, entry) : queuedEventOf(state, entry);
  const taken = "input" in old ? old.input : (old.content as RunInput);
  if (!taken.length) throw new Refusal("invalid_request", "input: Required, since the entry that it replaces has none");
  return {
    input: taken,
    metadata: metadata === undefined ? old.metadata : metadata,
    trigger: "input" in old ? old.trigger : undefined,
  };
}

export function enqueue(change: Change, command: SendCommand, kind: RunRecord["kind"] = "run"): void {
  const { head } = change;
  const { runId, caller, budget, ifBusy, replaces, sentAs } = command;
  const { input: sent, metadata, trigger } = sentOrReplaced(change, command);
  if (replaces !== undefined || kind === "voice") refuseDuringHandoff(change);
  const number = ++head.runs;
  const input = storeInput(change, String(number), sent, "input");
  const inputChars = JSON.stringify(input).length;
  const earlyAbort = command.stoppedBy ?? earlyAbortOf(change, runId);
  if (head.active && !earlyAbort && !command.trigger) {
    if (ifBusy === "interrupt") stopRun(change, head.active, { by: "newer_run", when: "now" });
    else if (ifBusy !== "reject") checkRoom(change, inputChars);
    else
      throw new Refusal("busy", 'A run is active. Wait for it, stop it, or send with ifBusy "queue" or "interrupt".');
  }

  const outputSchema = command.outputSchema && change.store(command.outputSchema);
  const live = kind === "voice" || undefined;
  const seq = change.emit({ type: "run.queued", runId, input, live, callerId: caller.id, metadata, replaces, trigger });
  const run: RunRecord = {
    kind,
    id: runId,
    number,
    seq,
    inputChars,
    sentAs,
    request: command.request,
    // An AG-UI client reads one run at a time, so it has left the active one for good.
    movesOn: command.thread && command.movesOn,
    caller,
    budget,
    replaces,
    steers: ifBusy === "steer" ? head.active?.seq : undefined,
    isFollowUp: command.trigger?.type === "call" || undefined,
    outputSchema,
    trace: change.tracing?.beginTrace(change, command.traceparent, command.trigger),
    sentAfter: head.lastSent,
    rounds: 0,
    totals: emptyTotals(),
  };
  head.lastSent = runId;
  head.followUps = undefined;
  if (earlyAbort) return endUnstarted(change, run, { stopReason: "cancelled", cancel: earlyAbort });
  change.put(`run/${runId}`, run);
  if (ifBusy === "interrupt") head.queue.unshift(runId);
  else head.queue.push(runId);
}
