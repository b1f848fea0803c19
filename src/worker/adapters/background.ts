// A chat client's answers to background calls, and the runs that no person sent.
import { awaitedOperation, flattenCalls, isOpen } from "../../protocol/calls.ts";
import { versionIdOf } from "../../protocol/chat-ids.ts";
import type { Call } from "../../protocol/shapes/call.ts";
import type { Run } from "../../protocol/shapes/run.ts";
import type { SessionRequest } from "../session-request.ts";
import { findRun, searchBranch } from "./branch.ts";
import { type CallResponse, forwardResponses } from "./turn.ts";

/** Bounded, because each run costs a look-up in the session. */
export const MAX_ANSWERED_RUNS = 10;
/** A chat is busy until its request is answered, so an approved call that takes longer is left to go on alone. */
const MAX_WAIT_MS = 10_000;
const RECENT_RUNS = 20;

/** The background calls that a client has answered, now or in an earlier request, by their runs' ids. */
export type Answered = Map<string, string[]>;

/** Sends the client's responses to the calls of these runs, or of the last ones if there are many. */
export async function answerRuns(
  request: SessionRequest,
  runIds: string[],
  responseTo: (call: Call) => CallResponse | undefined,
  isClients: (call: Call) => boolean,
): Promise<Answered> {
  const answered: Answered = new Map();
  for (const runId of [...new Set(runIds)].slice(-MAX_ANSWERED_RUNS)) {
    const calls = (await findRun(request, runId))?.calls ?? [];
    await forwardResponses(request, calls, responseTo);
    const isAnswered = (call: Call): boolean => (isOpen(call) ? !!responseTo(call) : isClients(call));
    const callIds = calls
      .filter((call) => call.background && flattenCalls([call]).some(isAnswered))
      .map(({ id }) => id);
    if (callIds.length) answered.set(runId, callIds);
  }
  return answered;
}

/** Waits a short while for a follow-up to one of these calls that the client does not show, and that can be streamed. */
export async function awaitFollowUp(
  request: SessionRequest,
  answered: Answered,
  shownRunIds: string[],
): Promise<Run | undefined> {
  if (!answered.size) return undefined;
  const { seq, handoff } = await request.call("getSession", {});
  // Follow-ups wait until a handoff has ended.
  if (handoff) return undefined;
  const response = await request.callSession("events", { grant: request.grant, after: seq });
  const changes = (response.body as ReadableStream<Uint8Array>).getReader();
  const hangUp = (): Promise<void> => changes.cancel().catch(() => {});
  const timer = setTimeout(() => void hangUp(), MAX_WAIT_MS);
  try {
    do {
      // The calls are read first, since a follow-up is sent in the commit that closes its call.
      const mayClose = await isAnyAtWork(request, answered);
      const followUp = (await followUpsTo(request, answered)).find(({ id }) => !shownRunIds.includes(id));
      if (followUp || !mayClose) return followUp;
    } while ((await changes.read().catch(() => undefined))?.value);
    return undefined;
  } finally {
    clearTimeout(timer);
    await hangUp();
  }
}

async function isAnyAtWork(request: SessionRequest, answered: Answered): Promise<boolean> {
  const waitsForClient = (call: Call): unknown => awaitedOperation(request.grant.scopes, call);
  for (const [runId, callIds] of answered) {
    const { calls } = await request.call("getRun", { runId });
    const open = calls.filter((call) => callIds.includes(call.id) && isOpen(call));
    if (open.some((call) => !flattenCalls([call]).some(waitsForClient))) return true;
  }
  return false;
}

/** Oldest first. One that has joined another run, or was stopped in the queue, has no reply. */
async function followUpsTo(request: SessionRequest, answered: Answered): Promise<Run[]> {
  const callIds = [...answered.values()].flat();
  const { runs } = await request.call("listRuns", { limit: RECENT_RUNS });
  const replies = runs.filter(({ result, unstarted }) => !result?.joined && !unstarted);
  return replies.filter(({ trigger }) => trigger?.type === "call" && callIds.includes(trigger.callId)).toReversed();
}

/**
 * Asks again for the reply of a follow-up or a schedule, which has no user's message to send. Without `runId`, that is
 * the entry after the last one that the client shows. Resolves with `undefined` if it is any other kind of entry.
 */
export async function regenerateTriggered(
  request: SessionRequest,
  { runId, shownIds, key }: { runId?: string; shownIds: string[]; key?: string },
): Promise<Run | undefined> {
  const run = runId === undefined ? await runAfter(request, shownIds) : await findRun(request, runId);
  if (!run?.trigger) return undefined;
  const seed = key ?? (await request.call("listRuns", { limit: 1 })).runs[0]?.id;
  const versionId = versionIdOf(run.id, seed);
  return (await findRun(request, versionId)) ?? request.call("send", { runId: versionId, replaces: run.id });
}

async function runAfter(request: SessionRequest, shownIds: string[]): Promise<Run | undefined> {
  const { found, below, gaveUp } = await searchBranch(request, ({ id }) => shownIds.includes(id));
  if (gaveUp || (!found && shownIds.length)) return undefined;
  // A chat draws no notes.
  return below.find(({ message }) => message?.role !== "note")?.run;
}
