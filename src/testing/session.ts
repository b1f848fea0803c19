import { delay } from "@ai-sdk/provider-utils";
import type * as z from "zod";
import { SETTINGS_RULES } from "../agent/check.ts";
import type { OnInput } from "../agent/on-input.ts";
import type { AgentFactory, AgentOptions } from "../agent/options.ts";
import type { RegenerateBody, SendBody } from "../protocol/commands.ts";
import { type Answer, type OperationName, OPERATIONS } from "../protocol/operations.ts";
import type { Frame } from "../protocol/frames.ts";
import type { Json } from "../protocol/json.ts";
import { type Limits, withDefaultLimits } from "../protocol/limits.ts";
import { ANYTHING, checkOptions, OBJECT, POSITIVE, type Rules, STRING } from "../protocol/options.ts";
import type { MessagesBody } from "../protocol/sent-messages.ts";
import type { AgentResult } from "../protocol/shapes/result.ts";
import { ManualClock } from "./clock.ts";
import { describeRun } from "./describe.ts";
import { workWaiter } from "./idle.ts";
import { MemorySession, SESSION_ID } from "./memory.ts";

/** The bodies whose written type says more than their schema's. */
interface WrittenBodies {
  send: SendBody | RegenerateBody;
  appendMessages: MessagesBody;
}

type Body<Name extends OperationName> = Name extends keyof WrittenBodies
  ? WrittenBodies[Name]
  : z.input<(typeof OPERATIONS)[Name]["args"]>;

type Operations = {
  [Name in OperationName]: Record<string, never> extends Body<Name>
    ? (body?: Body<Name>) => Promise<Answer<Name>>
    : (body: Body<Name>) => Promise<Answer<Name>>;
};

/**
 * A session in memory. It has each operation under its RPC name, with the API key's rights. Each takes one object,
 * which also holds any `callId` or `runId`. A refusal is thrown, with its `code`.
 */
export interface TestSession extends Operations {
  /** Every frame that a reader has been sent so far. */
  readonly frames: readonly Frame[];
  /** Waits for a run to end. It does not move the clock, and throws if the run needs that, or a reply, to go on. */
  result: (run: string | { id: string }) => Promise<AgentResult>;
  /** Waits until nothing more can happen unless time passes or the test acts. */
  idle: () => Promise<void>;
  /** Moves the clock on. Each alarm and timeout on the way fires at its own time, and its work is waited for. */
  advance: (ms: number) => Promise<void>;
  /** The time on the session's clock, in milliseconds since 1970. */
  now: () => number;
  /** Loses the process, and keeps what is stored. The next use of the session wakes it. */
  restart: () => void;
}

/** The options of `testSession`. */
export interface TestSessionOptions<Env> {
  /**
   * What the factory and `onInput` get as `env`.
   * @default {}
   */
  env?: Env;
  /** The session's context, which is set before anything else. */
  context?: Json;
  /** Screens each input, as in `defineAgent`. */
  onInput?: OnInput<NoInfer<Env>>;
  /** Changes the limits, as in `defineAgent`. */
  limits?: Partial<Limits>;
  /**
   * The session's id.
   * @default "test-session"
   */
  id?: string;
  /**
   * The time at which the clock starts, in milliseconds since 1970.
   * @default The real time
   */
  now?: number;
  /**
   * Real milliseconds for which `idle` and `advance` wait for a handler, hook or model, before they take it to be stuck.
   * @default 250
   */
  graceMs?: number;
}

const RULES: Rules<TestSessionOptions<unknown>> = {
  env: ANYTHING,
  context: ANYTHING,
  onInput: SETTINGS_RULES.onInput,
  limits: SETTINGS_RULES.limits,
  id: STRING,
  now: { expected: "a whole number of milliseconds", accepts: Number.isSafeInteger },
  graceMs: POSITIVE,
};

/**
 * Starts a session of the real runtime in memory, with a clock that only `advance` moves.
 * @param agent The agent's options, or the factory that `defineAgent` takes.
 */
export async function testSession<Env = Cloudflare.Env>(
  agent: AgentOptions | AgentFactory<Env>,
  options: TestSessionOptions<Env> = {},
): Promise<TestSession> {
  if (typeof agent !== "function" && !OBJECT.accepts(agent)) {
    throw new TypeError("testSession: Expected the agent's options, or a function that returns them.");
  }
  checkOptions(options, RULES, "testSession: ");
  const { env = {} as Env, context, onInput, limits, id = SESSION_ID, now = Date.now(), graceMs = 250 } = options;
  const frames: Frame[] = [];
  const clock = new ManualClock(now);
  const memory = new MemorySession({
    id,
    clock,
    limits: withDefaultLimits(limits),
    factory: (session) => (typeof agent === "function" ? agent(env, session) : agent),
    onInput: onInput ? (input, hook) => onInput(input, Object.assign(hook, { env })) : undefined,
    onFrame: (frame) => frames.push(frame),
  });
  /** Moves of the clock are made one after another, so that two at once add up. */
  let lastMove: Promise<unknown> = Promise.resolve();

  async function move(ms: number): Promise<void> {
    if (!Number.isSafeInteger(ms) || ms < 0) throw new TypeError("advance: Expected whole milliseconds, 0 or more.");
    const until = clock.now() + ms;
    const waitForWork = workWaiter(() => memory.pending, graceMs);
    memory.wake();
    do await waitForWork();
    while (clock.ringNext(until));
  }

  function advance(ms: number): Promise<void> {
    const moved = lastMove.then(() => move(ms));
    lastMove = Promise.allSettled([moved]);
    return moved;
  }

  async function result(given: string | { id: string }): Promise<AgentResult> {
    const runId = typeof given === "string" ? given : given.id;
    for (let wasIdle = false; ;) {
      const run = await memory.call("getRun", { runId });
      if (run.result) return run.result;
      const isIdle = !memory.pending.length;
      if (isIdle && wasIdle) {
        throw new Error(`The run cannot end until the clock is advanced or a call is answered: ${describeRun(run)}.`);
      }
      wasIdle = isIdle;
      await (isIdle ? advance(0) : delay(1));
    }
  }

  if (context !== undefined) await memory.call("setContext", { context });
  return {
    ...operationsOf(memory),
    frames,
    result,
    advance,
    idle: () => advance(0),
    now: clock.now,
    restart: () => memory.restart(),
  };
}

function operationsOf(memory: MemorySession): Operations {
  const names = Object.keys(OPERATIONS) as OperationName[];
  return Object.fromEntries(names.map((name) => [name, (body: unknown = {}) => memory.call(name, body)])) as Operations;
}
