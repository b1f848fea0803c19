import type { Live } from "../agent/options.ts";
import type { ActiveRun } from "../core/runs/records.ts";
import type { LoadedAgent, WorkContext } from "./context.ts";
import type { VoiceRun } from "./voice-run.ts";

export interface VoiceStart {
  ctx: WorkContext;
  agent: LoadedAgent;
  run: ActiveRun;
}

/** The `live` option as the runtime sees it. Its public type hides these internals. */
export class VoiceOption implements Live {
  readonly converse: (start: VoiceStart) => Promise<VoiceRun>;

  constructor(converse: (start: VoiceStart) => Promise<VoiceRun>) {
    this.converse = converse;
  }
}

export const NO_VOICE = "This agent has no `live` option. See belay-agents/live.";

/** Makes one `VoiceRun` for each voice conversation, which its connections and its clients share. */
export class VoiceLoader {
  readonly #ctx: WorkContext;
  #current?: { runSeq: number; loading: Promise<VoiceRun>; loaded?: VoiceRun };

  constructor(ctx: WorkContext) {
    this.#ctx = ctx;
  }

  load(run: ActiveRun): Promise<VoiceRun> {
    if (this.#current?.runSeq !== run.seq) this.#current = { runSeq: run.seq, loading: this.#make(run) };
    return this.#current.loading;
  }

  stateChanged(): void {
    if (this.#current?.runSeq === this.#ctx.state.head.active?.seq) this.#current?.loaded?.stateChanged();
    else this.#current = undefined;
  }

  async #make(run: ActiveRun): Promise<VoiceRun> {
    const agent = await this.#ctx.loadAgent();
    if (!(agent.live instanceof VoiceOption)) throw new Error(NO_VOICE);
    const loaded = await agent.live.converse({ ctx: this.#ctx, agent, run });
    if (this.#current?.runSeq === run.seq) this.#current.loaded = loaded;
    return loaded;
  }
}
