// What the user says: its limits, and the round whose `heard` it joins.
import { inputsOf, speechIn } from "../core/runs/read.ts";
import type { State } from "../core/state.ts";
import { Refusal } from "../protocol/errors.ts";
import { dig } from "../protocol/json.ts";
import { BYTES_PER_MS, MAX_HEARD } from "../protocol/live.ts";
import type { ConnectionContext } from "./context.ts";

/** Audio may come in a burst after a stall, but no microphone outruns the clock for long. */
const MAX_AHEAD_MS = 10_000;

interface Utterance {
  round: number;
  /** How much of its transcript has been taken. Google sends it again as it grows. */
  taken: number;
}

export class UserInput {
  readonly #connection: ConnectionContext;
  readonly #utterances = new Map<string, Utterance>();
  #audioUntil = 0;

  constructor(connection: ConnectionContext) {
    this.#connection = connection;
  }

  /** Whether the user's words have no reply, or a reply was left unfinished. */
  get isUnanswered(): boolean {
    const { state } = this.#connection.ctx;
    const run = state.head.active;
    return !!run && (speechIn(state, run.nextInputs) !== undefined || run.attempt.announced === true);
  }

  /** An utterance belongs to the round that is next when it is first known of. */
  utterance(itemId: string): Utterance {
    const utterance = this.#utterances.get(itemId) ?? { round: nextRound(this.#connection.ctx.state), taken: 0 };
    this.#utterances.set(itemId, utterance);
    return utterance;
  }

  /** Stores what is new in a transcript, as far as there is room. Returns false if nothing is new. */
  transcribed(itemId: string, transcript: string): boolean {
    const utterance = this.utterance(itemId);
    const { round, taken } = utterance;
    const more = transcript.slice(taken);
    if (!more.trim()) return false;
    utterance.taken = transcript.length;
    const text = (taken ? more : `\n${more}`).slice(0, roomInRound(this.#connection.ctx.state, round));
    if (text) this.#connection.report({ kind: "heard", round, text });
    return true;
  }

  /** The model has still heard the audio, so the conversation goes on. Only the record lacks those words. */
  notTranscribed(error: unknown): void {
    const { ctx, run } = this.#connection;
    const code = dig(error, "code") ?? dig(error, "type");
    const reason = typeof code === "string" && /^\w{1,60}$/.test(code) ? code : undefined;
    ctx.warn("transcription.failed", { runId: run.id, reason });
  }

  /** Returns false if the audio is refused, and sends the client the reason. */
  acceptsAudio({ byteLength }: ArrayBuffer): boolean {
    const now = Date.now();
    const until = Math.max(this.#audioUntil, now) + byteLength / BYTES_PER_MS;
    if (until - now > MAX_AHEAD_MS) {
      const error = new Refusal("rate_limited", "Audio is coming faster than it plays.").toJSON();
      this.#connection.conversation.client.send({ type: "error", error });
      return false;
    }
    this.#audioUntil = until;
    return true;
  }
}

export function nextRound(state: State): number {
  return (state.head.active?.rounds ?? 0) + 1;
}

/** How many more characters a round's `heard` can hold. */
export function roomInRound(state: State, round: number): number {
  const run = state.head.active;
  const speech = run && speechIn(state, inputsOf(state, run, round));
  return Math.max(MAX_HEARD - (speech?.length ?? 0), 0);
}
