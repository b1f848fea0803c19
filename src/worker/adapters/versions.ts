// Editing and regenerating. A chat client cuts its own messages first, and the session's branch has to follow.
import { hasScope } from "../../access/grant.ts";
import { baseIdOf, versionIdOf } from "../../protocol/chat-ids.ts";
import { Refusal } from "../../protocol/errors.ts";
import { sameJson } from "../../protocol/json.ts";
import type { Run } from "../../protocol/shapes/run.ts";
import type { SessionRequest } from "../session-request.ts";
import { type ChatSession, entriesAfter, findRun, ignoring, isOnBranch, isVersionOf, searchBranch } from "./branch.ts";
import { inputParts } from "./parts.ts";
import { send, type UserMessage } from "./turn.ts";

/** The run that stands for a message at the end of the chat: in the queue, or as the last entry that a person sent. */
export async function latestVersion(
  request: SessionRequest,
  session: ChatSession,
  id: string,
): Promise<Run | undefined> {
  const queued = session.queue.findLast((run) => isVersionOf(id, { id: run.id, run }));
  if (queued) return queued;
  const { found } = await searchBranch(request, ({ run }) => !run?.trigger);
  return found && isVersionOf(id, found) ? found.run : undefined;
}

/** Whether a run was sent with this message's input. */
export async function isUnchanged(request: SessionRequest, message: UserMessage, run: Run): Promise<boolean> {
  if (sameJson(inputParts(message.input), inputParts(run.input))) return true;
  return isRepeat(request, { ...message, requestId: undefined }, run);
}

/**
 * Repeats a run's send with this message, which starts nothing. Only the session can compare a file with its link, or an
 * input with one that `onInput` replaced.
 */
export async function isRepeat(request: SessionRequest, message: UserMessage, run: Run): Promise<boolean> {
  const repeat = send(request, message, { runId: run.id, replaces: run.replaces });
  return !!(await repeat.catch(ignoring("run_conflict")));
}

/** Starts a run in place of a message. With a `key`, repeating this starts nothing more. */
export async function sendVersion(request: SessionRequest, message: UserMessage, key?: string): Promise<Run> {
  // Without a key, two copies of one request still get the same id if they arrive together.
  const seed = key ?? [message.input, (await request.call("listRuns", { limit: 1 })).runs[0]?.id];
  const runId = versionIdOf(message.id, seed);
  const sent = key === undefined ? undefined : await findRun(request, runId);
  if (sent) return send(request, message, { runId, replaces: sent.replaces });

  // A chat keeps a message's first id, so that id also stands for an earlier edit that is still queued.
  const { queue } = await request.call("getSession", {});
  for (const queued of queue) {
    if (queued.id !== runId && baseIdOf(queued.id) === baseIdOf(message.id)) await stopQueued(request, queued);
  }

  // A steering message joins a run, so it cannot start beside one.
  const version = { ...message, ifBusy: message.ifBusy === "steer" ? undefined : message.ifBusy };
  const replacing = await send(request, version, { runId, replaces: message.id }).catch(ignoring("not_found"));
  if (replacing) return replacing;

  const run = await findRun(request, message.id);
  // The session never took the message, perhaps because `onInput` refused it.
  if (!run) return sendAfterShown(request, message).catch(refuseAsNotFound);
  if (run.status === "queued") {
    // It has arrived since the queue was read.
    await stopQueued(request, run);
    return sendVersion(request, message, key);
  }
  refuseIfAnothers(request, run);
  // The run is no entry, so its version takes the place of what the chat had below it.
  return onShownBranch(request, { ...message, id: runId }, async () => {
    const next = (await entriesAfter(request, run)).find((entry) => entry.run ?? entry.message.role === "user");
    return send(request, version, { runId, replaces: next?.id });
  });
}

async function stopQueued(request: SessionRequest, run: Run): Promise<void> {
  refuseIfAnothers(request, run);
  await request.call("abort", { runId: run.id, reason: "The message was edited." });
}

function refuseIfAnothers({ grant }: SessionRequest, { callerId }: Run): void {
  if (callerId !== grant.caller.id && !hasScope(grant, "operate")) {
    throw new Refusal("forbidden", "Replacing another caller's message needs the operate scope.");
  }
}

function refuseAsNotFound(error: unknown): never {
  ignoring("run_conflict")(error);
  throw new Refusal("not_found", "messages: Only a user's message can be edited or regenerated");
}

/** Sends a new message, on the branch that its chat shows. */
export function sendAfterShown(request: SessionRequest, message: UserMessage): Promise<Run> {
  return onShownBranch(request, message, () => send(request, message));
}

/** Another tab may have moved the session to a branch that this chat has never seen, and that the model must not read. */
export async function onShownBranch(
  request: SessionRequest,
  { id: runId, shownRunId }: Pick<UserMessage, "id" | "shownRunId">,
  start: () => Promise<Run>,
): Promise<Run> {
  if (shownRunId === undefined || (await isOnBranch(request, shownRunId))) return start();
  // A late repeat moves nothing, and a person who has taken over must get the message where they are reading.
  if ((await findRun(request, runId)) ?? (await request.call("getSession", {})).handoff) return start();

  const [leaf] = (await request.call("getHistory", { limit: 1 })).entries;
  const moved = await request.call("select", { entryId: shownRunId }).catch(ignoring("not_found"));
  return start().catch(async (error: unknown) => {
    if (moved && leaf) await request.call("select", { entryId: leaf.id }).catch(ignoring("busy"));
    throw error;
  });
}
