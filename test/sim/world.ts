import type { RunInput } from "../../src/protocol/shapes/input.ts";
import type { Random } from "./random.ts";
import type { RoundChoice } from "./round-options.ts";
import type { Member } from "./directory/member.ts";
import type { Pending, Simulation } from "./simulation.ts";
import type { ToolFeatures, ToolName } from "./tool-kinds.ts";
import type { Plan } from "./timetable.ts";
import type { Generation } from "./model.ts";
import { Violation } from "./must.ts";
import { SimObject } from "./object.ts";
import type { SeenCall, SeenRun } from "./seen.ts";
import { Collector } from "./traces.ts";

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
  maxOutputTokens?: number;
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

/** Everything outside the objects of one session and its sub-agents, with its own record of what really happened. */
export class World {
  readonly sim: Simulation;
  readonly random: Random;
  readonly setup: Setup;
  readonly objects = new Map<string, SimObject>();
  readonly root: SimObject;
  readonly collector: Collector = new Collector(this);
  /** Present if the agent has a directory. */
  member?: Member;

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
  /** How many times the factory was called and has not answered in time. Each can use up a try of a call's code. */
  missedLoads = 0;
  /** For a while, no message reaches a sub-agent of this depth. */
  partition?: { depth: number; until: number };

  constructor(sim: Simulation, setup: Setup, name = "session") {
    this.sim = sim;
    this.random = sim.random;
    this.setup = setup;
    this.root = this.object(name);
  }

  get now() {
    return this.sim.now;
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

  uniqueWord(kind: string) {
    return this.sim.uniqueWord(kind);
  }

  /** Storage may treat a long value differently from a short one. */
  sometimesLong(word: string) {
    return this.setup.longValues && this.random.below(2) ? word.padEnd(190 + this.random.below(150), "~") : word;
  }

  trace(line: () => string) {
    this.sim.trace(line);
  }

  reached(situation: string) {
    this.sim.reached(situation);
  }

  later(happen: Pending["happen"], isObsolete?: Pending["isObsolete"]) {
    this.sim.later(happen, isObsolete);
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
}
