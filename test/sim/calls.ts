// The rules for calls and results: what readers are told must agree with what really happened.
import { isOpen } from "../../src/protocol/calls.ts";
import { sameJson } from "../../src/protocol/json.ts";
import type { Call } from "../../src/protocol/shapes/call.ts";
import type { AgentResult } from "../../src/protocol/shapes/result.ts";
import type { SeenCall, SeenRun } from "./seen.ts";
import { must } from "./must.ts";
import type { World } from "./world.ts";

export function outputOf({ output, settlement }: Call) {
  return settlement ? settlement.output : output;
}

export function childRunOf(world: World, callId: string) {
  return world.objects.get(`/${callId}`)?.monitor.first;
}

export function checkCall(world: World, { view, run }: SeenCall, before: Call | undefined) {
  const { id, status, settlement } = view;
  const job = world.jobs.get(id);
  const child = childRunOf(world, id);
  world.reached(settlement ? `${status}, ${settlement.state}` : status);

  if (before && !isOpen(before) && before.status !== "failed")
    must(status === before.status, "A closed call stays as it closed");
  if (before?.settlement?.state === "completed")
    must(sameJson(settlement, before.settlement), "A completed settlement is final");
  must(
    !!settlement === ["cancelled", "timed_out", "interrupted"].includes(status),
    "Just the calls that were cut short have a settlement",
  );
  if (before?.status === "checking")
    must(!settlement, "A call that is checked, or waits for a slot, is never cancelled, timed out or interrupted");
  if (status === "not_started" || status === "denied")
    must(!job && !child, `A call that reads ${status} never started`);
  if (status === "interrupted" && before?.status !== status)
    must(run.stop !== "now", "A stop that wakes the object is decided before the restart");
  if (status === "awaiting_approval") must(!run.stop || view.background, "No approval is asked for while a stop waits");
  if (status === "completed" || settlement?.state === "completed") {
    const real = child
      ? child.result?.stopReason === "completed" && child.result.text
      : job?.state === "finished" && job.output;
    must(outputOf(view) === real, "A call's output is what its work really gave");
  }
  if (view.error?.startsWith("error-")) must(view.error === job?.error, "A call's error is what its work really gave");
  if (settlement?.state === "stopped") {
    must(
      child ? child.result : job?.state !== "running" || view.tool === "browserTool",
      "Work that reads stopped no longer runs",
    );
  }
}

export function checkResult(world: World, run: SeenRun, result: AgentResult) {
  const { stopReason, cancel, partialMessage } = result;
  world.reached(`ended: ${cancel ? `by ${cancel.by}, ${cancel.when}` : stopReason}`);
  if (run.stop === "now")
    must(stopReason === "cancelled", `A run that was stopped ends cancelled, and not ${stopReason}`);
  if (cancel?.by === "parent") {
    const { view, run: above } = run.monitor.parentCall!;
    must(!isOpen(view) || above.erased, "A sub-agent is stopped only once its call has closed");
  } else if (stopReason === "cancelled") {
    // Retention may erase a follow-up that waits out a handoff.
    must(run.stop ?? (run.follows && world.setup.retention), "Only a stop cancels a run");
  }

  const partial = partialMessage?.text ?? "";
  const { shown, crashed } = run.stoppedOn ?? run;
  must(
    crashed ? shown.startsWith(partial) : shown === partial,
    () => `The partial "${partial}" is what the stop's reader was sent, "${shown}", or after a restart its start`,
  );
  if (partial && crashed) world.reached("partial after a restart");
  if (partial && run.stoppedOn) world.reached("partial of a retracted reply");
  must(result.rounds.length + (result.cutOffRound ? 1 : 0) === run.replies.length, "A result holds every round");
  for (const { view, run: owner } of world.calls.values())
    must(
      owner !== run || !isOpen(view) || view.background,
      "A run that has ended has no open call but in the background",
    );
}
