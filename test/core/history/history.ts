// A long session, written by the real journal and decisions but with no model, into storage that counts its reads.
import { decide } from "../../../src/core/decide.ts";
import type { SessionInput } from "../../../src/core/inputs.ts";
import { stepKey } from "../../../src/core/runs/read.ts";
import { Journal } from "../../../src/durable/storage/journal.ts";
import { Runtime } from "../../../src/durable/runtime.ts";
import type { Storage } from "../../../src/durable/storage/chunked-store.ts";
import type { AgentOptions } from "../../../src/agent/options.ts";
import { DEFAULT_LIMITS } from "../../../src/protocol/limits.ts";

export class CountingStorage implements Storage {
  reads = 0;
  readonly #rows = new Map<string, string>();
  /** Sorted, by the part before the first slash: events come in order, so adding one costs nothing. */
  readonly #keys = new Map<string, string[]>();

  get(key: string) {
    this.reads++;
    return this.#rows.get(key);
  }

  put(key: string, value: string) {
    if (!this.#rows.has(key)) this.#near(key).splice(this.#place(key), 0, key);
    this.#rows.set(key, value);
  }

  delete(key: string) {
    if (this.#rows.delete(key)) this.#near(key).splice(this.#place(key), 1);
  }

  list({ start, end, limit = Infinity }: { start: string; end: string; limit?: number }) {
    const from = this.#place(start);
    const keys = this.#near(start).slice(from, from + limit);
    return keys.filter((key) => key < end).map((key): [string, string] => [key, this.get(key)!]);
  }

  transaction(writes: () => void) {
    writes();
  }

  #near(key: string) {
    const kind = key.split("/")[0]!;
    return this.#keys.get(kind) ?? this.#keys.set(kind, []).get(kind)!;
  }

  #place(key: string) {
    const keys = this.#near(key);
    let [low, high] = [0, keys.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (keys[middle]! < key) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}

const caller = { id: "key", claims: {} };
const sending = (runId: string, input: string): SessionInput => ({
  type: "send",
  runId,
  input,
  caller,
  ifBusy: "queue",
});

/** Each turn is two messages. Its window has never moved, which is the most that a wake can have to read. */
export function writeHistory(turns: number, text = "Words. ".repeat(20)) {
  const storage = new CountingStorage();
  const journal = new Journal(storage, "long");
  const step = (input: SessionInput) => journal.commit(decide(journal, [input], 0, DEFAULT_LIMITS));
  const purpose = { kind: "reply" } as const;
  const request = { id: "request", purpose, provider: "mock", model: "mock", tokens: 100 };
  const usage = { inputTokens: 100, outputTokens: 10, complete: true };
  const reply = { calls: [], usage, finishReason: "stop", timeToFirstChunkMs: 0, durationMs: 0 };
  for (let turn = 1; turn <= turns; turn++) {
    step(sending(`run-${turn}`, `Turn ${turn}.`));
    step({ type: "prepared", key: stepKey(journal.head.active!), next: { kind: "request", request } });
    step({ type: "replied", key: stepKey(journal.head.active!), reply: { ...reply, parts: [{ type: "text", text }] } });
  }
  return storage;
}

/** Wakes the session. Each call of `turn` then runs one, and gives the number of rows that it read. */
export function wake(storage: CountingStorage, agent: AgentOptions) {
  storage.reads = 0;
  const runtime = new Runtime({
    name: "long",
    storage,
    limits: DEFAULT_LIMITS,
    alarm: Infinity,
    apiKey: undefined,
    factory: () => agent,
    setAlarm: () => {},
    post: () => Promise.reject(new Error("It has no sub-agent.")),
    crash: (error) => {
      throw error;
    },
  });
  runtime.wake();
  return {
    runtime,
    rowsRead: storage.reads,
    async turn() {
      storage.reads = 0;
      runtime.dispatch(sending(crypto.randomUUID(), "And now?"));
      while (runtime.state.head.active) await new Promise((resume) => setTimeout(resume));
      return storage.reads;
    },
  };
}
