// The account of a visitor with no login. Only this browser knows which sessions are theirs.
import { attempt, readJson } from "../../client/api.ts";
import { isTransient } from "../../client/errors.ts";
import { BelayError, type Call, type Client, createClient, type View } from "../../client/index.ts";
import type { SessionInfo } from "../../protocol/shapes/session.ts";
import { isOpen } from "../../protocol/calls.ts";
import { type Account, type Listed, NEW, tokenSource } from "./account.ts";
import { callsOf } from "./calls.ts";
import { textOf } from "./content.ts";
import { hasUnsent } from "./draft.ts";
import { Store, storeFor } from "./store.ts";
import { NETWORK } from "./timeout.ts";

interface Guest {
  sessionId: string;
  token: string;
}

/** `text` is the end of what was said, for searching. */
type Entry = Listed & { text: string };

const TITLE_CHARS = 80;
const SEARCHED_CHARS = 20_000;

/** Holds the current session under the Worker's address, which is where `guestSession` keeps it too. */
const current = new Store("belay:");

export function forgetGuest(url: string): void {
  current.delete(url);
}

export async function joinAsGuest(url: string): Promise<Account> {
  const store = storeFor(url, "guest");
  const guestOf = (id: string): Guest | undefined => store.get(`token ${id}`);
  const entryOf = (id: string): Entry | undefined => store.get(`listed ${id}`);
  let onListChange: (() => void) | undefined;

  /** Renews a token, or with none, starts a session. */
  async function requestToken(token?: string): Promise<Guest> {
    const guest = await readJson<Guest>(await attempt({ ...NETWORK, url }, "POST", "/guests", { token }));
    // This throws if a sign-out or a deletion has erased the token meanwhile, which must not be stored again.
    if (token) tokenOf(guest.sessionId);
    store.set(`token ${guest.sessionId}`, guest);
    if (current.get<Guest>(url)?.sessionId === guest.sessionId) current.set(url, guest);
    return guest;
  }

  function tokenOf(id: string): string {
    const guest = guestOf(id);
    if (!guest) throw new BelayError(404, "not_found", "This browser no longer has that conversation.");
    return guest.token;
  }

  async function renew(id: string): Promise<string> {
    try {
      return (await requestToken(tokenOf(id))).token;
    } catch (error) {
      if (hasStatus(error, 401)) forget(id);
      throw error;
    }
  }

  const optionsFor: Account["optionsFor"] = (sessionId) => {
    const token = tokenSource(
      () => tokenOf(sessionId),
      () => renew(sessionId),
    );
    return { ...NETWORK, url, sessionId, token };
  };

  function select(id: string): void {
    const guest = guestOf(id);
    if (guest) current.set(url, guest);
    else forgetGuest(url);
    for (const { sessionId: other } of store.values<Guest>("token "))
      if (other !== id && hasUnsent(store, other)) listUntitled(other);
  }

  /** The list is the only way back to a conversation, so it also has those that were left before they showed anything. */
  function listUntitled(id: string): void {
    if (!entryOf(id)) update(id, { id, title: "", updatedAt: new Date().toISOString(), state: "idle", text: "" });
  }

  function update(id: string, change: Partial<Entry>): void {
    if (!guestOf(id)) return;
    store.set(`listed ${id}`, { ...entryOf(id), ...change });
    onListChange?.();
  }

  function forget(id: string): void {
    for (const kind of ["token", "listed"]) store.delete(`${kind} ${id}`);
    if (current.get<Guest>(url)?.sessionId === id) forgetGuest(url);
    onListChange?.();
  }

  async function create(): Promise<string> {
    const { sessionId: id } = await requestToken();
    // The session is for a message that waits, and its writer may have opened another conversation since.
    if (hasUnsent(store, NEW)) listUntitled(id);
    return id;
  }

  /** Renewing is also how to learn that the server still honours the stored token. */
  async function resume(): Promise<string | undefined> {
    const guest = current.get<Guest>(url);
    if (!guest?.sessionId || !guest.token) return undefined;
    store.set(`token ${guest.sessionId}`, guest);
    await renew(guest.sessionId).catch((error: unknown) => {
      if (!isTransient(error) && !hasStatus(error, 401)) throw error;
    });
    return guestOf(guest.sessionId)?.sessionId;
  }

  /** A conversation that was left with work open, or before it showed anything, may have moved on. */
  async function refresh({ id, title, state }: Entry): Promise<void> {
    if (state === "idle" && title) return;
    const { run, backgroundCalls = [], handoff } = await createClient(optionsFor(id)).getSession();
    update(id, { state: stateOf(!!run, [...(run?.calls ?? []), ...backgroundCalls], handoff) });
  }

  let recorded = "";
  const sessionId = (await resume()) ?? (hasUnsent(store, NEW) ? NEW : await create());
  return {
    id: "guest",
    isGuest: true,
    store,
    sessionId,
    optionsFor,
    conversations: {
      create,
      select,
      keep: listUntitled,
      hasAny: () => store.keys("listed ").length > 0,
      rename: async (id, title) => update(id, { title }),
      async delete(id) {
        await stopAndErase(createClient(optionsFor(id))).catch((error: unknown) => {
          if (guestOf(id)) throw error;
        });
        forget(id);
      },
      watch(query, listener, signal) {
        const entries = (): Entry[] => store.values<Entry>("listed ");
        const show = (): void => {
          const found = entries().filter(({ title, text }) => folded(`${title}\n${text}`).includes(folded(query)));
          if (!signal.aborted) listener({ items: found.sort((a, b) => b.updatedAt.localeCompare(a.updatedAt)) });
        };
        (onListChange = show)();
        store.onChange("listed ", show, signal);
        if (!query) for (const entry of entries()) refresh(entry).catch(() => {});
      },
      record(id, { runs, items = [], handoff }) {
        const last = items.at(-1);
        if (!last) return;
        const updatedAt = last.run?.endedAt ?? last.run?.createdAt ?? last.message?.at ?? "";
        const calls = runs.flatMap(callsOf);
        const isRunning = runs.some(({ status }) => status === "running");
        const state = stateOf(isRunning, calls, handoff);
        // The view changes with every token, which is too often to write.
        if (recorded === (recorded = id + updatedAt + state)) return;
        const said = saidIn(items);
        const title = entryOf(id)?.title || said.trim().split("\n")[0]?.slice(0, TITLE_CHARS);
        update(id, { id, title, updatedAt, state, text: said.slice(-SEARCHED_CHARS) });
      },
    },
  };
}

function hasStatus(error: unknown, status: number): boolean {
  return error instanceof BelayError && error.status === status;
}

function folded(text: string): string {
  return text.normalize("NFKC").toLowerCase();
}

function saidIn(items: NonNullable<View["items"]>): string {
  return items
    .flatMap(({ run, message }) => {
      if (!run) return message.role === "user" || message.role === "assistant" ? textOf(message.content) : [];
      const sent = [run, ...(run.steering ?? [])].map(({ trigger, input }) => (trigger ? "" : textOf(input)));
      return [...sent, ...run.rounds.map(({ text }) => text)];
    })
    .join("\n");
}

function stateOf(isRunning: boolean, calls: Call[], handoff: SessionInfo["handoff"]): Listed["state"] {
  if (handoff) return "handed_off";
  if (calls.some(({ status }) => status === "awaiting_approval")) return "awaiting_approval";
  return isRunning || calls.some(isOpen) ? "running" : "idle";
}

/** Erases the session. A token that may not erase can still stop its work, and remove the schedules that would start more. */
async function stopAndErase(client: Client): Promise<void> {
  try {
    await client.destroy();
  } catch (error) {
    if (!hasStatus(error, 403)) throw error;
    const [{ schedules }] = await Promise.all([client.listSchedules(), client.abort()]);
    await Promise.all(schedules.map(({ id }) => client.removeSchedule(id)));
  }
}
