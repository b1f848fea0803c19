import type { RunInput } from "../../src/protocol/shapes/input.ts";
import type { Random } from "./random.ts";
import type { RoundChoice } from "./round-options.ts";
import { shortIds } from "./globals.ts";
import type { ToolFeatures, ToolName } from "./tool-kinds.ts";
import type { Plan } from "./timetable.ts";
import type { Generation } from "./model.ts";
import { Violation } from "./must.ts";
import { type Crash, SimObject } from "./object.ts";
import type { SeenCall, SeenRun } from "./seen.ts";
import { Collector } from "./traces.ts";

const START = Date.UTC(2030, 0, 1);

/** What a schedule's agent has, and what stays broken around it even in the calm. */
export interface Setup extends ToolFeatures {
  tools: ToolName[];
  /** The tools that a reply calls. `depth` is 0 for the session, and 1 for its sub-agent. */
  callsFor: (depth: number, round: number) => string[];
  /** `limits.connections`, where it is low enough for calls to wait. */
  connections?: number;
  gate?: boolean;
  retryCall?: boolean;
  onEvent?: boolean;
  settleUsage?: boolean;
  retention?: boolean;
  /** The tools come from a source that keeps a session on its server. */
  remoteSessions?: boolean;
  /** Some starts of polled tasks are turned away until someone has logged in. */
  logins?: boolean;
  /** The factory, the gate and the other hooks wait for the outside, so that anything can happen inside them. */
  slowHooks?: boolean;
  cancelsFail?: boolean;
  cancelNeedsHandle?: boolean;
  /** Some inputs, replies, outputs and errors are hundreds of characters long. */
  longValues?: boolean;
  contextWindow?: number;
  /** The provider refuses a prompt of more tokens than this. */
  providerLimit?: number;
  /** The provider refuses a prompt that holds this text, in words that do not say why, and refuses no other. */
  flagged?: string;
  /** The agent has a fallback model. */
  fallback?: boolean;
  summarize?: "with the same model" | "with another model";
  /** Some inputs and some tools' outputs come with a file. */
  files?: boolean;
  describeImages?: boolean;
  /** Clients rate runs, send metadata, are not always the key, and may close the id. The next seven need it. */
  writes?: boolean;
  edits?: boolean;
  steers?: boolean;
  appends?: boolean;
  handoffs?: boolean;
  typedAnswers?: boolean;
  onInput?: boolean;
  prepareRound?: boolean;
  /** People settle calls. The tools' features and the next three need it. */
  effects?: boolean;
  schedules?: boolean;
  verifyFails?: boolean;
  undoFails?: boolean;
  /** `limits.queuedRuns`, where it is low enough for the queue to fill. */
  queuedRuns?: number;
  tracing?: "with content" | "without content";
}

/** What really became of one call's work. */
export interface Job {
  state: "running" | "finished" | "failed" | "cancelled" | "forgotten";
  starts: number;
  cancels: number;
  output: string;
  error: string;
  /** The session has been given its output, or its handle, and did not crash before it could store that. */
  gaveOutput?: boolean;
  gaveHandle?: boolean;
  /** `isConfirmed` says that the session has been told of its success, and did not crash before it could store that. */
  undo: { attempts: number; key?: string; isDone?: boolean; isConfirmed?: boolean; isInFlight?: () => boolean };
}

/** A session on a tool source's server, with the calls that began in it and the tries to end it. */
interface RemoteSession {
  object: SimObject;
  context: unknown;
  calls: Set<string>;
  tries: number;
  isEnded?: boolean;
}

/** Something that the outside world will do sooner or later. */
export interface Pending {
  happen: () => Promise<void>;
  /** It will no longer happen, for instance because the object that asked has crashed. */
  isObsolete?: () => boolean;
}

/** Everything outside the session's objects, with its own record of what really happened. */
export class World {
  readonly random: Random;
  readonly setup: Setup;
  readonly objects = new Map<string, SimObject>();
  readonly root: SimObject;
  readonly collector: Collector = new Collector(this);
  /** The object whose code is running. */
  current: SimObject;
  now = START;
  turns = 0;
  /** Says whether the object crashes in this turn. */
  crashIn: (turn: number) => Crash | undefined = () => undefined;

  /** By call id. */
  readonly calls = new Map<string, SeenCall>();
  readonly jobs = new Map<string, Job>();
  readonly remoteSessions = new Map<string, RemoteSession>();
  readonly generations = new Map<string, Generation>();
  /** What clients send, by run id, so that a repeated send has the same input. */
  readonly inputs = new Map<string, RunInput>();
  /** The texts that were sent in a batch that `onInput` is not asked about. */
  readonly unscreened = new Set<string>();
  /** What `prepareRound` chose, by run and round. */
  readonly roundChoices = new Map<string, RoundChoice>();
  /** Every run that the session has had, erased or not. */
  readonly runs: SeenRun[] = [];
  /** The seqs that `onEvent` has taken. */
  readonly deliveredSeqs = new Set<number>();
  /** Every schedule that anyone has tried to set. */
  readonly plans: Plan[] = [];
  followUpInput?: RunInput;
  hasLoaded = false;

  /** The trace, if one is kept. */
  readonly lines?: string[];
  readonly #seen: Set<string>;
  #pending: Pending[] = [];
  #names = 0;

  constructor(random: Random, setup: Setup, seen: Set<string>, lines?: string[]) {
    this.random = random;
    this.setup = setup;
    this.lines = lines;
    this.#seen = seen;
    this.current = this.root = this.object("session");
  }

  object(name: string) {
    if (!this.objects.has(name)) this.objects.set(name, new SimObject(this, name));
    return this.objects.get(name)!;
  }

  job(key: string) {
    if (!this.jobs.has(key)) {
      const output = this.sometimesLong(this.uniqueWord("job"));
      const error = this.sometimesLong(this.uniqueWord("error"));
      this.jobs.set(key, { state: "running", starts: 0, cancels: 0, output, error, undo: { attempts: 0 } });
    }
    return this.jobs.get(key)!;
  }

  /** A word that nothing else in this schedule has. */
  uniqueWord(kind: string) {
    return `${kind}-${++this.#names}.`;
  }

  /** Storage may treat a long value differently from a short one. */
  sometimesLong(word: string) {
    return this.setup.longValues && this.random.below(2) ? word.padEnd(190 + this.random.below(150), "~") : word;
  }

  trace(line: () => string) {
    this.lines?.push(shortIds(line()));
  }

  /** Records that a schedule reached a situation, so that a test can check that each one is reached. */
  reached(situation: string) {
    this.#seen.add(situation);
  }

  beginTurn(object: SimObject, what: string) {
    this.current = object;
    this.trace(() => `${((this.now - START) / 1000).toFixed(3)} s  ${object.name}: ${what}`);
    return this.crashIn(this.turns++);
  }

  later(happen: Pending["happen"], isObsolete?: Pending["isObsolete"]) {
    this.#pending.push({ happen, isObsolete });
  }

  /** Takes any one of the things that are yet to happen, or when calm the oldest. */
  takePending() {
    this.#pending = this.#pending.filter(({ isObsolete }) => !isObsolete?.());
    return this.#pending.splice(this.random.calm ? 0 : this.random.below(this.#pending.length), 1)[0];
  }

  /**
   * A request from an object's code. `arrive` runs if it gets out, and `answer` at some later time. With no `answer`
   * it hangs for ever.
   */
  request<T>(object: SimObject, what: string, arrive: () => (() => T) | undefined): Promise<T> {
    const { runtime } = object;
    return new Promise((resolve, reject) =>
      object.output(() => {
        this.trace(() => `    -> ${what}`);
        const answer = arrive();
        if (!answer) return;
        const reply = () => {
          try {
            const value = answer();
            this.trace(() => `    <- ${JSON.stringify(value)?.slice(0, 80)}`);
            resolve(value);
          } catch (error) {
            if (error instanceof Violation) throw error;
            this.trace(() => `    <- throws ${String(error)}`);
            reject(error);
          }
        };
        this.later(
          () => object.turn(`${what} answers`, reply),
          () => object.runtime !== runtime,
        );
      }),
    );
  }

  /** Moves on to the next timer or alarm, if one comes by `limit`, and fires it. */
  async wait({ limit = Infinity, alarms = true } = {}) {
    let next: { at: number; fire: () => Promise<void> } | undefined;
    for (const object of this.objects.values()) {
      object.confirm();
      for (const timer of object.timers) {
        if (timer.at >= (next?.at ?? Infinity)) continue;
        next = {
          at: timer.at,
          fire: () => object.turn("a timer fires", () => object.timers.delete(timer) && timer.run()),
        };
      }
      const at = object.disk.alarm;
      if (alarms && at < (next?.at ?? Infinity)) next = { at, fire: () => object.fireAlarm() };
    }
    if (!next || next.at > limit) return false;
    this.now = Math.max(this.now, next.at);
    await next.fire();
    return true;
  }
}
