import { BranchCache, type BranchQuery, readBranch } from "../core/history/branch.ts";
import type { MeasuredSegment } from "../core/window/size.ts";
import type { State } from "../core/state.ts";

/** Reads branches for prompts. It keeps the entries that have ended, so a new turn costs little more than itself. */
export class Transcript {
  readonly #state: State;
  #cache = new BranchCache();
  #cachedFor = "";

  constructor(state: State) {
    this.#state = state;
  }

  /** The segments are shared with later reads, and must not be changed. */
  read(query: BranchQuery): MeasuredSegment[] {
    const { model, window } = query;
    const cachedFor = JSON.stringify([model.provider, model.modelId, window]);
    if (cachedFor !== this.#cachedFor) this.clear();
    this.#cachedFor = cachedFor;
    return readBranch(this.#state, query, this.#cache);
  }

  /** Something new is known about one of this entry's calls. */
  forget(entryId: string): void {
    // On another branch, any entry may have a note that tells of the call.
    if (this.#state.get("paths")) this.#cache.entries.clear();
    else this.#cache.entries.delete(entryId);
  }

  clear(): void {
    this.#cache = new BranchCache();
  }
}
