import type { FilePart } from "./files.ts";
import { Store } from "./store.ts";

/** What one user has typed in one conversation, and not yet sent. */
export class Draft {
  /** Unlike the text, files last only as long as the page. */
  files: FilePart[] = [];
  /** Settles once the files that were last chosen are among them. */
  reading: Promise<void> | undefined;
  /** Why some of those were not taken. */
  refusals: string[] = [];
  #store = new Store();
  #key = "";
  #text = "";

  get text(): string {
    return this.#text;
  }

  set text(text: string) {
    this.#text = text;
    if (text) this.#store.set(this.#key, text);
    else this.#store.delete(this.#key);
  }

  /** Keeps the draft with this conversation from now on. An empty draft takes up the text that was left there. */
  keepIn(store: Store, sessionId: string): void {
    this.#store.delete(this.#key);
    this.#store = store;
    this.#key = keyOf(sessionId);
    this.text = this.#text || (store.get<string>(this.#key) ?? "");
  }
}

export function forgetDraft(store: Store, sessionId: string): void {
  store.delete(keyOf(sessionId));
}

function keyOf(sessionId: string): string {
  return `draft ${sessionId}`;
}
