import type { Connection } from "./conversation.ts";

/** Noise can pass for speech that never stops, and would hold the line open. */
const LONGEST_UTTERANCE_MS = 120_000;

export interface Activity {
  /** The provider has something to send. */
  expectsEvents: boolean;
  /** When the utterance in progress began. */
  speakingSince: number | undefined;
  /** When the client should run out of audio. */
  playsUntil: number;
}

/** An open line costs money, so one that nobody uses is closed, and one that has stalled is given up. */
export class Watchdog {
  #lastSign = Date.now();
  #waitingSince?: number;

  constructor(on: Connection, activity: () => Activity) {
    const { ctx, signal, limits, end, failed } = on;
    const check = (): void => {
      const { agent, silenceMs, awayMs } = on.limits;
      const { idleMs } = agent.timeouts;
      const now = Date.now();
      const { expectsEvents, speakingSince, playsUntil } = activity();
      if (now - (speakingSince ?? -Infinity) < LONGEST_UTTERANCE_MS) this.someoneSpoke();
      // A quiet spell before the provider was asked for anything is no stall.
      this.#waitingSince = expectsEvents ? (this.#waitingSince ?? now) : undefined;
      if (
        now - (ctx.clientChannel.awaySince ?? now) >= awayMs ||
        now - Math.max(this.#lastSign, playsUntil) >= silenceMs
      ) {
        end({ kind: "over", stopReason: "completed" });
      } else if (now - (this.#waitingSince ?? now) >= idleMs) {
        failed(`The provider sent nothing for ${idleMs} ms.`);
      }
    };
    const timer = setInterval(check, Math.min(limits.silenceMs, limits.awayMs, limits.agent.timeouts.idleMs, 4000) / 4);
    signal.addEventListener("abort", () => clearInterval(timer));
  }

  someoneSpoke(): void {
    this.#lastSign = Date.now();
  }

  providerSent(): void {
    this.#waitingSince = undefined;
  }
}
