// One thread of `cli.ts`. It plays each batch of seeds that it is sent, and answers with the turns that they took.
import { on } from "node:events";
import { parentPort } from "node:worker_threads";
import { play } from "./schedule.ts";
import { seeded } from "./seeded.ts";

export interface Batch {
  from: number;
  count: number;
}

// A broken rule is left uncaught, so it ends the thread and reaches `cli.ts` as its error.
for await (const [{ from, count }] of on(parentPort!, "message") as AsyncIterable<[Batch]>) {
  let turns = 0;
  for (let seed = from; seed < from + count; seed++) turns += await play(seeded(seed));
  parentPort!.postMessage(turns);
}
