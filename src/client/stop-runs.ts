import type { AbortBody } from "../protocol/commands.ts";
import type { SessionInfo } from "../protocol/shapes/session.ts";
import { BelayError } from "./errors.ts";
import type { Operations } from "./operations.ts";

/** A stop that has a `lastSeq`. For some minutes after a deploy, a session may run a release that refuses that field. */
export async function abortAsSeen(
  operations: Pick<Operations, "abort">,
  body: AbortBody,
): ReturnType<Operations["abort"]> {
  try {
    return await operations.abort(body);
  } catch (error) {
    if (!(error instanceof BelayError) || error.status !== 400 || body.lastSeq === undefined) throw error;
    return operations.abort({ ...body, lastSeq: undefined });
  }
}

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
  const abort = (runId: string): Promise<unknown> => operations.abort({ ...options, runId, lastSeq: undefined });
  // Naming a run that has ended would stop its background calls.
  const abortIfWaiting = async (runId: string): Promise<unknown> => {
    const isQueued = queue.some(({ id }) => id === runId);
    const hasEnded = !isQueued && (await operations.getRun(runId).catch(() => undefined))?.result;
    return hasEnded || abort(runId);
  };
  // The queued ones first, or stopping the active one would start the next.
  await Promise.all([...new Set(runIds)].filter((runId) => runId !== run?.id).map(abortIfWaiting));
  if (!run || !runIds.includes(run.id)) return;
  // A user who has seen nothing of this run has read none of its text.
  const lastSeq = (options?.lastSeq ?? 0) >= run.seq ? options?.lastSeq : undefined;
  await abortAsSeen(operations, { ...options, runId: run.id, lastSeq });
}
