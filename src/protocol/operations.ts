import * as z from "zod";
import { HistoryPage, MessagesPage } from "./history.ts";
import { Schedule, ScheduleBody } from "./schedules.ts";
import { MessagesBody } from "./sent-messages.ts";
import { AnyJson, Id, PathId } from "./shapes/basics.ts";
import { Call } from "./shapes/call.ts";
import { Run } from "./shapes/run.ts";
import { Handoff, SessionInfo } from "./shapes/session.ts";
import {
  AbortBody,
  AnswerBody,
  DecideBody,
  FeedbackBody,
  HandoffBody,
  ListQuery,
  MessagesQuery,
  ResultBody,
  SendBody,
  SettlementBody,
} from "./commands.ts";

const NoArgs = z.strictObject({});
const onCall = { callId: Id };
const Runs = z.object({ runs: z.array(Run) });

/** Every operation's arguments and answer, which are the same over HTTP, WebSocket and RPC. */
export const OPERATIONS = {
  send: { args: SendBody, answer: Run },
  abort: { args: AbortBody, answer: Runs },
  cancelToolCall: { args: z.strictObject(onCall), answer: z.object({ cancelled: z.boolean() }) },
  decide: { args: DecideBody.extend(onCall), answer: Call },
  submitResult: { args: ResultBody.safeExtend(onCall), answer: Call },
  answer: { args: AnswerBody.extend(onCall), answer: Call },
  getRun: { args: z.strictObject({ runId: Id, wait: z.number().min(0).optional() }), answer: Run },
  // `more` marks a page that ended early for its size.
  listRuns: { args: ListQuery, answer: Runs.extend({ more: z.literal(true).optional() }) },
  getCall: { args: z.strictObject(onCall), answer: Call },
  getFile: { args: z.strictObject({ fileId: Id }), answer: z.object({ mediaType: z.string(), base64: z.string() }) },
  getSession: { args: NoArgs, answer: SessionInfo },
  setContext: { args: z.strictObject({ context: AnyJson }), answer: z.null() },
  destroy: { args: z.strictObject({ forever: z.boolean().optional() }), answer: z.null() },
  getHistory: { args: ListQuery, answer: HistoryPage },
  // Not `id`, which on a socket is the command's own.
  select: { args: z.strictObject({ entryId: Id }), answer: z.object({ leafId: z.string() }) },
  getMessages: { args: MessagesQuery, answer: MessagesPage },
  appendMessages: { args: MessagesBody, answer: z.object({ ids: z.array(z.string()) }) },
  setFeedback: { args: FeedbackBody.extend({ runId: Id }), answer: Run },
  handOff: { args: HandoffBody, answer: z.object({ handoff: Handoff }) },
  endHandoff: { args: NoArgs, answer: z.null() },
  undo: { args: z.strictObject(onCall), answer: Call },
  settle: { args: SettlementBody.safeExtend(onCall), answer: Call },
  setSchedule: { args: ScheduleBody.safeExtend({ scheduleId: PathId }), answer: Schedule },
  listSchedules: { args: NoArgs, answer: z.object({ schedules: z.array(Schedule) }) },
  removeSchedule: { args: z.strictObject({ scheduleId: Id }), answer: z.null() },
};

export type OperationName = keyof typeof OPERATIONS;
/** Whether an operation only reads. */
export function isRead(name: string): boolean {
  return /^(get|list)/.test(name);
}

export type Args<Name extends OperationName> = z.output<(typeof OPERATIONS)[Name]["args"]>;
export type Answer<Name extends OperationName> = z.output<(typeof OPERATIONS)[Name]["answer"]>;
