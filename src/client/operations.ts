import type { AbortBody, AnswerBody, DecideBody, ListQuery, ResultBody, SendBody } from "../protocol/commands.ts";
import type { Call, Run, SessionInfo } from "../protocol/shapes.ts";
import type { Api } from "./api.ts";

/** The session's operations. Each is retried on a dropped connection, unless a repeat could do more than the first. */
export interface Operations {
  /** Sends an input, and resolves with its run without waiting for it. It picks a `runId` if the body has none. */
  send: (body: SendBody) => Promise<Run>;
  /**
   * Stops the run that `runId` names, or else every run that has not ended. It is retried only with a `runId`, since
   * otherwise a repeat could stop a later run.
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
  /** Stops everything, and erases the session. It is not retried. */
  destroy: () => Promise<void>;
}

export function createOperations(api: Api): Operations {
  return {
    send: (body) => api.json("POST", "/runs", { body: { ...body, runId: body.runId ?? newRunId() } }),
    abort: (body = {}) => api.json("POST", "/abort", { body, retries: body.runId === undefined ? 0 : undefined }),
    cancelToolCall: (id) => api.json("POST", `${callPath(id)}/cancel`),
    decide: (id, body) => api.json("POST", `${callPath(id)}/approval`, { body }),
    submitResult: (id, body) => api.json("POST", `${callPath(id)}/result`, { body }),
    answer: (id, body) => api.json("POST", `${callPath(id)}/answer`, { body, retries: 0 }),
    getRun: (id, { wait, signal } = {}) =>
      api.json("GET", `/runs/${encodeURIComponent(id)}${search({ wait })}`, { signal }),
    listRuns: (query = {}) => api.json("GET", `/runs${search(query)}`),
    getCall: (id) => api.json("GET", callPath(id)),
    // Only the last segment is used, so no link can lead the token to another address.
    getFile: (file) => api.read("GET", `/files/${file.split("/").pop()}`, {}, (response) => response.blob()),
    getSession: () => api.json("GET", ""),
    setContext: (body) => api.json("PUT", "/context", { body }),
    destroy: () => api.json("DELETE", "", { retries: 0 }),
  };
}

export function callPath(id: string): string {
  return `/calls/${encodeURIComponent(id)}`;
}

/** `crypto.randomUUID` is missing on pages served over plain HTTP. */
export function newRunId(): string {
  return Array.from(crypto.getRandomValues(new Uint8Array(12)), (byte) => byte.toString(16).padStart(2, "0")).join("");
}

function search(query: Record<string, string | number | undefined>): string {
  const given = Object.entries(query).filter(([, value]) => value !== undefined);
  return given.length ? `?${given.map(([name, value]) => `${name}=${encodeURIComponent(`${value}`)}`).join("&")}` : "";
}
