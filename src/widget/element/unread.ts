// What has arrived while a launcher was closed, or another conversation was on show.
import type { View, ViewItem } from "../../client/index.ts";
import { flattenCalls, isOpen } from "../../protocol/calls.ts";
import type { Account } from "./account.ts";
import { callsOf } from "./calls.ts";
import type { ChatState } from "./chat-state.ts";
import { Connection } from "./connection.ts";
import { replyIn } from "./content.ts";
import { storeFor } from "./store.ts";

/** What the user has seen of one conversation, in any of their tabs. */
interface Seen {
  sessionId: string;
  /** One key for each thing that had arrived. */
  keys: string[];
  /** Work was open, or a person had yet to reply. */
  isWaiting: boolean;
  at: number;
}

const SEEN = "seen ";
const LISTEN_MS = 2 * 86_400_000;
const MAX_KEYS = 500;
/** Each conversation that is followed takes a connection. */
const MAX_FOLLOWED = 3;

const isRecent = (seen?: Seen): boolean => (seen?.at ?? 0) > Date.now() - LISTEN_MS;

/** Whether someone has chatted in this browser so lately that something may still arrive. */
export function hasRecentChat(url: string): boolean {
  const store = storeFor(url);
  return store.keys().some((key) => key.includes(` ${SEEN}`) && isRecent(store.get(key)));
}

/** Counts one user's unread entries: in the conversation on show, and in those that were left while they were waiting. */
export class Unread {
  readonly #account: Account;
  readonly #onChange: () => void;
  readonly #followed = new Map<string, Connection>();
  #shownId = "";
  #lastMarked = "";

  constructor(account: Account, onChange: () => void, signal: AbortSignal) {
    const { store } = account;
    this.#account = account;
    this.#onChange = onChange;
    for (const key of store.keys(SEEN)) if (!isRecent(store.get(key))) store.delete(key);
    store.onChange(SEEN, () => (this.followAllBut(this.#shownId), onChange()), signal);
    signal.addEventListener("abort", () => this.#followed.forEach(({ close }) => close()));
  }

  /** The sum over the conversations that are not on show. */
  get elsewhere(): number {
    return [...this.#followed.keys()].reduce((sum, sessionId) => sum + this.count(sessionId), 0);
  }

  /** The view is needed only for the conversation on show. */
  count(sessionId = "", view = this.#followed.get(sessionId)?.watch.getSnapshot()): number {
    const seen = this.#account.store.get<Seen>(SEEN + sessionId);
    if (!seen || !view?.items) return 0;
    return view.items.filter((item) => keysOf(item).some((key) => !seen.keys.includes(key))).length;
  }

  markSeen(state: ChatState): void {
    const { sessionId, items = [], outbox } = state;
    if (!sessionId || items.length === 0) return;
    const [shown, isWaiting] = [items.flatMap(keysOf), outbox.length > 0 || waits(state)];
    // Each tab writes only when its own view changes, or two tabs would answer each other's writes for ever.
    const marked = [sessionId, isWaiting, ...shown].join();
    if (marked === this.#lastMarked) return;
    this.#lastMarked = marked;
    const seen = this.#account.store.get<Seen>(SEEN + sessionId);
    const keys = new Set([...(seen?.keys ?? []), ...shown]);
    if (keys.size === seen?.keys.length && isWaiting === seen.isWaiting) return;
    const kept = [...keys].slice(-Math.max(MAX_KEYS, shown.length));
    this.#account.store.set<Seen>(SEEN + sessionId, { sessionId, keys: kept, isWaiting, at: Date.now() });
  }

  forget(sessionId: string): void {
    this.#account.store.delete(SEEN + sessionId);
    this.followAllBut(this.#shownId);
  }

  followAllBut(shownId: string): void {
    const { store, optionsFor } = this.#account;
    this.#shownId = shownId;
    const waiting = store.values<Seen>(SEEN).filter(({ sessionId, isWaiting }) => isWaiting && sessionId !== shownId);
    const latest = waiting.sort((a, b) => b.at - a.at).slice(0, MAX_FOLLOWED);
    const wanted = new Set(latest.map(({ sessionId }) => sessionId));
    for (const [id, { close }] of this.#followed) {
      if (wanted.delete(id)) continue;
      close();
      this.#followed.delete(id);
    }
    for (const id of wanted) this.#followed.set(id, new Connection(optionsFor(id), this.#onChange));
  }
}

function waits({ runs, handoff }: View): boolean {
  return !!handoff || runs.some((run) => !run.result || callsOf(run).some(isOpen));
}

/** A person's reply, a run's end, and each call that has come to wait for someone or has ended in the background. */
function keysOf({ id, run, message }: ViewItem): string[] {
  if (!run) return replyIn(message).text ? [id] : [];
  const calls = flattenCalls(callsOf(run))
    .filter((call) => call.status === "awaiting_approval" || call.question || (call.background && !isOpen(call)))
    .map((call) => `${call.id} ${call.status}`);
  return run.result && !run.unstarted && !run.result.handedOff && run.result.cancel?.by !== "client"
    ? [`${id} ended`, ...calls]
    : calls;
}
