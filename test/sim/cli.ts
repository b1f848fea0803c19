import { once } from "node:events";
import { parseArgs } from "node:util";
import { Worker } from "node:worker_threads";
import { enumerate, PAIRS } from "./enumerated.ts";
import type { Batch, Played } from "./job.ts";
import { play, traceOf } from "./schedule.ts";
import { DIRECTORY_EVERY, seeded } from "./seeded.ts";
import { COMMON, DIRECTORY, RARE } from "./situations.ts";

const USAGE = `Usage: npm run sim -- [COUNT] [--from SEED] [--jobs N]   plays COUNT schedules (10000) from seed 1, on N threads (1)
       npm run sim -- [COUNT] --directory                the same, with only the seeds that have a directory
       npm run sim -- --seed SEED                        prints the trace of one
       npm run sim -- --enumerated                       plays every stop against every kind of crash`;

const BATCH_SIZE = 100;
const REPORT_EVERY = 20_000;
/** This many schedules reach even the rarest situation. */
const LONG_RUN = 500_000;

function readArguments() {
  try {
    const options = {
      seed: { type: "string" },
      enumerated: { type: "boolean" },
      directory: { type: "boolean" },
      from: { type: "string", default: "1" },
      jobs: { type: "string", default: "1" },
    } as const;
    const { values, positionals } = parseArgs({ options, allowPositionals: true });
    if (positionals.length > 1) throw new Error("Expected one count.");
    const seed = values.seed === undefined ? undefined : whole(values.seed);
    return {
      count: whole(positionals[0] ?? "10000"),
      from: whole(values.from),
      jobs: whole(values.jobs),
      seed,
      enumerated: values.enumerated,
      directory: values.directory,
    };
  } catch (error) {
    console.error(`${(error as Error).message}\n${USAGE}`);
    return process.exit(2);
  }
}

function whole(text: string) {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new Error(`Expected a whole number from 1 to 999999999, and got "${text}".`);
  return Number(text);
}

async function playMany(from: number, count: number, jobs: number, onlyDirectory = false) {
  const stride = onlyDirectory ? DIRECTORY_EVERY : 1;
  const first = Math.ceil(from / stride) * stride;
  const began = performance.now();
  let [assigned, played, turns] = [0, 0, 0];
  const unreached = new Set([...DIRECTORY.common, ...DIRECTORY.rare, ...(onlyDirectory ? [] : [...COMMON, ...RARE])]);
  const keepBusy = async (worker: Worker) => {
    while (assigned < count) {
      const batch: Batch = { from: first + assigned * stride, stride, count: Math.min(BATCH_SIZE, count - assigned) };
      assigned += batch.count;
      worker.postMessage(batch);
      const [taken] = (await once(worker, "message")) as [Played];
      turns += taken.turns;
      for (const situation of taken.seen) unreached.delete(situation);
      played += batch.count;
      if (played % REPORT_EVERY >= batch.count && played !== count) continue;
      console.log(`${played} schedules pass: ${turns} turns in ${Math.round((performance.now() - began) / 1000)} s.`);
    }
  };
  // Nearly all that a schedule allocates dies young.
  const resourceLimits = { maxYoungGenerationSizeMb: 192 };
  const length = Math.min(jobs, Math.ceil(count / BATCH_SIZE));
  const workers = Array.from({ length }, () => new Worker(new URL("job.ts", import.meta.url), { resourceLimits }));
  try {
    await Promise.all(workers.map(keepBusy));
  } finally {
    await Promise.all(workers.map((worker) => worker.terminate()));
  }
  if (unreached.size) console.log(`No schedule reached: ${[...unreached].join("; ")}.`);
  if (unreached.size && count * stride >= LONG_RUN) process.exitCode = 1;
}

async function playEnumerated() {
  let played = 0;
  for (const [scenario, stop] of PAIRS) played += await enumerate(scenario, stop);
  console.log(`${played} schedules pass.`);
}

const { count, from, jobs, seed, enumerated, directory } = readArguments();
try {
  if (seed) {
    await play(seeded(seed));
    console.log(await traceOf(seeded(seed)));
  } else if (enumerated) await playEnumerated();
  else await playMany(from, count, jobs, directory);
} catch (error) {
  console.error((error as Error).message);
  process.exitCode = 1;
}
