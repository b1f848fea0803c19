import { storable } from "../agent/resolve.ts";
import type { VoiceEvent } from "../core/outcomes.ts";
import type { ActiveRun } from "../core/runs/records.ts";
import type { WorkContext } from "../work/context.ts";
import type { VoiceStart } from "../work/voice-loader.ts";
import type { VoiceClient, VoiceRun } from "../work/voice-run.ts";
import { ClientChannel } from "./client-channel.ts";
import { serveClient } from "./client-socket.ts";
import { connect } from "./connect.ts";
import type { ConversationContext } from "./context.ts";
import { type CurrentLimits, limitsOf, settingsOf } from "./option.ts";
import { TypedText } from "./typed-text.ts";

/** One voice conversation: what lasts while its client's sockets and its provider connections come and go. */
export class Conversation implements VoiceRun, ConversationContext {
  readonly client: ClientChannel = new ClientChannel(() => this.#reportPresence());
  limits: CurrentLimits;
  silentSince?: number;
  onStateChange?: () => void;
  readonly #ctx: WorkContext;
  readonly #run: Pick<ActiveRun, "id" | "seq">;
  readonly #typedText: TypedText;

  constructor({ ctx, agent, run }: VoiceStart) {
    this.#ctx = ctx;
    this.#run = run;
    this.#typedText = new TypedText(ctx, run, this.client);
    this.limits = { ...settingsOf(agent).limits, agent };
  }

  async connect(work: { run: ActiveRun; key: string }, signal: AbortSignal): Promise<VoiceEvent> {
    await this.refreshLimits();
    return connect(this.#ctx, this, work, signal);
  }

  attach(client: VoiceClient): void {
    serveClient(this.#ctx, { runId: this.#run.id, channel: this.client, typedText: this.#typedText }, client);
  }

  stateChanged(): void {
    // This is called inside a step, where an input from the listener would have to wait.
    queueMicrotask(() => this.onStateChange?.());
  }

  async refreshLimits(): Promise<void> {
    this.limits = limitsOf(await this.#ctx.loadAgent(), this.limits);
    this.#reportPresence();
  }

  /** The time that an absent client has to return is stored, so that the alarm keeps it and a restart does not reset it. */
  #reportPresence(): void {
    const run = this.#ctx.state.head.active;
    const awayMs = this.client.isPresent ? undefined : storable(this.limits.awayMs);
    if (run?.seq !== this.#run.seq || run.away?.limitMs === awayMs) return;
    this.#ctx.dispatch({ type: "voicePresence", runId: run.id, awayMs });
  }
}
