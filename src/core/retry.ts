// The one way to retry work across restarts: cancels, verifies, undos, jobs and the outbox's deliveries all use it.

export interface Retry {
  /** The attempts made so far, including one that is in flight. */
  count: number;
  /** When the next attempt is due, or null while one is in flight. */
  nextAt: number | null;
}

export interface RetryPolicy {
  maxAttempts: number;
  maxDelayMs: number;
}

export const DEFAULT_POLICY: RetryPolicy = { maxAttempts: 10, maxDelayMs: 300_000 };

/** Work whose first attempt is due at once. */
export function newRetry(): Retry {
  return { count: 0, nextAt: 0 };
}

export function isInFlight(retry: Retry): boolean {
  return retry.nextAt === null;
}

/** Begins the next attempt if it is due. It is counted before it is made, so one that kills the process counts too. */
export function beginIfDue(retry: Retry, now: number): Retry {
  return retry.nextAt !== null && retry.nextAt <= now ? { count: retry.count + 1, nextAt: null } : retry;
}

/** Schedules the next attempt, or returns nothing once the attempts are used up. */
export function afterFailure({ count }: Retry, now: number, policy = DEFAULT_POLICY): Retry | undefined {
  return count < policy.maxAttempts ? { count, nextAt: now + backoffMs(count, policy.maxDelayMs) } : undefined;
}

/** One second after the first failure, and twice as long after each further one. */
export function backoffMs(failures: number, maxMs = Infinity): number {
  return Math.min(1000 * 2 ** (failures - 1), maxMs);
}

/** How often restarts may cut the same model request, or the same check of a call, before it is given up. */
export const MAX_RESTARTS = 5;
