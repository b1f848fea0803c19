import type { Clock } from "../protocol/clock.ts";
import type { Awaitable } from "../tools/tool.ts";

/** The time for a hook that a run waits on. A gate may ask a model, but one that hangs must not keep the object awake. */
export const HOOK_TIMEOUT_MS = 300_000;

interface TimeoutOptions {
  /** What the timeout's message calls the code. */
  what?: string;
  /** Goes on waiting for the code's answer after `signal` has fired. */
  waitsAfterAbort?: boolean;
}

/**
 * Runs user code with a signal that also fires after `ms`, and stops waiting for it at that point. It also stops
 * waiting when `signal` fires.
 */
export function withTimeout<T>(
  clock: Clock,
  ms: number,
  signal: AbortSignal | undefined,
  run: (signal: AbortSignal) => Awaitable<T>,
  { what = "It", waitsAfterAbort = false }: TimeoutOptions = {},
): Promise<T> {
  return new Promise((resolve, reject) => {
    const inner = new AbortController();
    // Not `AbortSignal.timeout`, whose timer cannot be cleared and keeps the object from hibernating.
    const cancelTimer = clock.setTimer(() => {
      const timeout = new DOMException(`${what} took more than ${ms} ms.`, "TimeoutError");
      reject(timeout);
      inner.abort(timeout);
    }, ms);
    const forward = (): void => {
      if (!waitsAfterAbort) {
        cancelTimer();
        reject(signal?.reason);
      }
      inner.abort(signal?.reason);
    };
    signal?.addEventListener("abort", forward);
    const attempt = async (): Promise<T> => {
      signal?.throwIfAborted();
      return run(inner.signal);
    };
    void attempt()
      .then(resolve, reject)
      .finally(() => {
        cancelTimer();
        signal?.removeEventListener("abort", forward);
      });
  });
}
