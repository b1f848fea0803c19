// The two deadlines that stay in memory. Both move with each piece of audio, so storing them would cost a write for
// each. And both measure an open connection, which no restart survives.
import { SYSTEM_CLOCK } from "../protocol/clock.ts";
import type { ConnectionContext } from "./context.ts";

/** Noise can pass for speech that never stops, and would hold the connection open. */
const MAX_UTTERANCE_MS = 120_000;

export interface Activity {
  /** The provider has something to send. */
  expectsEvents: boolean;
  /** When the utterance in progress began. */
  speakingSince: number | undefined;
  /** When the client should run out of audio. */
  playsUntil: number;
}

type Connection = Pick<ConnectionContext, "conversation" | "signal" | "end" | "fail">;

/** An open connection costs money. This ends the conversation when nobody speaks, and drops a connection that stalls. */
export class Watchdog {
  readonly #connection: Connection;
  #activity: Activity = { expectsEvents: false, speakingSince: undefined, playsUntil: 0 };
  #lastSpokeAt: number;
  #waitingSince?: number;
  #timer?: { at: number; cancel: () => void };

  constructor(connection: Connection) {
    this.#connection = connection;
    this.#lastSpokeAt = connection.conversation.silentSince ?? Date.now();
    connection.conversation.silentSince = undefined;
    connection.signal.addEventListener("abort", () => this.#clearTimer());
  }

  someoneSpoke(): void {
    this.#lastSpokeAt = Date.now();
  }

  /** Has the next connection go on counting this silence, which may be allowed to last longer than any connection. */
  handOver(): void {
    this.#connection.conversation.silentSince = Math.max(this.#lastSpokeAt, this.#activity.playsUntil);
  }

  providerSent(): void {
    this.#waitingSince = undefined;
  }

  /** Call it whenever the activity or the limits may have changed. */
  update(activity: Activity): void {
    const now = Date.now();
    // An utterance that was in progress has lasted until now.
    this.#lastSpokeAt = Math.max(this.#lastSpokeAt, Math.min(now, this.#utteranceEndsBy));
    // A quiet spell before the provider was asked for anything is no stall.
    this.#waitingSince = activity.expectsEvents ? (this.#waitingSince ?? now) : undefined;
    this.#activity = activity;
    this.#setTimer();
  }

  get #utteranceEndsBy(): number {
    return (this.#activity.speakingSince ?? -Infinity) + MAX_UTTERANCE_MS;
  }

  get #silentAt(): number {
    const { silenceMs } = this.#connection.conversation.limits;
    return Math.max(this.#lastSpokeAt, this.#utteranceEndsBy, this.#activity.playsUntil) + silenceMs;
  }

  get #stalledAt(): number {
    return (this.#waitingSince ?? Infinity) + this.#connection.conversation.limits.agent.timeouts.idleMs;
  }

  /** A timer that is early only checks again, so it is replaced only when a deadline moves closer. */
  #setTimer(): void {
    const at = Math.min(this.#silentAt, this.#stalledAt);
    if (this.#connection.signal.aborted || at >= (this.#timer?.at ?? Infinity)) return;
    this.#clearTimer();
    this.#timer = { at, cancel: SYSTEM_CLOCK.setTimer(() => this.#check(), Math.ceil(at - Date.now())) };
  }

  #clearTimer(): void {
    this.#timer?.cancel();
    this.#timer = undefined;
  }

  #check(): void {
    const { conversation, end, fail } = this.#connection;
    const now = Date.now();
    this.#timer = undefined;
    if (this.#silentAt <= now) end({ kind: "over", stopReason: "completed" });
    else if (this.#stalledAt <= now)
      fail(`The provider sent nothing for ${conversation.limits.agent.timeouts.idleMs} ms.`);
    else this.#setTimer();
  }
}
