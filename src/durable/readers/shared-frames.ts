/** The frames that readers who are catching up have yet to take. Each is held once, however many wait to take it. */
export class SharedFrames {
  readonly #frames = new Map<string, { json: string; holders: Set<object> }>();
  readonly #maxChars: number;
  #chars = 0;

  constructor(maxChars: number) {
    this.#maxChars = maxChars;
  }

  get isFull(): boolean {
    return this.#chars > this.#maxChars;
  }

  /** The JSON of the frame with this key, which is made only if nobody holds it yet. */
  hold(holder: object, key: string, make: () => string | undefined): string | undefined {
    const known = this.#frames.get(key);
    known?.holders.add(holder);
    if (known) return known.json;
    const json = make();
    if (json === undefined) return undefined;
    this.#frames.set(key, { json, holders: new Set([holder]) });
    this.#chars += json.length;
    return json;
  }

  release(holder: object): void {
    for (const [key, { json, holders }] of this.#frames) {
      if (!holders.delete(holder) || holders.size) continue;
      this.#frames.delete(key);
      this.#chars -= json.length;
    }
  }
}
