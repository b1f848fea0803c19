// What the chat needs of its user, whether that is a guest, the holder of one session's token, or an owner of many.
import type { ClientOptions, View } from "../../client/index.ts";
import type { Store } from "./store.ts";

/** In place of a session's id, for a conversation that gets its session with its first message. */
export const NEW = "";

/** A client asks for a token at first, and then only when it was refused. */
export function tokenSource(known: () => string, renew: () => Promise<string>): () => Promise<string> {
  let asked = 0;
  return async () => (asked++ ? renew() : known());
}

export interface Account {
  /** Tells this user from any other. */
  id: string;
  isGuest?: true;
  /** The caller's id on the server, if the token tells it. */
  subject?: string;
  /** What the browser keeps for this user alone. */
  store: Store;
  /** The conversation to show first. */
  sessionId: string;
  optionsFor: (sessionId: string) => ClientOptions;
  /** Asks again who is signed in, and rejects unless it is still this user. */
  check?: () => Promise<unknown>;
  /** Absent when the token opens only one session. */
  conversations?: Conversations;
}

export interface Conversations {
  /** Makes a session, and resolves with its id. */
  create: () => Promise<string>;
  /** False if it is known that there is nothing to list. */
  hasAny: () => boolean;
  /** Notes which conversation to show after the next page load. */
  select: (sessionId: string) => void;
  /** Calls the listener with those that match, latest first, and again when they change, until the signal fires. */
  watch: (query: string, listener: (list: ConversationList) => void, signal: AbortSignal) => void;
  rename: (sessionId: string, title: string) => Promise<unknown>;
  /** Stops what runs in the conversation, and takes it off the list. Absent if the user may not. */
  delete?: (sessionId: string) => Promise<unknown>;
  /** For a list that only the browser has: adds a conversation that has a message which its view does not show yet. */
  keep?: (sessionId: string) => void;
  /** For a list that only the browser has: takes note of the conversation that is on show. */
  record?: (sessionId: string, view: View) => void;
}

export interface ConversationList {
  items: Listed[];
  /** Present while there are more. */
  loadMore?: () => void;
  hasFailed?: boolean;
}

export interface Listed {
  id: string;
  title: string;
  updatedAt: string;
  state: "idle" | "running" | "awaiting_approval" | "handed_off";
}
