// What clients, approvers and webhooks do, and what each may expect of its answer.
import { KEY_GRANT } from "../../src/access/grant.ts";
import { isOpen } from "../../src/protocol/calls.ts";
import { runOperation } from "../../src/durable/operations/run.ts";
import type { Answer, OperationName } from "../../src/protocol/commands.ts";
import { Refusal } from "../../src/protocol/errors.ts";
import type { Call } from "../../src/protocol/shapes.ts";
import { inputWithFile } from "./files.ts";
import { must } from "./must.ts";
import type { SeenCall } from "./monitor.ts";
import type { World } from "./world.ts";

interface Expectations<V extends OperationName> {
  /** The command has reached the session, and no crash has undone it. */
  committed?: () => void;
  answered?: (answer: Answer<V>) => void;
  refused?: (refusal: Refusal) => void;
  /** No answer will come. */
  lost?: () => void;
}

export function command<V extends OperationName>(
  world: World,
  operation: V,
  args: object,
  expect: Expectations<V> = {},
) {
  const { root } = world;
  const { committed, answered, refused, lost } = expect;
  const reply = (deliver: () => void) =>
    root.output(() => {
      if (lost) root.crashListeners.delete(lost);
      deliver();
    });
  const failed = (error: unknown) => {
    if (error instanceof Refusal) {
      world.trace(() => `    refused: ${error.code}`);
      reply(() => (refused ? refused(error) : must(false, `${operation} is not refused: ${error.message}`)));
    } else if ("callId" in args && String(args.callId).includes("_")) {
      // It had to be passed on to a sub-agent, which may be out of reach.
      reply(() => lost?.());
    } else root.fail(error);
  };
  return root.turn(`${operation} ${JSON.stringify(args)}`, (runtime) => {
    if (committed) root.record(committed);
    if (lost) root.crashListeners.add(lost);
    runOperation(runtime, KEY_GRANT, operation, args).then((answer) => reply(() => answered?.(answer)), failed);
  });
}

export function send(world: World, runId: string, ifBusy: "queue" | "reject" | "interrupt" = "queue") {
  const { monitor } = world.root;
  const committed = () => {
    const isNew = !monitor.runs.has(runId) && !monitor.earlyAborts.has(runId);
    if (ifBusy === "interrupt" && isNew && monitor.active) monitor.stopping(monitor.active, "now");
  };
  return command(
    world,
    "send",
    { runId, input: inputFor(world, runId), ifBusy },
    {
      committed,
      answered: (run) => monitor.checkAnswer(run),
      refused: ({ code }) => must(code === "busy" && ifBusy === "reject", `A send is not refused with ${code}`),
    },
  );
}

function inputFor(world: World, runId: string) {
  const { inputs, random, setup } = world;
  if (!inputs.has(runId)) {
    const text = world.sometimesLong(`input-${runId}.`);
    const mediaType = setup.files && random.oneOf(["image/png", "image/png", "application/pdf", undefined]);
    inputs.set(runId, mediaType ? inputWithFile(text, mediaType) : text);
  }
  return inputs.get(runId)!;
}

export function abort(world: World, when: "now" | "after_round", runId?: string) {
  const { monitor } = world.root;
  const committed = () => {
    if (runId !== undefined && !monitor.runs.has(runId)) monitor.earlyAborts.add(runId);
    for (const run of monitor.runs.values()) if ((runId ?? run.id) === run.id) monitor.stopping(run, when);
  };
  const answered = ({ runs }: Answer<"abort">) => {
    for (const run of runs) monitor.checkAnswer(run);
    must(when !== "now" || runs.every((run) => run.result), "The answer to a stop carries the result");
  };
  return command(world, "abort", { when, runId }, { committed, answered });
}

export function cancelCall(world: World, callId: string) {
  const call = world.calls.get(callId);
  const answered = ({ cancelled }: Answer<"cancelToolCall">) => {
    if (cancelled) must(call && !isOpen(call.view), "A call that was cancelled is closed");
  };
  return command(world, "cancelToolCall", { callId }, { answered, refused: () => {} });
}

export function setContext(world: World) {
  const context = world.uniqueWord("input");
  const committed = () => (world.root.monitor.context = context);
  return command(world, "setContext", { context }, { committed });
}

export function destroy(world: World) {
  const { monitor } = world.root;
  const committed = () => {
    for (const run of monitor.runs.values()) monitor.stopping(run, "now");
  };
  return command(
    world,
    "destroy",
    {},
    { committed, answered: () => must(!monitor.runs.size, "An erasure leaves no run") },
  );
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
