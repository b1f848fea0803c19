// What clients, approvers and webhooks do, and what each may expect of its answer.
import type { Grant } from "../../src/access/grant.ts";
import { isOpen } from "../../src/protocol/calls.ts";
import type { Answer } from "../../src/protocol/operations.ts";
import type { Call } from "../../src/protocol/shapes/call.ts";
import { command } from "./command.ts";
import { must } from "./must.ts";
import type { SeenCall } from "./seen.ts";
import { askToUndoRun } from "./undos.ts";
import type { World } from "./world.ts";

/** With `undoAs`, it also asks to undo the run's calls, under that grant. */
export function abort(world: World, when: "now" | "after_round", runId?: string, undoAs?: Grant) {
  const { monitor } = world.root;
  // The user may have pressed Stop on a reply that has been retracted since.
  const tries = monitor.active?.retracted;
  const lastSeq = tries && world.random.percent(70) ? world.random.oneOf(tries).seq - world.random.below(2) : undefined;
  const committed = () => {
    const { active } = monitor;
    if (active && lastSeq !== undefined && when === "now" && (runId ?? active.id) === active.id)
      active.stoppedOn = active.retracted?.find(({ seq }) => seq > lastSeq);
    if (runId === undefined) monitor.screening.stopped();
    if (runId !== undefined && !monitor.runs.has(runId)) monitor.earlyAborts.add(runId);
    for (const run of monitor.runs.values()) if ((runId ?? run.id) === run.id) monitor.stopping(run, when);
    monitor.background.stop(({ run }) => (runId ?? run.id) === run.id);
    const named = monitor.runs.get(runId ?? "");
    if (named && undoAs) askToUndoRun(named, undoAs.scopes.includes("approve"));
  };
  const answered = ({ runs }: Answer<"abort">) => {
    // Without `inspect`, a result is redacted.
    if (!undoAs || undoAs.key) for (const run of runs) monitor.checkAnswer(run);
    must(when !== "now" || runs.every((run) => run.result), "The answer to a stop carries the result");
  };
  return command(
    world,
    "abort",
    { when, runId, lastSeq, undo: undoAs && true },
    { grant: undoAs, committed, answered },
  );
}

export function cancelCall(world: World, callId: string) {
  const call = world.calls.get(callId);
  const answered = ({ cancelled }: Answer<"cancelToolCall">) => {
    if (cancelled) must(call && !isOpen(call.view), "A call that was cancelled is closed");
  };
  const committed = () => world.root.monitor.background.stop((each) => each === call);
  return command(world, "cancelToolCall", { callId }, { committed, answered, refused: () => {} });
}

export function setContext(world: World) {
  const context = world.uniqueWord("input");
  const committed = () => (world.root.monitor.context = context);
  return command(world, "setContext", { context }, { committed });
}

export function destroy(world: World, forever = false) {
  const { monitor } = world.root;
  const committed = () => monitor.erasing(forever);
  const answered = () => {
    const { runs, history, handoff } = monitor;
    must(!runs.size && !history.messages.size && !handoff.isOn, "An erasure leaves no run, message or handoff");
  };
  return command(world, "destroy", { forever }, { committed, answered });
}

export function select(world: World, entryId: string) {
  const { monitor } = world.root;
  return command(
    world,
    "select",
    { entryId },
    {
      refusal() {
        if (!monitor.history.entries.has(entryId)) return "not_found";
        return monitor.active || monitor.handoff.isOn ? "busy" : undefined;
      },
      committed: () => monitor.history.select(monitor.history.entries.get(entryId)!),
      answered: ({ leafId }) => must(leafId === monitor.history.leaf?.id, "A switch answers with the new leaf"),
    },
  );
}

export function rate(world: World, runId: string, rating: "up" | "down" | null) {
  const { runs } = world.root.monitor;
  return command(
    world,
    "setFeedback",
    { runId, rating },
    {
      refusal: () => (runs.has(runId) ? undefined : "not_found"),
      committed: () => (runs.get(runId)!.rating = rating ?? undefined),
      answered: ({ feedback }) => must((feedback?.rating ?? null) === rating, "Feedback is answered with its run"),
    },
  );
}

export function handOff(world: World) {
  const { monitor } = world.root;
  const committed = () => {
    monitor.handoff.asked("key");
    if (monitor.active) monitor.stopping(monitor.active, "now");
  };
  return command(world, "handOff", {}, { committed });
}

export function endHandoff(world: World) {
  return command(world, "endHandoff", {}, { committed: () => world.root.monitor.handoff.askedToEnd() });
}

/** Someone will decide this call, and try again if no answer comes. Now and then a second person disagrees. */
export function decideLater(world: World, callId: string) {
  const { random } = world;
  const call = world.calls.get(callId)!;
  if (random.percent(8)) return;
  world.later(() => {
    const decision = random.weighted({ yes: 7, no: 2, "not today": 1 });
    const input =
      decision === "yes" && random.percent(15) ? { task: world.sometimesLong(world.uniqueWord("task")) } : undefined;
    if (decision === "yes") call.approved = true;
    if (random.percent(20)) decideLater(world, callId);
    return command(
      world,
      "decide",
      { callId, decision, input },
      {
        answered: () => {
          if (decision !== "yes") must(call.view.status === "denied", "A call that was denied reads denied");
        },
        refused: () => {},
        lost: () => decideLater(world, callId),
      },
    );
  });
}

/** A webhook or a browser finishes the job, if it still runs, and posts its result until that is taken or refused. */
export function postResult(world: World, callId: string) {
  const job = world.job(callId);
  const call = world.calls.get(callId)!;
  if (world.random.percent(15)) return;
  const post = () => {
    job.state = "finished";
    if (world.random.percent(15)) world.later(post);
    return command(
      world,
      "submitResult",
      { callId, output: job.output },
      {
        answered: () => (job.gaveOutput = true),
        refused: ({ code }) =>
          must(
            isErased(call) || !takesResult(call.view),
            `A result for a call that may take one is not refused with ${code}`,
          ),
        lost: () => world.later(post),
      },
    );
  };
  world.later(post, () => job.state !== "running");
}

function takesResult({ settlement }: Call) {
  return settlement?.state === "pending" || settlement?.state === "unknown";
}

/** Once a parent is erased, its sub-agent's calls cannot be reached, even before the sub-agent knows of it. */
function isErased({ run }: SeenCall): boolean {
  const { parentCall } = run.monitor;
  return !!run.erased || (!!parentCall && isErased(parentCall));
}
