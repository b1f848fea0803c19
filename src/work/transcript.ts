import { BranchCache, type BranchQuery, readBranch } from "../core/history/branch.ts";
import type { MeasuredSegment } from "../core/window/size.ts";
import type { State } from "../core/state.ts";

/** Reads branches for prompts. It keeps what it has built, so a new turn or round costs little more than itself. */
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

  /** A call of the active run has changed, so its round and the later ones must be built again. */
  forgetRound(runId: string, round: number): void {
    const known = this.#cache.rounds.get(runId);
    known?.splice(known.findLastIndex((segment) => segment.round <= round) + 1);
  }

  /** Something new is known about one of this entry's calls, which had been cut short or had outlived its run. */
  forget(entryId: string): void {
    this.#cache.rounds.clear();
    // On another branch, any entry may have a note that tells of the call.
    if (this.#state.get("paths")) this.#cache.entries.clear();
    else this.#cache.entries.delete(entryId);
  }

  clear(): void {
    this.#cache = new BranchCache();
  }
}
