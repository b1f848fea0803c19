// Small scenarios: one run in a world where nothing else goes wrong, with a stop at every point against a crash at
// every point.
import { KEY_GRANT } from "../../src/access/grant.ts";
import { abort, cancelCall, destroy } from "./client.ts";
import { send } from "./sends.ts";
import { type Crash, CRASHES } from "./host.ts";
import { oneSession, play } from "./schedule.ts";
import type { ToolName } from "./tool-kinds.ts";
import type { Setup, World } from "./world.ts";

function calling(tools: ToolName[], options: Partial<Setup> = {}): Setup {
  return { tools, callsFor: (_depth, round) => (round === 1 ? tools : []), ...options };
}

const UNDOABLE: ToolName[] = ["handler", "finishingHandler"];

const SCENARIOS = {
  "a reply": calling([], { slowHooks: true, onEvent: true, settleUsage: true }),
  "three handlers": calling(["handler", "idempotentHandler", "finishingHandler"]),
  "a gate and an approval": calling(["approvedHandler"], { gate: true, slowHooks: true }),
  "a task": calling(["task"], { cancelNeedsHandle: true }),
  "an idempotent task": calling(["idempotentTask"]),
  "a task that finishes on a stop": calling(["finishingTask"]),
  "a task whose start is signalled": calling(["signalledTask"]),
  "posted results": calling(["browserTool", "webhookTask"]),
  "a background task": calling(["task"], { effects: true, background: ["task"] }),
  "a handler that can be verified": calling(["handler"], { effects: true, verifies: ["handler"] }),
  "calls that can be undone": calling(UNDOABLE, { effects: true, verifies: UNDOABLE, undoes: UNDOABLE }),
  "a sub-agent": {
    tools: ["subAgent", "handler"],
    undoes: ["handler"],
    callsFor: (depth, round) => (round === 1 ? [depth ? "handler" : "subAgent"] : []),
  },
} satisfies Record<string, Setup>;

const STOPS = {
  now: (world: World) => abort(world, "now", "r1"),
  after_round: (world: World) => abort(world, "after_round"),
  cancelToolCall: (world: World) => cancelCall(world, [...world.calls.keys()][0] ?? "none"),
  DELETE: (world: World) => destroy(world),
  undo: (world: World) => abort(world, "now", "r1", KEY_GRANT),
  async "undo and DELETE"(world: World) {
    await abort(world, "now", "r1", KEY_GRANT);
    await destroy(world);
  },
};

type Scenario = keyof typeof SCENARIOS;
type Stop = keyof typeof STOPS;

function stopsFor(scenario: Scenario): Stop[] {
  // Two objects make for many points, and every stop that cuts the call reaches a sub-agent in the same way.
  if (scenario === "a sub-agent") return ["now", "undo and DELETE"];
  if (scenario === "calls that can be undone") return ["undo", "undo and DELETE"];
  return ["now", "after_round", "cancelToolCall", "DELETE"];
}

export const PAIRS = (Object.keys(SCENARIOS) as Scenario[]).flatMap((scenario) =>
  stopsFor(scenario).map((stop) => [scenario, stop] as const),
);

/** Plays every pairing, and returns how many there were. `isQuick` plays one in six, spread evenly. */
export async function enumerate(scenario: Scenario, stop: Stop, { isQuick = false } = {}) {
  let count = 0;
  const run = (stopAt: number, crashAt = -1, crash?: Crash) => {
    let turns = 0;
    const faults = async (world: World) => {
      world.random.calm = true;
      world.sim.crashIn = (turn) => (turn === crashAt ? crash : undefined);
      // A follow-up that made the same calls would have a follow-up of its own.
      const { callsFor } = world.setup;
      world.setup.callsFor = (depth, round) => (!depth && world.calls.size ? [] : callsFor(depth, round));
      await send(world, "r1");
      while (world.sim.turns < stopAt && (await world.sim.step()));
      if (stopAt < Infinity) await STOPS[stop](world);
      while (world.sim.turns < 200 && (await world.sim.step()));
      turns = world.sim.turns;
      // Its prompt shows what the model is told of all that.
      world.setup.callsFor = () => [];
      await send(world, "r2");
    };
    const name = `${scenario}, with ${stop} at turn ${stopAt} and ${crash ? `a crash (${crash}) in turn ${crashAt}` : "no crash"},`;
    count++;
    return play({ name, seed: 0, create: (sim) => oneSession(sim, { ...SCENARIOS[scenario] }, faults) }).then(
      () => turns,
    );
  };

  const length = await run(Infinity);
  for (let stopAt = 1; stopAt <= length; stopAt++) {
    const turns = await run(stopAt);
    for (let crashAt = 0; crashAt < turns; crashAt++) {
      const crashes = CRASHES.filter((_, kind) => !isQuick || (stopAt + crashAt) % 6 === kind * 2);
      for (const crash of crashes) await run(stopAt, crashAt, crash);
    }
    await new Promise(setImmediate);
  }
  return count;
}
