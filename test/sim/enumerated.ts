// Small scenarios: one run in a world where nothing else goes wrong, with a stop at every point against a crash at
// every point.
import { abort, cancelCall, destroy } from "./client.ts";
import { send } from "./sends.ts";
import { type Crash, CRASHES } from "./object.ts";
import { play, type Schedule, step } from "./schedule.ts";
import type { ToolName } from "./tool-kinds.ts";
import type { Setup, World } from "./world.ts";

function calling(tools: ToolName[], options: Partial<Setup> = {}): Setup {
  return { tools, callsFor: (_depth, round) => (round === 1 ? tools : []), ...options };
}

export const SCENARIOS = {
  "a reply": calling([], { slowHooks: true, onEvent: true, settleUsage: true }),
  "three handlers": calling(["handler", "idempotentHandler", "finishingHandler"]),
  "a gate and an approval": calling(["approvedHandler"], { gate: true, slowHooks: true }),
  "a task": calling(["task"], { cancelNeedsHandle: true }),
  "an idempotent task": calling(["idempotentTask"]),
  "a task that finishes on a stop": calling(["finishingTask"]),
  "a task whose start is signalled": calling(["signalledTask"]),
  "posted results": calling(["browserTool", "webhookTask"]),
  "a sub-agent": {
    tools: ["subAgent", "handler"],
    callsFor: (depth, round) => (round === 1 ? [depth ? "handler" : "subAgent"] : []),
  },
} satisfies Record<string, Setup>;

export const STOPS = {
  now: (world: World) => abort(world, "now", "r1"),
  after_round: (world: World) => abort(world, "after_round"),
  cancelToolCall: (world: World) => cancelCall(world, [...world.calls.keys()][0] ?? "none"),
  DELETE: (world: World) => destroy(world),
};

/** Plays every pairing, and returns how many there were. */
export async function enumerate(scenario: keyof typeof SCENARIOS, stop: keyof typeof STOPS) {
  let count = 0;
  const run = (stopAt: number, crashAt = -1, crash?: Crash) => {
    let turns = 0;
    const faults: Schedule["faults"] = async (world) => {
      world.random.calm = true;
      world.crashIn = (turn) => (turn === crashAt ? crash : undefined);
      await send(world, "r1");
      while (world.turns < stopAt && (await step(world)));
      if (stopAt < Infinity) await STOPS[stop](world);
      while (world.turns < 200 && (await step(world)));
      turns = world.turns;
      // Its prompt shows what the model is told of all that.
      world.setup.callsFor = () => [];
      await send(world, "r2");
    };
    const name = `${scenario}, with ${stop} at turn ${stopAt} and ${crash ? `a crash (${crash}) in turn ${crashAt}` : "no crash"},`;
    count++;
    return play({ name, seed: 0, setup: () => ({ ...SCENARIOS[scenario] }), faults }).then(() => turns);
  };

  const length = await run(Infinity);
  for (let stopAt = 1; stopAt <= length; stopAt++) {
    const turns = await run(stopAt);
    for (let crashAt = 0; crashAt < turns; crashAt++) for (const crash of CRASHES) await run(stopAt, crashAt, crash);
    await new Promise(setImmediate);
  }
  return count;
}
