// Many readers of one session, and many calls in one round.
import assert from "node:assert/strict";
import { range } from "../lib/numbers.mjs";
import { aheadOfPeers } from "../lib/targets.mjs";
import { EVERY_SIDE, RUNTIMES } from "../sides.mjs";
import { settle, words } from "./speed.mjs";

const REPLY = words(100);

export const readers = {
  sides: EVERY_SIDE,
  rounds: 5,
  rows: {
    readers1: { label: "A turn of 100 deltas, to 1 reader", unit: "ms" },
    readers100: { label: "A turn of 100 deltas, to the last of 100 readers", unit: "ms", target: aheadOfPeers },
  },
  async prepare(worker) {
    const [alone, first] = [await worker.openUsed({ compress: false }), await worker.openUsed({ compress: false })];
    const others = await Promise.all(range(99).map(() => worker.open({ name: first.name, compress: false })));
    return { one: [alone], hundred: [first, ...others] };
  },
  round: async (_worker, { one, hundred }) => ({ readers1: await reach(one), readers100: await reach(hundred) }),
};

async function reach([sender, ...others]) {
  await settle();
  const id = crypto.randomUUID();
  const followed = others.map((chat) => chat.follow(id));
  const sent = await (await sender.send(id)).answer(REPLY);
  const ends = await Promise.all([sent, ...followed].map((turn) => turn.ended()));
  for (const { text } of followed) assert.equal(text, sent.text, "A reader did not get the whole reply.");
  return Math.max(...ends) - sent.sentAt;
}

export const calls = {
  sides: RUNTIMES,
  rounds: 5,
  rows: {
    calls10: { label: "A turn with 10 calls in a round", unit: "ms" },
    calls100: { label: "A turn with 100 calls in a round", unit: "ms" },
  },
  round: async (worker) => ({ calls10: await turnWith(worker, 10), calls100: await turnWith(worker, 100) }),
};

async function turnWith(worker, count) {
  const chat = await worker.openUsed();
  await settle();
  const turn = await chat.send();
  const asked = chat.nextRequest();
  turn.reply.call("work", { key: chat.tag }, count);
  const reply = await asked;
  await turn.answer(["Done."], reply);
  const answers = JSON.parse(reply.prompt).messages.filter(({ role, content }) => role === "tool" && content === "ok");
  assert.equal(answers.length, count, "The model did not get every call's result.");
  return turn.ms;
}
