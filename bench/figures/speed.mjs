import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { timesFloor } from "../lib/targets.mjs";
import { within } from "../lib/within.mjs";
import { EVERY_SIDE } from "../sides.mjs";

/** Lets what follows a turn, such as clean-up writes, finish before the clock starts. */
export const settle = () => sleep(25);

export const words = (count) => Array(count).fill("word ");

/** Sends the deltas evenly, and catches up if the timer was late. */
export async function pace(reply, texts, perSecond) {
  const start = performance.now();
  for (const [index, text] of texts.entries()) {
    reply.text(text);
    const wait = start + ((index + 1) * 1000) / perSecond - performance.now();
    if (wait > 0) await sleep(wait);
  }
}

export const firstToken = {
  sides: EVERY_SIDE,
  rounds: 21,
  rows: { firstToken: { label: "Send to first token", unit: "ms", target: timesFloor(2.2) } },
  prepare: (worker) => worker.openUsed(),
  async round(_worker, chat) {
    await settle();
    const turn = await chat.send();
    turn.reply.text("First ");
    const shownAt = await turn.began();
    await turn.answer();
    return { firstToken: shownAt - turn.sentAt };
  },
};

export const deltas = {
  sides: EVERY_SIDE,
  rounds: 5,
  rows: { deltas: { label: "2,000 unpaced deltas", unit: "ms", target: timesFloor(1.4) } },
  async round(worker) {
    const chat = await worker.openUsed();
    await settle();
    return { deltas: (await chat.turn(words(2000))).ms };
  },
};

export const frames = {
  sides: EVERY_SIDE,
  rounds: 1,
  rows: { frames: { label: "Frames a second, at 500 deltas a second", unit: "count", target: (n) => n <= 70 } },
  async round(worker) {
    const turn = await streaming(await worker.openUsed());
    await pace(turn.reply, words(1000), 500);
    const [, ...arrivals] = (await turn.answer([])).arrivals;
    return { frames: Math.round(((arrivals.length - 1) * 1000) / (arrivals.at(-1).at - arrivals[0].at)) };
  },
};

export const stop = {
  sides: EVERY_SIDE,
  rounds: 21,
  rows: { stop: { label: "Stop to model connection closed", unit: "ms", target: timesFloor(2.5) } },
  prepare: (worker) => worker.openUsed(),
  async round(_worker, chat) {
    const turn = await streaming(chat);
    const stoppedAt = chat.stop(turn);
    const closedAt = await within("the model's connection to close", turn.reply.closed);
    await turn.ended();
    await settle();
    return { stop: closedAt - stoppedAt };
  },
};

export const history = {
  sides: EVERY_SIDE,
  rounds: 21,
  rows: { history: { label: "A short turn after 1,000 messages", unit: "ms", target: timesFloor(2.5) } },
  async prepare(worker, { quick }) {
    const chat = await worker.open();
    const messages = quick ? 40 : 1000;
    for (let stored = 0; stored < messages; stored += 2) await chat.turn();
    return { chat, messages };
  },
  async round(_worker, { chat, messages }) {
    await settle();
    const { ms, reply } = await chat.turn();
    assert(JSON.parse(reply.prompt).messages.length > messages, "The model was not sent the whole conversation.");
    return { history: ms };
  },
};

/** A turn whose first token the client has seen, and whose model says no more. */
export async function streaming(chat) {
  const turn = await chat.send();
  turn.reply.text("First ");
  await turn.began();
  await settle();
  return turn;
}
