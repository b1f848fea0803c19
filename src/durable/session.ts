import { DurableObject } from "cloudflare:workers";
import { callSession, namespaceOf, readAnswer, refusalResponse } from "../access/endpoints.ts";
import { KEY_GRANT } from "../access/grant.ts";
import { secretsOf } from "../access/tokens.ts";
import type { AgentFactory } from "../agent/options.ts";
import { checkAgentClass } from "../agent/check.ts";
import { isChildName } from "../core/read.ts";
import type {
  AbortBody,
  Answer,
  AnswerBody,
  DecideBody,
  ListQuery,
  ResultBody,
  SendBody,
  OperationName,
} from "../protocol/commands.ts";
import { messageOf, Refusal } from "../protocol/errors.ts";
import { byteLength, checkDepth, type Json, tooLarge } from "../protocol/json.ts";
import { DEFAULT_LIMITS, type Limits } from "../protocol/limits.ts";
import type { Call, Run, SessionInfo } from "../protocol/shapes.ts";
import { serveEndpoint } from "./endpoints.ts";
import { logWarning } from "./log.ts";
import { type Platform, Runtime } from "./runtime.ts";
import type { Storage } from "./storage/chunked-store.ts";
import { Sockets } from "./readers/sockets.ts";
import { runOperation } from "./operations.ts";

export interface AgentSettings {
  /** The name of this class's Durable Object binding. "SESSION". */
  binding?: string;
  limits?: Partial<Limits>;
}

/** Makes the Durable Object class of an agent. Each of its objects is one conversation. */
export function defineAgent<Env = Cloudflare.Env>(
  factory: AgentFactory<Env>,
  settings: AgentSettings = {},
): new (ctx: DurableObjectState, env: Env) => AgentSession<Env> {
  checkAgentClass(factory, settings);
  const { binding = "SESSION", limits = {} } = settings;
  const given = Object.entries(limits).filter(([, value]) => value !== undefined);
  const definition = { factory, binding, limits: { ...DEFAULT_LIMITS, ...Object.fromEntries(given) } };
  return class extends AgentSession<Env> {
    constructor(ctx: DurableObjectState, env: Env) {
      super(ctx, env, definition);
    }
  };
}

/** A session's object. Its methods are the routes over RPC, with the same bodies and the API key's rights. */
export class AgentSession<Env = Cloudflare.Env> extends DurableObject<Env> {
  #opened: { runtime: Runtime; sockets: Sockets } | Refusal = new Refusal("unavailable", "The session is opening.");

  constructor(
    ctx: DurableObjectState,
    env: Env,
    definition: { factory: AgentFactory<Env>; binding: string; limits: Limits },
  ) {
    super(ctx, env);
    const { factory, binding, limits } = definition;
    const name = ctx.id.name ?? ctx.id.toString();
    const platform: Omit<Platform, "alarm"> = {
      name,
      address: ctx.id.toString(),
      limits,
      storage: storageOf(ctx.storage),
      apiKey: secretsOf(env).current,
      factory: (session) => factory(env, session),
      setAlarm: alarmOf(ctx.storage),
      post: async (peer, endpoint, body) =>
        readAnswer(await callSession(stubOf(namespaceOf(env, binding), peer), endpoint, body)),
      crash: (error) => {
        logWarning(name, "session.crashed", { at: error instanceof Error ? placeOf(error) : undefined }, error);
        ctx.abort("The session could not store a step, and restarts.");
      },
    };
    void ctx.blockConcurrencyWhile(async () => {
      try {
        const runtime = new Runtime({ ...platform, alarm: (await ctx.storage.getAlarm()) ?? Infinity });
        this.#opened = { runtime, sockets: new Sockets(ctx, runtime) };
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
        this.#opened = error;
      }
    });
  }

  send(body: SendBody): Promise<Run> {
    return this.#runOperation("send", body);
  }

  abort(body: AbortBody = {}): Promise<{ runs: Run[] }> {
    return this.#runOperation("abort", body);
  }

  cancelToolCall(callId: string): Promise<{ cancelled: boolean }> {
    return this.#runOperation("cancelToolCall", { callId });
  }

  decide(callId: string, body: DecideBody): Promise<Call> {
    return this.#runOperation("decide", { ...body, callId });
  }

  submitResult(callId: string, body: ResultBody): Promise<Call> {
    return this.#runOperation("submitResult", { ...body, callId });
  }

  answer(callId: string, body: AnswerBody): Promise<Call> {
    return this.#runOperation("answer", { ...body, callId });
  }

  /** `wait` is in seconds. */
  getRun(runId: string, options: { wait?: number } = {}): Promise<Run> {
    return this.#runOperation("getRun", { ...options, runId });
  }

  listRuns(query: ListQuery = {}): Promise<{ runs: Run[]; more?: true }> {
    return this.#runOperation("listRuns", query);
  }

  getCall(callId: string): Promise<Call> {
    return this.#runOperation("getCall", { callId });
  }

  getSession(): Promise<SessionInfo> {
    return this.#runOperation("getSession", {});
  }

  async setContext(context: Json): Promise<void> {
    await this.#runOperation("setContext", { context });
  }

  async destroy(): Promise<void> {
    await this.#runOperation("destroy", {});
  }

  override async fetch(request: Request): Promise<Response> {
    try {
      const { runtime, sockets } = this.#open();
      return await serveEndpoint(runtime, sockets, request);
    } catch (error) {
      if (error instanceof Refusal) return refusalResponse(error);
      throw error;
    }
  }

  override alarm(): void {
    this.#open().runtime.engine.alarmRang();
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

  #open(): { runtime: Runtime; sockets: Sockets } {
    if (this.#opened instanceof Refusal) throw this.#opened;
    return this.#opened;
  }

  /** RPC carries more than JSON does. Going through JSON both ways keeps it the same as a route. */
  async #runOperation<V extends OperationName>(verb: V, args: unknown): Promise<Answer<V>> {
    const { runtime } = this.#open();
    const answer = await runOperation(runtime, KEY_GRANT, verb, asBody(args, runtime.limits));
    return JSON.parse(JSON.stringify(answer)) as Answer<V>;
  }
}

function asBody(args: unknown, { requestBytes, jsonDepth }: Limits): unknown {
  checkDepth(args, jsonDepth);
  let json: string;
  try {
    json = JSON.stringify(args) ?? "null";
  } catch (error) {
    throw new Refusal("invalid_request", `The arguments are not JSON: ${messageOf(error)}`);
  }
  if (byteLength(json) > requestBytes) throw tooLarge(requestBytes);
  return JSON.parse(json);
}

function storageOf(storage: DurableObjectStorage): Storage {
  const { kv } = storage;
  return {
    get: (key) => kv.get<string>(key),
    put: (key, value, options) =>
      options?.unconfirmed ? void storage.put(key, value, { allowUnconfirmed: true }) : kv.put(key, value),
    delete: (key) => void kv.delete(key),
    list: (range) => kv.list<string>(range),
    transaction: (writes) => storage.transactionSync(writes),
  };
}

/**
 * An alarm is removed just after the step and not in it. Removing one takes a write of its own, which a stop or a
 * result need not wait for: if it is lost, the alarm rings once and finds nothing to do.
 */
function alarmOf(storage: DurableObjectStorage): Platform["setAlarm"] {
  let removal: ReturnType<typeof setTimeout> | undefined;
  return (at) => {
    if (removal !== undefined) clearTimeout(removal);
    if (at === Infinity) removal = setTimeout(() => void storage.deleteAlarm(), 0);
    else void storage.setAlarm(at);
  };
}

/** A sub-agent is reached by its name, and a parent by its id, since a root may have no name. */
function stubOf(namespace: DurableObjectNamespace, address: string): DurableObjectStub {
  return isChildName(address) ? namespace.getByName(address) : namespace.get(namespace.idFromString(address));
}

/** Where an error was thrown, without its message. */
function placeOf(error: Error): string | undefined {
  return error.stack
    ?.slice(error.stack.indexOf(error.message) + error.message.length)
    .trim()
    .slice(0, 500);
}
