import { audit } from "./audit.ts";
import { Random } from "./random.ts";
import { withFakeGlobals } from "./globals.ts";
import { Viewer } from "./viewer.ts";
import { must } from "./must.ts";
import { Simulation } from "./simulation.ts";
import { type Setup, World } from "./world.ts";

/** One history of a session, or of several and their directories. It plays the same way every time. */
export interface Schedule {
  name: string;
  seed: number;
  /** The time at which it begins. */
  start?: number;
  create: (sim: Simulation) => Scenario;
}

export interface Scenario {
  /** All that comes before the calm. */
  faults: () => Promise<void>;
  /** Called in the calm, whenever nothing more happens until a timer or an alarm fires. */
  idle?: () => void;
  audit: () => Promise<void>;
  fetch?: unknown;
  dispose?: () => void;
}

const START = Date.UTC(2030, 0, 1);
const MAX_CALM_TURNS = 1000;

export function oneSession(
  sim: Simulation,
  setup: Setup,
  faults: (world: World, viewer: Viewer) => Promise<void>,
): Scenario {
  const world = new World(sim, setup);
  const viewer = new Viewer(world);
  sim.trace(() => JSON.stringify(setup));
  return { faults: () => faults(world, viewer), audit: () => audit(world, viewer), fetch: world.collector.fetch };
}

/** Plays the faults, then a calm that must end in quiet. Returns how many turns that took, or throws with a trace. */
export async function play(schedule: Schedule, seen = new Set<string>()) {
  try {
    return await playOnce(schedule, seen);
  } catch (error) {
    // A trace costs time, so it comes from playing the schedule again.
    throw new Error(`${schedule.name} fails.\n\n${await traceOf(schedule)}`, { cause: error });
  }
}

export async function traceOf(schedule: Schedule) {
  const lines: string[] = [];
  await playOnce(schedule, new Set(), lines).catch((error: Error) => lines.push("", `BROKEN: ${error.stack}`));
  return lines.join("\n");
}

async function playOnce({ seed, start = START, create }: Schedule, seen: Set<string>, lines?: string[]) {
  const sim = new Simulation(new Random(seed), start, seen, lines);
  const scenario = create(sim);
  const maxCalmTurns = MAX_CALM_TURNS * sim.hosts.length;
  let turns = 0;
  await withFakeGlobals(sim, scenario.fetch, async () => {
    await scenario.faults();
    sim.trace(() => "The faults end.");
    sim.endFaults();
    for (const host of sim.hosts) host.confirm();
    const limit = sim.turns + maxCalmTurns;
    for (;;) {
      must(sim.turns < limit, "Everything goes quiet once the faults end");
      const pending = sim.takePending();
      if (pending) await pending.happen();
      else {
        scenario.idle?.();
        if (!(await sim.wait())) break;
      }
    }
    turns = sim.turns;
    await scenario.audit();
  }).finally(scenario.dispose);
  return turns;
}
