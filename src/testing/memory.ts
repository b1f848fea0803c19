// The real runtime, with a Map for its storage and a timer for its alarm.
import { KEY_GRANT } from "../access/grant.ts";
import type { EndpointRequests } from "../access/endpoints.ts";
import type { AgentOptions } from "../agent/options.ts";
import { Runtime } from "../durable/runtime.ts";
import type { Storage } from "../durable/storage/chunked-store.ts";
import { runOperation } from "../durable/operations/run.ts";
import type { Answer, OperationName } from "../protocol/commands.ts";
import type { Frame } from "../protocol/frames.ts";
import { toJson } from "../protocol/json.ts";
import { DEFAULT_LIMITS } from "../protocol/limits.ts";
import { receiveFromPeer } from "../work/sub-agents.ts";
import type { PeerMessage } from "../work/context.ts";

const SESSION_ID = "test-session";
/** A longer delay overflows, and fires at once. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** A session and its sub-agents, all in this process. */
export class MemorySession {
  readonly #agent: AgentOptions;
  readonly #objects = new Map<string, Runtime>();
  readonly #alarms = new Map<string, ReturnType<typeof setTimeout>>();
  #crash?: { error: unknown };
  #closed = false;

  constructor(agent: AgentOptions, onFrame: (frame: Frame) => void) {
    this.#agent = agent;
    const line = { send: (json: string) => onFrame(JSON.parse(json) as Frame), unsent: () => 0, close: () => {} };
    this.#object(SESSION_ID).readers.add(line, { grant: KEY_GRANT });
  }

  act<V extends OperationName>(verb: V, args: unknown): Promise<Answer<V>> {
    return runOperation(this.#object(SESSION_ID), KEY_GRANT, verb, toJson(args));
  }

  /** Whether every run has ended, no work is out, and nothing more can be learned about any call. */
  isSettled(): boolean {
    if (this.#crash) throw this.#crash.error;
    const objects = [...this.#objects.values()];
    return objects.every(({ engine, state: { head } }) => !engine.inFlight.size && !head.active && !head.calls.length);
  }

  /** Stops what still runs, and lets no alarm ring again. */
  close(): void {
    this.#closed = true;
    for (const alarm of this.#alarms.values()) clearTimeout(alarm);
    this.#object(SESSION_ID).dispatch({ type: "destroy" });
  }

  #object(name: string): Runtime {
    const known = this.#objects.get(name);
    if (known) return known;
    const runtime: Runtime = new Runtime({
      name,
      limits: DEFAULT_LIMITS,
      storage: memoryStorage(),
      alarm: Infinity,
      apiKey: "test-key",
      factory: () => this.#agent,
      crash: (error) => (this.#crash ??= { error }),
      setAlarm: (at) => this.#setAlarm(name, at, () => runtime.engine.alarmRang()),
      post: async (peer, endpoint, body) => {
        // A message between objects never arrives within the step that sent it.
        const message: unknown = await Promise.resolve(toJson(body));
        if (endpoint === "peer") return receiveFromPeer(this.#object(peer), message as PeerMessage);
        const { grant, verb, args } = message as EndpointRequests["verb"];
        return runOperation(this.#object(peer), grant, verb, args);
      },
    });
    this.#objects.set(name, runtime);
    return runtime;
  }

  #setAlarm(name: string, at: number, ring: () => void): void {
    clearTimeout(this.#alarms.get(name) ?? null);
    if (at !== Infinity && !this.#closed)
      this.#alarms.set(name, setTimeout(ring, Math.min(at - Date.now(), LONGEST_TIMER_MS)));
  }
}

function memoryStorage(): Storage {
  const rows = new Map<string, string>();
  return {
    get: (key) => rows.get(key),
    put: (key, value) => void rows.set(key, value),
    delete: (key) => void rows.delete(key),
    list: ({ start, end, limit }) =>
      [...rows]
        .filter(([key]) => key >= start && key < end)
        .sort(([a], [b]) => (a < b ? -1 : 1))
        .slice(0, limit),
    transaction: (writes) => writes(),
  };
}
