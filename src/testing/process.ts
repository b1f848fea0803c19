// One life of the process that holds a session and its sub-agents: the real runtime, over storage in memory.
import type { EndpointRequests } from "../access/endpoints.ts";
import type { Host } from "../durable/engine.ts";
import { runOverRpc } from "../durable/operations/rpc.ts";
import { runOperation } from "../durable/operations/handlers.ts";
import { type Platform, Runtime } from "../durable/runtime.ts";
import type { Clock } from "../protocol/clock.ts";
import type { Answer, OperationName } from "../protocol/operations.ts";
import { Refusal } from "../protocol/errors.ts";
import { toJson } from "../protocol/json.ts";
import type { PeerMessage } from "../work/context.ts";
import { receiveFromPeer } from "../work/sub-agents.ts";
import { memoryStorage, type StoredObject } from "./storage.ts";

export type Work = Parameters<Host["perform"]>[0];

export interface ProcessSetup extends Pick<Platform, "factory" | "onInput" | "limits" | "crash"> {
  clock: Clock;
  /** Called when a piece of work has ended, before its outcome is stored. */
  onWorkEnded?: (work: Work) => void;
}

/** An operation that has not been answered, or a piece of work that has not ended. */
export interface Pending {
  signal?: AbortSignal;
  /** What becomes of it when the process is lost. */
  cut: () => void;
}

export class MemoryProcess {
  readonly pending: Set<Pending> = new Set();
  readonly #setup: ProcessSetup;
  readonly #stored: Map<string, StoredObject>;
  readonly #runtimes = new Map<string, Runtime>();
  readonly #alarms = new Map<string, () => void>();
  readonly #timers = new Set<() => void>();
  #isLost = false;

  constructor(setup: ProcessSetup, stored: Map<string, StoredObject> = new Map()) {
    this.#setup = setup;
    this.#stored = stored;
    for (const [name, object] of stored) this.#setAlarm(name, object, object.alarm);
  }

  /** Whether every run has ended, no work is in flight, and each call is settled or awaits a client in the background. */
  get isSettled(): boolean {
    return this.#all().every((runtime) => {
      const { active, lineage, calls } = runtime.state.head;
      // A sub-agent's run stays active while its calls wait. Whether they are in the background is its parent's matter.
      const runWaits = !active || (!!lineage && active.step.kind === "calls");
      return !runtime.engine.inFlight.size && runWaits && calls.every((id) => waitsInBackground(runtime, id));
    });
  }

  object(name: string): Runtime {
    const known = this.#runtimes.get(name);
    if (known) return known;
    const stored = this.#stored.get(name) ?? { rows: new Map(), alarm: Infinity };
    const { factory, onInput, limits, crash, clock } = this.#setup;
    const runtime: Runtime = new Runtime({
      name,
      factory,
      onInput,
      limits,
      crash,
      storage: memoryStorage(stored.rows),
      alarm: stored.alarm,
      apiKey: "test-key",
      clock: { now: clock.now, setTimer: (ring, ms) => this.#setTimer(ring, ms) },
      setAlarm: (at) => this.#setAlarm(name, stored, at),
      post: (peer, endpoint, body) => this.#post(peer, endpoint, body),
      wrapPerform: (perform) => this.#tracked(perform, name),
    });
    this.#stored.set(name, stored);
    this.#runtimes.set(name, runtime);
    return runtime;
  }

  call<Name extends OperationName>(object: string, name: Name, args: unknown): Promise<Answer<Name>> {
    return new Promise((resolve, reject) => {
      const request = { cut: () => reject(new Refusal("unavailable", "The session restarted. Try again.")) };
      this.pending.add(request);
      void runOverRpc(this.object(object), name, args)
        .finally(() => this.pending.delete(request))
        .then(resolve, reject);
    });
  }

  /** Resumes in every object what a restart has cut, as their alarms would within seconds. */
  wake(): void {
    for (const runtime of this.#all()) runtime.wake();
  }

  /**
   * Returns a copy of what is stored at this instant. Code that is running cannot be killed, but from now on it starts
   * nothing, reaches no other object, and writes only to rows that nobody reads.
   */
  lose(): Map<string, StoredObject> {
    const stored = structuredClone(this.#stored);
    this.#isLost = true;
    for (const cancel of this.#timers) cancel();
    for (const { cut } of this.pending) cut();
    return stored;
  }

  /** Fires the signal of every handler that still runs. */
  abortAll(): void {
    for (const { engine } of this.#runtimes.values()) for (const work of engine.inFlight.values()) work.abort();
  }

  #all(): Runtime[] {
    return Array.from(this.#stored.keys(), (name) => this.object(name));
  }

  #tracked(perform: Host["perform"], name: string): Host["perform"] {
    return async (work, signal, ready) => {
      if (this.#isLost) return never();
      // A model's connection closes with the process. A handler gets no signal, so it has no chance to clean up.
      const cut = (): void => {
        if ("run" in work) this.object(name).engine.inFlight.get(work.key)?.abort();
      };
      const piece = { signal, cut };
      this.pending.add(piece);
      const performed = await perform(work, signal, ready);
      if (!this.#isLost) this.#setup.onWorkEnded?.(work);
      this.pending.delete(piece);
      return this.#isLost ? never() : performed;
    };
  }

  async #post(peer: string, endpoint: "peer" | "verb", body: unknown): Promise<unknown> {
    // A message between objects never arrives within the step that sent it.
    const message: unknown = await Promise.resolve(toJson(body));
    if (this.#isLost) return never();
    if (endpoint === "peer") return receiveFromPeer(this.object(peer), message as PeerMessage);
    const { grant, verb, args } = message as EndpointRequests["verb"];
    return runOperation(this.object(peer), grant, verb, args);
  }

  #setAlarm(name: string, stored: StoredObject, at: number): void {
    this.#alarms.get(name)?.();
    stored.alarm = at;
    if (at === Infinity) return;
    const ring = (): void => {
      stored.alarm = Infinity;
      this.object(name).alarmRang();
    };
    this.#alarms.set(name, this.#setTimer(ring, at - this.#setup.clock.now()));
  }

  #setTimer(ring: () => void, ms: number): () => void {
    if (this.#isLost) return () => {};
    const stop = this.#setup.clock.setTimer(() => {
      this.#timers.delete(cancel);
      ring();
    }, ms);
    const cancel = (): void => {
      this.#timers.delete(cancel);
      stop();
    };
    this.#timers.add(cancel);
    return cancel;
  }
}

function waitsInBackground({ state }: Runtime, callId: string): boolean {
  const call = state.get(`call/${callId}`);
  if (!call?.background && !state.head.lineage) return false;
  if (call?.state.status === "waiting") return !call.state.action || !!call.state.question;
  return call?.state.status === "awaiting_approval";
}

function never(): Promise<never> {
  return new Promise(() => {});
}
