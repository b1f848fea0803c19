import * as z from "zod";
import type { ToolInvocation } from "../../src/tools/invocation.ts";
import { task, tool, type Task, type Tool } from "../../src/tools/tool.ts";
import { Log, SignalWatch } from "./log.ts";

type Command = { resolve: unknown } | { reject: unknown } | { run: () => void };

/** One call of a handler or hook, held until the test answers it. It ignores its signal, but records it. */
export class HeldCall {
  /** The first argument: an input, a handle, a call or an event. */
  readonly input: unknown;
  /** The last argument. Read its fields here, and use its functions through `run`. */
  readonly call: ToolInvocation;
  readonly #commands = new Log<Command>("command");
  readonly #signal: SignalWatch;

  constructor(args: unknown[]) {
    this.input = args[0];
    this.call = args.at(-1) as ToolInvocation;
    this.#signal = new SignalWatch(this.call.signal);
  }

  get isSignalled() {
    return this.#signal.fired;
  }

  signalled() {
    return this.#signal.wait("the handler's signal");
  }

  resolve(value?: unknown) {
    this.#commands.push({ resolve: value });
    return this;
  }

  reject(error: unknown = new Error("The handler failed.")) {
    this.#commands.push({ reject: error });
    return this;
  }

  /** Runs `action` inside the handler, where `progress`, `cancelRun` and `resultToken` can be used. */
  async run<T>(action: (call: ToolInvocation) => T | Promise<T>): Promise<T> {
    const outcomes = new Log<PromiseSettledResult<T>>("action in a handler");
    const attempt = async () => action(this.call);
    this.#commands.push({
      run: () => void Promise.allSettled([attempt()]).then(([outcome]) => outcomes.push(outcome)),
    });
    const outcome = await outcomes.next();
    if (outcome.status === "rejected") throw outcome.reason;
    return outcome.value;
  }

  async runCommands(): Promise<unknown> {
    for (;;) {
      const command = await this.#commands.take();
      if ("run" in command) command.run();
      else if ("reject" in command) throw command.reject;
      else return command.resolve;
    }
  }
}

const releases: (() => void)[] = [];

/** Makes every handler that is still held, or is called later, return at once, so that its session can go quiet. */
export function releaseHeldCalls() {
  for (const release of releases.splice(0)) release();
}

/** A handler or hook that the test answers itself: `(await handler.next()).resolve(value)`. */
export function manualHandler(name = "handler call") {
  const log = new Log<HeldCall>(name);
  let released = false;
  releases.push(() => {
    released = true;
    for (const held of log.all) held.resolve();
  });
  const handler = (...args: unknown[]) => {
    const held = new HeldCall(args);
    log.push(released ? held.resolve() : held);
    // `never` fits whatever a handler or hook has to return.
    return held.runCommands() as Promise<never>;
  };
  return Object.assign(handler, { calls: log.all, next: () => log.next() });
}

type ManualHandler = ReturnType<typeof manualHandler>;
type AnyInput = Record<string, unknown>;
const anyInput = { description: "Answered by the test", inputSchema: z.looseObject({}) };

export function manualTool(options: Partial<Tool<AnyInput>> = {}) {
  return tool<AnyInput>({ ...anyInput, execute: manualHandler("execute"), ...options }) as Tool<AnyInput> & {
    execute: ManualHandler;
  };
}

/** Polls every 10 ms. Pass `poll: undefined` or `cancel: undefined` for a task without one. */
export function manualTask(options: Partial<Task<AnyInput>> = {}) {
  const handlers = { start: manualHandler("start"), poll: manualHandler("poll"), cancel: manualHandler("cancel") };
  return task<AnyInput>({ ...anyInput, pollIntervalMs: 10, ...handlers, ...options }) as Task<AnyInput> &
    typeof handlers;
}
