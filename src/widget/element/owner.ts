// The conversations of a user whose token opens all their sessions. The directory has the list.
import { Api } from "../../client/api.ts";
import { isTransient } from "../../client/errors.ts";
import { createClient, type Summary } from "../../client/index.ts";
import { watchSessions } from "../../client/watch-sessions.ts";
import type { SessionsPage } from "../../protocol/directory/sessions.ts";
import { type Account, NEW } from "./account.ts";

/** Gives the account its list, and opens the conversation that this browser showed last, or else the latest. */
export async function withOwnersList(account: Account, mayDelete: boolean): Promise<Account> {
  const { store, optionsFor } = account;
  const api = new Api({ ...optionsFor(NEW), retries: 0 }, "");

  async function firstSession(): Promise<string> {
    const last = store.get<string>("current");
    if (last === NEW) return NEW;
    // A session that was erased for ever is refused. In an outage it is assumed to be there still.
    const isThere = last && (await api.json("GET", `/sessions/${encodeURIComponent(last)}`).catch(isTransient));
    return isThere ? last : ((await api.json<SessionsPage>("GET", "/sessions?limit=1")).sessions[0]?.id ?? NEW);
  }

  return {
    ...account,
    sessionId: await firstSession(),
    conversations: {
      create: async () => (await api.json<Summary>("POST", "/sessions", { body: {} })).id,
      select: (id) => store.set("current", id),
      hasAny: () => true,
      rename: (id, title) => createClient(optionsFor(id)).setTitle({ title }),
      delete: mayDelete ? (id) => createClient(optionsFor(id)).destroy() : undefined,
      watch(query, listener, signal) {
        const list = watchSessions(api, { q: query || undefined }, true);
        const unsubscribe = list.subscribe(() => {
          const { sessions: items, cursor, connection } = list.getSnapshot();
          listener({ items, loadMore: cursor ? list.loadMore : undefined, hasFailed: connection !== "open" });
        });
        signal.addEventListener("abort", unsubscribe);
      },
    },
  };
}
