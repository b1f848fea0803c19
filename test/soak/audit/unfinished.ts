// What must come to an end. Things are calm once none of these rules has anything left to say.
import { isOpen } from "../../../src/protocol/calls.ts";
import type { Rule, SessionRecord } from "./record.ts";

/** Such a session rightly stands still, until someone decides or hands it back. */
export function needsPerson({ log, conversation: { erasedSeq } }: SessionRecord) {
  return log.isHandedOff(erasedSeq) || log.callsAfter(erasedSeq).some(({ status }) => status === "awaiting_approval");
}

const runsEnd: Rule = function* ({ conversation, log, logs }) {
  // An erasure drops the events of a session whose agent has never been loaded.
  if (conversation.erasures && !log.events.length) return;
  const queued = new Set(log.all("run.queued").map(({ runId }) => runId));
  for (const id of conversation.runs) if (!queued.has(id)) yield `run ${id} was accepted, and is lost.`;
  for (const { runId } of logs.flatMap((each) => each.unendedRuns())) yield `run ${runId} has not ended.`;
};

const acceptedWorkHappens: Rule = function* ({ conversation, log, calls }) {
  if (conversation.isClosed) return;
  const appended = log.all("message.appended").map(({ message }) => message.id);
  for (const id of conversation.messages) if (!appended.includes(id)) yield `message ${id} was not appended.`;

  const triggers = log.all("run.queued").flatMap(({ trigger }) => trigger ?? []);
  const fired = new Set(triggers.map((trigger) => (trigger.type === "call" ? trigger.callId : trigger.id)));
  const completed = calls.filter(({ status, isErased }) => status === "completed" && !isErased);
  const reminders = completed.filter(({ tool }) => tool === "remind").map(({ id }) => id);
  for (const id of [...conversation.schedules, ...reminders]) if (!fired.has(id)) yield `schedule ${id} has not run.`;
  for (const { id, background } of completed) if (background && !fired.has(id)) yield `call ${id} has no follow-up.`;
};

const callsEnd: Rule = function* ({ calls }) {
  for (const call of calls) {
    const { id, tool, status, settlement, undo, isErased } = call;
    if (isOpen(call)) yield `call ${id} of ${tool} is still ${status}.`;
    if (!isErased && [settlement?.state, undo?.state].includes("pending"))
      yield `call ${id} of ${tool} is still pending.`;
  }
};

const cancelsAndUndosArrive: Rule = function* ({ conversation: { undos }, calls }) {
  for (const call of calls) {
    const { id, tool, settlement, rootRunId, account } = call;
    // An MCP task can be cancelled only by its id, and a poll shows that the session had stored that.
    const isKnownJob = account?.job && (!tool.startsWith("mcp") || account.polls);
    if (isKnownJob && !isOpen(call) && account.job === "running") yield `the job of call ${id} of ${tool} still runs.`;
    if (isKnownJob && settlement && settlement.state !== "completed" && !account.cancels)
      yield `no cancel has come for call ${id} of ${tool}.`;
    if (call.undo && (undos.get(id) || undos.get(rootRunId)) && !account?.undone)
      yield `no undo has come for call ${id} of ${tool}.`;
  }
};

const spansArrive: Rule = function* ({ conversation, logs, calls }, { spans }) {
  for (const { runId } of logs.flatMap((log) => log.all("run.ended")))
    if (!spans.has(`run ${conversation.id} ${runId}`)) yield `run ${runId} has no span.`;
  for (const call of calls)
    if (!isOpen(call) && !spans.has(`call ${conversation.id} ${call.id}`)) yield `call ${call.id} has no span.`;
};

export const UNFINISHED: Rule[] = [runsEnd, acceptedWorkHappens, callsEnd, cancelsAndUndosArrive, spansArrive];
