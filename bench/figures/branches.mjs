// What the history tree costs: switching, editing and paging at two lengths, and importing.
import { range } from "../lib/numbers.mjs";
import { atRest } from "./footprint.mjs";
import { settle } from "./speed.mjs";

/** The window is small enough for the shortest session here to overflow it. */
const bindings = { METERED: true, CONTEXT_WINDOW: 2000 };
const [SHORT, LONG] = [100, 100_000];
const TURNS = 3;
const BATCH = 1000;
const STEPS = { select: "Switching branch", edit: "Editing the last turn", page: "A page of `/history`" };

const count = (size) => size.toLocaleString("en");

function rowsOfStep([step, label]) {
  // A row of events holds several, so where a session's rows happen to end can cost one or two more.
  const asShort = (value, { own }) => value <= own[`${step}Reads${SHORT}`] + 2;
  return [SHORT, LONG].flatMap((size) => [
    [`${step}Ms${size}`, { label: `${label}, at ${count(size)} entries`, unit: "ms" }],
    [`${step}Reads${size}`, { label: "Rows read by that", unit: "count", target: asShort }],
  ]);
}

export const branches = {
  sides: ["belay"],
  rounds: 15,
  bindings,
  rows: {
    linearRows: { label: "Billed rows, a turn that does not branch", unit: "count", target: (rows) => rows <= 7 },
    ...Object.fromEntries(Object.entries(STEPS).flatMap(rowsOfStep)),
  },
  async prepare(worker, { quick }) {
    const sessions = [];
    for (const size of [SHORT, LONG]) {
      const chat = await worker.open();
      chat.close();
      await importInto(worker, chat, (quick ? Math.min(size, 2000) : size) - TURNS);
      let lastId;
      for (let turn = 0; turn < TURNS; turn++) lastId = await takeTurn(worker, chat, { input: `Go on. ${chat.tag}` });
      sessions.push({ size, chat, lastId });
    }
    return { sessions, linear: await worker.openUsed() };
  },
  async round(worker, { sessions, linear }) {
    const before = await atRest(worker, linear);
    await linear.turn();
    const samples = { linearRows: (await atRest(worker, linear)).rows - before.rows };
    for (const { size, chat, lastId } of sessions) {
      const steps = {
        edit: () => takeTurn(worker, chat, { replaces: lastId, input: `Rather this. ${chat.tag}` }),
        select: () => worker.ask(chat, "POST", "/history/select", { id: lastId }),
        page: () => worker.ask(chat, "GET", "/history"),
      };
      for (const [step, work] of Object.entries(steps)) {
        await worker.evict(chat);
        await settle();
        const { ms, reads } = await costOf(worker, chat, work);
        Object.assign(samples, { [`${step}Ms${size}`]: ms, [`${step}Reads${size}`]: reads });
      }
    }
    return samples;
  },
};

const IMPORTS = [
  { key: "1k", size: 1000, batch: BATCH, label: "1,000 messages" },
  { key: "10kWhole", size: 10_000, batch: 10_000, label: "10,000 messages in one request" },
  { key: "10k", size: 10_000, batch: BATCH, label: "10,000 messages, 1,000 a request" },
  { key: "100k", size: 100_000, batch: BATCH, label: "100,000 messages, 1,000 a request" },
];

export const importing = {
  sides: ["belay"],
  rounds: 1,
  bindings,
  inspect: true,
  rows: Object.fromEntries(
    IMPORTS.flatMap(({ key, size, label }) => [
      [`importMs${key}`, { label: `Importing ${label}`, unit: "ms" }],
      [`importReads${key}`, { label: "Rows read by that", unit: "count", target: (rows) => rows <= size * 4 }],
      [`importRows${key}`, { label: "Rows written by that", unit: "count", target: (rows) => rows <= size * 1.1 }],
      [`importHeap${key}`, { label: "Heap after that", unit: "MiB" }],
    ]),
  ),
  prepare: (_worker, { quick }) => (quick ? 2000 : Infinity),
  async round(worker, maxSize) {
    const samples = {};
    for (const { key, size, batch } of IMPORTS) {
      const chat = { name: crypto.randomUUID() };
      const cost = await costOf(worker, chat, () => importInto(worker, chat, Math.min(size, maxSize), batch));
      samples[`importMs${key}`] = cost.ms;
      samples[`importReads${key}`] = cost.reads;
      samples[`importRows${key}`] = cost.rows;
      samples[`importHeap${key}`] = await worker.heap();
      await worker.evict(chat);
    }
    return samples;
  },
};

async function costOf(worker, chat, work) {
  const before = await worker.meter(chat);
  const start = performance.now();
  await work();
  const ms = performance.now() - start;
  const after = await worker.meter(chat);
  return { ms, reads: after.keyReads - before.keyReads, rows: after.rows - before.rows };
}

export async function importInto(worker, chat, size, batch = BATCH) {
  for (let done = 0; done < size; done += batch) {
    const messages = range(Math.min(batch, size - done)).map((index) => ({
      role: index % 2 ? "assistant" : "user",
      content: "These words were said a long while ago. ".repeat(5),
    }));
    await worker.ask(chat, "POST", "/messages", { messages });
  }
}

/** One turn over HTTP. Resolves with its run's id. */
async function takeTurn(worker, chat, body) {
  const asked = chat.nextRequest();
  const { id } = await worker.ask(chat, "POST", "/runs", body);
  const reply = await asked;
  reply.text("Here is a little more about it.");
  reply.finish();
  const { result } = await worker.ask(chat, "GET", `/runs/${id}?wait=30`);
  if (result?.stopReason !== "completed") throw new Error(`A turn did not complete: ${JSON.stringify(result)}`);
  return id;
}
