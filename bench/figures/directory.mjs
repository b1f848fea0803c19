// What the directory adds to a turn, and how it holds up under a crowd.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { range } from "../lib/numbers.mjs";
import { within } from "../lib/within.mjs";
import { atRest } from "./footprint.mjs";
import { firstToken, streaming } from "./speed.mjs";

/** Stands for a tenant's directory where a session is expected, as in `meter`. */
export const directoryOf = (tenant) => ({ name: `SESSION/${tenant}` });

const hasDirectory = (worker) => !!worker.side.create;
const setBudget = (worker, tenant, budget) =>
  worker.request("PUT", `/v1/tenants/${tenant}/budget`, { period: "month", ...budget });
/** Both limits are judged for each request, and neither is reached. */
const AMPLE = { total: { tokens: 1e12 }, perOwner: { cost: 1e6 } };

async function usedSession(worker) {
  if (hasDirectory(worker)) await setBudget(worker, "acme", AMPLE);
  return worker.openUsed();
}

export const withFirstToken = {
  sides: ["belay", "directory"],
  rounds: 101,
  rows: {
    tenantFirstToken: { label: "Send to first token", unit: "ms", target: (ms, { belay }) => ms <= belay * 1.5 },
  },
  prepare: usedSession,
  round: async (worker, chat) => ({ tenantFirstToken: (await firstToken.round(worker, chat)).firstToken }),
};

export const withTurn = {
  sides: ["belay", "directory"],
  rounds: 5,
  bindings: { METERED: true },
  rows: {
    tenantRequests: { label: "Requests to the directory, a plain turn", unit: "worst", target: (n) => n <= 3 },
    tenantRows: { label: "Billed rows in both objects", unit: "worst", target: (n, { belay }) => n <= belay + 14 },
  },
  prepare: usedSession,
  async round(worker, chat) {
    const read = async () => {
      const [session, directory] = [await atRest(worker, chat), await atRest(worker, directoryOf("acme"))];
      return { rows: session.rows + directory.rows, requests: directory.requests };
    };
    const before = await read();
    await chat.turn();
    const after = await read();
    return { tenantRequests: after.requests - before.requests, tenantRows: after.rows - before.rows };
  },
};

const TURNS = 2000;

export const throughput = {
  sides: ["directory"],
  rounds: 3,
  bindings: {},
  rows: { turnsASecond: { label: "Turns a second that one directory takes", unit: "count" } },
  async round(worker) {
    const tenant = crypto.randomUUID();
    await setBudget(worker, tenant, AMPLE);
    const start = performance.now();
    await worker.request("POST", "/turns", { tenant, from: 0, to: TURNS, sessionsPerOwner: 10 });
    return { turnsASecond: Math.round(TURNS / ((performance.now() - start) / 1000)) };
  },
};

const RACE = { sessions: 200, replies: 20, outputTokens: 4096 };

export const race = {
  sides: ["directory"],
  rounds: 3,
  bindings: {},
  rows: {
    raceReplies: {
      label: `${RACE.sessions} sessions race for a budget of ${RACE.replies} replies: replies`,
      unit: "worst",
    },
    raceOver: { label: "Tokens spent past that budget", unit: "worst", target: (tokens) => tokens === 0 },
  },
  async round(worker) {
    const tenant = crypto.randomUUID();
    const chats = await Promise.all(range(RACE.sessions).map(() => worker.open({ tenant, compress: false })));
    // The sessions have not heard of the budget. Each reply uses nearly all that it reserved, and half are stopped.
    const tokens = RACE.replies * (RACE.outputTokens + 300);
    await setBudget(worker, tenant, { total: { tokens } });
    let raceReplies = 0;
    const play = async (chat, index) => {
      chat.onRequest = (reply) => {
        raceReplies++;
        reply.text("word".repeat(RACE.outputTokens));
        if (index % 2) reply.finish("stop", { prompt_tokens: 100, completion_tokens: RACE.outputTokens });
        else void turn.began().then(() => chat.stop(turn));
      };
      worker.mock.listeners.set(chat.name, chat);
      const turn = chat.follow("race");
      await worker.ask(chat, "POST", "/runs", { runId: "race", input: `Write at length. ${chat.tag}` });
      await turn.ended();
    };
    await Promise.all(chats.map(play));
    worker.closeChats();
    return { raceReplies, raceOver: Math.max(raceReplies * (RACE.outputTokens + 100) - tokens, 0) };
  },
};

const HALTED = 500;

export const halt = {
  sides: ["directory"],
  rounds: 1,
  bindings: {},
  rows: {
    abortsMs: { label: `${HALTED} streaming sessions: an abort to each, until all have stopped`, unit: "ms" },
    haltMs: {
      label: "One halt, until all have stopped and the receipt is whole",
      unit: "ms",
      target: (ms, { own }) => ms <= own.abortsMs * 3,
    },
  },
  prepare: (_worker, { quick }) => (quick ? 50 : HALTED),
  async round(worker, size) {
    const tenant = crypto.randomUUID();
    const chats = await Promise.all(range(size).map(() => worker.open({ tenant, compress: false })));
    const timeToStop = async (stop) => {
      const turns = await Promise.all(chats.map(streaming));
      // Each reply is saved once, about a second after its first token.
      await sleep(2000);
      const start = performance.now();
      await Promise.all([
        stop(),
        within("the connections to close", Promise.all(turns.map(({ reply }) => reply.closed))),
      ]);
      return performance.now() - start;
    };
    const abortsMs = await timeToStop(() => Promise.all(chats.map((chat) => worker.ask(chat, "POST", "/abort"))));
    const haltMs = await timeToStop(async () => {
      let receipt = await worker.request("POST", `/v1/tenants/${tenant}/halt`);
      for (let tries = 0; !receipt.settled && tries < 1200; tries++) {
        await sleep(50);
        receipt = await worker.request("GET", `/v1/tenants/${tenant}/halt`);
      }
      assert(receipt.settled && receipt.runs.length === size, "The receipt is not whole.");
    });
    worker.closeChats();
    return { abortsMs, haltMs };
  },
};
