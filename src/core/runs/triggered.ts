// Runs that no person sends: the follow-up to a background call, and a schedule's run.
import type { Trigger } from "../../protocol/shapes/run.ts";
import type { Change } from "../change.ts";
import type { Sender } from "../inputs.ts";
import { findRun } from "./read.ts";
import { enqueue } from "./send.ts";

const FOLLOW_UP =
  "A tool call that went on in the background has ended, and a note gives its outcome. Tell the user what they should know of it.";
/** An agent that keeps starting background calls would otherwise run for ever with nobody there. */
const MAX_FOLLOW_UPS = 25;

export function sendFollowUps(change: Change): void {
  const { head } = change;
  for (const callId of change.followUpsDue.splice(0)) {
    const run = findRun(change, change.get(`call/${callId}`)?.runId);
    const count = head.followUps ?? 0;
    if (!run || count >= MAX_FOLLOW_UPS) continue;
    sendTriggered(change, { type: "call", callId }, FOLLOW_UP, run);
    head.followUps = count + 1;
  }
}

/** Queues the run, and returns its id. It is never refused, so the caller must look for room first if it should. */
export function sendTriggered(change: Change, trigger: Trigger, input: string, from: Omit<Sender, "runId">): string {
  let runId = `${trigger.type === "call" ? "follow-up" : "scheduled"}-${change.head.seq + 1}`;
  // A client may have chosen the same id.
  while (findRun(change, runId) ?? change.get(`message/${runId}`)) runId += "_";
  enqueue(change, { type: "send", runId, input, caller: from.caller, budget: from.budget, ifBusy: "queue", trigger });
  return runId;
}
