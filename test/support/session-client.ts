import type {
  AbortBody,
  DecideBody,
  DestroyQuery,
  FeedbackBody,
  HandoffBody,
  ListQuery,
  ResultBody,
  SendBody,
  SettlementBody,
} from "../../src/protocol/commands.ts";
import type { MessagesBody } from "../../src/protocol/sent-messages.ts";
import type { TokenBody } from "../../src/protocol/tokens.ts";
import type { Call } from "../../src/protocol/shapes/call.ts";
import type { AgentResult } from "../../src/protocol/shapes/result.ts";
import type { Run } from "../../src/protocol/shapes/run.ts";
import type { Handoff, SessionInfo } from "../../src/protocol/shapes/session.ts";
import { WAIT_TIMEOUT_MS, until } from "./log.ts";
import { EventReader, Refused, SocketReader, type Reader } from "./reader.ts";

export const API_KEY = "test-key-that-is-long-enough-to-sign-with";
export const TRANSPORTS = ["http", "socket", "rpc"] as const;
export type Transport = (typeof TRANSPORTS)[number];

/** How a client reaches the Worker. Paths start at the Worker's root. */
export interface WorkerConnection {
  fetch(path: string, init?: RequestInit): Promise<Response>;
  connect(path: string, protocols: string[]): Promise<SocketReader>;
  rpc?(method: string, args: unknown[]): Promise<unknown>;
}

type RunRef = string | { id: string };
const idOf = (ref: RunRef) => (typeof ref === "string" ? ref : ref.id);
const encoded = (ref: RunRef) => encodeURIComponent(idOf(ref));

export async function refusalIn(response: Response) {
  const text = await response.text();
  const error = text.startsWith('{"error"') ? JSON.parse(text).error : { code: "", message: text };
  return new Refused(error, response.status);
}

/** A client of one session's public API. Each operation acts the same over any transport, and throws `Refused`. */
export class SessionClient {
  readonly id: string;
  readonly connection: WorkerConnection;
  readonly via: Transport;
  readonly credential: string;
  readonly #readers: Reader[] = [];
  readonly #derived: SessionClient[] = [];
  #commands: Promise<SocketReader> | undefined;

  constructor(connection: WorkerConnection, id: string, via: Transport = "http", credential = API_KEY) {
    this.connection = connection;
    this.id = id;
    this.via = via;
    this.credential = credential;
  }

  get path() {
    return `/v1/sessions/${encodeURIComponent(this.id)}`;
  }

  send(input: SendBody["input"] = "Hello", options: Omit<SendBody, "input"> = {}) {
    const body = { input, ...options };
    return this.#operation<Run>("send", [body], ["POST", "/runs", body], body);
  }

  async abort(body: AbortBody = {}) {
    return (await this.#operation<{ runs: Run[] }>("abort", [body], ["POST", "/abort", body], body)).runs;
  }

  cancelToolCall(call: RunRef) {
    return this.#onCall<{ cancelled: boolean }>("cancelToolCall", call, "cancel");
  }

  decide(call: RunRef, body: DecideBody) {
    return this.#onCall<Call>("decide", call, "approval", body);
  }

  submitResult(call: RunRef, body: ResultBody) {
    return this.#onCall<Call>("submitResult", call, "result", body);
  }

  undo(call: RunRef) {
    return this.#onCall<Call>("undo", call, "undo");
  }

  settle(call: RunRef, body: SettlementBody) {
    return this.#onCall<Call>("settle", call, "settlement", body);
  }

  getRun(run: RunRef, options: { wait?: number } = {}) {
    return this.#operation<Run>("getRun", [idOf(run), options], ["GET", `/runs/${encoded(run)}${query(options)}`]);
  }

  async listRuns(options: ListQuery = {}) {
    return (await this.#operation<{ runs: Run[] }>("listRuns", [options], ["GET", `/runs${query(options)}`])).runs;
  }

  getCall(call: RunRef) {
    return this.#operation<Call>("getCall", [idOf(call)], ["GET", `/calls/${encoded(call)}`]);
  }

  getSession() {
    return this.#operation<SessionInfo>("getSession", [], ["GET", ""]);
  }

  async setContext(value: unknown) {
    await this.#operation("setContext", [value], ["PUT", "/context", value]);
  }

  setFeedback(run: RunRef, body: FeedbackBody) {
    const route: Route = ["PUT", `/runs/${encoded(run)}/feedback`, body];
    return this.#operation<Run>("setFeedback", [idOf(run), body], route, { runId: idOf(run), ...body });
  }

  appendMessages(body: MessagesBody) {
    return this.#operation<{ ids: string[] }>("appendMessages", [body], ["POST", "/messages", body], body);
  }

  handOff(body: HandoffBody = {}) {
    return this.#operation<{ handoff: Handoff }>("handOff", [body], ["POST", "/handoff", body], body);
  }

  async endHandoff() {
    await this.#operation("endHandoff", [], ["DELETE", "/handoff"], {});
  }

  async destroy(options: DestroyQuery = {}) {
    await this.#operation("destroy", [options], ["DELETE", query(options)]);
  }

  /** Waits for the run to end. */
  async result(run: RunRef): Promise<AgentResult> {
    const ended = await this.getRun(run, { wait: WAIT_TIMEOUT_MS / 1000 });
    if (!ended.result) throw new Error(`The run did not end: ${JSON.stringify(ended)}`);
    return ended.result;
  }

  /** Waits until a call of this tool, at any depth, has this status, or `settled STATE`, or passes a check. */
  async call(run: RunRef, tool: string, state: CallState | ((call: Call) => unknown)): Promise<Call> {
    const matches = (call: Call) =>
      typeof state === "function" ? state(call) : [call.status, `settled ${call.settlement?.state}`].includes(state);
    const flat = (calls: Call[] = []): Call[] => calls.flatMap((call) => [call, ...flat(call.children)]);
    // Polled, because a reader would change what the test sees of hibernation and of the limit on readers.
    let calls: Call[] = [];
    return until(
      async () => flat((calls = (await this.getRun(run)).calls)).find((call) => call.tool === tool && matches(call)),
      () => `${tool} to be ${String(state)}: ${JSON.stringify(calls)}`,
    );
  }

  /** A raw request under this session's path. A body that is not a string is sent as JSON. */
  request(method: string, path: string, body?: unknown, headers: Record<string, string> = {}) {
    return this.#fetch(method, this.path + path, body, headers);
  }

  /** The same session with a token in place of the key. */
  async withToken(body: Omit<TokenBody, "sessionId"> = {}) {
    const response = await this.#fetch("POST", "/v1/tokens", { sessionId: this.id, ...body });
    return this.as((await json<{ token: string }>(response)).token);
  }

  as(credential: string) {
    const client = new SessionClient(this.connection, this.id, this.via === "rpc" ? "http" : this.via, credential);
    this.#derived.push(client);
    return client;
  }

  async events(options: { after?: number | string } = {}, headers?: Record<string, string>) {
    return this.#stream(await this.request("GET", `/events${query(options)}`, undefined, headers));
  }

  /** Sends, and reads that run's frames from the response. */
  async sendStreaming(input: SendBody["input"] = "Hello", options: Omit<SendBody, "input"> = {}) {
    return this.#stream(await this.request("POST", "/runs", { input, ...options }, { accept: "text/event-stream" }));
  }

  async socket(options: { after?: number | string } = {}) {
    const reader = await this.connection.connect(`${this.path}/ws${query(options)}`, ["belay", this.credential]);
    this.#readers.push(reader);
    return reader;
  }

  /** Closes every reader that this client opened. */
  disconnect() {
    for (const client of this.#derived) client.disconnect();
    for (const reader of this.#readers.splice(0)) reader.close();
    this.#commands = undefined;
  }

  /** After a restart, commands need a new socket. */
  protected forgetSocket() {
    for (const client of this.#derived) client.forgetSocket();
    this.#commands = undefined;
  }

  async #stream(response: Response) {
    if (!response.ok) throw await refusalIn(response);
    const reader = new EventReader(response);
    this.#readers.push(reader);
    return reader;
  }

  #fetch(method: string, path: string, body?: unknown, headers: Record<string, string> = {}) {
    return this.connection.fetch(path, {
      method,
      headers: { authorization: `Bearer ${this.credential}`, "content-type": "application/json", ...headers },
      body: typeof body === "string" ? body : JSON.stringify(body),
    });
  }

  #onCall<T>(operation: string, call: RunRef, route: string, body?: object) {
    const callId = idOf(call);
    return this.#operation<T>(operation, [callId, body], ["POST", `/calls/${encoded(call)}/${route}`, body], {
      callId,
      ...body,
    });
  }

  async #operation<T>(operation: string, args: unknown[], [method, path, body]: Route, command?: object): Promise<T> {
    if (this.via === "rpc") return (await this.connection.rpc!(operation, args)) as T;
    // A socket carries commands only; its client reads over HTTP.
    if (this.via === "socket" && command)
      return (await (await (this.#commands ??= this.socket())).command(operation, command)) as T;
    return json(await this.request(method, path, JSON.stringify(body)));
  }
}

type Route = [method: string, path: string, body?: unknown];
type CallState = Call["status"] | `settled ${NonNullable<Call["settlement"]>["state"]}`;

async function json<T>(response: Response): Promise<T> {
  if (!response.ok) throw await refusalIn(response);
  return (response.status === 204 ? undefined : await response.json()) as T;
}

function query(values: Record<string, string | number | boolean | undefined>) {
  const given = Object.entries(values).flatMap(([key, value]) => (value === undefined ? [] : [[key, String(value)]]));
  return given.length ? `?${new URLSearchParams(given).toString()}` : "";
}
