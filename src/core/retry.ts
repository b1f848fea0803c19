import type { Attempts } from "./records.ts";

/** A second, doubling, up to `capMs`. */
export function backoffMs(failures: number, capMs: number): number {
  return Math.min(1000 * 2 ** (failures - 1), capMs);
}

export function isDue(attempts: Attempts, now: number): boolean {
  return attempts.nextAt !== null && attempts.nextAt <= now;
}

/** An attempt is counted before it is made, so one that kills the process counts too. */
export function nextAttempt(attempts: Attempts): Attempts {
  return { count: attempts.count + 1, nextAt: null };
}

/** When to try again, or nothing once the attempts are used up. */
export function afterFailure({ count }: Attempts, now: number, most = 10): Attempts | undefined {
  return count < most ? { count, nextAt: now + backoffMs(count, 300_000) } : undefined;
}
