import type { FilePart } from "./files.ts";
import { MESSAGE, type Outgoing } from "./outgoing.ts";
import { Store } from "./store.ts";

interface Kept {
  text: string;
  /** Files are too large to keep, so only their names are. */
  filenames: string[];
}

/** What one user has written in one conversation, and not yet sent. */
export class Draft {
  /** Settles once the files that were last chosen are among `files`. */
  reading: Promise<void> | undefined;
  /** Those of them that have yet to be read. */
  pending: File[] = [];
  /** Why some were not taken. */
  refusals: string[] = [];
  text = "";
  files: FilePart[] = [];
  /** The names of the files that the draft had when it was last on show. */
  lostFiles: string[] = [];
  #store = new Store();
  #key = "";

  update(change: Partial<Pick<Draft, "text" | "files" | "pending" | "lostFiles" | "refusals">>): void {
    const { text, files, pending, lostFiles } = Object.assign(this, change);
    const filenames = [...lostFiles, ...files.map(({ filename }) => filename), ...pending.map(({ name }) => name)];
    if (text || filenames.length > 0) this.#store.set<Kept>(this.#key, { text, filenames });
    else this.#store.delete(this.#key);
  }

  /** Keeps the draft with this conversation from now on. What was left there comes before what has been typed since. */
  keepIn(store: Store, sessionId: string): void {
    this.#store.delete(this.#key);
    this.#store = store;
    this.#key = keyOf(sessionId);
    const { text = "", filenames = this.lostFiles } = store.get<Kept>(this.#key) ?? {};
    const texts = new Set([text, this.text].filter(Boolean));
    this.update({ text: [...texts].join("\n"), lostFiles: filenames });
  }
}

/** Whether the conversation has a draft, or a message that has not been delivered. */
export function hasUnsent(store: Store, sessionId: string): boolean {
  return !!store.get(keyOf(sessionId)) || store.values<Outgoing>(MESSAGE).some((each) => each.sessionId === sessionId);
}

export function forgetDraft(store: Store, sessionId: string): void {
  store.delete(keyOf(sessionId));
}

function keyOf(sessionId: string): string {
  return `draft ${sessionId}`;
}
