// The sessions that tool sources hold open on their servers. Each is ended by a job once nothing can use it any more.
import { actionOf, unfinishedCalls } from "./calls/read.ts";
import type { Change } from "./change.ts";
import type { CommandOf } from "./inputs.ts";
import { addJob } from "./jobs.ts";
import type { ActiveRun } from "./runs/records.ts";
import { addRoundInput, takeStep } from "./runs/rounds.ts";
import type { Head, RemoteSession } from "./state.ts";

export function remoteSessionOpened(change: Change, opened: CommandOf<"remoteSessionOpened">): void {
  const { head } = change;
  const { id, source, contextId, role, record } = opened;
  // A server that has restarted may give out an old id again, and ending the old session would end this one.
  const others = (head.remoteSessions ?? []).filter((session) => session.id !== id);
  head.jobs = head.jobs.filter((job) => job.kind !== "endRemoteSession" || job.id !== id);

  const isCurrent = role !== "spare" && contextId === head.contextId;
  const session: RemoteSession = { id, source, contextId };
  if (isCurrent && role === "replacement") session.untold = true;
  for (const other of isCurrent ? others : []) if (other.source === source) retire(change, other);
  if (!isCurrent) retire(change, session);
  head.remoteSessions = [...others, session];
  change.put(`remote/${id}`, record);
}

/** Moves each session on: from in use, to waiting for its calls, to being ended, to forgotten. */
export function advanceRemoteSessions(change: Change): void {
  const { head } = change;
  if (!head.remoteSessions) return;
  // A sub-agent has only one run. An erasure counts as a change of context.
  const isOver = !!head.lineage && !head.active;
  const preparing = head.active?.step.kind === "prepare" ? head.active : undefined;
  // A voice conversation prepares no rounds, and can take a note at any time.
  const listener = head.active?.kind === "voice" ? head.active : preparing;
  for (const session of head.remoteSessions) {
    if (isOver || session.contextId !== head.contextId) retire(change, session);
    if (listener && session.untold) tellOfReplacement(listener, session);
    // A round that is being prepared may be listing its tools in this session.
    if (session.ending || preparing || !session.endsAfter || session.endsAfter.some((id) => hasWork(change, id)))
      continue;
    session.ending = true;
    addJob(change, "endRemoteSession", session.id);
  }

  const ended = head.remoteSessions.filter(({ id, ending }) => ending && !hasJob(head, id));
  for (const { id } of ended) change.put(`remote/${id}`, undefined);
  const left = head.remoteSessions.filter((session) => !ended.includes(session));
  head.remoteSessions = left.length ? left : undefined;
}

/** Calls that have begun still poll and cancel in the session. Later ones get another. */
function retire(change: Change, session: RemoteSession): void {
  session.untold = undefined;
  session.endsAfter ??= unfinishedCalls(change).flatMap((call) =>
    call.source === session.source && (call.starts > 0 || actionOf(call)?.kind === "check") ? call.id : [],
  );
}

function hasWork(change: Change, callId: string): boolean {
  const call = change.get(`call/${callId}`);
  return !!call && !!actionOf(call);
}

function hasJob({ jobs }: Head, id: string): boolean {
  return jobs.some((job) => job.kind === "endRemoteSession" && job.id === id);
}

function tellOfReplacement(run: ActiveRun, session: RemoteSession): void {
  session.untold = undefined;
  const value = `The server of the tool source ${JSON.stringify(session.source)} had lost its session, so a new one was opened. Whatever earlier calls had set up there, such as a selection, an open page or a login, is gone. Your latest calls to it may have run with its defaults. Check their results, and set up again what you need.`;
  // Preparing again for each loss would never end, with a server that loses every session.
  if (run.nextInputs?.some((input) => input.kind === "note" && "value" in input.text && input.text.value === value))
    return;
  addRoundInput(run, { kind: "note", text: { value } });
  if (run.step.kind === "prepare") takeStep(run, { kind: "prepare" });
}
