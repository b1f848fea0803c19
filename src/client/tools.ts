import type { ResultBody } from "../protocol/commands.ts";
import type { Frame } from "../protocol/frames.ts";
import type { Json } from "../protocol/json.ts";
import type { Call } from "../protocol/shapes/call.ts";
import type { Api } from "./api.ts";
import { BelayError } from "./errors.ts";
import { callPath } from "./operations.ts";

interface Handler {
  // Declared as a method so that a handler may name its input's type, which the agent's schema has checked.
  handle(
    input: unknown,
    call: {
      /** The call's id. A tool can run again in another tab, so use it to make an effect happen once. */
      callId: string;
      /** Fires when the call closes, such as by a stop. What the handler still returns settles the call. */
      signal: AbortSignal;
    },
  ): unknown;
}

/**
 * Handlers for the agent's tools that have no `execute`, by tool name. What one returns is the call's output, and what
 * it throws fails the call.
 */
export type ClientTools = Record<string, Handler["handle"]>;

interface Locks {
  request(name: string, options: { signal: AbortSignal }, work: () => Promise<void>): Promise<void>;
}

/** No caller could retry these requests, so they are retried for about as long as a call waits by default. */
const RETRIES = 35;

/** Runs each waiting call once, however many readers of this client see it. */
export class ToolRunner {
  readonly #api: Api;
  #tools: ClientTools;
  /** Calls that wait for a tool which this client does not have. */
  readonly #unclaimed = new Map<string, Call>();
  readonly #running = new Map<string, AbortController>();

  constructor(api: Api, tools: ClientTools) {
    this.#api = api;
    this.#tools = tools;
  }

  use(tools: ClientTools): void {
    this.#tools = tools;
    for (const call of Array.from(this.#unclaimed.values())) this.onCall(call);
  }

  onFrame(frame: Frame): void {
    if (frame.type === "call.updated" || frame.type === "call.settled") this.onCall(frame.call);
    if (frame.type !== "reset") return;
    this.#unclaimed.clear();
    for (const controller of this.#running.values()) controller.abort();
  }

  /** Takes up a call that waits for one of the tools, or signals the handler of one that has closed. */
  onCall(call: Call): void {
    for (const child of call.children ?? []) this.onCall(child);
    this.#unclaimed.delete(call.id);
    if (call.status !== "waiting") return this.#running.get(call.id)?.abort();
    if (!call.client || this.#running.has(call.id)) return;
    const handler = this.#handlerOf(call.tool);
    if (!handler) return void this.#unclaimed.set(call.id, call);
    const controller = new AbortController();
    const { signal } = controller;
    this.#running.set(call.id, controller);
    const work = (): Promise<void> => this.#run(call.id, handler, signal);
    // Tabs take turns, so one runs the tool, and another takes over if that one is closed first.
    const locks = (globalThis as { navigator?: { locks?: Locks } }).navigator?.locks;
    (locks ? locks.request(`belay:${call.id}`, { signal }, work) : work())
      .catch((error: unknown) => {
        if (!signal.aborted) console.error(`Belay could not answer the ${call.tool} call.`, error);
      })
      .finally(() => this.#running.delete(call.id));
  }

  #handlerOf(tool: string): Handler["handle"] | undefined {
    return Object.hasOwn(this.#tools, tool) ? this.#tools[tool] : undefined;
  }

  async #run(callId: string, handler: Handler["handle"], signal: AbortSignal): Promise<void> {
    // The frame may be a replay, or another tab may have answered meanwhile.
    const { status, tool, input } = await this.#api.json<Call>("GET", callPath(callId), { signal, retries: RETRIES });
    if (status !== "waiting" || signal.aborted) return;
    // After a stop this still goes out: it settles the call, so the model learns what really happened.
    const post = (body: ResultBody): Promise<unknown> =>
      this.#api.json("POST", `${callPath(callId)}/result`, { body, retries: RETRIES });
    const latest = this.#handlerOf(tool) ?? handler;
    const body = await resultOf(() => latest(input, { callId, signal }));
    await post(body).catch((error: unknown) => {
      if (!(error instanceof BelayError && (error.status === 400 || error.status === 413))) throw error;
      // Left unanswered, the call would wait until its timeout.
      const what = body.error === undefined ? "ran, but its output" : "failed, and its error";
      return post({ error: `The tool ${what} was refused: ${error.message}` });
    });
  }
}

async function resultOf(handle: () => unknown): Promise<ResultBody> {
  let errorPrefix = "";
  try {
    const output = await handle();
    errorPrefix = "The tool ran, but its output is not JSON: ";
    return { output: JSON.parse(JSON.stringify(output) ?? "null") as Json };
  } catch (error) {
    return { error: errorPrefix + (error instanceof Error ? error.message : String(error)) };
  }
}
