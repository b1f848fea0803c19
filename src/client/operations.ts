import type {
  AbortBody,
  AnswerBody,
  DecideBody,
  DestroyQuery,
  FeedbackBody,
  HandoffBody,
  HistoryQuery,
  ListQuery,
  MessagesQuery,
  RegenerateBody,
  ResultBody,
  SelectBody,
  SendBody,
  SettlementBody,
} from "../protocol/commands.ts";
import type { OwnerBody, Summary, TitleBody } from "../protocol/directory/sessions.ts";
import type { HistoryPage, MessagesPage } from "../protocol/history.ts";
import type { Schedule, ScheduleBody } from "../protocol/schedules.ts";
import type { MessagesBody } from "../protocol/sent-messages.ts";
import { sendDecision } from "../protocol/shown-input.ts";
import type { Call } from "../protocol/shapes/call.ts";
import type { Run } from "../protocol/shapes/run.ts";
import type { Handoff, SessionInfo } from "../protocol/shapes/session.ts";
import { type Api, readBlob } from "./api.ts";
import { type OutputSchema, toJsonSchema } from "./output-schema.ts";

/** A send as the client takes it. */
export type WithAnySchema<Body> = Omit<Body, "outputSchema"> & {
  /**
   * The shape that the answer must have: a Standard Schema with a JSON Schema converter, such as one of Zod 4, or a plain
   * JSON Schema. The answer is then in `result.output`. Needs the `operate` scope.
   */
  outputSchema?: OutputSchema;
};

/** The session's operations. Each is retried on a dropped connection, unless a repeat could do more than the first. */
export interface Operations {
  /** Sends an input, and resolves with its run without waiting for it. It picks a `runId` if the body has none. */
  send: (body: WithAnySchema<SendBody> | WithAnySchema<RegenerateBody>) => Promise<Run>;
  /**
   * Stops the run that `runId` names, or else every run that has not ended, with their background calls. `undo` also
   * undoes that run's calls. It is retried only with a `runId`, since otherwise a repeat could stop a later run.
   */
  abort: (body?: AbortBody) => Promise<{ runs: Run[] }>;
  /** Stops one call, and lets its run go on. `cancelled` is false if the call had already closed. */
  cancelToolCall: (callId: string) => Promise<{ cancelled: boolean }>;
  /** Approves or denies a call that awaits approval. The first decision stands. */
  decide: (callId: string, body: DecideBody) => Promise<Call>;
  /** Posts the output or the error of a call that waits for one. */
  submitResult: (callId: string, body: ResultBody) => Promise<Call>;
  /** Answers a task's `question`. Not retried, as a repeat could answer its next one. */
  answer: (callId: string, body: AnswerBody) => Promise<Call>;
  /** Asks for a call's `undo`, and resolves at once. `Call.undo` shows how it goes. */
  undo: (callId: string) => Promise<Call>;
  /** Says what became of a call whose settlement is `unknown` or `stopped`. Needs the `operate` scope. */
  settle: (callId: string, body: SettlementBody) => Promise<Call>;
  /** Creates or replaces a schedule. Needs the `operate` scope. */
  setSchedule: (scheduleId: string, body: ScheduleBody) => Promise<Schedule>;
  /** Lists the pending schedules, oldest first. */
  listSchedules: () => Promise<{ schedules: Schedule[] }>;
  /** Removes a schedule, if there is one with this id. A run that it has sent goes on. */
  removeSchedule: (scheduleId: string) => Promise<void>;
  /** Reads a run, with its calls in their latest state and its result if it has ended. */
  getRun: (
    runId: string,
    options?: {
      /**
       * Waits up to this many seconds for the run to end.
       * @default 0
       */
      wait?: number;
      /** Abandons the request. It does not stop the run. */
      signal?: AbortSignal;
    },
  ) => Promise<Run>;
  /** Lists runs, newest first. When `more` is set, the page was cut short to limit its size. */
  listRuns: (query?: ListQuery) => Promise<{ runs: Run[]; more?: true }>;
  /** Reads a call with its whole output, which a run may show truncated. */
  getCall: (callId: string) => Promise<Call>;
  /** Downloads a stored file, given its id or the link that stands for it in a run. */
  getFile: (file: string) => Promise<Blob>;
  /** Reads the active run, the queue and the session's usage. */
  getSession: () => Promise<SessionInfo>;
  /** Sets the JSON value that the agent's factory gets as its context. */
  setContext: (value: unknown) => Promise<void>;
  /** Reads the entries of the current branch, newest first. */
  getHistory: (query?: HistoryQuery) => Promise<HistoryPage>;
  /** Switches to the branch that ends in the newest entry at or below this one. It fails with `busy` during a run. */
  select: (body: SelectBody) => Promise<{ leafId: string }>;
  /** Reads the current branch as messages, oldest first, in the form that `appendMessages` takes. */
  getMessages: (query?: MessagesQuery) => Promise<MessagesPage>;
  /** Adds messages to the branch with no model request. It picks an `id` for each that has none. */
  appendMessages: (body: MessagesBody) => Promise<{ ids: string[] }>;
  /** Rates a run, or with a rating of null removes its feedback. */
  setFeedback: (runId: string, body: FeedbackBody) => Promise<Run>;
  /** Stops the active run, and hands the conversation to a person. No run asks a model until `endHandoff`. */
  handOff: (body?: HandoffBody) => Promise<{ handoff: Handoff }>;
  /** Hands the conversation back to the agent. Not retried, as a repeat could end a later handoff. */
  endHandoff: () => Promise<void>;
  /** Sets the title under which the session is listed. The Worker must have the directory. */
  setTitle: (body: TitleBody) => Promise<Summary>;
  /** Says whose the session is. Needs the API key, and the Worker must have the directory. */
  setOwner: (body: OwnerBody) => Promise<Summary>;
  /** Stops everything, and erases the session. It is retried only with `forever`, after which nothing new can be lost. */
  destroy: (query?: DestroyQuery) => Promise<void>;
}

export function createOperations(api: Api): Operations {
  const getCall: Operations["getCall"] = (id) => api.json("GET", callPath(id));
  return {
    send: async ({ runId = newRunId(), outputSchema, ...body }) =>
      api.json("POST", "/runs", { body: { ...body, runId, outputSchema: toJsonSchema(outputSchema) } }),
    abort: (body = {}) => api.json("POST", "/abort", { body, retries: body.runId === undefined ? 0 : undefined }),
    cancelToolCall: (id) => api.json("POST", `${callPath(id)}/cancel`),
    decide: (id, decision) =>
      sendDecision(
        decision,
        (body) => api.json("POST", `${callPath(id)}/approval`, { body }),
        () => getCall(id),
      ),
    submitResult: (id, body) => api.json("POST", `${callPath(id)}/result`, { body }),
    answer: (id, body) => api.json("POST", `${callPath(id)}/answer`, { body, retries: 0 }),
    undo: (id) => api.json("POST", `${callPath(id)}/undo`),
    settle: (id, body) => api.json("POST", `${callPath(id)}/settlement`, { body }),
    setSchedule: (id, body) => api.json("PUT", `/schedules/${encodeURIComponent(id)}`, { body }),
    listSchedules: () => api.json("GET", "/schedules"),
    removeSchedule: (id) => api.json("DELETE", `/schedules/${encodeURIComponent(id)}`),
    getRun: (id, { wait, signal } = {}) =>
      api.json("GET", `/runs/${encodeURIComponent(id)}${search({ wait })}`, { signal }),
    listRuns: (query = {}) => api.json("GET", `/runs${search(query)}`),
    getCall,
    // Only the last segment is used, so no link can lead the token to another address.
    getFile: (file) => api.read("GET", `/files/${encodeURIComponent(file.split("/").pop()!)}`, {}, readBlob),
    getSession: () => api.json("GET", ""),
    setContext: (body) => api.json("PUT", "/context", { body }),
    getHistory: (query = {}) => api.json("GET", `/history${search(query)}`),
    select: (body) => api.json("POST", "/history/select", { body }),
    getMessages: (query = {}) => api.json("GET", `/messages${search(query)}`),
    appendMessages: async (body) => {
      const messages = body.messages.map((message) => ({ ...message, id: message.id ?? newRunId() }));
      return api.json("POST", "/messages", { body: withBase64({ ...body, messages }) });
    },
    setFeedback: (id, body) => api.json("PUT", `/runs/${encodeURIComponent(id)}/feedback`, { body }),
    handOff: (body = {}) => api.json("POST", "/handoff", { body }),
    endHandoff: () => api.json("DELETE", "/handoff", { retries: 0 }),
    setTitle: (body) => api.json("PATCH", "", { body }),
    setOwner: (body) => api.json("PUT", "/owner", { body }),
    destroy: (query) => (query?.forever ? api.json("DELETE", "?forever=true") : api.json("DELETE", "", { retries: 0 })),
  };
}

/** An AI SDK message may hold a file as bytes, which JSON cannot carry. */
function withBase64(value: unknown): unknown {
  if (value instanceof ArrayBuffer) return withBase64(new Uint8Array(value));
  if (value instanceof Uint8Array) return btoa(value.reduce((text, byte) => text + String.fromCharCode(byte), ""));
  if (Array.isArray(value)) return value.map(withBase64);
  if (!(value instanceof Object) || "toJSON" in value) return value;
  return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, withBase64(each)]));
}

export function callPath(id: string): string {
  return `/calls/${encodeURIComponent(id)}`;
}

/** `crypto.randomUUID` is missing on pages served over plain HTTP. */
export function newRunId(): string {
  return Array.from(crypto.getRandomValues(new Uint8Array(12)), (byte) => byte.toString(16).padStart(2, "0")).join("");
}

export function search(query: Record<string, string | number | undefined>): string {
  const given = Object.entries(query).flatMap(([name, value]) => (value === undefined ? [] : [[name, `${value}`]]));
  // Unlike `encodeURIComponent`, this does not throw on half an emoji.
  return given.length ? `?${new URLSearchParams(given).toString()}` : "";
}
