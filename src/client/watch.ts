import type { Frame } from "../protocol/frames.ts";
import { isTransient } from "./errors.ts";
import { fold, type RunView, viewOf } from "./fold.ts";
import type { Reader } from "./follow.ts";
import { backoff, pause } from "./pause.ts";
import type { Operations } from "./operations.ts";

/** A snapshot of a session. It is never changed: each update makes a new one. */
export interface View {
  /** The state of the connection. `failed` means that the server refused it, and it will not be tried again. */
  connection: "connecting" | "open" | "reconnecting" | "failed";
  /** Why the connection failed. */
  error?: unknown;
  /** The runs loaded so far, oldest first. */
  runs: RunView[];
  /** Whether `loadOlder()` has more runs to load. */
  hasOlder: boolean;
}

/** A live view of a session. It is connected for as long as it has a subscriber. */
export interface Watch {
  /**
   * Calls the listener after each change, and returns a function that unsubscribes. It fits React's
   * `useSyncExternalStore`.
   */
  subscribe: (listener: () => void) => () => void;
  /** Returns the current view, which is the same object until something changes. */
  getSnapshot: () => View;
  /** Puts the page of runs before the oldest into the view. */
  loadOlder: () => Promise<void>;
}

/** The options of `Client.watch`. */
export interface WatchOptions {
  /**
   * How many runs are loaded at first, and by each `loadOlder()`.
   * @default 20
   */
  pageSize?: number;
  /** Called with each frame, after the view has been updated with it. */
  onFrame?: (frame: Frame) => void;
}

export function watch(operations: Operations, read: (reader: Reader) => Promise<void>, options: WatchOptions): Watch {
  const { pageSize = 20 } = options;
  const listeners = new Set<() => void>();
  let view: View = { connection: "connecting", runs: [], hasOlder: false };
  let watching: AbortController | undefined;
  /** The oldest run listed so far. */
  let before: string | undefined;

  function update(change: Partial<View>): void {
    view = { ...view, ...change };
    for (const listener of listeners) listener();
  }

  async function page(from?: string): Promise<Pick<View, "runs" | "hasOlder">> {
    const { runs, more = false } = await operations.listRuns({ before: from, limit: pageSize + 1 });
    return { runs: runs.slice(0, pageSize).map(viewOf).toReversed(), hasOlder: more || runs.length > pageSize };
  }

  /** Ended runs come whole from history. Open ones are replayed, which also brings the reply in progress. */
  async function load(signal: AbortSignal): Promise<void> {
    const { seq, run, queue } = await operations.getSession();
    const newest = await page();
    if (signal.aborted) return;
    before = newest.runs[0]?.id;
    update(newest);
    const after = Math.min(seq, ...(run ? [run, ...queue] : queue).map((open) => open.seq - 1));
    await read({ after, signal, onFrame, onConnection: (connection) => update({ connection }) });
  }

  function onFrame(frame: Frame): void {
    const runs = fold(view.runs, frame);
    if (frame.type === "reset") before = undefined;
    if (runs !== view.runs) update({ runs, hasOlder: view.hasOlder && before !== undefined });
    // History gives a run's total, not its requests, so a late correction has to be fetched.
    else if (frame.type === "usage.recorded") refreshUsage(frame.runId).catch(() => {});
    options.onFrame?.(frame);
  }

  async function refreshUsage(runId: string): Promise<void> {
    if (!view.runs.some(({ id }) => id === runId)) return;
    const { usage } = await operations.getRun(runId);
    update({ runs: view.runs.map((run) => (run.id === runId ? { ...run, usage } : run)) });
  }

  async function keepLoaded(signal: AbortSignal): Promise<void> {
    if (view.connection !== "connecting") update({ connection: "connecting", error: undefined });

    for (let failures = 0; !signal.aborted;) {
      try {
        return await load(signal);
      } catch (error) {
        if (signal.aborted) return;
        if (!isTransient(error)) return update({ connection: "failed", error });
        update({ connection: "reconnecting" });
        await pause(backoff(failures++), signal);
      }
    }
  }

  return {
    getSnapshot: () => view,
    subscribe(listener) {
      const own = (): void => listener();
      listeners.add(own);
      if (!watching) void keepLoaded((watching = new AbortController()).signal);
      return () => {
        if (!listeners.delete(own) || listeners.size > 0) return;
        watching?.abort();
        watching = undefined;
      };
    },
    async loadOlder() {
      const from = before;
      if (!view.hasOlder) return;
      const { runs, hasOlder } = await page(from);
      if (before !== from) return;
      before = runs[0]?.id ?? from;
      const known = new Set(view.runs.map(({ id }) => id));
      update({ runs: [...runs.filter(({ id }) => !known.has(id)), ...view.runs], hasOlder });
    },
  };
}
