// One thread of `cli.ts`. It plays each batch of seeds that it is sent, and answers with what they came to.
import { on } from "node:events";
import { parentPort } from "node:worker_threads";
import { play } from "./schedule.ts";
import { seeded } from "./seeded.ts";

export interface Batch {
  from: number;
  count: number;
  /** From one seed to the next. */
  stride: number;
}

export interface Played {
  turns: number;
  seen: Set<string>;
}

// A broken rule is left uncaught, so it ends the thread and reaches `cli.ts` as its error.
for await (const [{ from, count, stride }] of on(parentPort!, "message") as AsyncIterable<[Batch]>) {
  const played: Played = { turns: 0, seen: new Set() };
  for (let index = 0; index < count; index++) played.turns += await play(seeded(from + index * stride), played.seen);
  parentPort!.postMessage(played);
}
