/** Makes every random choice of a schedule, from one seed. */
export class Random {
  /** Once calm, nothing more goes wrong. */
  calm = false;
  #state: number;

  constructor(seed: number) {
    this.#state = Math.imul(seed, 0x9e3779b1);
  }

  /** From 0 up to, and not including, `limit`. The generator is mulberry32. */
  below(limit: number) {
    let bits = (this.#state = (this.#state + 0x6d2b79f5) | 0);
    bits = Math.imul(bits ^ (bits >>> 15), bits | 1);
    bits ^= bits + Math.imul(bits ^ (bits >>> 7), bits | 61);
    return Math.floor((((bits ^ (bits >>> 14)) >>> 0) / 2 ** 32) * limit);
  }

  /** True this many times in a hundred, and never once calm. */
  percent(chance: number) {
    return !this.calm && this.below(100) < chance;
  }

  oneOf<T>(choices: readonly T[]): T {
    return choices[this.below(choices.length)]!;
  }

  /** Picks a key with a chance in line with its weight. Once calm, it picks the first. */
  weighted<Key extends string>(weights: Record<Key, number>): Key {
    const keys = Object.keys(weights) as Key[];
    if (this.calm) return keys[0]!;
    let left = this.below(keys.reduce((sum, key) => sum + weights[key], 0));
    return keys.find((key) => (left -= weights[key]) < 0)!;
  }
}
