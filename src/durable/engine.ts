// The one mechanism: decide, commit, reconcile, with no await between them.
import type { Changes } from "../core/change.ts";
import { decide } from "../core/decide.ts";
import type { Input, Result } from "../core/inputs.ts";
import { wakeAt, wanted, type Work } from "../core/wanted.ts";
import { Refusal } from "../protocol/errors.ts";
import type { Limits } from "../protocol/limits.ts";
import type { Journal } from "./storage/journal.ts";

/** The world around the engine. A Durable Object is one, and the simulator another. */
export interface Host {
  readonly journal: Journal;
  readonly limits: Limits;
  now: () => number;
  /** `Infinity` removes the alarm. */
  setAlarm: (at: number) => void;
  /** When the host itself needs waking, or `Infinity`. */
  deadline: () => number;
  publish: (changes: Changes) => void;
  /** Begins the work, and calls `done` once when it has ended, even after its signal has fired. */
  start: (work: Work, signal: AbortSignal, done: (result: Result) => void) => void;
  /** Memory can no longer be trusted. The object must restart from what is stored. */
  crash: (error: unknown) => void;
}

/** The reason of every signal. It is made once, since capturing a stack is slow. */
const NOT_WANTED = new DOMException("The work was stopped.", "AbortError");

export class Engine {
  /** The in-flight map: one controller for each piece of work, by its key. */
  readonly inFlight: Map<string, AbortController> = new Map();
  readonly #host: Host;
  readonly #waiting: (() => Input)[] = [];
  #alarm: number;
  #stepping = false;
  #awake = false;

  /** `alarm` is the one that stands, or `Infinity`. */
  constructor(host: Host, alarm: number) {
    this.#host = host;
    this.#alarm = alarm;
  }

  /** Throws a `Refusal` if the input is turned down. */
  dispatch(input: Input): void {
    this.#take(() => input);
  }

  alarmRang(): void {
    this.#alarm = Infinity;
    this.dispatch({ type: "tick" });
  }

  /** An input raised during a step, by an abort listener or a handler's first lines, waits for that step to finish. */
  #take(input: () => Input): void {
    this.#waiting.push(input);
    if (this.#stepping) return;
    this.#stepping = true;
    let refusal: Refusal | undefined;
    for (let next = this.#waiting.shift(); next; next = this.#waiting.shift()) {
      try {
        this.#step(next());
      } catch (error) {
        // An outcome that was not stored would have its work started again, so only a restart is safe.
        if (!(error instanceof Refusal)) return this.#host.crash(error);
        refusal ??= error;
        if (!this.#awake) this.#waiting.push(() => ({ type: "tick" }));
      }
    }
    this.#stepping = false;
    if (refusal) throw refusal;
  }

  #step(input: Input): void {
    const { journal, limits } = this.#host;
    const now = this.#host.now();
    // The input that wakes the object is decided before the restart is, so a stop wins.
    const changes = decide(journal, this.#awake ? [input] : [input, { type: "restarted" }], now, limits);
    journal.commit(changes);
    this.#awake = true;
    this.#reconcile(changes, now);
  }

  #reconcile(changes: Changes, now: number): void {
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
    // Between the two, so readers get a stopped reply's last tokens before its end, and a round before its tokens.
    this.#host.publish(changes);
    for (const piece of work) if (!this.inFlight.has(piece.key)) this.#start(piece);
  }

  #start(work: Work): void {
    const { key } = work;
    const controller = new AbortController();
    this.inFlight.set(key, controller);
    this.#host.start(work, controller.signal, (result) => {
      // Only a call's work can have news once it has been given up on.
      if ("run" in work && this.inFlight.get(key) !== controller) return;
      this.#take(() => {
        if (this.inFlight.get(key) === controller) this.inFlight.delete(key);
        return { ...result, key };
      });
    });
  }

  #setAlarm(now: number): void {
    const wake = wakeAt(this.#host.journal, now);
    const at = Math.min(wake?.at ?? Infinity, this.#host.deadline());
    // Each alarm is a billed write, and any that comes in time serves as the heartbeat.
    const serves = wake?.busy && this.#alarm > now && this.#alarm <= at;
    if (serves || at === this.#alarm) return;
    this.#alarm = at;
    this.#host.setAlarm(at);
  }
}
