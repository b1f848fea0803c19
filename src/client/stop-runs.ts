import type { AbortBody } from "../protocol/commands.ts";
import type { SessionInfo } from "../protocol/shapes/session.ts";
import type { Operations } from "./operations.ts";

/**
 * Stops those of these runs that have not ended, whether they are active, queued or still on their way. Each is named,
 * so that no retry can reach a later one.
 */
export async function stopRuns(
  operations: Pick<Operations, "abort" | "getRun">,
  { run, queue }: SessionInfo,
  runIds: string[],
  options?: Omit<AbortBody, "runId">,
): Promise<void> {
  const abort = (runId: string): Promise<unknown> => operations.abort({ ...options, runId });
  // Naming a run that has ended would stop its background calls.
  const abortIfWaiting = async (runId: string): Promise<unknown> => {
    const isQueued = queue.some(({ id }) => id === runId);
    const hasEnded = !isQueued && (await operations.getRun(runId).catch(() => undefined))?.result;
    return hasEnded || abort(runId);
  };
  // The queued ones first, or stopping the active one would start the next.
  await Promise.all([...new Set(runIds)].filter((runId) => runId !== run?.id).map(abortIfWaiting));
  if (run && runIds.includes(run.id)) await abort(run.id);
}
