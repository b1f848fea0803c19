import type { Awaitable } from "../tools/tool.ts";

/** Time for a hook that a run waits on. A gate may be a model, but a hung one must not bill for ever. */
export const HOOK_MS = 300_000;

/**
 * Runs user code with a signal that also fires after `ms`, and stops waiting for it at that point. It also stops
 * waiting when the signal fires, unless it is `patient`.
 */
export function withTimeout<T>(
  ms: number,
  signal: AbortSignal,
  run: (signal: AbortSignal) => Awaitable<T>,
  patient = false,
): Promise<T> {
  return new Promise((resolve, reject) => {
    const inner = new AbortController();
    // Not `AbortSignal.timeout`, whose timer cannot be cleared and keeps the object from hibernating.
    const timer = setTimeout(
      () => {
        const timeout = new DOMException(`It took more than ${ms} ms.`, "TimeoutError");
        reject(timeout);
        inner.abort(timeout);
      },
      Math.min(ms, 2 ** 31 - 1),
    );
    const forward = (): void => {
      if (!patient) {
        clearTimeout(timer);
        reject(signal.reason);
      }
      inner.abort(signal.reason);
    };
    signal.addEventListener("abort", forward);
    const attempt = async (): Promise<T> => {
      signal.throwIfAborted();
      return run(inner.signal);
    };
    void attempt()
      .then(resolve, reject)
      .finally(() => {
        clearTimeout(timer);
        signal.removeEventListener("abort", forward);
      });
  });
}
