// The rules that hold at every moment. A monitor sees one object's frames, once they are safe, in order with what its
// code does to the world.
import type { LanguageModelV4Prompt } from "@ai-sdk/provider";
import type { EventOf, Frame, StoredEvent } from "../../src/protocol/frames.ts";
import { sameJson } from "../../src/protocol/json.ts";
import type { Call } from "../../src/protocol/shapes/call.ts";
import type { Run } from "../../src/protocol/shapes/run.ts";
import type { Outcome } from "./auxiliary.ts";
import { decideLater, postResult } from "./client.ts";
import type { SimObject } from "./object.ts";
import { kindOf } from "./tool-kinds.ts";
import { checkCall, checkResult } from "./calls.ts";
import { Conversation } from "./prompts.ts";
import { checkOwnText, effectsFor } from "./branches.ts";
import { describe } from "./describe.ts";
import { Handoff } from "./handoff.ts";
import { History } from "./history.ts";
import { isActive } from "./round-options.ts";
import { Screening } from "./screening.ts";
import type { SeenCall, SeenRun, Sent } from "./seen.ts";
import { checkQueued } from "./sends.ts";
import { checkTypedResult } from "./typed-answers.ts";
import { Background } from "./background.ts";
import { checkSettlement } from "./effects.ts";
import { countNews } from "./news.ts";
import { checkSleep } from "./sleep.ts";
import { Timetable } from "./timetable.ts";
import { askToUndoRun, checkUndoState } from "./undos.ts";
import { Work } from "./work.ts";
import { checkLoginWait } from "./logins.ts";
import { must } from "./must.ts";
import { hasUnsentSpans } from "./traces.ts";

export type Purpose = "reply" | "summary" | "description";

const RESUME_MS = 12_000;

export class Monitor {
  readonly object: SimObject;
  /** Since the last erasure. */
  readonly runs = new Map<string, SeenRun>();
  /** The ids of runs that were stopped before they were sent. */
  readonly earlyAborts = new Set<string>();
  readonly seqs: number[] = [];
  /** The JSON of every stored event as it was first sent, by seq. */
  readonly sent = new Map<number, string>();
  /** The seq of the latest erasure. */
  erasedSeq = 0;
  conversation: Conversation;
  history: History;
  handoff: Handoff;
  background: Background;
  readonly timetable = new Timetable(this);
  readonly screening: Screening;
  readonly work: Work;
  /** The send whose `run.queued` comes next. */
  sending?: Sent;
  /** It was erased for ever. */
  isClosed = false;
  crashes = 0;
  readonly depth: number;
  active?: SeenRun;
  /** A sub-agent's only run, erased or not. */
  first?: SeenRun;
  /** What `setContext` last stored. A sub-agent keeps the context that it began with, so it has none here. */
  context?: string;
  #seq = 0;
  #alarmAtCrash?: number;

  constructor(object: SimObject) {
    this.object = object;
    this.conversation = new Conversation(object.world);
    this.history = new History(object.world);
    this.handoff = new Handoff(object.world);
    this.background = new Background(object.world);
    this.screening = new Screening(object.world);
    this.work = new Work(object.world, this);
    this.depth = object.name.startsWith("/") ? object.name.split("_").length : 0;
  }

  /** The parent's call that this object works for. */
  get parentCall() {
    return this.object.world.calls.get(this.object.name.slice(1));
  }

  get isQueueFull() {
    return !!this.active && this.history.queue.length >= (this.object.world.setup.queuedRuns ?? Infinity);
  }

  see(json: string) {
    const frame = JSON.parse(json) as Frame;
    this.object.world.trace(() => `    ${describe(frame)}`);
    if ("seq" in frame) {
      this.sent.set(frame.seq, json);
      this.#stored(frame);
      this.timetable.noteHolds();
    } else if (frame.type === "delta") {
      must(frame.text.includes("word-"), "Readers are shown no summary or description");
      must(this.active?.id === frame.runId, "Only the active run streams");
      must(frame.offset === this.active.shown.length, "A delta starts where the text so far ends");
      this.active.shown += frame.text;
    } else if (frame.type === "reset") {
      must(!this.active, "An erasure ends the active run");
      for (const run of this.runs.values()) run.erased = true;
      this.runs.clear();
      this.earlyAborts.clear();
      this.context = undefined;
      // Until the agent has loaded once, nothing says that it has an `onEvent` to keep events for.
      if (!this.object.world.hasLoaded) this.seqs.length = 0;
      this.conversation = new Conversation(this.object.world);
      this.history = new History(this.object.world);
      this.handoff = new Handoff(this.object.world);
      this.background = new Background(this.object.world);
      this.timetable.erased();
      this.erasedSeq = ++this.#seq;
      this.object.world.reached("erased");
    }
    this.object.world.member?.see(this.object, frame);
  }

  stopping(run: SeenRun, when: "now" | "after_round") {
    if (!run.result && run.stop !== "now") run.stop = when;
  }

  /** A stop has named this run, which may have ended. */
  stopped(run: SeenRun, when: "now" | "after_round") {
    this.stopping(run, when);
    this.background.stop((call) => call.run === run);
  }

  /** Every run and background call is being stopped at once. */
  stoppingAll() {
    for (const run of this.runs.values()) this.stopping(run, "now");
    this.background.stop(() => true);
  }

  erasing(forever: boolean) {
    this.isClosed ||= forever;
    this.screening.erased(forever);
    this.stoppingAll();
    this.timetable.entries.clear();
  }

  crashed() {
    this.crashes++;
    this.#alarmAtCrash = this.object.disk.alarm;
    this.work.crashed();
    this.screening.crashed();
    if (this.active) this.active.crashed = true;
  }

  /** A model request has left the object. Returns the run that it is for, and where to report its outcome. */
  requested(
    purpose: Purpose,
    model: string,
    prompt: LanguageModelV4Prompt,
    signal: AbortSignal,
  ): { run: SeenRun; outcome: Outcome } {
    const run = this.active;
    must(run && !run.stop, "No model request is made after a stop");
    must(!run.shown, "Shown text is retracted before its round is asked for again");
    must(!this.handoff.isOn, "No model request is made during a handoff");
    if (purpose === "reply") this.history.requested(run);
    if (this.object.world.setup.writes && !this.depth) checkOwnText(this, prompt);
    this.object.world.member?.requested(this.object);
    run.requests++;
    run.crashed = false;
    const { conversation } = this;
    const { auxiliary } = conversation;
    const outcome =
      purpose === "reply"
        ? conversation.replying(prompt, model)
        : auxiliary[purpose === "summary" ? "summarizing" : "describing"](prompt, run);
    let isFinished = false;
    this.work.requested(signal, () => run.result && !isFinished);
    const finished = (text: string) => {
      isFinished = true;
      outcome.finished(text);
    };
    return { run, outcome: { ...outcome, finished } };
  }

  /** `onEvent` has taken an event. */
  delivered(seq: number, json: string) {
    this.checkCopy("onEvent", seq, json);
    if (seq < this.erasedSeq) this.object.world.reached("onEvent after an erasure");
    const { deliveredSeqs } = this.object.world;
    const before = this.seqs[this.seqs.indexOf(seq) - 1];
    must(before === undefined || deliveredSeqs.has(before), `onEvent gets event ${before} before ${seq}`);
    deliveredSeqs.add(seq);
  }

  checkCopy(who: string, seq: number, json: string) {
    const first = this.sent.get(seq);
    must(json === first, () => `${who} gets event ${seq} as it was first sent:\n${first}\nand not:\n${json}`);
  }

  /** A run as a client was told it. */
  checkAnswer({ id, result }: Run) {
    const run = this.runs.get(id);
    must(run, "A run that was acknowledged is stored");
    must(!result || sameJson(result, run.result), "A result reads the same for ever");
  }

  /** Between turns. */
  checkAtRest() {
    const { disk, runtime, world } = this.object;
    this.work.checkAtRest();
    must(this.active || !this.history.next(this.handoff.isOn), "Nothing waits in the queue of an idle session");
    must(!this.sending, "A send that is taken queues a run");
    this.handoff.checkAtRest(!!this.active);
    if (world.setup.effects && !this.depth) {
      this.background.checkAtRest(this.active, disk.alarm);
      must(disk.alarm <= this.timetable.nextAt(), "A schedule has an alarm");
      checkSleep(this);
    }
    if (runtime?.engine.inFlight.size)
      must(disk.alarm <= world.now + RESUME_MS, "Work in flight has an alarm close by");
    if (disk.alarm !== Infinity)
      return must(this.#mayHaveWork() || hasUnsentSpans(this.object), "A session with nothing to do has no alarm");
    for (const run of this.runs.values())
      must(run.result ?? (run.follows && this.handoff.isOn), "A run that has not ended has an alarm");
    for (const { run, view } of world.calls.values()) {
      if (run.monitor !== this || run.erased) continue;
      must(view.settlement?.state !== "pending", "A pending settlement has an alarm");
      // An undo may wait for a sub-agent's report.
      must(view.undo?.state !== "pending" || world.setup.tools.includes("subAgent"), "A pending undo has an alarm");
    }
  }

  /** Errs towards yes: retries of hooks, cancels and reports cannot be seen from outside. */
  #mayHaveWork() {
    if (this.object.runtime?.state.head.remoteSessions?.some(({ ending }) => ending)) return true;
    const { runtime, world } = this.object;
    const { onEvent, settleUsage, retention, slowHooks, tools } = world.setup;
    if (world.member) return true;
    if (onEvent || settleUsage || retention || slowHooks || tools.includes("subAgent")) return true;
    if (this.active || !runtime || runtime.engine.inFlight.size) return true;
    if (this.timetable.entries.size) return true;
    // A send that waits for `onInput` wakes the object and decides nothing, so the alarm of the work that was cut stays.
    if (world.setup.onInput && this.object.disk.alarm === this.#alarmAtCrash) return true;
    return [...world.calls.values()].some(({ view, undo }) => view.settlement ?? view.background ?? undo);
  }

  #stored(event: StoredEvent) {
    must(event.seq === ++this.#seq, `Event ${this.#seq} comes next, and not ${event.seq}`);
    this.seqs.push(event.seq);
    if (event.type === "run.queued") this.#queued(event);
    if (!event.runId) return this.#storedOutsideRuns(event);
    const run = this.runs.get(event.runId);
    must(run, "A run's first event is run.queued");
    this.first ??= run;
    must(
      !run.result || event.type === "call.settled" || event.type === "usage.recorded" || event.type === "run.feedback",
      `No ${event.type} follows run.ended`,
    );

    if (event.type === "run.started") {
      must(!this.active, "One run is active at a time");
      must(!run.stop, "A queued run that was stopped never starts");
      this.active = run;
      this.handoff.runStarted();
      run.startedInHandoff = this.handoff.isOn;
      this.history.started(run, event);
      run.effects = effectsFor(run, event);
      this.conversation.started(run, this.history.turns());
    } else if (event.type === "run.feedback") {
      must(event.feedback?.rating === run.rating, "Feedback is what was last given");
    } else if (event.type === "round.retracted") {
      (run.retracted ??= []).push({ seq: event.seq, shown: run.shown, crashed: run.crashed });
      run.shown = "";
      this.object.world.reached("retracted");
    } else if (event.type === "round.replied") {
      must(event.round === run.replies.push(event.text), "Rounds count up from 1");
      must(event.text === run.shown, "A reply is what readers were sent");
      run.retracted = undefined;
      run.shown = "";
    } else if (event.type === "usage.recorded") {
      must(!!event.estimate === !event.usage.complete, "A charge has an estimate if, and only if, it is incomplete");
      run.charges.set(event.id, event);
    } else if (event.type === "run.ended") {
      checkResult(this.object.world, run, event.result);
      this.conversation.ended(run, event.result);
      checkTypedResult(this.object.world, run, event.result);
      this.history.ended(run, event.result, this.active);
      this.handoff.runEnded(event.result, !!run.startedInHandoff);
      run.result = event.result;
      this.background.runEnded(run, event.result);
      if (run.undo) askToUndoRun(run, run.undo.mayUndoAll);
      if (this.active === run) this.active = undefined;
    } else if ("call" in event) {
      this.#changed(run, event.round, event.call);
    }
  }

  #queued(event: EventOf<"run.queued">) {
    const { runId: id, input, metadata } = event;
    must(!this.runs.has(id), "A run is queued once");
    // A regeneration keeps the trigger of the run that it replaces.
    const trigger = event.replaces ? undefined : event.trigger;
    const sent = trigger
      ? { runId: id, input, callerId: event.callerId! }
      : this.depth
        ? undefined
        : checkQueued(this, event);
    const stop = this.earlyAborts.has(id) ? "now" : undefined;
    const empty = { replies: [], steering: [], shown: "", requests: 0, charges: new Map() };
    const run: SeenRun = { id, input, sent, metadata, monitor: this, stop, ...empty };
    if (trigger?.type === "call") run.follows = this.background.followedUp(trigger.callId, event);
    else this.background.sent();
    if (trigger?.type === "schedule") this.timetable.ran(trigger.id, trigger.dueAt, event, run);
    this.runs.set(id, run);
    this.history.queued(run, this.active);
    if (!this.depth) this.object.world.runs.push(run);
  }

  #storedOutsideRuns(event: StoredEvent) {
    if (event.type === "session.updated") return;
    if (event.type === "handoff.started") return this.handoff.started(event);
    if (event.type === "handoff.ended") return this.handoff.ended();
    must(!this.active, `No ${event.type} comes during a run`);
    if (event.type === "message.appended") return this.history.appended(event, this.handoff.isOn);
    must(event.type === "history.selected", `A ${event.type} belongs to a run`);
    must(event.leafId === this.history.leaf?.id, "The newest entry at or below the selected one becomes the leaf");
  }

  #changed(run: SeenRun, round: number, view: Call) {
    const { world } = this.object;
    const before = world.calls.get(view.id)?.view;
    const call: SeenCall = world.calls.get(view.id) ?? {
      run,
      round,
      view,
      kind: kindOf(world.setup, view.tool),
      verdicts: new Map(),
      retries: 0,
      news: 0,
      verifications: 0,
      openedAt: world.now,
      statusAt: world.now,
      changedAt: world.now,
    };
    world.calls.set(view.id, Object.assign(call, { view, changedAt: world.now }));
    checkCall(world, call, before);
    checkLoginWait(world, call, before);
    checkSettlement(world, call, before);
    checkUndoState(world, call);
    countNews(call, before);
    this.background.changed(call, before);
    if (view.status === before?.status) return;
    call.statusAt = world.now;
    if (view.status === "running" || (view.status === "waiting" && !view.question)) {
      must(this.depth || isActive(world, run, round, view.tool), "A tool that is not active in its round never runs");
      call.hasBegun = true;
    }
    if (view.status === "running" && !call.startedAt)
      Object.assign(call, { startedAt: world.now, context: this.context });
    if (view.status === "awaiting_approval") decideLater(world, view.id);
    if (view.status === "waiting" && view.tool === "browserTool") postResult(world, view.id);
  }
}
