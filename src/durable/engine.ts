// The one mechanism: decide, commit, reconcile, with no await between them.
import type { Changes, OptionalParts } from "../core/change.ts";
import { decide } from "../core/decide.ts";
import type { SessionInput } from "../core/inputs.ts";
import { wakeAt, wanted, type Work } from "../core/wanted.ts";
import { Refusal } from "../protocol/errors.ts";
import type { Limits } from "../protocol/limits.ts";
import type { Performed, Ready } from "../work/perform.ts";
import type { Journal } from "./storage/journal.ts";

/** The world around the engine. A Durable Object is one such world, and the simulator is another. */
export interface Host {
  readonly journal: Journal;
  readonly limits: Limits;
  readonly parts?: OptionalParts;
  now: () => number;
  /** `Infinity` removes the alarm. */
  setAlarm: (at: number) => void;
  /** When the host itself needs waking, or `Infinity`. */
  deadline: () => number;
  publish: (changes: Changes) => void;
  /** Begins the work before it returns. It always resolves, even after the signal has fired. */
  perform: (work: Work, signal: AbortSignal, ready?: Ready) => Promise<Performed>;
  /** Memory can no longer be trusted. The object must restart from what is stored. */
  crash: (error: unknown) => void;
}

interface QueuedInput {
  input: SessionInput;
  /** With an outcome: the controller of the work that has ended, and what that work made ready for the next. */
  controller?: AbortController;
  ready?: Ready;
}

/** The reason of every signal. It is made once, since capturing a stack is slow. */
const NOT_WANTED = new DOMException("The work was stopped.", "AbortError");

export class Engine {
  /** One controller for each piece of work in flight, by its key. */
  readonly inFlight: Map<string, AbortController> = new Map();
  readonly #host: Host;
  readonly #queue: QueuedInput[] = [];
  #alarm: number;
  #isStepping = false;
  /** False until the first step, which also decides what the restart has cut. */
  #isAwake = false;

  /** `alarm` is the time that the alarm is set for, or `Infinity`. */
  constructor(host: Host, alarm: number) {
    this.#host = host;
    this.#alarm = alarm;
  }

  /** Throws a `Refusal` if the input is refused. */
  dispatch(input: SessionInput): void {
    this.#enqueue({ input });
  }

  alarmRang(): void {
    this.#alarm = Infinity;
    this.dispatch({ type: "tick" });
  }

  /** An input raised during a step, by an abort listener or a handler's first lines, waits for that step to finish. */
  #enqueue(queued: QueuedInput): void {
    this.#queue.push(queued);
    if (this.#isStepping) return;
    this.#isStepping = true;
    let refusal: Refusal | undefined;
    for (let next = this.#queue.shift(); next; next = this.#queue.shift()) {
      try {
        this.#step(next);
      } catch (error) {
        // An outcome that was not stored would have its work started again, so only a restart is safe.
        if (!(error instanceof Refusal)) return this.#host.crash(error);
        refusal ??= error;
        if (!this.#isAwake) this.#queue.push({ input: { type: "tick" } });
      }
    }
    this.#isStepping = false;
    if (refusal) throw refusal;
  }

  #step({ input, controller, ready }: QueuedInput): void {
    const { journal, limits, parts } = this.#host;
    const now = this.#host.now();
    if ("key" in input && controller && this.inFlight.get(input.key) === controller) this.inFlight.delete(input.key);
    // The input that wakes the object is decided before the restart is, so a stop wins.
    const changes = decide(journal, this.#isAwake ? [input] : [input, { type: "restarted" }], now, limits, parts);
    journal.commit(changes);
    this.#isAwake = true;
    this.#reconcile(changes, now, ready);
  }

  #reconcile(changes: Changes, now: number, ready: Ready | undefined): void {
    const work = wanted(this.#host.journal, now);
    const keys = new Set(work.map(({ key }) => key));
    for (const [key, controller] of this.inFlight) {
      if (keys.has(key)) continue;
      this.inFlight.delete(key);
      try {
        controller.abort(NOT_WANTED);
      } catch {
        // Under older compatibility dates, the error of a user's abort listener is thrown here.
      }
    }
    this.#setAlarm(now);
    // Between aborting and starting, so readers get a stopped reply's last tokens before its end, and the start of a
    // round before its tokens.
    this.#publish(changes);
    for (const piece of work) if (!this.inFlight.has(piece.key)) void this.#perform(piece, ready);
  }

  /**
   * The events that end an erased run point to earlier ones, which are therefore dropped only after readers have been
   * served. The platform still stores that together with the commit, as no await comes between them.
   */
  #publish(changes: Changes): void {
    try {
      this.#host.publish(changes);
    } finally {
      if (changes.dropsEventsThrough) this.#host.journal.dropEventsThrough(changes.dropsEventsThrough);
    }
  }

  async #perform(work: Work, given: Ready | undefined): Promise<void> {
    const { key } = work;
    const controller = new AbortController();
    this.inFlight.set(key, controller);
    const { result, ready } = await this.#host.perform(work, controller.signal, given);
    // A call's work can still settle its call after it has been aborted. A run's step has nothing left to say.
    if ("run" in work && this.inFlight.get(key) !== controller) return;
    this.#enqueue({ input: { ...result, key }, controller, ready });
  }

  #setAlarm(now: number): void {
    const wake = wakeAt(this.#host.journal, now);
    const at = Math.min(wake?.at ?? Infinity, this.#host.deadline());
    // Setting an alarm is a billed write, and any alarm that comes in time serves as the heartbeat.
    const serves = wake?.busy && this.#alarm > now && this.#alarm <= at;
    if (serves || at === this.#alarm) return;
    this.#alarm = at;
    this.#host.setAlarm(at);
  }
}
