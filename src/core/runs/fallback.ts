// Which of an agent's models a round asks, when some fail for a reason other than the prompt.
import type { PromptRefusal } from "../history/records.ts";
import type { Failure } from "../outcomes.ts";
import { backoffMs } from "../retry.ts";
import type { ActiveRun, ModelTries } from "./records.ts";

/** The most requests to one model in one round that may fail. */
export const MAX_TRIES = 3;
/** A provider that asks for a longer wait is tried sooner, since someone is waiting for the reply. */
const MAX_RETRY_AFTER_MS = 300_000;
/** A wrong key, an empty account or an unknown model will be no different a second later. */
const LASTING_STATUSES = [401, 402, 404];

export function retryDelayMs(failures: number, { retryAfterMs }: Pick<Failure, "retryAfterMs">): number {
  return Math.ceil(Math.min(retryAfterMs ?? backoffMs(failures) / 2, MAX_RETRY_AFTER_MS));
}

/** Whether another model might answer where this one did not. */
export function allowsFallback({ kind, status = 0, mayFallBack = false }: Failure): boolean {
  return kind === "transient" || mayFallBack || LASTING_STATUSES.includes(status);
}

/**
 * Records that the run's model has failed, and turns to the one of `count` models that can be asked soonest: at once,
 * and in their order, while one has not failed yet. Returns when that is, or nothing if none has a try left.
 */
export function fallBack(run: ActiveRun, count: number, failure: Failure, now: number): number | undefined {
  const { attempt } = run;
  // If a deploy has removed the model that the run had fallen back to, the first one was asked in its place.
  const modelIndex = run.modelIndex && run.modelIndex < count ? run.modelIndex : 0;
  const retries: ModelTries[] = Array.from(
    { length: count },
    (_, index) => attempt.models?.[index] ?? { count: 0, nextAt: 0 },
  );
  const failures = failure.kind === "transient" ? (retries[modelIndex]?.count ?? 0) + 1 : MAX_TRIES;
  const serverError: PromptRefusal | undefined =
    failure.mayBeRefusal || failure.kind === "invalid"
      ? { kind: "server_error", message: failure.message, count: failures }
      : retries[modelIndex]?.serverError;
  retries[modelIndex] = { count: failures, nextAt: now + retryDelayMs(failures, failure), serverError };
  attempt.models = retries;

  const models = retries.map((retry, index) => ({ index, ...retry }));
  const [next] = [...models.slice(modelIndex + 1), ...models.slice(0, modelIndex + 1)]
    .filter((model) => model.count < MAX_TRIES)
    .sort((a, b) => a.nextAt - b.nextAt);
  if (!next) return undefined;
  // What one model refuses says nothing about what another will take, so a retry repairs only for its own model's errors.
  // A failure in the midst of other repairs only has the same one sent again.
  const isSearching = next.index === modelIndex && attempt.refusal && attempt.refusal.kind !== "server_error";
  if (!isSearching) attempt.refusal = next.serverError;
  run.modelIndex = next.index;
  return next.nextAt;
}

/** Whether some model's last failure in this round may have been a refusal of the prompt. */
export function mayHaveBeenRefused({ attempt }: ActiveRun): boolean {
  return !!attempt.models?.some(({ count, serverError }) => serverError?.count === count);
}
