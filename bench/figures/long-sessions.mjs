// Sessions far longer than their context window, and a run of many rounds.
import assert from "node:assert/strict";
import { range } from "../lib/numbers.mjs";
import { importInto } from "./branches.mjs";
import { settle } from "./speed.mjs";

/** Small enough for the shortest session here to overflow it. */
const bindings = { CONTEXT_WINDOW: 2000 };
const MESSAGES = [100, 10_000, 100_000];
const TURNS = [1000, 5000, 10_000];

const rowsFor = (sizes, key, row) =>
  Object.fromEntries(sizes.map((size) => [key + size, row(size.toLocaleString("en"))]));

export const wake = {
  sides: ["belay"],
  rounds: 21,
  bindings,
  rows: rowsFor(MESSAGES, "wake", (size) => ({ label: `Waking and one turn, at ${size} messages`, unit: "ms" })),
  async prepare(worker, { quick }) {
    const chats = [];
    for (const messages of MESSAGES) {
      const chat = await worker.open();
      chat.close();
      // The window holds only real turns. What lies before it is imported, which is many times as quick.
      await importInto(worker, chat, (quick ? Math.min(messages, 2000) : messages) - MESSAGES[0]);
      chat.seq = (await worker.ask(chat, "GET", "")).seq;
      await chat.connect();
      for (let sent = 0; sent < MESSAGES[0]; sent += 2) await chat.turn();
      chats.push(chat);
    }
    return chats;
  },
  async round(worker, chats) {
    const samples = {};
    for (const [index, chat] of chats.entries()) {
      chat.close();
      await worker.evict(chat);
      await settle();
      const start = performance.now();
      await chat.connect();
      const turn = await chat.turn();
      samples[`wake${MESSAGES[index]}`] = performance.now() - start;
      checkWindow(turn);
    }
    return samples;
  },
};

export const heap = {
  sides: ["belay"],
  rounds: 1,
  bindings,
  inspect: true,
  rows: rowsFor(TURNS, "heap", (size) => ({ label: `Heap after ${size} turns in one session`, unit: "MiB" })),
  prepare: (_worker, { quick }) => (quick ? 0.05 : 1),
  async round(worker, share) {
    const chat = await worker.open();
    const samples = {};
    for (const [index, turns] of TURNS.entries()) {
      // Through the socket, so that a leak there would show. Queued turns are quicker than one at a time.
      for (const size of batches((turns - (TURNS[index - 1] ?? 0)) * share, 10)) {
        (await Promise.all(range(size).map(() => chat.turn()))).forEach(checkWindow);
      }
      samples[`heap${turns}`] = await worker.heap();
    }
    return samples;
  },
};

const [FEW, MANY] = [20, 200];
const OUTPUT = "This is what the work found. ".repeat(35);

export const longRun = {
  sides: ["belay"],
  rounds: 3,
  bindings: { MAX_ROUNDS: MANY },
  rows: {
    fewRoundsCpu: { label: `CPU for a run of ${FEW} rounds`, unit: "ms" },
    manyRoundsCpu: { label: `CPU for a run of ${MANY} rounds`, unit: "ms" },
    cpuGrowth: {
      label: "The second over the first",
      unit: "times",
      target: (times, { own }) => times <= own.sentGrowth,
    },
    sentGrowth: { label: "The same for the bytes that each run sends to the model", unit: "times" },
  },
  prepare: (worker) => runOf(worker, MANY),
  async round(worker) {
    const [few, many] = [await runOf(worker, FEW), await runOf(worker, MANY)];
    const growth = { cpuGrowth: many.cpuMs / few.cpuMs, sentGrowth: many.sentBytes / few.sentBytes };
    return { fewRoundsCpu: few.cpuMs, manyRoundsCpu: many.cpuMs, ...growth };
  },
};

/** Every round but the last has one call. */
async function runOf(worker, rounds) {
  const chat = await worker.openUsed();
  chat.onTool = () => OUTPUT;
  let sentBytes = 0;
  const cpuMs = await worker.cpuMs(async () => {
    const turn = await chat.send();
    let { reply } = turn;
    for (let round = 1; round < rounds; round++) {
      sentBytes += reply.prompt.length;
      const asked = chat.nextRequest();
      reply.call("work", { key: chat.tag });
      reply = await asked;
    }
    sentBytes += reply.prompt.length;
    await turn.answer(["Done."], reply);
  });
  return { cpuMs, sentBytes };
}

function batches(total, size) {
  return range(Math.ceil(total / size)).map((index) => Math.min(size, total - index * size));
}

function checkWindow({ reply }) {
  assert(reply.prompt.length < bindings.CONTEXT_WINDOW * 8, "The prompt has outgrown its window.");
}
