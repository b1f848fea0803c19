// Large scenarios, each drawn from a seed.
import { withDirectory } from "./directory/moves.ts";
import { sendLastRun } from "./history-moves.ts";
import { oneSession, type Schedule } from "./schedule.ts";
import { anySetup, endWaits, sessionMoves } from "./session-moves.ts";
import type { Viewer } from "./viewer.ts";
import type { World } from "./world.ts";

/** Each multiple of this has several sessions and their directories, and takes several times as long as another seed. */
export const DIRECTORY_EVERY = 25;

export function seeded(seed: number): Schedule {
  if (seed % DIRECTORY_EVERY === 0) return withDirectory(seed);
  const tracing = (["without content", "with content"] as const)[seed % 12];
  const logins = seed % 5 === 0;
  return {
    name: `Seed ${seed}`,
    seed,
    create: (sim) => oneSession(sim, { ...anySetup(sim.random), tracing, logins }, faults),
  };
}

async function faults(world: World, viewer: Viewer) {
  const { random, setup } = world;
  const moves = sessionMoves(world, viewer);
  await moves.begin();
  const length =
    (2 + random.below(random.percent(25) ? 12 : 4)) *
    (setup.tools.includes("subAgent") ? 3 : moves.runs) *
    (random.percent(2) ? 5 : 1);
  for (let move = 0; move < length + (setup.writes ? 4 : 0); move++) await moves.any();
  if ((setup.writes || setup.effects) && random.percent(35)) await sendLastRun(world);
  else if (setup.effects) await endWaits(world);
}
