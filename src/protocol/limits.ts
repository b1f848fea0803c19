/** Bounds on what one session takes and keeps. */
export type Limits = {
  /**
   * The most bytes in a request's body, a socket's message or an RPC's arguments. More is a 413.
   * @default 10_485_760 (10 MiB)
   */
  requestBytes: number;
  /**
   * The most levels of nesting in a request's JSON. More is a 400.
   * @default 64
   */
  jsonDepth: number;
  /**
   * The most runs that may wait behind the active one. One more is a 429.
   * @default 100
   */
  queuedRuns: number;
  /**
   * The most calls that one reply may start. The rest fail without running.
   * @default 128
   */
  callsPerRound: number;
  /**
   * The most starts, polls and cancels of tasks, MCP calls and sub-agents in flight at once, with `finishOnStop`
   * handlers. Starts leave one to the others. A call that waits its turn has not started. Other handlers never wait.
   * @default 6, as many requests as Cloudflare lets wait for their headers
   */
  connections: number;
  /**
   * The most bytes in one call's output. A larger one fails the call, with an error that says that it ran.
   * @default 8_388_608 (8 MiB)
   */
  outputBytes: number;
  /**
   * The most bytes in all the outputs of one round. An output that passes it fails its call.
   * @default 33_554_432 (32 MiB)
   */
  roundBytes: number;
  /**
   * The most characters of an output that the model, frames and runs get. `getCall` returns all of it.
   * @default 100_000
   */
  shownChars: number;
  /**
   * The most sockets and event streams on one session. One more drops the oldest.
   * @default 256
   */
  readers: number;
  /**
   * How many bytes a reader may fall behind for over a second. It is then dropped, and resumes from its cursor.
   * @default 4_194_304 (4 MiB)
   */
  unsentBytes: number;
  /**
   * The most levels of sub-agents below a session. A call that would go deeper fails.
   * @default 4
   */
  subAgentDepth: number;
};

const MIB = 1024 * 1024;

export const DEFAULT_LIMITS: Limits = {
  requestBytes: 10 * MIB,
  jsonDepth: 64,
  queuedRuns: 100,
  callsPerRound: 128,
  connections: 6,
  outputBytes: 8 * MIB,
  roundBytes: 32 * MIB,
  shownChars: 100_000,
  readers: 256,
  unsentBytes: 4 * MIB,
  subAgentDepth: 4,
};

export function withDefaultLimits(limits: Partial<Limits> = {}): Limits {
  const given = Object.entries(limits).filter(([, value]) => value !== undefined);
  return { ...DEFAULT_LIMITS, ...Object.fromEntries(given) };
}
