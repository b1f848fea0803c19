import { isTransient } from "../../client/errors.ts";
import {
  type Client,
  type ClientOptions,
  type ClientTools,
  createClient,
  type RunInput,
  type View,
  type Watch,
} from "../../client/index.ts";
import { backoff, pause } from "../../client/pause.ts";
import { newRunId } from "../../client/operations.ts";
import { Voice } from "./voice.ts";

/** A message that the view does not have yet. Its id is its run's, so sending it twice is safe. */
export interface Outgoing {
  id: string;
  input: RunInput;
  state: "waiting" | "sending" | "failed";
  error?: unknown;
}

export interface ChatState extends View {
  /** Whose runs and messages these are, once that is known. */
  sessionId?: string;
  outbox: Outgoing[];
  /** Runs that the user has stopped, until the server says that they have ended. */
  stopping: string[];
  /** Why the last action failed. */
  problem?: unknown;
  voice?: Voice;
}

/** Stored with the run, so that every tab, and the next visit, can tell a removed message from a stopped one. */
export const REMOVED = "Removed from the queue";

type Connect = (fresh: boolean, onSessionChanged: (sessionId: string) => void) => Promise<ClientOptions>;

const INITIAL_STATE: ChatState = {
  connection: "connecting",
  runs: [],
  items: [],
  hasOlder: false,
  outbox: [],
  stopping: [],
};

/** The session's view, plus the messages and stops that have not reached the server yet. It outlasts an outage. */
export class Conversation {
  state: ChatState = INITIAL_STATE;
  client: Client | undefined;
  readonly #connect: Connect;
  readonly #onChange: () => void;
  readonly #removed = new Set<string>();
  #options: ClientOptions | undefined;
  #watch: Watch | undefined;
  #tools: ClientTools = {};
  #connection: AbortController | undefined;
  #flushing = false;

  constructor(connect: Connect, onChange: () => void) {
    this.#connect = connect;
    this.#onChange = onChange;
  }

  /** The run that Stop would stop. */
  get activeId(): string | undefined {
    const { runs, outbox } = this.state;
    // A follow-up can wait in the queue for as long as a handoff lasts.
    const active = runs.find(({ status, trigger }) => status === "running" || (status === "queued" && !trigger));
    return (active ?? outbox.find(({ state }) => state === "sending"))?.id;
  }

  /** Connects, unless it already has. */
  open(fresh = false): void {
    if (this.#connection) return;
    const { signal } = (this.#connection = new AbortController());
    this.#set({ connection: "connecting", error: undefined });
    this.#start(fresh, signal).catch((error: unknown) => {
      if (!signal.aborted) this.#applyView({ ...this.state, connection: "failed", error });
    });
  }

  /** Disconnects. It stops nothing on the server but a voice conversation. */
  close(): void {
    this.hangUp();
    this.#connection?.abort();
    this.#connection = this.#options = this.#watch = this.client = undefined;
  }

  /** Disconnects and forgets, before a different session is opened. */
  clear(): void {
    this.close();
    this.state = INITIAL_STATE;
  }

  reconnect(): void {
    this.close();
    this.open();
  }

  /** Nobody will read the old session again, so its work is stopped. */
  startOver(): void {
    if (this.client) stopEverything(this.client).catch(() => {});
    this.clear();
    this.open(true);
  }

  send(input: RunInput): void {
    if (typeof input === "string" && (!input.trim() || this.state.voice?.connection?.type(input))) return;
    this.#set({ outbox: [...this.state.outbox, { id: newRunId(), input, state: "waiting" }], problem: undefined });
    this.open();
    void this.#flush();
  }

  resend(id: string): void {
    this.#mark(id, "waiting");
    void this.#flush();
  }

  /** Stops a run, active or queued, or takes back a message that is still on its way. */
  stop(id = this.activeId): void {
    if (id === undefined || this.state.stopping.includes(id)) return;
    if (id === this.state.voice?.runId) this.state.voice.connection?.leave();
    // A message that seemed to fail may have arrived, so the stop is sent in any case.
    const outbox = this.state.outbox.filter((message) => message.id !== id || message.state === "sending");
    this.#set({ outbox, stopping: [...this.state.stopping, id] });
    void this.#abort(id);
  }

  /** Takes back a message that the agent has not begun on. */
  remove(id: string): void {
    this.#removed.add(id);
    this.stop(id);
  }

  async talk(): Promise<void> {
    const options = this.#options;
    if (!options || this.state.voice) return;
    const voice = new Voice();
    this.#set({ voice });
    await this.attempt(() => voice.run(options));
    if (this.state.voice === voice) this.#set({ voice: undefined });
  }

  hangUp(): void {
    const { voice } = this.state;
    if (!voice) return;
    if (!voice.hangUp()) this.stop(voice.runId);
    this.#set({ voice: undefined });
  }

  setTools(tools: ClientTools): void {
    this.#tools = tools;
    this.client?.setTools(tools);
  }

  loadOlder(): Promise<void> {
    return this.attempt(() => this.#watch?.loadOlder());
  }

  /** Makes a request for the user. If it fails, the error is shown. */
  async attempt(request: (client: Client) => Promise<unknown> | undefined): Promise<void> {
    const { client } = this;
    const { sessionId } = this.state;
    if (!client) return;
    try {
      this.dismiss();
      await request(client);
    } catch (problem) {
      if (sessionId !== this.state.sessionId) return;
      console.error("<belay-chat> could not do that.", problem);
      this.#set({ problem });
    }
  }

  dismiss(): void {
    if (this.state.problem) this.#set({ problem: undefined });
  }

  async #start(fresh: boolean, signal: AbortSignal): Promise<void> {
    let options: ClientOptions | undefined;
    for (let failures = 0; !options && !signal.aborted; failures++) {
      try {
        options = await this.#connect(fresh, (sessionId) => signal.aborted || this.#switchSession(sessionId));
      } catch (error) {
        // `fetch` throws a TypeError while the network is down.
        if (signal.aborted || !(isTransient(error) || error instanceof TypeError)) throw error;
        this.#set({ connection: "reconnecting" });
        await pause(backoff(failures), signal);
      }
    }
    if (!options || signal.aborted) return;
    this.#setSession(options.sessionId);
    this.#options = options;
    this.client = createClient({ ...options, tools: this.#tools });
    const watch = (this.#watch = this.client.watch());
    const unsubscribe = watch.subscribe(() => this.#applyView(watch.getSnapshot()));
    signal.addEventListener("abort", unsubscribe);
  }

  /** Nothing that was said or written in one session may show in another, or be sent to it. */
  #setSession(sessionId: string): void {
    if ((this.state.sessionId ?? sessionId) !== sessionId) this.state = INITIAL_STATE;
    this.#set({ sessionId });
  }

  #switchSession(sessionId: string): void {
    // If even the first token was refused, this connection is left to fail, as starting again might never end.
    const hasWorked = this.state.connection !== "connecting";
    if (hasWorked) this.close();
    this.#setSession(sessionId);
    if (hasWorked) this.open();
  }

  #applyView(view: View): void {
    const { connection, outbox, stopping } = this.state;
    const find = (id: string) => view.runs.findLast((run) => run.id === id);
    this.#set({
      ...view,
      outbox: outbox.filter(({ id }) => !find(id)),
      stopping: stopping.filter((id) => find(id)?.status !== "ended"),
    });
    if (view.connection === connection) return;
    // Visitors get a plain sentence. The cause is for whoever set the widget up.
    if (view.connection === "failed") console.error("<belay-chat> could not connect.", view.error);
    if (view.connection !== "open") return;
    for (const id of this.state.stopping) void this.#abort(id);
    for (const { id, error } of this.state.outbox) if (isTransient(error)) this.#mark(id, "waiting");
    void this.#flush();
  }

  /** One at a time, so that messages arrive in the order they were written. */
  async #flush(): Promise<void> {
    const next = this.state.outbox.find(({ state }) => state === "waiting");
    if (this.#flushing || !next || !this.client || this.state.connection !== "open") return;
    this.#flushing = true;
    this.#mark(next.id, "sending");
    await this.client
      .send({ runId: next.id, input: next.input })
      .catch((error: unknown) => this.#mark(next.id, "failed", error));
    this.#flushing = false;
    await this.#flush();
  }

  async #abort(runId: string): Promise<void> {
    try {
      if (!this.client) return;
      const { runs } = await this.client.abort({ runId, reason: this.#removed.has(runId) ? REMOVED : undefined });
      if (runs.length > 0) return;
    } catch (problem) {
      if (!this.state.stopping.includes(runId)) return;
      // It is asked again when the connection is back.
      if (isTransient(problem) && this.state.connection !== "open") return;
      this.#set({ problem });
    }
    this.#set({ stopping: this.state.stopping.filter((id) => id !== runId) });
  }

  #mark(id: string, state: Outgoing["state"], error?: unknown): void {
    this.#set({ outbox: this.state.outbox.map((one) => (one.id === id ? { ...one, state, error } : one)) });
  }

  #set(change: Partial<ChatState>): void {
    this.state = { ...this.state, ...change };
    this.#onChange();
  }
}

/** Stops a session's runs and background calls, and removes the schedules that would start more. */
async function stopEverything(client: Client): Promise<void> {
  const [{ schedules }] = await Promise.all([client.listSchedules(), client.abort()]);
  await Promise.all(schedules.map(({ id }) => client.removeSchedule(id)));
}
