/** A model's prices, in US dollars for a million tokens. */
export interface Price {
  /** The price of input tokens. */
  input: number;
  /** The price of output tokens, reasoning included. */
  output: number;
  /**
   * The price of input tokens that are read from the provider's cache.
   * @default The same as `input`
   */
  cachedInput?: number;
  /**
   * The price of input tokens that are written to the provider's cache.
   * @default The same as `input`
   */
  cacheWrite?: number;
}

/** The most that may be spent. Whichever limit is reached first applies. */
export interface Allowance {
  /** Input and output tokens together. */
  tokens?: number;
  /** US dollars. */
  cost?: number;
}

/** Limits on spending. They count sub-agents, the gate's cost, and an estimate of any usage that is not known. */
export interface Budget {
  /** The limit for each run. */
  run?: Allowance;
  /** The limit for all the session's runs together. Erasing the session resets it. */
  session?: Allowance;
}

/**
 * What a request through OpenRouter cost in all. With the user's own provider key, OpenRouter charges only a small
 * fee, and the provider bills the upstream cost. Otherwise the charge already includes that cost.
 */
export function openRouterTotal(charged: number, upstream: number, isOwnKey: unknown): number {
  const isBilledApart = typeof isOwnKey === "boolean" ? isOwnKey : charged < upstream / 2;
  return isBilledApart ? charged + upstream : charged;
}
