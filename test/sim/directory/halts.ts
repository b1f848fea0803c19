// The rules for a halt: what it stops, what it leaves alone, and what its receipt says.
import { isOpen } from "../../../src/protocol/calls.ts";
import type { Receipt } from "../../../src/protocol/directory/tenants.ts";
import type { AgentResult } from "../../../src/protocol/shapes/result.ts";
import { childRunOf } from "../calls.ts";
import { must } from "../must.ts";
import type { SeenCall, SeenRun } from "../seen.ts";
import { checkUsage } from "./ledger.ts";
import type { Member } from "./member.ts";
import type { SimDirectory } from "./object.ts";

export interface SeenHalt {
  /** No other halt has the same. */
  reason: string;
  at: number;
  liftedAt?: number;
  /** What each session had under way when it took the halt. */
  found: Map<Member, { runs: SeenRun[]; calls: SeenCall[]; erasedSeq: number }>;
}

type Outcome = Receipt["calls"][number]["outcome"];

/** A model request or a handler of the session, or of a sub-agent below it, has reached the world. */
export function checkStart(member: Member, what: string) {
  const { pendingSessions } = member.directory;
  if (pendingSessions === undefined) return;
  // The directory cannot count a session that has gone on while it was out of reach, or has only just moved in.
  must(pendingSessions || member.unknownSince, `No ${what} of ${member.id} starts once no session is pending`);
  member.world.reached(pendingSessions ? "work started while a halt was on its way" : "work started unknown to a halt");
}

export function checkHalted(member: Member, run: SeenRun, { cancel }: AgentResult) {
  if (!cancel?.reason?.startsWith("halt-")) return;
  const { object, depth } = run.monitor;
  const halt = member.fleet
    .directory(member.tenancyOf(object).tenant)
    .halts.find(({ reason }) => reason === cancel.reason);
  must(halt, "A halt stops no run of another tenant");
  must(cancel.by === "client", "A halt stops a run as a client does");
  const { sentAt } = member.times.get(run)!;
  must(
    sentAt <= (halt.liftedAt ?? Infinity) || member.wentOnAlone.has(run),
    "A run that was sent after a lift is not stopped",
  );
  member.world.reached(
    depth
      ? "a sub-agent heard of a halt first"
      : sentAt > halt.at
        ? "a halt turned a run away"
        : "a halt stopped a run",
  );
}

/** `liftedAt` is as far as the session knows. */
export function noteHaltTaken(member: Member, reason: string, stoppedRunIds: string[], liftedAt: number) {
  const { world } = member;
  const { runs, erasedSeq } = world.root.monitor;
  const halt = member.directory.halts.find((each) => each.reason === reason);
  must(halt, "A session takes no halt of another tenant");
  const isSentBy = (run: SeenRun): boolean =>
    run.monitor.parentCall ? isSentBy(run.monitor.parentCall.run) : member.times.get(run)!.sentAt <= liftedAt;
  const calls = [...world.calls.values()].filter((call) => isUnderWay(call) && isSentBy(call.run));
  halt.found.set(member, { runs: stoppedRunIds.map((id) => runs.get(id)!), calls, erasedSeq });
  if (calls.some(({ view }) => view.background)) world.reached("a halt stopped a background call");
  if (halt.liftedAt === undefined) return;
  world.reached("a halt was taken after its lift");
  const isSpared = (run: SeenRun) => !run.result && !stoppedRunIds.includes(run.id);
  if ([...runs.values()].some(isSpared)) world.reached("a late halt spared a newer run");
}

/** Once calm, the last halt's receipt is settled, lists all that the halt met, and agrees with what really happened. */
export function auditReceipt(directory: SimDirectory) {
  const halt = directory.halts.at(-1);
  if (!halt) return;
  const receipt = directory.stored.getReceipt({});
  must(receipt.settled && !receipt.pendingSessions, "A receipt ends settled");
  must(receipt.reason === halt.reason && !receipt.liftedAt === !halt.liftedAt, "A receipt is that of the last halt");

  const listed: SeenRun[] = [];
  let isWhole = true;
  for (const member of directory.fleet.members) {
    const { world, id } = member;
    const runIds = receipt.runs.flatMap(({ sessionId, runId }) => (sessionId === id ? runId : []));
    const calls = new Map(
      receipt.calls.flatMap((call) => (call.sessionId === id ? [[call.callId, call.outcome]] : [])),
    );
    must(halt.found.has(member) || !(runIds.length + calls.size), `A receipt lists ${id} only if it took the halt`);
    // A session that has been erased or has moved away says no more, so its part stays as it was.
    const { monitor } = world.root;
    const found = halt.found.get(member);
    const isFrozen = member.directory !== directory || (!!found && found.erasedSeq !== monitor.erasedSeq);
    for (const [callId, outcome] of calls) checkOutcome(world.calls.get(callId)!, outcome, isFrozen);
    if (isFrozen) {
      isWhole &&= !runIds.length;
      continue;
    }

    const runs = runIds.map((runId) => monitor.runs.get(runId)!);
    for (const run of runs)
      must(
        member.times.get(run)!.endedAt! >= halt.at,
        `${run.id} of ${id} ended before the halt, so is not on its receipt`,
      );
    listed.push(...runs);
    const ranOn = (run: SeenRun) =>
      !halt.liftedAt && member.times.get(run)!.endedAt! > Math.max(halt.at, member.movedAt);
    for (const run of monitor.runs.values()) {
      const wasMet = found?.runs.includes(run) || ranOn(run);
      must(
        !wasMet || !run.requests || runs.includes(run),
        `${run.id} of ${id} was at work in the halt, so is on its receipt`,
      );
    }
    for (const { view } of found?.calls ?? []) {
      must(calls.has(view.id), `${view.id} was open when the halt came, so is on its receipt`);
      if (view.id.includes("_")) world.reached("a sub-agent's call on a receipt");
    }
  }
  if (isWhole)
    checkUsage(
      "The receipt's usage",
      receipt.usage,
      listed.flatMap((run) => [...run.charges.values()]),
    );
}

/** Whether the call is open, and so is every call above it. */
function isUnderWay({ view, run }: SeenCall): boolean {
  const { parentCall } = run.monitor;
  return isOpen(view) && (!parentCall || isUnderWay(parentCall));
}

function checkOutcome({ view, run }: SeenCall, outcome: Outcome, isFrozen: boolean) {
  const { world } = run.monitor.object;
  const hasStarted = world.jobs.has(view.id) || !!childRunOf(world, view.id);
  must(outcome !== "stopping", `${view.id} is no longer stopping`);
  must(outcome !== "never_started" || !hasStarted, `${view.id} reads never_started only if it never did`);
  if (isFrozen) return outcome === "unknown" && world.reached("a receipt outlived its session");
  const state =
    view.settlement?.state ??
    (view.unstarted || ["not_started", "denied"].includes(view.status) ? "never_started" : "completed");
  const due = state === "completed" ? "finished" : state;
  must(outcome === due, `The receipt has ${view.id} as ${due}, and not ${outcome}`);
  world.reached(`on a receipt: ${outcome}`);
}
