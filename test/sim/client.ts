// What clients, approvers and webhooks do, and what each may expect of its answer.
import { KEY_GRANT } from "../../src/access/grant.ts";
import { isOpen } from "../../src/protocol/calls.ts";
import { runOperation } from "../../src/durable/operations.ts";
import type { Answer, OperationName } from "../../src/protocol/commands.ts";
import { Refusal } from "../../src/protocol/errors.ts";
import type { Call } from "../../src/protocol/shapes.ts";
import { must } from "./must.ts";
import type { SeenCall } from "./witness.ts";
import type { World } from "./world.ts";

interface Expectations<V extends OperationName> {
  /** The command has reached the session, and no crash has undone it. */
  stands?: () => void;
  answered?: (answer: Answer<V>) => void;
  refused?: (refusal: Refusal) => void;
  /** No answer will come. */
  lost?: () => void;
}

export function command<V extends OperationName>(world: World, verb: V, args: object, expect: Expectations<V> = {}) {
  const { root } = world;
  const { stands, answered, refused, lost } = expect;
  const reply = (deliver: () => void) =>
    root.output(() => {
      if (lost) root.mourners.delete(lost);
      deliver();
    });
  const failed = (error: unknown) => {
    if (error instanceof Refusal) {
      world.trace(() => `    refused: ${error.code}`);
      reply(() => (refused ? refused(error) : must(false, `${verb} is not refused: ${error.message}`)));
    } else if ("callId" in args && String(args.callId).includes("_")) {
      // It had to be passed on to a sub-agent, which may be out of reach.
      reply(() => lost?.());
    } else root.fail(error);
  };
  return root.turn(`${verb} ${JSON.stringify(args)}`, (runtime) => {
    if (stands) root.note(stands);
    if (lost) root.mourners.add(lost);
    runOperation(runtime, KEY_GRANT, verb, args).then((answer) => reply(() => answered?.(answer)), failed);
  });
}

export function send(world: World, runId: string, ifBusy: "queue" | "reject" | "interrupt" = "queue") {
  const { witness } = world.root;
  const stands = () => {
    const isNew = !witness.runs.has(runId) && !witness.overtaken.has(runId);
    if (ifBusy === "interrupt" && isNew && witness.active) witness.stopping(witness.active, "now");
  };
  return command(
    world,
    "send",
    { runId, input: `input-${runId}.`, ifBusy },
    {
      stands,
      answered: (run) => witness.checkAnswer(run),
      refused: ({ code }) => must(code === "busy" && ifBusy === "reject", `A send is not refused with ${code}`),
    },
  );
}

export function abort(world: World, when: "now" | "after_round", runId?: string) {
  const { witness } = world.root;
  const stands = () => {
    if (runId !== undefined && !witness.runs.has(runId)) witness.overtaken.add(runId);
    for (const run of witness.runs.values()) if ((runId ?? run.id) === run.id) witness.stopping(run, when);
  };
  const answered = ({ runs }: Answer<"abort">) => {
    for (const run of runs) witness.checkAnswer(run);
    must(when !== "now" || runs.every((run) => run.result), "The answer to a stop carries the result");
  };
  return command(world, "abort", { when, runId }, { stands, answered });
}

export function cancelCall(world: World, callId: string) {
  const call = world.calls.get(callId);
  const answered = ({ cancelled }: Answer<"cancelToolCall">) => {
    if (cancelled) must(call && !isOpen(call.view), "A call that was cancelled is closed");
  };
  return command(world, "cancelToolCall", { callId }, { answered, refused: () => {} });
}

export function setContext(world: World) {
  const stands = () => (world.root.witness.hasContext = true);
  return command(world, "setContext", { context: world.name("input") }, { stands });
}

export function destroy(world: World) {
  const { witness } = world.root;
  const stands = () => {
    for (const run of witness.runs.values()) witness.stopping(run, "now");
  };
  return command(
    world,
    "destroy",
    {},
    { stands, answered: () => must(!witness.runs.size, "An erasure leaves no run") },
  );
}

/** Someone will decide this call, and try again if no answer comes. Now and then a second person disagrees. */
export function decideLater(world: World, callId: string) {
  const { dice } = world;
  const call = world.calls.get(callId)!;
  if (dice.percent(8)) return;
  world.later(() => {
    const decision = dice.pick({ yes: 7, no: 2, "not today": 1 });
    const input = decision === "yes" && dice.percent(15) ? { task: world.name("task") } : undefined;
    if (decision === "yes") call.approved = true;
    if (dice.percent(20)) decideLater(world, callId);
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
  if (world.dice.percent(15)) return;
  const post = () => {
    job.state = "finished";
    if (world.dice.percent(15)) world.later(post);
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

/** The way to a sub-agent's call goes with its parent's erasure, before the sub-agent has heard of that. */
function isErased({ run }: SeenCall): boolean {
  const { parentCall } = run.witness;
  return !!run.erased || (!!parentCall && isErased(parentCall));
}
