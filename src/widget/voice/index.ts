// The widget loads this script when its microphone button is first pressed.
import { backoff, pause } from "../../client/pause.ts";
import type { ErrorBody } from "../../protocol/errors.ts";
import type { CLOSE, Frame } from "../../protocol/frames.ts";
import type { LiveCommand, LiveSignal, MAX_HEARD, SAMPLE_RATE } from "../../protocol/live.ts";
import { type Microphone, openMicrophone } from "./microphone.ts";
import { Speaker } from "./speaker.ts";

// Typed by the protocol's own numbers, since importing them would bring zod along.
const RATE: typeof SAMPLE_RATE = 24_000;
const MAX_TEXT_LENGTH: typeof MAX_HEARD = 16_000;
const TAKEN_OVER: typeof CLOSE.dropped = 4429;
const REFUSED: typeof CLOSE.refused = 4409;
/** The server waits this long for a client that has dropped. */
const GRACE_MS = 15_000;
/** Two seconds of audio. On a connection that is further behind, sending more only adds to the delay. */
const MAX_UNSENT = 96_000;

export interface VoiceState {
  phase: "connecting" | "listening" | "speaking";
  /** How loud the microphone is, from 0 to 1. */
  level: number;
}

interface VoiceOptions {
  /** Opens the live socket of the same run each time. */
  openSocket: () => Promise<WebSocket>;
  onState: (state: VoiceState) => void;
  /** The server has refused something in mid-conversation, such as typed text. */
  onRefusal: (error: ErrorBody, text?: string) => void;
}

/** Carries one conversation's audio. Its captions reach the widget like any other run's frames. */
export class VoiceConnection {
  readonly #options: VoiceOptions;
  readonly #closed = new AbortController();
  #microphone: Microphone | undefined;
  #speaker: Speaker | undefined;
  #socket: WebSocket | undefined;
  #ready = false;
  #hasEnded = false;

  constructor(options: VoiceOptions) {
    this.#options = options;
  }

  /** Resolves when the conversation is over and its last words have been played. */
  async run(): Promise<void> {
    const { signal } = this.#closed;
    const microphone = (this.#microphone = await openMicrophone(RATE, {
      onChunk: (pcm) => this.#onChunk(pcm),
      onLost: () => this.hangUp(),
    }));
    const speaker = (this.#speaker = new Speaker(microphone.audio, RATE));
    try {
      await this.#stayConnected(signal).finally(microphone.release);
      await pause(speaker.secondsLeft * 1000, signal);
    } finally {
      await microphone.audio.close();
    }
  }

  /** Sends typed text into the conversation. Returns false if it cannot be sent right now. */
  type(text: string): boolean {
    return this.#ready && text.length < MAX_TEXT_LENGTH && this.#send({ type: "text", text });
  }

  mute(muted: boolean): void {
    this.#microphone?.mute(muted);
  }

  /** Ends the conversation. Returns false if that could not be sent to the server. */
  hangUp(): boolean {
    const sent = this.#hasEnded || this.#send({ type: "end" });
    this.leave();
    return sent;
  }

  /** Stops the audio and releases the microphone, without sending anything to the server. */
  leave(): void {
    this.#closed.abort();
  }

  async #stayConnected(signal: AbortSignal): Promise<void> {
    let giveUpAt = 0;
    for (let failures = 0; !signal.aborted; failures++) {
      const { opened, code, refusal } = await this.#connect(signal);
      if (this.#hasEnded || code === TAKEN_OVER || signal.aborted) return;
      // On a reconnect, a refusal only means that the run has ended meanwhile.
      if (code === REFUSED && giveUpAt > 0) return;
      if (opened && code !== REFUSED) [failures, giveUpAt] = [0, Date.now() + GRACE_MS];
      if (Date.now() > giveUpAt) throw new Error(refusal ?? "The live socket could not be opened.");
      await pause(Math.min(backoff(failures), 2000), signal);
    }
  }

  async #connect(signal: AbortSignal): Promise<{ opened: boolean; code?: number; refusal?: string }> {
    const socket = (this.#socket = await this.#options.openSocket().catch(() => undefined));
    if (!socket) return { opened: false };
    socket.binaryType = "arraybuffer";
    let opened = false;
    let refusal: string | undefined;
    const code = await new Promise<number | undefined>((resolve) => {
      socket.onopen = () => (opened = true);
      socket.onclose = (event) => resolve(event.code);
      socket.onmessage = ({ data }) => {
        if (data instanceof ArrayBuffer) return this.#speaker?.play(data);
        const message = JSON.parse(data as string) as Frame | LiveSignal;
        if (message.type === "error") refusal = message.error.message;
        this.#onMessage(message);
        if (this.#hasEnded) resolve(undefined);
      };
      if (signal.aborted) resolve(undefined);
      signal.addEventListener("abort", () => resolve(undefined));
    });
    this.#ready = false;
    socket.close();
    return { opened, code, refusal };
  }

  #onMessage(message: Frame | LiveSignal): void {
    if (message.type === "live.ready") this.#ready = true;
    if (message.type === "error" && this.#ready) this.#options.onRefusal(message.error, message.text);
    if (message.type === "live.speech") this.#speaker?.beginSpeech(message.speech);
    if (message.type === "live.halt")
      this.#send({ type: "played", speech: message.speech, ms: 0, ...this.#speaker?.halt() });
    if (message.type !== "run.ended" && message.type !== "reset") return;
    this.#hasEnded = true;
    // The last reply plays to its end. Only a stop or an error cuts it short.
    if (message.type === "reset" || message.result.error || message.result.cancel?.when === "now")
      this.#speaker?.halt();
  }

  #onChunk(pcm: Int16Array<ArrayBuffer>): void {
    if (this.#ready && this.#socket && this.#socket.bufferedAmount < MAX_UNSENT) this.#send(pcm);
    const peak = pcm.reduce((max, sample) => Math.max(max, Math.abs(sample)), 0);
    const phase = this.#speaker?.secondsLeft ? "speaking" : this.#ready || this.#hasEnded ? "listening" : "connecting";
    this.#options.onState({ phase, level: Math.sqrt(peak / 0x8000) });
  }

  #send(message: LiveCommand | Int16Array<ArrayBuffer>): boolean {
    if (this.#socket?.readyState !== WebSocket.OPEN) return false;
    this.#socket.send(message instanceof Int16Array ? message : JSON.stringify(message));
    return true;
  }
}
