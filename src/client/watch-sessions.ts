// A live list of sessions. A socket says when it has changed, and without one the list is polled.
import type { SessionsPage, SessionsQuery, Summary } from "../protocol/directory/sessions.ts";
import type { Api } from "./api.ts";
import { isTransient } from "./errors.ts";
import { search } from "./operations.ts";
import { backoff, pause } from "./pause.ts";

/** A snapshot of a list of sessions. It is never changed: each update makes a new one. */
export interface SessionsView {
  /** `failed` means that the server refused the list. It is then empty, and is not read again until `refresh()`. */
  connection: "connecting" | "open" | "reconnecting" | "failed";
  /** Why it failed. */
  error?: unknown;
  /** The sessions loaded so far, latest first. */
  sessions: Summary[];
  /** Set while `loadMore()` may have more to load. As a query's `cursor`, it gives the sessions after these. */
  cursor?: string;
}

/** A live list of sessions. It is kept up to date for as long as it has a subscriber. */
export interface SessionsWatch {
  /** Calls the listener after each change, and returns a function that unsubscribes. It fits `useSyncExternalStore`. */
  subscribe: (listener: () => void) => () => void;
  /** Returns the current view, which is the same object until something changes. */
  getSnapshot: () => SessionsView;
  /** Adds the next page to the view. */
  loadMore: () => void;
  /** Reads the list again now. */
  refresh: () => void;
}

/** The least time between two reads that changes bring about. */
const MIN_GAP_MS = 500;
const POLL_MS = 2000;
/** With a socket, the list is still read this often, in case the socket has died unnoticed. */
const CHECK_MS = 60_000;
/** A search can answer with a short page. This many more requests are made to fill it. */
const MAX_EXTRA_REQUESTS = 5;

export function watchSessions(api: Api, query: SessionsQuery, useSocket: boolean): SessionsWatch {
  const listeners = new Set<() => void>();
  let view: SessionsView = { connection: "connecting", sessions: [] };
  let watching: AbortController | undefined;
  let pages = 1;
  let pagesShown = 1;

  function show(next: SessionsView): void {
    if (JSON.stringify(next) === JSON.stringify(view)) return;
    view = next;
    // A listener that throws must not stop the others, or the reading.
    for (const listener of listeners) queueMicrotask(() => listeners.has(listener) && listener());
  }

  /** Any session may have moved to the top, so all the pages that are shown are read again. */
  async function read(signal: AbortSignal): Promise<SessionsPage> {
    const found = new Map<string, Summary>();
    let { cursor, limit = 20 } = query;
    for (let requests = 0; requests < pages * (1 + MAX_EXTRA_REQUESTS); requests++) {
      const path = `/sessions${search({ ...query, cursor, limit: limit * pages - found.size })}`;
      const page = await api.json<SessionsPage>("GET", path, { signal, retries: 0 });
      for (const session of page.sessions) found.set(session.id, session);
      ({ cursor } = page);
      if (!cursor || found.size >= limit * pages) break;
    }
    return { sessions: [...found.values()], cursor };
  }

  async function stayCurrent(signal: AbortSignal): Promise<void> {
    let stale = new AbortController();
    const changes = new Changes(api, query.tenant, signal, () => stale.abort());
    signal.addEventListener("abort", () => stale.abort());
    for (let failures = 0; !signal.aborted;) {
      stale = new AbortController();
      let page: SessionsPage;
      try {
        page = await read(signal);
      } catch (error) {
        if (signal.aborted) return;
        if (!isTransient(error)) {
          watching?.abort();
          return show({ connection: "failed", error, sessions: [] });
        }
        show({ ...view, connection: "reconnecting" });
        await pause(backoff(failures++), signal);
        continue;
      }
      if (signal.aborted) return;
      [failures, pagesShown] = [0, pages];
      show({ connection: "open", ...page });
      if (useSocket) await changes.listen();
      await pause(MIN_GAP_MS, signal);
      await pause(changes.isOpen ? CHECK_MS : POLL_MS - MIN_GAP_MS, stale.signal);
    }
  }

  function refresh(): void {
    watching?.abort();
    watching = listeners.size ? new AbortController() : undefined;
    if (watching) void stayCurrent(watching.signal);
  }

  return {
    refresh,
    getSnapshot: () => view,
    loadMore() {
      // A second press before the page has come asks for the same page.
      if (!view.cursor || pages > pagesShown) return;
      pages++;
      refresh();
    },
    subscribe(listener) {
      // The same function may be subscribed twice, and unsubscribed once.
      const own = (): void => listener();
      listeners.add(own);
      if (!watching) refresh();
      return () => {
        if (listeners.delete(own) && !listeners.size) refresh();
      };
    },
  };
}

/** The socket that says when the list has changed. Its opening and closing count too, since changes may have been missed. */
class Changes {
  readonly #open: () => Promise<void>;
  #socket?: WebSocket;
  #failures = 0;
  #nextTryAt = 0;

  constructor(api: Api, tenant: string | undefined, signal: AbortSignal, onChange: () => void) {
    signal.addEventListener("abort", () => this.#socket?.close());
    this.#open = async () => {
      const protocols = ["belay", await api.token()].filter(Boolean);
      if (signal.aborted) return;
      const socket = new WebSocket(api.url(`/sessions${search({ tenant })}`).replace(/^http/, "ws"), protocols);
      socket.addEventListener("message", () => (this.#failures = 0));
      for (const type of ["open", "message", "close"] as const) socket.addEventListener(type, onChange);
      this.#socket = socket;
    };
  }

  get isOpen(): boolean {
    return this.#socket?.readyState === 1;
  }

  /** Opens the socket if it has closed. Where sockets do not work, the tries grow rare and the list is polled. */
  async listen(): Promise<void> {
    if ((this.#socket?.readyState ?? 2) < 2 || Date.now() < this.#nextTryAt) return;
    this.#nextTryAt = Date.now() + Math.min(1000 * 2 ** this.#failures++, CHECK_MS);
    await this.#open().catch(() => {});
  }
}
