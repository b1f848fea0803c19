/** A little slack, so that the next chunk arrives before this one runs out. */
const LEAD_SECONDS = 0.08;

/** Plays chunks of 16-bit PCM end to end, and knows how far it has got. */
export class Speaker {
  readonly #audio: AudioContext;
  readonly #rate: number;
  readonly #queued = new Set<AudioBufferSourceNode>();
  /** The newest speech's number, and the chunks of each that may still be playing. */
  #speech = 0;
  #chunks: { speech: number; at: number; seconds: number }[] = [];
  #until = 0;

  constructor(audio: AudioContext, rate: number) {
    this.#audio = audio;
    this.#rate = rate;
  }

  get secondsLeft(): number {
    return Math.max(0, this.#until - this.#audio.currentTime);
  }

  beginSpeech(speech: number): void {
    if (!this.secondsLeft) this.#chunks = [];
    this.#speech = speech;
  }

  play(pcm: ArrayBuffer): void {
    const samples = new Int16Array(pcm, 0, pcm.byteLength >> 1);
    if (samples.length === 0) return;
    const buffer = this.#audio.createBuffer(1, samples.length, this.#rate);
    buffer.getChannelData(0).set(Float32Array.from(samples, (sample) => sample / 0x8000));
    const source = new AudioBufferSourceNode(this.#audio, { buffer });
    const at = this.secondsLeft > 0 ? this.#until : this.#audio.currentTime + LEAD_SECONDS;
    source.connect(this.#audio.destination);
    source.addEventListener("ended", () => this.#queued.delete(source));
    source.start(at);
    this.#queued.add(source);
    this.#chunks.push({ speech: this.#speech, at, seconds: buffer.duration });
    this.#until = at + buffer.duration;
  }

  /** Stops the audio at once. Returns which speech was playing, or else the last, and how much of it had been played. */
  halt(): { speech: number; ms: number } | undefined {
    for (const source of this.#queued) source.stop();
    this.#queued.clear();
    this.#until = 0;
    const now = this.#audio.currentTime;
    const chunks = this.#chunks.splice(0);
    const playing = chunks.find(({ at, seconds }) => at + seconds > now) ?? chunks.at(-1);
    if (!playing) return undefined;
    const played = chunks
      .filter(({ speech }) => speech === playing.speech)
      .reduce((sum, { at, seconds }) => sum + Math.min(seconds, Math.max(0, now - at)), 0);
    return { speech: playing.speech, ms: Math.round(1000 * played) };
  }
}
