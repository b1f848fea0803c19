import { DurableObject } from "cloudflare:workers";
import { GUEST_COUNTER, refusalResponse } from "../access/endpoints.ts";
import { checkAgentClass } from "../agent/check.ts";
import type { OnInput } from "../agent/on-input.ts";
import type { AgentFactory } from "../agent/options.ts";
import type { Tracing } from "../agent/tracing.ts";
import type {
  AbortBody,
  AnswerBody,
  DecideBody,
  ListQuery,
  ResultBody,
  SendBody,
  DestroyQuery,
  FeedbackBody,
  HandoffBody,
  HistoryQuery,
  MessagesQuery,
  RegenerateBody,
  SelectBody,
  SettlementBody,
} from "../protocol/commands.ts";
import type { Answer, OperationName } from "../protocol/operations.ts";
import { Refusal } from "../protocol/errors.ts";
import type { Json } from "../protocol/json.ts";
import { type Limits, withDefaultLimits } from "../protocol/limits.ts";
import type { HistoryPage, MessagesPage } from "../protocol/history.ts";
import type { Schedule, ScheduleBody } from "../protocol/schedules.ts";
import type { MessagesBody } from "../protocol/sent-messages.ts";
import type { Call } from "../protocol/shapes/call.ts";
import type { Run } from "../protocol/shapes/run.ts";
import type { Handoff, SessionInfo } from "../protocol/shapes/session.ts";
import { type OpenSession, serveEndpoint } from "./endpoints.ts";
import { runOverRpc } from "./operations/rpc.ts";
import { type AgentDefinition, platformOf, storageOf } from "./platform.ts";
import { Sockets } from "./sockets/sockets.ts";
import { Runtime } from "./runtime.ts";
import type { DirectoryOption } from "../protocol/directory/option.ts";
import type { OwnerBody, Summary, TitleBody } from "../protocol/directory/sessions.ts";

/** What holds for every session of an agent, and is known before its factory runs. */
export interface AgentSettings<Env = Cloudflare.Env> {
  /**
   * The name of this class's Durable Object binding, through which a session reaches its sub-agents.
   * @default "SESSION"
   */
  binding?: string;
  /** Changes the limits on requests, queues, outputs and readers. Each one that is left out keeps its default. */
  limits?: Partial<Limits>;
  /**
   * Screens each input of a user before it is stored, on every transport. A refusal is a 422 with its text. A throw,
   * or 30 seconds with no answer, is a 503. Either way nothing is stored, and no model reads the input.
   */
  onInput?: OnInput<Env>;
  /** Exports each run as a trace. Give it what `otlp()` from `belay-agents/otel` returns. */
  tracing?: Tracing<Env>;
  /**
   * Files each session under a tenant and an owner, for lists, search, an inbox, budgets and halts. It takes
   * `directory()` from `belay-agents/directory`. Give `createWorker` the same.
   */
  directory?: DirectoryOption;
}

/**
 * Makes the Durable Object class of an agent. Each of its objects is one conversation.
 * @param factory Returns the agent's options. It runs when a session first needs them, and when its context is set.
 */
export function defineAgent<Env = Cloudflare.Env>(
  factory: AgentFactory<Env>,
  settings: AgentSettings<NoInfer<Env>> = {},
): new (ctx: DurableObjectState, env: Env) => AgentSession<Env> {
  checkAgentClass(factory, settings);
  const { binding = "SESSION", limits, onInput, tracing, directory } = settings;
  const definition = { factory, onInput, tracing, directory, binding, limits: withDefaultLimits(limits) };
  return class extends AgentSession<Env> {
    constructor(ctx: DurableObjectState, env: Env) {
      super(ctx, env, definition);
    }
  };
}

/**
 * A session's object. Its methods are the routes over RPC, with the same bodies and the API key's rights. A refusal is
 * thrown, with its `code`.
 */
export class AgentSession<Env = Cloudflare.Env> extends DurableObject<Env> {
  #session: OpenSession | Refusal = new Refusal("not_found", "This object holds no session.");

  constructor(ctx: DurableObjectState, env: Env, definition: AgentDefinition<Env>) {
    super(ctx, env);
    if (ctx.id.name === GUEST_COUNTER) return;
    void ctx.blockConcurrencyWhile(async () => {
      try {
        const runtime = new Runtime(await platformOf(ctx, env, definition));
        this.#session = { runtime, sockets: new Sockets(ctx, runtime) };
      } catch (error) {
        // A session in a newer format refuses every request, and is left as it is.
        if (!(error instanceof Refusal)) throw error;
        this.#session = error;
      }
    });
  }

  /** Sends an input, and answers at once with its run. */
  send(body: SendBody | RegenerateBody): Promise<Run> {
    return this.#call("send", body);
  }

  /** Stops one run, or with no `runId` all that have not ended. Answers with those runs as they now stand. */
  abort(body: AbortBody = {}): Promise<{ runs: Run[] }> {
    return this.#call("abort", body);
  }

  /** Stops one call, and lets its run go on. `cancelled` is false if the call was not open. */
  cancelToolCall(callId: string): Promise<{ cancelled: boolean }> {
    return this.#call("cancelToolCall", { callId });
  }

  /** Approves or denies a call that awaits approval. */
  decide(callId: string, body: DecideBody): Promise<Call> {
    return this.#call("decide", { ...body, callId });
  }

  /** Posts the output or the error of a call that waits for one. */
  submitResult(callId: string, body: ResultBody): Promise<Call> {
    return this.#call("submitResult", { ...body, callId });
  }

  /** Answers a task's question. */
  answer(callId: string, body: AnswerBody): Promise<Call> {
    return this.#call("answer", { ...body, callId });
  }

  /** Asks for a call's `undo`, and answers at once. `Call.undo` shows how it goes. */
  undo(callId: string): Promise<Call> {
    return this.#call("undo", { callId });
  }

  /** Says what became of a call whose settlement is `unknown` or `stopped`. */
  settle(callId: string, body: SettlementBody): Promise<Call> {
    return this.#call("settle", { ...body, callId });
  }

  /** Creates or replaces a schedule. */
  setSchedule(scheduleId: string, body: ScheduleBody): Promise<Schedule> {
    return this.#call("setSchedule", { ...body, scheduleId });
  }

  /** Lists the pending schedules, oldest first. */
  listSchedules(): Promise<{ schedules: Schedule[] }> {
    return this.#call("listSchedules", {});
  }

  /** Removes a schedule, if there is one with this id. A run that it has sent goes on. */
  async removeSchedule(scheduleId: string): Promise<void> {
    await this.#call("removeSchedule", { scheduleId });
  }

  /** Reads a run. With `wait`, the answer is held until the run ends, for that many seconds at most. */
  getRun(runId: string, options: { wait?: number } = {}): Promise<Run> {
    return this.#call("getRun", { ...options, runId });
  }

  /** Lists runs, newest first. `more` marks a page that ended early because of its size. */
  listRuns(query: ListQuery = {}): Promise<{ runs: Run[]; more?: true }> {
    return this.#call("listRuns", query);
  }

  /** Reads a call, with its output whole. */
  getCall(callId: string): Promise<Call> {
    return this.#call("getCall", { callId });
  }

  /** Reads the active run, the queue and the session's usage. */
  getSession(): Promise<SessionInfo> {
    return this.#call("getSession", {});
  }

  /** Stores the value that the factory, hooks and handlers get as `context`. */
  async setContext(context: Json): Promise<void> {
    await this.#call("setContext", { context });
  }

  /** Reads the entries of the current branch, newest first. */
  getHistory(query: HistoryQuery = {}): Promise<HistoryPage> {
    return this.#call("getHistory", query);
  }

  /** Switches to the branch that ends in the newest entry at or below this one. */
  select({ id }: SelectBody): Promise<{ leafId: string }> {
    return this.#call("select", { entryId: id });
  }

  /** Reads the current branch as messages, oldest first, in the form that `appendMessages` takes. */
  getMessages(query: MessagesQuery = {}): Promise<MessagesPage> {
    return this.#call("getMessages", query);
  }

  /** Adds messages to the branch with no model request. During a run, they wait their turn. */
  appendMessages(body: MessagesBody): Promise<{ ids: string[] }> {
    return this.#call("appendMessages", body);
  }

  /** Rates a run, or with a rating of null removes its feedback. */
  setFeedback(runId: string, body: FeedbackBody): Promise<Run> {
    return this.#call("setFeedback", { ...body, runId });
  }

  /** Stops the active run, and hands the conversation to a person. No run asks a model until `endHandoff`. */
  handOff(body: HandoffBody = {}): Promise<{ handoff: Handoff }> {
    return this.#call("handOff", body);
  }

  /** Hands the conversation back to the agent. */
  async endHandoff(): Promise<void> {
    await this.#call("endHandoff", {});
  }

  /** Says whose the session is. It needs the directory. Only a session that has no owner can be given one. */
  async setOwner(body: OwnerBody): Promise<Summary> {
    return this.#open().runtime.needDirectory().setOwner(body);
  }

  /** Sets the title under which the session is listed. It needs the directory. */
  async setTitle(body: TitleBody): Promise<Summary> {
    return this.#open().runtime.needDirectory().setTitle(body);
  }

  /** Stops everything, and erases the session. */
  async destroy(query: DestroyQuery = {}): Promise<void> {
    await this.#call("destroy", query);
  }

  override async fetch(request: Request): Promise<Response> {
    try {
      return await serveEndpoint(request, storageOf(this.ctx.storage), () => this.#open());
    } catch (error) {
      if (error instanceof Refusal) return refusalResponse(error);
      throw error;
    }
  }

  override alarm(): void {
    this.#open().runtime.alarmRang();
  }

  override webSocketMessage(socket: WebSocket, data: string | ArrayBuffer): Promise<void> {
    return this.#open().sockets.receive(socket, data);
  }

  override webSocketClose(socket: WebSocket): void {
    this.#open().sockets.left(socket);
  }

  override webSocketError(socket: WebSocket): void {
    this.#open().sockets.left(socket);
  }

  #open(): OpenSession {
    if (this.#session instanceof Refusal) throw this.#session;
    return this.#session;
  }

  async #call<Name extends OperationName>(name: Name, args: unknown): Promise<Answer<Name>> {
    return runOverRpc(this.#open().runtime, name, args);
  }
}
