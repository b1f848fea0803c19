import { isTransient } from "../../client/errors.ts";
import { BelayError, type Client, createClient, type View } from "../../client/index.ts";
import { newRunId } from "../../client/operations.ts";
import { backoff, pause } from "../../client/pause.ts";
import { abortAsSeen } from "../../client/stop-runs.ts";
import { type Account, NEW } from "./account.ts";
import { textOf } from "./content.ts";
import {
  type Failure,
  mayRetry,
  MESSAGE,
  OUTBOX,
  type Outgoing,
  REMOVED,
  STOP,
  type Stop,
  UNCONFIRMED,
} from "./outgoing.ts";
import { Store } from "./store.ts";

interface Listeners {
  /** Whether it is known that the account's user is the one at the page. */
  maySend: () => boolean;
  /** A new conversation has got its session, with its first message. */
  onCreated: (sessionId: string) => void;
  onStopRefused: (error: unknown) => void;
  onChange: () => void;
}

/** A message that an earlier page left for longer is sent only if the user asks again. */
const MAX_AGE_MS = 86_400_000;

/** One user's messages and stops, kept across page loads and shared by their tabs until the server has them. */
export class Outbox {
  /** The last try got no answer. */
  isStalled = false;
  readonly #store: Store;
  readonly #account: Account | undefined;
  readonly #listeners: Listeners;
  readonly #signal: AbortSignal | undefined;
  readonly #clients = new Map<string, Client>();
  #messages: Outgoing[] = [];
  #stops: Stop[] = [];
  /** What the server has taken, and the view does not show yet. */
  #delivered: { messages: Outgoing[]; stops: Stop[] } = { messages: [], stops: [] };
  readonly #busy = new Set<"messages" | "stops">();
  /** The messages that this page wrote or found. Only for those may it create a session, or every tab would. */
  readonly #own = new Set<string>();
  #wake = new AbortController();

  /** With no account it only collects messages, until it is known whose they are. */
  constructor(listeners: Listeners, account?: Account, signal?: AbortSignal) {
    this.#store = account?.store ?? new Store();
    this.#account = account;
    this.#listeners = listeners;
    this.#signal = signal;
    if (signal) this.#store.onChange(OUTBOX, () => this.#changed(), signal);
    this.#read();
    for (const message of this.#messages) {
      this.#own.add(message.id);
      const isInDoubt = this.#isUnconfirmed(message) || message.at < Date.now() - MAX_AGE_MS;
      if (isInDoubt && !message.failure) this.#save({ ...message, failure: {} });
    }
    this.#store.delete(UNCONFIRMED);
    this.#read();
  }

  /** Whether a page load would lose a message or its files. */
  get wouldLose(): boolean {
    return this.#store.wouldLose(MESSAGE);
  }

  messagesFor(sessionId: string): Outgoing[] {
    const all = new Map([...this.#messages, ...this.#delivered.messages].map((message) => [message.id, message]));
    return [...all.values()].filter((message) => message.sessionId === sessionId).sort(byTime);
  }

  /** The ids of the runs that the user has stopped. */
  stopsFor(sessionId: string): string[] {
    return [...this.#stops, ...this.#delivered.stops].flatMap((stop) =>
      stop.sessionId === sessionId ? stop.runId : [],
    );
  }

  send(message: Omit<Outgoing, "id" | "at">): void {
    const at = Math.max(Date.now(), ...this.#messages.map((earlier) => earlier.at + 1));
    this.#save({ id: newRunId(), ...message, at });
    this.#changed();
  }

  /** Tries a message again, or with `failure`, marks it as not sent. */
  mark(id: string, failure?: Failure): void {
    const message = this.#store.get<Outgoing>(MESSAGE + id);
    if (message) this.#save({ ...message, failure });
    this.#changed();
  }

  /** Marks as not sent what was written while it was not known who was at the page. */
  holdUnconfirmed(): void {
    this.#read();
    const unconfirmed = this.#messages.filter((message) => !message.failure && this.#isUnconfirmed(message));
    for (const { id } of unconfirmed) this.mark(id, {});
  }

  /** A message that seems not to have been sent may have arrived, so its removal is delivered in any case. */
  stop(stop: Stop): void {
    if (stop.reason === REMOVED) this.#drop(stop.runId);
    // With no session to keep a stopped message, it stays here.
    if (stop.sessionId === NEW) return this.mark(stop.runId, {});
    this.#store.set(STOP + stop.runId, stop);
    this.#changed();
  }

  /** Removes a conversation's messages, and returns them. */
  take(sessionId: string): Outgoing[] {
    const messages = this.messagesFor(sessionId);
    for (const { id } of messages) this.#drop(id);
    this.#read();
    return messages;
  }

  /** Forgets what the view now shows. */
  acknowledge({ runs }: View): void {
    const statusOf = (id: string): string | undefined => runs.findLast((run) => run.id === id)?.status;
    const shown = [...this.#messages, ...this.#delivered.messages].filter(({ id }) => statusOf(id));
    this.#delivered.stops = this.#delivered.stops.filter(({ runId }) => statusOf(runId) !== "ended");
    for (const { id } of shown) this.#drop(id);
    if (shown.length > 0) this.#read();
  }

  /** Another view is about to load, which will have all that was delivered so far. */
  forgetDelivered(): void {
    this.#delivered = { messages: [], stops: [] };
  }

  /** Delivers what is waiting now, without waiting for the next retry. */
  flush(): void {
    this.#wake.abort();
    this.#wake = new AbortController();
    void this.#deliver("stops", () => this.#nextStop());
    void this.#deliver("messages", () => this.#nextMessage());
  }

  /** Stops have a loop of their own, so that none waits for an upload. */
  async #deliver(kind: "messages" | "stops", next: () => Promise<void> | undefined): Promise<void> {
    if (this.#busy.has(kind) || !this.#account) return;
    this.#busy.add(kind);
    for (let failures = 0, request; !this.#signal?.aborted && (request = next());) {
      try {
        await request;
        failures = 0;
      } catch {
        failures++;
      }
      this.isStalled = failures > 0;
      this.#read();
      this.#listeners.onChange();
      if (failures) await pause(backoff(failures - 1), this.#wake.signal);
      else if (kind === "stops") this.flush();
    }
    this.#busy.delete(kind);
    if (!this.isStalled || this.#busy.size > 0) return;
    this.isStalled = false;
    this.#listeners.onChange();
  }

  /** Removals go first, since stopping the active run would start the message behind it. */
  #nextStop(): Promise<void> | undefined {
    const stop = this.#stops.find(({ reason }) => reason === REMOVED) ?? this.#stops[0];
    return stop && this.#sendStop(stop);
  }

  async #sendStop(stop: Stop): Promise<void> {
    const { sessionId, ...body } = stop;
    try {
      const { runs } = await abortAsSeen(this.#clientFor(sessionId), body);
      if (runs.length > 0) this.#delivered.stops.push(stop);
    } catch (error) {
      if (!(error instanceof BelayError) || isTransient(error) || error.status === 401) throw error;
      this.#listeners.onStopRefused(error);
    }
    this.#store.delete(STOP + stop.runId);
  }

  /** The oldest message that has nothing ahead of it in its conversation. */
  #nextMessage(): Promise<void> | undefined {
    if (!this.#listeners.maySend()) return undefined;
    // Another tab may have dropped a message a moment ago.
    this.#read();
    const blocked = new Set(this.#stops.map(({ sessionId }) => sessionId));
    for (const message of this.#messages) {
      const { id, sessionId, failure } = message;
      if (!this.#own.has(id) && (sessionId === NEW || this.#isUnconfirmed(message))) continue;
      if (!failure && !blocked.has(sessionId)) return this.#sendMessage(message);
      if (mayRetry(message)) blocked.add(sessionId);
    }
    return undefined;
  }

  #isUnconfirmed({ at }: Outgoing): boolean {
    return !this.#account || at >= (this.#store.get<number>(UNCONFIRMED) ?? Infinity);
  }

  async #sendMessage(message: Outgoing): Promise<void> {
    try {
      await (message.sessionId === NEW ? this.#createSession() : this.#post(message));
    } catch (error) {
      if (!(error instanceof BelayError) || isTransient(error)) throw error;
      this.mark(message.id, { code: error.code, message: error.message, retryAfter: error.retryAfter });
    }
  }

  async #createSession(): Promise<void> {
    const sessionId = await this.#account?.conversations?.create();
    if (!sessionId || this.#signal?.aborted) return;
    for (const message of this.take(NEW)) this.#save({ ...message, sessionId });
    this.#read();
    this.#listeners.onCreated(sessionId);
  }

  async #post(message: Outgoing): Promise<void> {
    const { id: runId, sessionId, input = "", replaces } = message;
    const client = this.#clientFor(sessionId);
    const { status } = await (replaces === undefined
      ? client.send({ runId, input, ifBusy: "steer" })
      : client.send(input ? { runId, replaces, input } : { runId, replaces }));
    // A run that ended before this page loaded may be on no page of the view.
    if (status !== "ended" && this.#store.get(MESSAGE + runId)) this.#delivered.messages.push(message);
    this.#store.delete(MESSAGE + runId);
  }

  /** It makes one try at a time, so that a message which is removed meanwhile is not tried again. */
  #clientFor(sessionId: string): Client {
    const options = (this.#account as Account).optionsFor(sessionId);
    const client = this.#clients.get(sessionId) ?? createClient({ ...options, retries: 0 });
    this.#clients.set(sessionId, client);
    return client;
  }

  #save(message: Outgoing): void {
    const withoutFiles = { ...message, input: textOf(message.input ?? ""), failure: { code: "files_lost" } };
    this.#own.add(message.id);
    this.#store.set(MESSAGE + message.id, message, withoutFiles);
  }

  #drop(id: string): void {
    this.#store.delete(MESSAGE + id);
    this.#delivered.messages = this.#delivered.messages.filter((message) => message.id !== id);
  }

  #read(): void {
    this.#messages = this.#store.values<Outgoing>(MESSAGE).sort(byTime);
    this.#stops = this.#store.values<Stop>(STOP);
  }

  #changed(): void {
    this.#read();
    this.#listeners.onChange();
    this.flush();
  }
}

function byTime(a: Outgoing, b: Outgoing): number {
  return a.at - b.at;
}
