import { type AgentConfig, HttpAgent, type RunAgentInput } from "@ag-ui/client";
import { type Api, sessionApi, type ApiOptions } from "../client/api.ts";
import { lineSplitter } from "../client/lines.ts";
import { createOperations } from "../client/operations.ts";
import { stopRuns } from "../client/stop-runs.ts";
import { baseIdOf, entryIdOf, versionIdOf } from "../protocol/chat-ids.ts";
import { seqInComment } from "../protocol/chat-seq.ts";
import type { Run } from "../protocol/shapes/run.ts";

/** The options of `BelayAgent`: the client's, and those of any AG-UI agent. */
export interface BelayAgentOptions extends ApiOptions, AgentConfig {
  /**
   * The thread's id. A session holds one thread.
   * @default The session's id
   */
  threadId?: string;
  /**
   * More headers for every request.
   * @default {}
   */
  headers?: Record<string, string>;
  /**
   * Called when `abortRun()` could not stop the run, which may then still be going.
   * @default Logs the error to the console
   */
  onStopError?: (error: unknown) => void;
}

/** An AG-UI agent for one session. Unlike `HttpAgent`, it stops the run in `abortRun()`, and renews its token. */
export class BelayAgent extends HttpAgent {
  readonly #options: BelayAgentOptions;
  readonly #api: Api;
  /** The ids that the run of the last request may get, until the session has answered that request. */
  #onItsWay: string[] = [];
  #stopping: Promise<unknown> = Promise.resolve();
  /** The last event that a stream has shown. */
  #lastSeq: number | undefined;

  constructor(options: BelayAgentOptions) {
    const { sessionId, threadId = sessionId } = options;
    // The URL is not resolved here, since a relative one has no base while a page is rendered on a server.
    const url = `${options.url.replace(/\/$/, "")}/v1/sessions/${encodeURIComponent(sessionId)}/ag-ui`;
    super({ ...options, threadId, url });
    this.#options = options;
    this.#api = sessionApi({ ...options, fetch: (to, init) => this.#fetchWithHeaders(to, init) });
    this.fetch = (_url, init) => this.#post(init);
  }

  /** Stops the run and hangs up. A failure goes to `onStopError`. */
  override abortRun(): void {
    this.stop().catch(this.#options.onStopError ?? ((error) => console.error("The run could not be stopped.", error)));
  }

  /** Does what `abortRun()` does, and resolves once the session has stopped the run. */
  stop(): Promise<void> {
    const shown = new Set(this.messages.map(({ id }) => baseIdOf(entryIdOf(id))));
    const { isRunning } = this;
    // A follow-up or a schedule's run has no message until its first word.
    const isShown = ({ id, trigger, status }: Run): boolean =>
      shown.has(baseIdOf(id)) || (isRunning && !!trigger && status === "running");
    const stopped = this.#stopRuns(isShown, this.#onItsWay);
    this.#stopping = Promise.allSettled([this.#stopping, stopped]).then(() => {});
    this.pendingInterrupts = [];
    super.abortRun();
    return stopped;
  }

  override clone(): BelayAgent {
    // The base class copies fields into a bare object, which has no private ones.
    const agent = new BelayAgent(this.#options);
    return Object.assign(agent, super.clone(), { fetch: agent.fetch });
  }

  /** `connectAgent()` loads the branch, and then reads the reply in progress. */
  protected override connect(input: RunAgentInput): ReturnType<HttpAgent["run"]> {
    this.abortController = new AbortController();
    return this.run({ ...input, messages: [], resume: undefined });
  }

  async #stopRuns(isShown: (run: Run) => boolean, onItsWay: string[]): Promise<void> {
    const [operations, lastSeq] = [createOperations(this.#api), this.#lastSeq];
    const session = await operations.getSession();
    const open = [...(session.run ? [session.run] : []), ...session.queue].filter(isShown);
    await stopRuns(operations, session, [...open.map(({ id }) => id), ...onItsWay], { lastSeq });
  }

  async #post({ body, signal }: RequestInit): Promise<Response> {
    const input = JSON.parse(body as string) as RunAgentInput;
    // A front end may send straight after a stop, which must not reach the new run.
    await this.#stopping;
    signal?.throwIfAborted();
    const versionKey = Math.random().toString(36);
    const sentId = input.messages.findLast(({ role }) => role === "user")?.id;
    const runIds = sentId === undefined ? [] : [entryIdOf(sentId), versionIdOf(entryIdOf(sentId), versionKey)];
    this.#onItsWay = runIds;
    const sent = { ...input, forwardedProps: { ...input.forwardedProps, versionKey } };
    // A task's questions all have their call's id, so a repeat of an answer could answer the next one.
    const mayAnswer = input.resume?.some(({ interruptId }) => !this.#isApproval(interruptId));
    const options = { body: sent, signal: signal ?? undefined, retries: mayAnswer ? 0 : undefined };
    try {
      return await this.#api.read("POST", "/ag-ui", options, async (response) => this.#notingSeq(response));
    } finally {
      if (this.#onItsWay === runIds) this.#onItsWay = [];
    }
  }

  #isApproval(interruptId: string): boolean {
    return this.pendingInterrupts.some(({ id, reason }) => id === interruptId && reason === "tool_call");
  }

  #notingSeq(response: Response): Response {
    const linesIn = lineSplitter();
    const noting = new TransformStream<Uint8Array, Uint8Array>({
      transform: (bytes, controller) => {
        for (const line of linesIn(bytes)) this.#lastSeq = seqInComment(line) ?? this.#lastSeq;
        controller.enqueue(bytes);
      },
    });
    return new Response(response.body?.pipeThrough(noting), response);
  }

  /** Front ends set `headers` after the agent is made. */
  #fetchWithHeaders(url: string, init: RequestInit): Promise<Response> {
    const headers = new Headers(this.headers);
    new Headers(init.headers).forEach((value, name) => headers.set(name, value));
    return (this.#options.fetch ?? fetch)(url, { ...init, headers });
  }
}
