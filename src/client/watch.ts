import type { EventOf, Frame } from "../protocol/frames.ts";
import type { Call } from "../protocol/shapes/call.ts";
import type { Handoff } from "../protocol/shapes/session.ts";
import { BelayError, isTransient } from "./errors.ts";
import { type RunView, viewOf } from "./fold.ts";
import type { Reader } from "./follow.ts";
import { fold, isEntry, isQueued, itemOf, type ViewItem, withRun, withUnstartedInPlace } from "./items.ts";
import { type Page, pageOfBranch, pageOfRuns } from "./pages.ts";
import { backoff, pause } from "./pause.ts";
import type { Operations } from "./operations.ts";

/** A snapshot of a session. It is never changed: each update makes a new one. */
export interface View {
  /** The state of the connection. `failed` means that the server refused it, and it will not be tried again. */
  connection: "connecting" | "open" | "reconnecting" | "failed";
  /** Why the connection failed. */
  error?: unknown;
  /** The runs loaded so far, oldest first: those of the current branch, the queue, and any that ended without starting. */
  runs: RunView[];
  /**
   * The conversation as it is drawn: those runs and the branch's appended messages, in order, each with its versions. A
   * steering message that has joined a run is in that run's `steering` instead. Every view from `watch` has this field.
   */
  items?: ViewItem[];
  /** Set while the conversation is handed to a person. */
  handoff?: Handoff;
  /** Whether `loadOlder()` has more to load. */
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
  /** Puts the page before the oldest item into the view. */
  loadOlder: () => Promise<void>;
}

/** The options of `Client.watch`. */
export interface WatchOptions {
  /**
   * How many runs and messages are loaded at first, and by each `loadOlder()`.
   * @default 20
   */
  pageSize?: number;
  /** Called with each frame, after the view has been updated with it. */
  onFrame?: (frame: Frame) => void;
}

interface Source {
  operations: Operations;
  read: (reader: Reader) => Promise<void>;
  /** Gets each background call that is open when the view loads, since no frame of an ended run is replayed. */
  onOpenCall: (call: Call) => void;
}

export function watch({ operations, read, onOpenCall }: Source, options: WatchOptions): Watch {
  const { pageSize = 20 } = options;
  const listeners = new Set<() => void>();
  let view: View = { connection: "connecting", runs: [], items: [], hasOlder: false };
  let watching: AbortController | undefined;
  /** The view's items, and the steering messages that have joined. */
  let items: ViewItem[] = [];
  /** Whether the history has forks or appended messages, so that the list of runs no longer describes it. */
  let edited = false;
  /** The session's `seq` when it was loaded. */
  let loadedSeq = 0;
  /** The oldest page so far. An older one is taken only if this has not changed while it loaded. */
  let oldest: Page | undefined;
  /** For each older page that is on its way, the changes to calls that it may be too early to have. */
  const missedChanges = new Set<Frame[]>();

  /** For each run whose usage is being fetched, the event that last asked for it. */
  const usageAsked = new Map<string, number>();

  function update(change: Partial<View>): void {
    view = { ...view, ...change };
    for (const listener of listeners) listener();
  }

  function show(next: ViewItem[], change?: Partial<View>): void {
    items = next;
    const runs = items.flatMap(({ run }) => run ?? []);
    update({ runs, items: items.filter(({ run }) => !run?.result?.joined), ...change });
  }

  /** Ended runs come whole from history. Open ones are replayed, which also brings the reply in progress. */
  async function load(signal: AbortSignal): Promise<void> {
    const { seq, run, queue, handoff, historyEdited = false, backgroundCalls = [] } = await operations.getSession();
    const page = await (historyEdited ? pageOfBranch : pageOfRuns)(operations, pageSize);
    if (signal.aborted) return;
    [edited, loadedSeq, oldest] = [historyEdited, seq, page];
    const queued = edited ? queue.map((waiting) => itemOf(viewOf(waiting))) : [];
    show(withUnstartedInPlace([...page.items, ...without(queued, page.items)]), { hasOlder: page.hasOlder, handoff });
    for (const call of backgroundCalls) onOpenCall(call);
    await readAfter(Math.min(seq, ...(run ? [run, ...queue] : queue).map((open) => open.seq - 1)), signal);
  }

  /** Applies frames in order. When one moves to another branch, it and those after it wait until that has loaded. */
  async function readAfter(after: number, stopped: AbortSignal): Promise<void> {
    const reading = new AbortController();
    const { signal } = reading;
    const waiting: Frame[] = [];
    stopped.addEventListener("abort", () => reading.abort(), { signal });

    async function drain(): Promise<void> {
      for (let frame; (frame = waiting[0]); waiting.shift()) {
        const leafId = leafMovedBy(frame);
        // Of several moves that have already arrived, only the last needs its branch.
        const isLatest = (): boolean => !signal.aborted && waiting.findLast(leafMovedBy) === waiting[0];
        if (leafId && isLatest()) await loadBranch(leafId, isLatest);
        if (signal.aborted) return;
        apply(frame);
      }
    }

    if (stopped.aborted) return;
    try {
      await read({
        after,
        signal,
        onConnection: (connection) => update({ connection }),
        onFrame(frame) {
          if (waiting.push(frame) === 1) drain().catch((error: unknown) => reading.abort(error));
        },
      });
      signal.throwIfAborted();
    } finally {
      reading.abort();
    }
  }

  /** The new leaf, if the frame moves to another branch than the one that was loaded. */
  function leafMovedBy(frame: Frame): string | undefined {
    if (!("seq" in frame) || frame.seq <= loadedSeq) return undefined;
    if (frame.type === "history.selected") return frame.leafId;
    return frame.type === "run.started" && frame.parentId !== undefined ? frame.runId : undefined;
  }

  async function loadBranch(leafId: string, isWanted: () => boolean): Promise<void> {
    let page = await pageOfBranch(operations, Math.max(pageSize, items.filter(isEntry).length));
    // The branch may have grown by more than a page since the move.
    while (isWanted() && page.hasOlder && !page.items.some(({ id }) => id === leafId)) {
      const older = await pageOfBranch(operations, pageSize, page.items);
      page = { ...older, items: [...older.items, ...page.items] };
    }
    if (!isWanted()) return;
    [edited, oldest] = [true, page];
    // A run that is already here is kept, since the frames that wait go on from where it stands.
    const known = new Map(items.map((item) => [item.id, item]));
    const branch = page.items.map((item) => {
      const old = known.get(item.id) ?? item;
      return old.siblings.length === item.siblings.length ? old : { ...old, siblings: item.siblings };
    });
    show(withUnstartedInPlace([...branch, ...without(items.filter(isQueued), branch)]), { hasOlder: page.hasOlder });
  }

  function apply(frame: Frame): void {
    const isPast = "seq" in frame && frame.seq <= loadedSeq;
    if (frame.type === "message.appended") edited = true;
    if (frame.type === "call.settled") for (const missed of missedChanges) missed.push(frame);
    if (frame.type === "reset") {
      [edited, loadedSeq, oldest] = [false, 0, undefined];
      show([], { hasOlder: false, handoff: undefined });
    } else if (frame.type === "handoff.started" || frame.type === "handoff.ended") {
      if (!isPast) update({ handoff: "handoff" in frame ? frame.handoff : undefined });
    } else if (!(edited && isPast && frame.type === "run.queued")) {
      // The condition keeps a replay from bringing back a run of another branch.
      const next = fold(items, frame, isPast);
      if (next !== items) show("seq" in frame ? withUnstartedInPlace(next) : next);
      if (!isPast && (frame.type === "usage.recorded" || frame.type === "call.settled"))
        refreshUsage(frame).catch(() => {});
    }
    options.onFrame?.(frame);
  }

  /** History gives an ended run's total and not its requests, and no frame says that a total has become complete. */
  async function refreshUsage({ type, runId, seq }: EventOf<"usage.recorded" | "call.settled">): Promise<void> {
    const known = items.findLast(({ id }) => id === runId)?.run;
    if (!known?.result || (known.usage.complete && (known.requests || type === "call.settled"))) return;
    usageAsked.set(runId, seq);
    const { usage } = await operations.getRun(runId);
    if (usageAsked.get(runId) !== seq) return;
    usageAsked.delete(runId);
    show(withRun(items, runId, (run) => ({ ...run, usage })));
  }

  async function loadOlder(): Promise<void> {
    const from = oldest;
    if (!from?.hasOlder) return;
    const missed: Frame[] = [];
    missedChanges.add(missed);
    try {
      const page = await (edited
        ? pageOfBranch(operations, pageSize, items)
        : pageOfRuns(operations, pageSize, from.items[0]?.id));
      if (oldest !== from) return;
      oldest = page;
      const older = missed.reduce((all, frame) => fold(all, frame, false), without(page.items, items));
      show([...older, ...items], { hasOlder: page.hasOlder });
    } catch (error) {
      // The oldest item has left the branch, and the frame that says so will replace the view.
      if (!(edited && error instanceof BelayError && error.code === "not_found")) throw error;
    } finally {
      missedChanges.delete(missed);
    }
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
    loadOlder,
  };
}

function without(items: ViewItem[], others: ViewItem[]): ViewItem[] {
  const ids = new Set(others.map(({ id }) => id));
  return items.filter(({ id }) => !ids.has(id));
}
