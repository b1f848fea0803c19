import { close, giveUp, pursue, recover, save } from "./calls/lifecycle.ts";
import type { Change } from "./change.ts";
import { errandFailed } from "./outbox/jobs.ts";
import { isOpen } from "../protocol/calls.ts";
import { unfinishedCalls } from "./read.ts";
import type { CallRecord } from "./records.ts";
import { MAX_CUTS, runRestarted } from "./runs/rounds.ts";
import { cancelFailed } from "./calls/steps.ts";

/** The object has woken with nothing in flight, so whatever the state says is out was cut. */
export function restarted(change: Change): void {
  const { head } = change;
  for (const call of unfinishedCalls(change)) callRestarted(change, call);
  if (head.active) runRestarted(change, head.active);
  for (const errand of head.errands) if (errand.attempts.nextAt === null) errandFailed(change, errand);
  for (const feed of Object.values(head.feeds)) {
    // It goes on at once, but as a failure: a hook that kills the process must not be tried for ever.
    if (feed.delivered < head.seq && feed.nextAt <= change.now) feed.failures++;
  }
}

function callRestarted(change: Change, { duty, ...call }: CallRecord): void {
  switch (duty?.kind) {
    case "check":
    case "again":
      if (duty.cuts + 1 < MAX_CUTS) save(change, { ...call, duty: { ...duty, cuts: duty.cuts + 1 } });
      else if (duty.kind === "again") giveUp(change, call);
      else close(change, call, { status: "failed", error: "The session kept restarting while the call was checked." });
      return;
    case "execute":
    case "start":
      if (isOpen(call)) recover(change, call);
      else if (call.settlement) pursue(change, { ...call, deadline: undefined });
      else save(change, call);
      return;
    case "cancel":
      if (duty.attempts.nextAt === null) cancelFailed(change, { ...call, duty });
      return;
    case "poll":
    case undefined:
      return;
  }
}
