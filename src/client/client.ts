import type { SendBody } from "../protocol/commands.ts";
import type { AgentResult } from "../protocol/shapes/result.ts";
import { Api, sessionApi, type ApiOptions } from "./api.ts";
import { follow, type Reader } from "./follow.ts";
import { logIn } from "./log-in.ts";
import type { OutputOf, OutputSchema, TypedResult } from "./output-schema.ts";
import { run, type RunOptions } from "./run.ts";
import { type ClientTools, ToolRunner } from "./tools.ts";
import { overEvents, socketFirst, type Transport } from "./transports.ts";
import { type Operations, createOperations } from "./operations.ts";
import { watch, type Watch, type WatchOptions } from "./watch.ts";

/** The options of `createClient`. */
export interface ClientOptions extends ApiOptions {
  /**
   * Handlers for the agent's tools that have no `execute`, by tool name. They run while `run`, `watch` or `events` is
   * reading.
   * @default {}
   */
  tools?: ClientTools;
  /**
   * How `watch` and `events` read frames. A WebSocket lets the session hibernate.
   * @default "websocket", or "sse" when `fetch` is given or there is no `WebSocket`
   */
  transport?: "websocket" | "sse";
}

/** A client for one session. A request that fails rejects with a `BelayError`. */
export interface Client extends Operations {
  /** The id of the session that this client is for. */
  readonly sessionId: string;
  /**
   * Sends the input, reads the run to its end across dropped connections, and resolves with its result. A steering
   * message resolves with the result of the run that it joined. With `replaces`, an input of `undefined` asks for another
   * answer to the same input.
   */
  run: {
    <Schema extends OutputSchema>(
      input: SendBody["input"] | undefined,
      options: Omit<RunOptions, "outputSchema"> & { outputSchema: Schema },
    ): Promise<TypedResult<OutputOf<Schema>>>;
    (input: SendBody["input"] | undefined, options: RunOptions & { replaces: string }): Promise<AgentResult>;
    (input: SendBody["input"], options?: RunOptions): Promise<AgentResult>;
  };
  /** Returns a view of the session's current branch that stays up to date while it has a subscriber. */
  watch: (options?: WatchOptions) => Watch;
  /**
   * Opens a window in which the user logs in to the MCP server that this call waits for. Call it from a click, with an
   * owner's token. It resolves once the window is on its way, and the call goes on by itself after the login.
   */
  logIn: (callId: string) => Promise<void>;
  /** Replaces the `tools` option. A new tool takes up the calls that are waiting for it. */
  setTools: (tools: ClientTools) => void;
  /** Reads the frames after a cursor, across dropped connections, until the signal fires. */
  events: (reader: Reader) => Promise<void>;
}

/** Creates a client for one session. It makes no request until it is used. */
export function createClient(options: ClientOptions): Client {
  const api = sessionApi(options);
  const operations = createOperations(api);
  const tools = new ToolRunner(api, options.tools ?? {});
  const canSocket = !options.fetch && typeof WebSocket === "function";
  const { transport = canSocket ? "websocket" : "sse" } = options;

  const readOver = (over: Transport) => (reader: Reader) =>
    follow(api, over, {
      ...reader,
      onFrame(frame) {
        tools.onFrame(frame);
        reader.onFrame(frame);
      },
    });

  const events = (reader: Reader): Promise<void> => readOver(transport === "sse" ? overEvents : socketFirst())(reader);

  return {
    ...operations,
    events,
    sessionId: options.sessionId,
    run: (input: SendBody["input"] | undefined, runOptions: RunOptions = {}) =>
      run(operations, readOver(overEvents), input, runOptions),
    logIn: (callId) => logIn(new Api(options, ""), callId),
    setTools: (handlers) => tools.use(handlers),
    watch: (watchOptions = {}) =>
      watch({ operations, read: events, onOpenCall: (call) => tools.onCall(call) }, watchOptions),
  };
}
