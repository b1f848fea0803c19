// What is billed, and what is deployed. These are counts, and a busy machine hardly moves them.
import { setTimeout as sleep } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import { bundle } from "../lib/worker.mjs";
import { EVERY_SIDE, RUNTIMES } from "../sides.mjs";
import { pace, words } from "./speed.mjs";

const PACED = { deltas: 250, seconds: 5 };
const POLLS = 5;

const sevenAndOneASecond =
  (seconds) =>
  (value, { own }) =>
    value <= 7 + Math.floor(own[seconds] ?? 0);

export const rows = {
  sides: RUNTIMES,
  rounds: 1,
  bindings: { METERED: true },
  rows: {
    shortRows: { label: "Billed rows, a turn of 2 deltas", unit: "count", target: sevenAndOneASecond() },
    shortAlarmRows: { label: "Of those, alarms set or deleted", unit: "count", isDetail: true },
    longRows: {
      label: "Billed rows, a turn of 2,000 deltas",
      unit: "count",
      target: sevenAndOneASecond("longSeconds"),
    },
    longSeconds: { label: "That turn's length", unit: "s", isDetail: true },
  },
  async round(worker) {
    const chat = await worker.openUsed();
    const short = await billFor(worker, chat, () => chat.turn());
    const long = await billFor(worker, chat, () => chat.turn(words(2000)));
    return { shortRows: short.rows, shortAlarmRows: short.alarms, longRows: long.rows, longSeconds: long.seconds };
  },
};

export const bill = {
  sides: RUNTIMES,
  rounds: 1,
  bindings: { METERED: true },
  together: true,
  rows: {
    pacedRows: {
      label: `Billed rows, a turn of ${PACED.deltas} deltas in ${PACED.seconds} s`,
      unit: "count",
      target: sevenAndOneASecond("pacedSeconds"),
    },
    pacedAlarmsRung: { label: "Alarms that ring in it", unit: "count", isDetail: true },
    pacedSeconds: { label: "That turn's length", unit: "s", isDetail: true },
  },
  async round(worker) {
    const chat = await worker.openUsed();
    const { rows, rung, seconds } = await billFor(worker, chat, async () => {
      const turn = await chat.send();
      await pace(turn.reply, words(PACED.deltas - 1), PACED.deltas / PACED.seconds);
      return turn.answer(["last"]);
    });
    return { pacedRows: rows, pacedAlarmsRung: rung, pacedSeconds: seconds };
  },
};

async function billFor(worker, chat, takeTurn) {
  const before = await atRest(worker, chat);
  const { ms } = await takeTurn();
  const after = await atRest(worker, chat);
  const added = (count) => after[count] - before[count];
  return { rows: added("rows"), alarms: added("alarmWrites"), rung: added("alarmsRung"), seconds: ms / 1000 };
}

/** Some sides go on writing after the turn's last frame. */
export async function atRest(worker, chat) {
  let last = await worker.meter(chat);
  for (let tries = 0; tries < 50; tries++) {
    await sleep(150);
    const now = await worker.meter(chat);
    if (now.rows === last.rows) return now;
    last = now;
  }
  throw new Error("The session never stopped writing.");
}

export const poll = {
  sides: ["belay"],
  rounds: 1,
  bindings: { METERED: true, HAS_TASK: true },
  rows: { pollRows: { label: "Billed rows, a poll that finds nothing new", unit: "count", target: (n) => n <= 2 } },
  async round(worker) {
    const chat = await worker.openUsed();
    const readings = [];
    // Read at the same point of each poll, so that the difference is a whole number of them.
    chat.onTool = async () => (readings.push(await worker.meter(chat)) > POLLS + 1 ? "lost" : "pending");
    const turn = await chat.send();
    const asked = chat.nextRequest();
    turn.reply.call("job", { key: chat.tag });
    await turn.answer(["Done."], await asked);
    return { pollRows: (readings[POLLS + 1].rows - readings[1].rows) / POLLS };
  },
};

export const bundleSize = {
  sides: EVERY_SIDE,
  rounds: 1,
  rows: { bundle: { label: "A Worker with one provider, minified and gzipped", unit: "KiB", target: (n) => n <= 210 } },
  round: async ({ side }) => ({ bundle: gzipSync(await bundle(side, { minify: true })).length / 1024 }),
};
