// Belay with the directory, whose objects count what they are billed for and can be filled with made-up sessions.
import { createWorker, defineAgent } from "belay-agents";
import { directory, Directory as Subject } from "belay-agents/directory";
import { callDirectory } from "../../src/directory/endpoints.ts";
import { agent } from "./belay-agent.js";
import { meterFor, spy, watchStorage } from "./meter.js";

export class Session extends defineAgent(agent, { directory: directory() }) {}

export class Directory extends Subject {
  constructor(ctx, env) {
    const meter = env.METERED && meterFor(ctx.id.name);
    if (meter) watchStorage(ctx.storage, meter);
    super(ctx, env);
    if (meter) spy(this, "fetch", () => meter.requests++);
  }

  size() {
    return this.ctx.storage.sql.databaseSize;
  }
}

const INPUT = "Please tell me more about that. ".repeat(6);
const REPLY = "Here is a little more about it. ".repeat(6);
const USAGE = { inputTokens: 100, outputTokens: 10 };
const AT_ONCE = 50;

/** The two reports of one turn: its reservation, and its end. With `waits`, it ends in a call that awaits approval. */
function reportsOf(tenant, id, owner, waits) {
  const at = new Date().toISOString();
  const summary = { id, tenant, owner, title: INPUT.slice(0, 100), createdAt: at, updatedAt: at };
  const stage = (after, seq, text, state, more) => ({
    id,
    owner,
    seq,
    erasedSeq: 0,
    ownedAt: 1,
    charges: [],
    ...more,
    summary: { ...summary, usage: { ...USAGE, complete: true }, state },
    events: { after, through: seq, texts: [{ seq, text }], waiting: more.waiting ?? [], others: [] },
  });
  const spending = { usage: USAGE, unknown: 0, estimate: { tokens: 0, cost: 0.0005 } };
  const charges = [{ seq: 4, day: at.slice(0, 10), model: "mock", spending }];
  const call = { id, tool: "refund", input: { order: 7 }, status: "awaiting_approval" };
  const waiting = waits ? [{ state: call.status, runId: "first", since: at, call }] : [];
  return [
    { report: stage(0, 2, INPUT, "running", { keepsReservation: true }), reserve: { tokens: 4200, cost: 0.06 } },
    { report: stage(2, 6, REPLY, waits ? call.status : "idle", { charges, waiting }) },
  ];
}

/** One report that leaves the directory as those two do, in about half the time. */
function merged([{ report: first }, { report: last }]) {
  const events = { ...last.events, after: 0, texts: [...first.events.texts, ...last.events.texts] };
  return [{ report: { ...last, events } }];
}

const worker = createWorker({ directory: directory() });

/** Makes the requests of one turn for each of these sessions, with no sessions behind them. */
worker.post("/turns", async (c) => {
  const { tenant, from, to, sessionsPerOwner, waitingEvery, isMerged } = await c.req.json();
  const home = { sessions: "SESSION", directories: "DIRECTORY", tenant };
  let next = from;
  const lane = async () => {
    for (let index = next++; index < to; index = next++) {
      const owner = `owner-${Math.floor(index / sessionsPerOwner)}`;
      const reports = reportsOf(tenant, crypto.randomUUID(), owner, index % waitingEvery === 0);
      for (const body of isMerged ? merged(reports) : reports) {
        await callDirectory(c.env, home, "report", body);
      }
    }
  };
  await Promise.all(Array.from({ length: AT_ONCE }, lane));
  return c.json(null);
});

worker.get("/size/:tenant", async (c) =>
  c.json(await c.env.DIRECTORY.getByName(`SESSION/${c.req.param("tenant")}`).size()),
);

export default worker;
