// A handler that will not stop, and a process that is killed.
import { setTimeout as sleep } from "node:timers/promises";
import { within } from "../lib/within.mjs";
import { RUNTIMES } from "../sides.mjs";
import { settle, streaming } from "./speed.mjs";

const HANDLER_MS = 500;
const RECEIPT = "receipt-5830";

export const stubborn = {
  sides: RUNTIMES,
  rounds: 5,
  rows: {
    nextTurn: { label: "Stop to next turn started", unit: "ms" },
    nextTurnPastHandler: {
      label: `Stop to next turn started, with a handler that runs on for ${HANDLER_MS} ms`,
      unit: "ms",
      // The same time, give or take the noise.
      target: (value, { own }) => value <= own.nextTurn * 1.25,
    },
    resultKept: { label: "The model later reads that handler's result", unit: "yes", target: (value) => value === 1 },
  },
  async round(worker) {
    const chat = await worker.openUsed();
    const nextTurn = await stopAndSend(chat, await streaming(chat));

    const [started, finished] = [Promise.withResolvers(), Promise.withResolvers()];
    chat.onTool = () => {
      started.resolve();
      return finished.promise;
    };
    const turn = await chat.send();
    turn.reply.call("work", { key: chat.tag });
    await within("the handler to start", started.promise);
    await settle();
    const handler = sleep(HANDLER_MS).then(() => finished.resolve(RECEIPT));
    const nextTurnPastHandler = await stopAndSend(chat, turn);

    await handler;
    await sleep(100);
    const { reply } = await chat.turn();
    return { nextTurn, nextTurnPastHandler, resultKept: Number(reply.prompt.includes(RECEIPT)) };
  },
};

async function stopAndSend(chat, turn) {
  const stoppedAt = chat.stop(turn);
  const next = await chat.turn();
  return next.reply.askedAt - stoppedAt;
}

export const resume = {
  sides: RUNTIMES,
  rounds: 1,
  bindings: {},
  together: true,
  kills: true,
  rows: { resume: { label: "SIGKILL to the model asked again, with no client", unit: "s", target: (s) => s <= 12 } },
  async round(worker) {
    // Early in the first turn, when the alarm that will wake the object is furthest off.
    const chat = await worker.open();
    await streaming(chat);
    const killedAt = performance.now();
    const [reply] = await Promise.all([chat.nextRequest(), worker.restart()]);
    reply.text("Again.").finish();
    return { resume: (reply.askedAt - killedAt) / 1000 };
  },
};
