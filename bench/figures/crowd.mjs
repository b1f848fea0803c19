// Many sessions streaming at once in one isolate, a third of them stopped at random.
import { setTimeout as sleep } from "node:timers/promises";
import { quantile, range, seeded } from "../lib/numbers.mjs";
import { aheadOfPeers } from "../lib/targets.mjs";
import { within } from "../lib/within.mjs";
import { EVERY_SIDE } from "../sides.mjs";

const DELTAS = 25;
const GAP_MS = 200;
/** All of one length, so the length of a client's text tells which have come. */
const delta = (index) => `${String(index).padStart(4, "0")} `;
const WHOLE = range(DELTAS).map(delta).join("");

export const crowd = (size, ...moreSides) => ({
  sides: [...EVERY_SIDE, ...moreSides],
  // One round already holds thousands of deltas, and a second would count the first's sessions in its heap.
  rounds: 1,
  inspect: true,
  rows: {
    [`lost${size}`]: { label: `${size} sessions: those that lost anything`, unit: "worst", target: (n) => n === 0 },
    [`latency${size}`]: { label: `${size} sessions: delta latency, median`, unit: "ms" },
    [`tail${size}`]: { label: `${size} sessions: delta latency, 99th percentile`, unit: "ms" },
    [`memory${size}`]: {
      label: `${size} sessions: heap, with all of them streaming`,
      unit: "MiB",
      target: aheadOfPeers,
    },
  },
  prepare: (_worker, { quick }) => ({ share: quick ? 0.2 : 1, random: seeded(20_260_101) }),
  async round(worker, { share, random }) {
    const measured = await stream(worker, size * share, random);
    worker.closeChats();
    return Object.fromEntries(Object.entries(measured).map(([key, value]) => [key + size, value]));
  },
});

async function stream(worker, size, random) {
  const members = await Promise.all(range(size).map(() => begin(worker)));
  const memory = await worker.heap();
  await Promise.all(
    members.map((member, index) => {
      const stopAt = index % 3 ? Infinity : 1 + Math.floor(random() * (DELTAS - 1));
      return pace(member, random() * GAP_MS, stopAt);
    }),
  );
  const latencies = members.flatMap(latenciesOf);
  let lost = 0;
  for (const member of members) if (!(await isIntact(worker, member))) lost++;
  return { lost, latency: quantile(latencies, 0.5), tail: quantile(latencies, 0.99), memory };
}

async function begin(worker) {
  const chat = await worker.open({ compress: false });
  const turn = await chat.send();
  turn.reply.text(delta(0));
  await turn.began();
  return { chat, turn, sentAt: [], stopped: false };
}

async function pace(member, offsetMs, stopAt) {
  const { chat, turn, sentAt } = member;
  await sleep(offsetMs);
  for (let index = 1; index < DELTAS && !member.stopped; index++) {
    sentAt[index] = performance.now();
    turn.reply.text(delta(index));
    // With no pause, so that the stop races the delta.
    member.stopped = index === stopAt;
    if (member.stopped) chat.stop(turn);
    else await sleep(GAP_MS);
  }
  if (!member.stopped) turn.reply.finish();
  await turn.ended();
  await within("the model's connection to close", turn.reply.closed);
}

function latenciesOf({ turn, sentAt }) {
  return sentAt.flatMap((at, index) => {
    const arrival = turn.arrivals.find(({ length }) => length > index * delta(0).length);
    return arrival ? arrival.at - at : [];
  });
}

/** The client has the whole reply, or a start of it if it was stopped, and Belay has stored exactly that. */
async function isIntact(worker, { chat, turn, stopped }) {
  if (stopped ? !WHOLE.startsWith(turn.text) : turn.text !== WHOLE) return false;
  if (!worker.side.storesRuns) return true;
  const { result } = await worker.storedRun(chat, turn);
  const stored = stopped ? result.partialMessage?.text : result.text;
  return result.stopReason === (stopped ? "cancelled" : "completed") && stored === turn.text;
}
