import { delay } from "@ai-sdk/provider-utils";
import type { AgentOptions } from "../agent/options.ts";
import { isOpen } from "../protocol/calls.ts";
import { SYSTEM_CLOCK } from "../protocol/clock.ts";
import type { AnswerBody, DecideBody, ResultBody } from "../protocol/commands.ts";
import type { Answer, OperationName } from "../protocol/operations.ts";
import { messageOf, Refusal } from "../protocol/errors.ts";
import type { Frame } from "../protocol/frames.ts";
import type { Json } from "../protocol/json.ts";
import { DEFAULT_LIMITS } from "../protocol/limits.ts";
import {
  checkOptions,
  ANYTHING,
  BOOLEAN,
  FUNCTION,
  OBJECT,
  POSITIVE,
  type Rules,
  STRING,
} from "../protocol/options.ts";
import type { Schedule } from "../protocol/schedules.ts";
import type { Call } from "../protocol/shapes/call.ts";
import type { RunInput } from "../protocol/shapes/input.ts";
import type { AgentResult } from "../protocol/shapes/result.ts";
import type { Run } from "../protocol/shapes/run.ts";
import { describeRun } from "./describe.ts";
import { MemorySession, SESSION_ID } from "./memory.ts";

/** One play of a scenario, once its run has ended and its calls have settled. */
export interface Play {
  /** The frame that the stop or the restart followed. The last play has none, and runs to its own end. */
  stoppedAfter: Frame | undefined;
  /** The run as it stands at the end. Its `calls` hold the settlements. */
  run: Run;
  /** How the run ended. */
  result: AgentResult;
  /** The runs that follow-ups and schedules have sent, oldest first. */
  laterRuns: Run[];
  /** The schedules that are still pending. */
  schedules: Schedule[];
}

/** One run of an agent, to be stopped at each of its steps. */
export interface Scenario {
  /** The agent under test, usually with a `scriptedModel`. */
  agent: AgentOptions;
  /** The message that starts the run. */
  input: RunInput;
  /** The session's context, which is set before the run starts. */
  context?: Json;
  /**
   * Plays the client. It gives a decision for a call that awaits approval, a result for a call that waits for one, or
   * the answer to a call's question. Return nothing to leave the call waiting.
   */
  respond?: (call: Call) => DecideBody | ResultBody | AnswerBody | undefined;
  /** Called after each play. Throw if the stop has left things in a state that they should not be in. */
  check?: (play: Play) => unknown;
}

/** The options of `stopAtEachStep`. */
export interface StopOptions {
  /**
   * Whether each stop takes effect at once, or lets the current round finish.
   * @default "now"
   */
  when?: "now" | "after_round";
  /**
   * Restarts the session at each step instead of stopping the run. The return of a handler is then a step too: its
   * effect has happened, and its outcome is lost.
   * @default false
   */
  restart?: boolean;
  /**
   * Undoes the run in every play: with the stop, or else once all has settled. Restarts then cut the undo too.
   * @default false
   */
  undo?: boolean;
  /**
   * Milliseconds that each play may take to end and settle. A background call that is still at work then is left open.
   * @default 10_000 (10 seconds)
   */
  timeoutMs?: number;
}

const SCENARIO_RULES: Rules<Scenario> = {
  agent: OBJECT,
  input: ANYTHING,
  context: ANYTHING,
  respond: FUNCTION,
  check: FUNCTION,
};
const OPTION_RULES: Rules<StopOptions> = { when: STRING, restart: BOOLEAN, undo: BOOLEAN, timeoutMs: POSITIVE };

const RUN_ID = "test-run";

/**
 * Plays a scenario in a new session again and again: stopped after its first frame, then after its second, and so on
 * until it ends by itself. `setUp` is called for each play, so that each has fakes of its own.
 */
export async function stopAtEachStep(setUp: () => Scenario, options: StopOptions = {}): Promise<Play[]> {
  checkOptions(options, OPTION_RULES, "stopAtEachStep: ");
  if (options.restart && options.when) throw new TypeError("stopAtEachStep: Give either when or restart.");
  const plays: Play[] = [];
  do plays.push(await play(setUp(), plays.length + 1, options));
  while (plays.at(-1)?.stoppedAfter);
  return plays;
}

async function play(scenario: Scenario, step: number, options: StopOptions): Promise<Play> {
  const { when, restart, undo, timeoutMs = 10_000 } = options;
  // A misspelt `check` would let every play pass.
  checkOptions(scenario, SCENARIO_RULES, "stopAtEachStep: ");
  const { agent, input, context, respond, check } = scenario;
  const asked = new Set<string>();
  const questions = new Map<string, string | undefined>();
  const failures: unknown[] = [];
  let stoppedAfter: Frame | undefined;
  let latest: Frame | undefined;
  let frameCount = 0;
  let stepsLeft = step;
  let hasEnded = false;
  /** Something goes on after the run, so its end is not the last step. */
  let goesOn = false;
  let place = restart ? "no restart" : "no stop";

  const session = new MemorySession({
    id: SESSION_ID,
    clock: SYSTEM_CLOCK,
    limits: DEFAULT_LIMITS,
    factory: () => agent,
    onFrame(frame) {
      latest = frame;
      hasEnded ||= frame.type === "run.ended";
      goesOn ||= outlastsRun(frame);
      countStep(`frame ${++frameCount} (${describe(frame)})`);
      react(frame).catch((error: unknown) => {
        // An answer may lose its race with the stop.
        if (!(error instanceof Refusal && error.code === "call_closed")) failures.push(error);
      });
    },
    onWorkEnded(work) {
      if (restart && "call" in work) countStep(`the ${work.kind} of ${work.call.tool} had returned`);
    },
  });

  function countStep(what: string): void {
    if ((hasEnded && !goesOn) || --stepsLeft !== 0) return;
    stoppedAfter = latest;
    place = `a ${restart ? "restart" : "stop"} after ${what}`;
    if (!restart) return;
    session.restart();
    Promise.resolve()
      .then(() => session.wake())
      .catch((error: unknown) => failures.push(error));
  }

  /** Repeats a request that the restart has cut, as a client would. */
  function request<Name extends OperationName>(name: Name, body: unknown): Promise<Answer<Name>> {
    return session.call(name, body).catch((error: unknown) => {
      if (error instanceof Refusal && error.code === "unavailable") return session.call(name, body);
      throw error;
    });
  }

  async function react(frame: Frame): Promise<void> {
    const calls = "call" in frame ? newlyAsking(frame.call) : [];
    // A frame is sent from inside a step, and no client can act before that step is over.
    await Promise.resolve();
    if (frame === stoppedAfter && !restart) await stop();
    await Promise.all(calls.map(answer));
  }

  async function stop(): Promise<void> {
    const stops = [request("abort", { runId: RUN_ID, when, undo })];
    // A follow-up or a scheduled run has an id of its own.
    if (goesOn) stops.push(request("abort", { when }));
    await Promise.all(stops);
  }

  async function runsBefore(before?: string): Promise<Run[]> {
    const { runs } = await request("listRuns", { before });
    const oldest = runs.at(-1);
    return !oldest || oldest.id === RUN_ID ? runs : [...runs, ...(await runsBefore(oldest.id))];
  }

  /** Waits for the session to settle, and gives its runs, oldest first. */
  async function settledRuns(): Promise<Run[]> {
    const deadline = Date.now() + timeoutMs;
    while (!session.isSettled && !failures.length && Date.now() < deadline) await delay(1);
    if (failures.length) throw failures[0];
    const runs = (await runsBefore()).toSorted((a, b) => a.seq - b.seq);
    const unsettled = runs.find(isUnsettled);
    const isLeftOpen = runs.some((run) => run.calls.some(isOpen));
    if (session.isSettled || (isLeftOpen && !unsettled)) return runs;
    throw new Error(
      `After ${timeoutMs} ms, ${describeRun(unsettled ?? (await request("getRun", { runId: RUN_ID })))}.`,
    );
  }

  /** The call and its sub-agent's, where they have just come to wait or to ask something. */
  function newlyAsking(call: Call): Call[] {
    const children = (call.children ?? []).flatMap(newlyAsking);
    if (call.status !== "awaiting_approval" && call.status !== "waiting") return children;
    const state = `${call.id} ${call.status}`;
    const question = call.question === undefined ? undefined : JSON.stringify(call.question);
    const isNew = !asked.has(state) || (question !== undefined && question !== questions.get(call.id));
    asked.add(state);
    questions.set(call.id, question);
    return isNew ? [...children, call] : children;
  }

  async function answer(call: Call): Promise<void> {
    const body = respond?.(call);
    if (!body) return;
    const operation = "decision" in body ? "decide" : "answer" in body ? "answer" : "submitResult";
    await request(operation, { ...body, callId: call.id });
  }

  try {
    if (context !== undefined) await request("setContext", { context });
    await request("send", { input, runId: RUN_ID });
    let runs = await settledRuns();
    if (undo && (restart || !stoppedAfter)) {
      // A stop has nothing to cut in an undo, but a restart has.
      [goesOn, stepsLeft] = [true, restart ? stepsLeft : Infinity];
      await request("abort", { runId: RUN_ID, undo });
      runs = await settledRuns();
    }

    const run = await request("getRun", { runId: RUN_ID });
    if (!run.result) throw new Error(`It has not ended: ${describeRun(run)}.`);
    const laterRuns = runs.filter(({ id }) => id !== RUN_ID);
    const { schedules } = await request("listSchedules", {});
    const played = { stoppedAfter, run, result: run.result, laterRuns, schedules };
    await check?.(played);
    return played;
  } catch (cause) {
    throw new Error(`With ${place}: ${messageOf(cause)}`, { cause });
  } finally {
    session.close();
  }
}

function outlastsRun(frame: Frame): boolean {
  return "call" in frame ? !!frame.call.background : frame.type === "run.queued" && !!frame.trigger;
}

function isUnsettled({ result, calls }: Run): boolean {
  return !result || calls.some(({ settlement, undo }) => settlement?.state === "pending" || undo?.state === "pending");
}

function describe(frame: Frame): string {
  return "call" in frame ? `${frame.call.tool} is ${frame.call.status}` : frame.type;
}
