// One conversation's user, and the staff who look after it. They make one move at a time.
import { setTimeout as sleep } from "node:timers/promises";
import type { BelayError, Call, Client, Run } from "../../../src/client/index.ts";
import { isOpen } from "../../../src/protocol/calls.ts";
import type { Random } from "../../sim/random.ts";
import type { Findings } from "../findings.ts";
import { secretOf } from "../messages.ts";
import { withChildren } from "../world/event-log.ts";
import type { World } from "../world/world.ts";
import { type Connection, hasCode } from "./connection.ts";
import { read } from "./reader.ts";
import { type Conversation, HALT_REASON } from "./records.ts";

export interface Surroundings {
  connection: Connection;
  world: World;
  findings: Findings;
}

// prettier-ignore
const MOVES = {
  wait: 30, send: 20, steer: 5, interrupt: 3, sendIfIdle: 2, askForJson: 2, edit: 4, select: 2, append: 3,
  stop: 3, stopAll: 1, stopAfterRound: 2, stopAndUndo: 3, stopBeforeSend: 1, cancelCall: 3,
  decide: 12, undo: 8, settle: 4, schedule: 2, unschedule: 1, handOff: 1, endHandoff: 3,
  rate: 1, rename: 1, reconnect: 3, erase: 1,
};
type Move = keyof typeof MOVES;

/** The refusals that a move may meet, since the session goes on while the user makes up their mind. */
const REFUSALS: Partial<Record<Move, BelayError["code"][]>> = {
  sendIfIdle: ["busy"],
  edit: ["busy"],
  select: ["busy"],
  decide: ["call_closed"],
  settle: ["call_closed"],
};

export class User {
  readonly #conversation: Conversation;
  readonly #random: Random;
  readonly #around: Surroundings;
  readonly #own: Client;
  readonly #staff: Client;
  #reading = { stop: new AbortController(), ended: Promise.resolve() };
  #ids = 0;
  #isLeaving = false;
  /** Set before an erasure for ever is sent, since the reader can be turned away before that is answered. */
  #isClosing = false;

  constructor(conversation: Conversation, random: Random, around: Surroundings) {
    const { id, tenant, owner } = conversation;
    this.#conversation = conversation;
    this.#random = random;
    this.#around = around;
    this.#own = around.connection.client(tenant.id, owner.token).session(id);
    this.#staff = around.connection.client(tenant.id).session(id);
  }

  /** Makes some moves, and then leaves whatever is still going on to the session's own alarms. */
  async visit(isOver: () => boolean) {
    const conversation = this.#conversation;
    await this.#make("reconnect");
    for (let left = 10 + this.#random.below(50); left > 0 && !isOver() && !conversation.owner.erased; left--) {
      await this.#make(this.#random.weighted(MOVES));
      if (this.#isLeaving || this.#isClosing) break;
      await sleep(this.#random.below(200));
    }
    this.#reading.stop.abort();
    await this.#make("unschedule");
  }

  /** Gives the session whatever it needs from a person. */
  async attend() {
    await this.#make("decide");
    await this.#make("endHandoff");
  }

  async #make(move: Move) {
    try {
      await this.#moves[move]();
    } catch (error) {
      if (!hasCode(error, ...(REFUSALS[move] ?? []))) this.#failed(move, error);
    }
  }

  #failed(what: string, error: unknown) {
    const { id, owner } = this.#conversation;
    if ((owner.erased || this.#isClosing) && hasCode(error, "forbidden", "gone", "not_found")) return;
    this.#around.findings.add([`${id}: ${what} failed with ${String(error)}`]);
  }

  readonly #moves: Record<Move, () => Promise<unknown>> = {
    wait: () => this.#wait(),
    send: () => this.#send(),
    steer: () => this.#send({ ifBusy: "steer" }),
    interrupt: () => this.#send({ ifBusy: "interrupt" }),
    sendIfIdle: () => this.#send({ ifBusy: "reject" }),
    askForJson: () => this.#send({ outputSchema: { type: "object", required: ["said"] } }, this.#staff),
    edit: () => this.#withRun(hasStarted, ({ id }) => this.#send({ replaces: id }, this.#staff)),
    select: () => this.#withRun(hasStarted, ({ id }) => this.#ask("select", () => this.#own.select({ id }))),
    append: () => this.#append(),

    stop: () => this.#withRun(isAtWork, ({ id }) => this.#stop({ runId: id })),
    stopAll: () => this.#stop({}),
    stopAfterRound: () => this.#withRun(isAtWork, ({ id }) => this.#stop({ runId: id, when: "after_round" })),
    stopAndUndo: () => this.#withRun(hasCalls, ({ id }) => this.#undo(id, () => this.#stop({ runId: id, undo: true }))),
    stopBeforeSend: async () => {
      const runId = this.#newId();
      await this.#stop({ runId });
      await this.#send({ runId });
    },
    cancelCall: () =>
      this.#withCall(isOpen, async ({ id }) => {
        const { cancelled } = await this.#ask("cancel a call", () => this.#own.cancelToolCall(id));
        if (cancelled) this.#conversation.stopped([id]);
      }),

    decide: () => this.#decide(),
    undo: () =>
      this.#withCall(mayBeUndone, ({ id }) => this.#undo(id, () => this.#ask("undo", () => this.#own.undo(id)))),
    settle: () => this.#withCall(needsSettling, (call) => this.#settle(call)),
    schedule: () => this.#schedule(),
    unschedule: () => this.#ask("remove a schedule", () => this.#staff.removeSchedule("each-minute")),
    handOff: async () => {
      await this.#ask("hand off", () => this.#staff.handOff());
      this.#conversation.handoffs.push({ from: Date.now(), until: Infinity });
    },
    endHandoff: () => {
      this.#conversation.endHandoffs();
      return this.#ask("end a handoff", () => this.#staff.endHandoff());
    },
    rate: () =>
      this.#withRun(hasEnded, ({ id }) => this.#ask("rate", () => this.#own.setFeedback(id, this.#feedback()))),
    rename: async () => {
      const title = this.#text();
      await this.#ask("rename", () => this.#own.setTitle({ title }));
      this.#conversation.title = title;
    },
    reconnect: () => this.#reconnect(),
    erase: () => this.#erase(),
  };

  async #ask<Answer>(what: string, request: () => Promise<Answer>) {
    const answer = await this.#around.connection.retry(request);
    this.#around.findings.count("Requests", what);
    return answer;
  }

  /** Waits a while for the latest run, and reacts to an end that every later one would meet too. */
  async #wait() {
    const [latest] = await this.#latestRuns();
    if (!latest) return;
    const { result } = await this.#around.connection.retry(() => this.#own.getRun(latest.id, { wait: 1 }));
    if (result?.handedOff) await this.#moves.endHandoff();
    if (result?.stopReason === "budget") this.#isLeaving = true;
    if (result?.cancel?.reason === HALT_REASON) await sleep(500);
  }

  async #send(options: Partial<Parameters<Client["send"]>[0]> = {}, client = this.#own) {
    const body = { runId: this.#newId(), ...options, input: this.#text() };
    await this.#ask(options.replaces ? "edit" : (options.ifBusy ?? "send"), () => client.send(body));
    this.#conversation.runs.push(body.runId);
  }

  async #append() {
    const roles = ["user", "assistant"] as const;
    const messages = roles.map((role) => ({ id: this.#newId(), role, content: this.#text() }));
    const { ids } = await this.#ask("append", () => this.#staff.appendMessages({ messages }));
    if (!this.#conversation.isClosed) for (const id of ids) this.#conversation.messages.add(id);
  }

  async #stop(body: NonNullable<Parameters<Client["abort"]>[0]>) {
    const conversation = this.#conversation;
    const { runs } = await this.#ask(body.when ? "stop after the round" : "stop", () => this.#own.abort(body));
    const ids = body.runId ? [body.runId] : [...conversation.runs, ...runs.map(({ id }) => id)];
    conversation.stopped(ids, body.when ? conversation.stopsAfterRound : conversation.stops);
  }

  async #decide() {
    const { run, backgroundCalls = [] } = await this.#around.connection.retry(() => this.#staff.getSession());
    const calls = [...(run?.calls ?? []), ...backgroundCalls].flatMap(withChildren);
    const id = calls.find(({ status }) => status === "awaiting_approval")?.id;
    if (!id) return;
    const decision = !this.#random.percent(25);
    if (decision) this.#conversation.approvals.add(id);
    await this.#ask("decide", () => this.#own.decide(id, { decision }));
  }

  async #undo(id: string, request: () => Promise<unknown>) {
    const { undos } = this.#conversation;
    undos.set(id, undos.get(id) ?? false);
    await request();
    undos.set(id, true);
  }

  /** A person looks in the service's books, and tells the truth. */
  #settle({ id, tool }: Call) {
    const request = { sessionId: this.#conversation.id, callId: id, tool, at: Date.now() };
    const output = this.#around.world.service.findOrFence(request);
    return this.#ask("settle", () => this.#staff.settle(id, output ? { output } : { effect: "none" }));
  }

  async #schedule() {
    const at = new Date(Date.now() + this.#random.below(3000)).toISOString();
    const [id, when] = this.#random.percent(30) ? ["each-minute", { cron: "* * * * *" }] : [this.#newId(), { at }];
    const body = { input: this.#text(), ...when };
    await this.#ask("schedule", () => this.#staff.setSchedule(id, body));
    if ("at" in when && !this.#conversation.isClosed) this.#conversation.schedules.add(id);
  }

  /** Drops the reader, and mostly resumes with another, which also runs the client's tool. */
  async #reconnect() {
    const { tenant, owner } = this.#conversation;
    this.#reading.stop.abort();
    await this.#reading.ended;
    if (this.#random.percent(25)) return;
    const client = this.#around.connection.client(tenant.id, owner.token, this.#random.oneOf(["websocket", "sse"]));
    const stop = new AbortController();
    const locate = (_input: unknown, { callId }: { callId: string }) =>
      this.#around.world.service.execute({ sessionId: this.#conversation.id, callId, tool: "locate", at: Date.now() });
    const reading = read(this.#conversation, client, { signal: stop.signal, tools: { locate } });
    this.#reading = { stop, ended: reading.catch((error) => this.#failed("reading", error)) };
  }

  async #erase() {
    const forever = (this.#isClosing = this.#random.percent(30));
    this.#conversation.endHandoffs();
    await this.#ask("erase", () => this.#staff.destroy({ forever }));
    const { seq } = await this.#around.connection.retry(() => this.#staff.getSession());
    this.#conversation.erased(forever ? Infinity : seq);
  }

  async #withRun(fits: (run: Run) => boolean, act: (run: Run) => Promise<unknown>) {
    const runs = (await this.#latestRuns()).filter(fits);
    if (runs.length) await act(this.#random.oneOf(runs));
  }

  async #withCall(fits: (call: Call) => boolean, act: (call: Call) => Promise<unknown>) {
    const calls = (await this.#latestRuns()).flatMap((run) => run.calls.flatMap(withChildren)).filter(fits);
    if (calls.length) await act(this.#random.oneOf(calls));
  }

  async #latestRuns() {
    return (await this.#around.connection.retry(() => this.#own.listRuns({ limit: 8 }))).runs;
  }

  #newId() {
    return `${this.#conversation.id}-${++this.#ids}`;
  }

  #text() {
    return `Message ${++this.#ids} about ${secretOf(this.#conversation.id, this.#conversation.erasures)}`;
  }

  #feedback() {
    return { rating: "up", comment: this.#text() } as const;
  }
}

const hasStarted = (run: Run) => run.status !== "queued" && !run.unstarted;
const hasEnded = (run: Run) => run.status === "ended";
const hasCalls = (run: Run) => run.calls.length > 0;
const isAtWork = (run: Run) => run.status !== "ended" || run.calls.some(isOpen);
const mayBeUndone = (call: Call) => call.undo?.state === "available";
const needsSettling = ({ tool, settlement }: Call) =>
  tool === "charge" && !settlement?.effect && (settlement?.state === "unknown" || settlement?.state === "stopped");
