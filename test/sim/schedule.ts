import { audit } from "./audit.ts";
import { Random } from "./random.ts";
import { withFakeGlobals } from "./globals.ts";
import { Viewer } from "./viewer.ts";
import { must } from "./must.ts";
import { type Setup, World } from "./world.ts";

/** One history of a session. It plays the same way every time. */
export interface Schedule {
  name: string;
  seed: number;
  setup: (random: Random) => Setup;
  /** All that comes before the calm. */
  faults: (world: World, viewer: Viewer) => Promise<void>;
}

const MAX_CALM_TURNS = 1000;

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

/** Lets the next thing happen, with no help from a client. False when nothing is left. */
export async function step(world: World) {
  const pending = world.takePending();
  await pending?.happen();
  return pending !== undefined || world.wait();
}

async function playOnce({ seed, setup, faults }: Schedule, seen: Set<string>, lines?: string[]) {
  const random = new Random(seed);
  const world = new World(random, setup(random), seen, lines);
  const viewer = new Viewer(world);
  world.trace(() => JSON.stringify(world.setup));
  let turns = 0;
  await withFakeGlobals(world, async () => {
    await faults(world, viewer);
    world.trace(() => "The faults end.");
    random.calm = true;
    world.crashIn = () => undefined;
    for (const object of world.objects.values()) object.confirm();
    const limit = world.turns + MAX_CALM_TURNS;
    while (await step(world)) must(world.turns < limit, "The session goes quiet once the faults end");
    turns = world.turns;
    await audit(world, viewer);
  });
  return turns;
}
