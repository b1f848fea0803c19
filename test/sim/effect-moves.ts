// What clients do about waits and effects in a seeded schedule: set schedules, settle calls and undo them.
import { KEY_GRANT } from "../../src/access/grant.ts";
import { abort } from "./client.ts";
import { settle } from "./effects.ts";
import type { Random } from "./random.ts";
import { removeSchedule, setSchedule } from "./scheduling.ts";
import type { SeenCall } from "./seen.ts";
import { BACKGROUND_MS, type ToolName } from "./tool-kinds.ts";
import { CUSTOMER, undoCall } from "./undos.ts";
import type { Setup, World } from "./world.ts";

/** One or two of the features, as a rule. */
export function effectsSetup(random: Random, tools: ToolName[]): Partial<Setup> {
  const main = random.weighted({ background: 4, verifies: 2, undoes: 3, schedules: 2 });
  const has = (feature: typeof main) => feature === main || random.percent(15);
  const someTools = () => tools.filter((_, index) => !index || random.percent(70));
  return {
    effects: true,
    background: has("background") ? someTools() : undefined,
    verifies: has("verifies") ? someTools() : undefined,
    undoes: has("undoes") ? someTools() : undefined,
    schedules: has("schedules"),
    userMayUndo: random.percent(50) ? random.oneOf(tools) : undefined,
    verifyFails: random.percent(6),
    undoFails: random.percent(4),
  };
}

/** Lets the first run get as far as the features need, so that few moves are spent before they can matter. */
export async function reachCalls(world: World) {
  const { random, setup, calls } = world;
  const some = () => [...calls.values()].map(({ view }) => view);
  const stepUntil = async (isThere: () => boolean) => {
    for (let steps = 0; steps < 8 && !isThere() && (await world.sim.step()); steps++);
  };
  if (setup.background ?? setup.verifies ?? setup.undoes) await stepUntil(() => calls.size > 0);
  if (setup.undoes && random.percent(60)) await stepUntil(() => some().some(({ undo }) => undo));
  else if (setup.verifies && random.percent(40)) world.root.crash("after");
  else if (setup.background && random.percent(70)) await world.sim.pass(BACKGROUND_MS);
}

export function effectMoves(world: World, anyRun: () => string) {
  const { random, setup } = world;
  const anyGrant = () => (random.percent(25) ? CUSTOMER : KEY_GRANT);
  /** Mostly one that suits the move. */
  const withCall = (suits: (call: SeenCall) => unknown, move: (call: SeenCall) => Promise<void>) => {
    const own = [...world.calls.values()].filter(({ run, view }) => !run.monitor.depth && view.tool !== "subAgent");
    const call = random.oneOf(random.percent(85) ? own.filter(suits) : own) as SeenCall | undefined;
    return call && move(call);
  };
  const moves = {
    settle: () =>
      withCall(
        ({ view }) => view.settlement,
        (call) => settle(world, call),
      ),
    undoCall: () =>
      withCall(
        ({ view }) => view.undo,
        (call) => undoCall(world, call, anyGrant()),
      ),
    undoRun() {
      const runId = random.oneOf([...world.calls.values()].filter(({ run }) => !run.monitor.depth))?.run.id;
      return (
        runId &&
        abort(world, random.weighted({ now: 3, after_round: 1 }), random.percent(90) ? runId : anyRun(), anyGrant())
      );
    },
    setSchedule: () => setSchedule(world),
    removeSchedule: () => removeSchedule(world),
    linger: () => world.sim.pass(BACKGROUND_MS),
    outage: () => world.sim.pass(random.oneOf([61_000, 200_000]), { alarms: false }),
  };
  const weights = {
    settle: 3,
    undoCall: setup.undoes ? 8 : 0,
    undoRun: setup.undoes ? 14 : 0,
    setSchedule: setup.schedules ? 5 : 0,
    removeSchedule: setup.schedules ? 1 : 0,
    linger: setup.background ? 8 : 0,
    outage: setup.schedules ? 4 : 0,
  };
  return () => moves[random.weighted(weights)]();
}
