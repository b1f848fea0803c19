// Runs figures: every side in each round, and a different side first each time.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { SIDES } from "../sides.mjs";
import { median } from "./numbers.mjs";
import { within } from "./within.mjs";
import { Worker } from "./worker.mjs";

const WARM_UP_TURNS = 30;
const LONGEST_STEP_MS = 20 * 60_000;

export class Bench {
  #mock;
  #options;
  #shared = new Map();
  #running = new Set();

  /** `options` has `sides`, and may have `rounds`, `quick` and `profile`, a folder. */
  constructor(mock, options) {
    this.#mock = mock;
    this.#options = options;
  }

  /** For each side, every row's samples and their median, or the error that ended its part. */
  async measure(name, figure) {
    const { sides, rounds = figure.rounds } = this.#options;
    const entrants = figure.sides.filter((side) => sides.includes(side)).map((side) => ({ side, rounds: [] }));
    const isShared = !figure.bindings && !figure.inspect;
    // The figures that share come first, and idle Workers would still ring their alarms.
    if (!isShared) await this.close();

    await each(entrants, true, async (entrant) => {
      entrant.worker = await (isShared ? this.#warm(entrant.side) : this.#start(entrant.side, figure));
    });
    await each(entrants, true, async (entrant) => {
      entrant.prepared = await figure.prepare?.(entrant.worker, this.#options);
    });
    await this.#profiling(name, figure.kills ? [] : entrants, async () => {
      for (let round = 0; round < rounds; round++) {
        const first = round % entrants.length;
        await each([...entrants.slice(first), ...entrants.slice(0, first)], figure.together, async (entrant) => {
          entrant.rounds.push(await figure.round(entrant.worker, entrant.prepared));
        });
      }
    });

    for (const { worker } of entrants) worker?.closeChats();
    if (!isShared) await this.close();
    return Object.fromEntries(entrants.map((entrant) => [entrant.side, summarize(figure, entrant)]));
  }

  async close() {
    const workers = [...this.#running];
    this.#running.clear();
    this.#shared.clear();
    await Promise.all(workers.map((worker) => worker.dispose()));
  }

  #start(side, { bindings, inspect, model }) {
    const worker = new Worker(SIDES[side], this.#mock);
    this.#running.add(worker);
    return worker.start({ bindings, model, inspect: inspect || Boolean(this.#options.profile) });
  }

  async #warm(side) {
    if (this.#shared.has(side)) return this.#shared.get(side);
    const worker = await this.#start(side, {});
    const chat = await worker.open();
    for (let turns = 0; turns < WARM_UP_TURNS; turns++) await chat.turn();
    this.#shared.set(side, worker);
    return worker;
  }

  async #profiling(name, entrants, work) {
    const { profile: folder } = this.#options;
    const worker = folder && entrants.find(({ side }) => side === "belay")?.worker;
    if (!worker) return work();
    const profile = await worker.inspect((inspector) => inspector.profile(work));
    writeFileSync(join(folder, `${name}.cpuprofile`), JSON.stringify(profile));
  }
}

/** A side that fails drops out of the figure, and the others go on. */
async function each(entrants, together, step) {
  const attempt = async (entrant) => {
    if (entrant.error) return;
    try {
      await within("one step of the figure", step(entrant), LONGEST_STEP_MS);
    } catch (error) {
      entrant.error = error.message;
      console.error(`${entrant.side} failed: ${error.stack}\n${entrant.worker?.output.slice(-1500) ?? ""}`);
    }
  };
  if (together) await Promise.all(entrants.map(attempt));
  else for (const entrant of entrants) await attempt(entrant);
}

function summarize(figure, { rounds, error }) {
  if (error) return { error };
  const rows = Object.entries(figure.rows).map(([key, { unit }]) => {
    const samples = rounds.map((round) => Number(round[key].toFixed(3)));
    // A median would hide a round that lost something.
    const value = unit === "worst" ? Math.max(...samples) : unit === "yes" ? Math.min(...samples) : median(samples);
    return [key, { value, samples }];
  });
  return Object.fromEntries(rows);
}
