// The routes under /v1/sessions/:sessionId. The router and the OpenAPI document are both made from this table.
import type { Context } from "hono";
import type * as z from "zod";
import type { Grant } from "../access/grant.ts";
import type { Placement } from "../protocol/placement.ts";
import {
  AbortBody,
  AnswerBody,
  DecideBody,
  FeedbackBody,
  HandoffBody,
  ResultBody,
  SelectBody,
  SendBody,
  SettlementBody,
} from "../protocol/commands.ts";
import { OPERATIONS } from "../protocol/operations.ts";
import { HistoryPage, MessagesPage } from "../protocol/history.ts";
import { Schedule, ScheduleBody } from "../protocol/schedules.ts";
import { MessagesBody } from "../protocol/sent-messages.ts";
import { AnyJson } from "../protocol/shapes/basics.ts";
import { Call } from "../protocol/shapes/call.ts";
import { Run } from "../protocol/shapes/run.ts";
import { SessionInfo } from "../protocol/shapes/session.ts";
import { AgUiBody } from "./adapters/ag-ui-schemas.ts";
import { agUi } from "./adapters/ag-ui.ts";
import { chat, ChatBody, ChatHistory, chatHistory, resumeChat } from "./adapters/use-chat.ts";
import * as handlers from "./handlers.ts";
import type { QUERIES } from "./query.ts";
import type { SessionRequest } from "./session-request.ts";

export interface Route {
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  path: string;
  summary: string;
  /** Each is one of `QUERIES`, or a name with its JSON Schema. */
  query?: (keyof typeof QUERIES | { name: string; required?: true })[];
  body?: z.ZodType;
  /** It takes no key or token. */
  isPublic?: true;
  /** By status: the JSON's schema, or any other media type, or nothing for no body. */
  responses: Record<number, (z.ZodType | string)[]>;
}

/** A route that comes with the directory. Its path is whole. */
export interface DirectoryRoute extends Route {
  handle: (request: DirectoryRequest) => Promise<Response>;
}

export interface DirectoryRequest {
  c: Context;
  /** Authenticates a request whose path names no session. */
  identify: () => Promise<Grant>;
  /** Authenticates a request to the session that its path names. */
  session: () => Promise<SessionRequest>;
  /** Whether pages on this origin may use the Worker. */
  allowsOrigin: (origin: string) => boolean;
  /** The name of the sessions' binding. */
  binding: string;
  placement: Placement;
}

export const SESSION = "/v1/sessions/:sessionId";
const STREAM = "text/event-stream";

export const ROUTES: Record<string, Route & { handle: (request: SessionRequest) => Promise<Response> }> = {
  send: {
    method: "POST",
    path: "/runs",
    summary: "Send an input, and perhaps wait for its run or stream it",
    query: ["wait"],
    body: SendBody,
    responses: { 200: [Run, STREAM], 202: [Run] },
    handle: handlers.send,
  },
  listRuns: {
    method: "GET",
    path: "/runs",
    summary: "List runs, newest first",
    query: ["before", "limit"],
    responses: { 200: [OPERATIONS.listRuns.answer] },
    handle: handlers.listRuns,
  },
  getRun: {
    method: "GET",
    path: "/runs/:runId",
    summary: "Read a run",
    query: ["wait"],
    responses: { 200: [Run] },
    handle: handlers.getRun,
  },
  setFeedback: {
    method: "PUT",
    path: "/runs/:runId/feedback",
    summary: "Rate a run, or take a rating back",
    body: FeedbackBody,
    responses: { 200: [Run] },
    handle: handlers.setFeedback,
  },
  getHistory: {
    method: "GET",
    path: "/history",
    summary: "List the entries of the current branch, newest first",
    query: ["before", "limit"],
    responses: { 200: [HistoryPage] },
    handle: handlers.getHistory,
  },
  select: {
    method: "POST",
    path: "/history/select",
    summary: "Switch to the newest entry at or below this one",
    body: SelectBody,
    responses: { 200: [OPERATIONS.select.answer] },
    handle: handlers.select,
  },
  getMessages: {
    method: "GET",
    path: "/messages",
    summary: "Export the current branch as messages, oldest first",
    query: ["afterMessage", "messageLimit"],
    responses: { 200: [MessagesPage] },
    handle: handlers.getMessages,
  },
  appendMessages: {
    method: "POST",
    path: "/messages",
    summary: "Append messages with no model request",
    body: MessagesBody,
    responses: { 200: [OPERATIONS.appendMessages.answer] },
    handle: handlers.bodyHandler("appendMessages"),
  },
  handOff: {
    method: "POST",
    path: "/handoff",
    summary: "Stop the active run, and hand the conversation to a person",
    body: HandoffBody,
    responses: { 200: [OPERATIONS.handOff.answer] },
    handle: handlers.bodyHandler("handOff"),
  },
  endHandoff: {
    method: "DELETE",
    path: "/handoff",
    summary: "Hand the conversation back to the agent",
    responses: { 204: [] },
    handle: handlers.endHandoff,
  },
  abort: {
    method: "POST",
    path: "/abort",
    summary: "Stop one run, or all that have not ended",
    body: AbortBody,
    responses: { 200: [OPERATIONS.abort.answer] },
    handle: handlers.abort,
  },
  getCall: {
    method: "GET",
    path: "/calls/:callId",
    summary: "Read a call, with its output whole",
    responses: { 200: [Call] },
    handle: handlers.getCall,
  },
  cancelToolCall: {
    method: "POST",
    path: "/calls/:callId/cancel",
    summary: "Stop one call, and let its run go on",
    responses: { 200: [OPERATIONS.cancelToolCall.answer] },
    handle: handlers.callHandler("cancelToolCall"),
  },
  decide: {
    method: "POST",
    path: "/calls/:callId/approval",
    summary: "Approve or deny a call",
    body: DecideBody,
    responses: { 200: [Call] },
    handle: handlers.callHandler("decide"),
  },
  submitResult: {
    method: "POST",
    path: "/calls/:callId/result",
    summary: "Post a call's output or error",
    body: ResultBody,
    responses: { 200: [Call] },
    handle: handlers.callHandler("submitResult"),
  },
  answer: {
    method: "POST",
    path: "/calls/:callId/answer",
    summary: "Answer a task's question",
    body: AnswerBody,
    responses: { 200: [Call] },
    handle: handlers.callHandler("answer"),
  },
  undo: {
    method: "POST",
    path: "/calls/:callId/undo",
    summary: "Reverse a call that took effect",
    responses: { 200: [Call] },
    handle: handlers.callHandler("undo"),
  },
  settle: {
    method: "POST",
    path: "/calls/:callId/settlement",
    summary: "Say what became of a call that no code could account for",
    body: SettlementBody,
    responses: { 200: [Call] },
    handle: handlers.callHandler("settle"),
  },
  listSchedules: {
    method: "GET",
    path: "/schedules",
    summary: "List the pending schedules",
    responses: { 200: [OPERATIONS.listSchedules.answer] },
    handle: handlers.listSchedules,
  },
  setSchedule: {
    method: "PUT",
    path: "/schedules/:scheduleId",
    summary: "Create or replace a schedule",
    body: ScheduleBody,
    responses: { 200: [Schedule] },
    handle: handlers.setSchedule,
  },
  removeSchedule: {
    method: "DELETE",
    path: "/schedules/:scheduleId",
    summary: "Remove a schedule",
    responses: { 204: [] },
    handle: handlers.removeSchedule,
  },
  getFile: {
    method: "GET",
    path: "/files/:fileId",
    summary: "Download a stored file",
    responses: { 200: ["*/*"] },
    handle: handlers.getFile,
  },
  getSession: {
    method: "GET",
    path: "",
    summary: "Read the active run, the queue and the usage",
    responses: { 200: [SessionInfo] },
    handle: handlers.getSession,
  },
  events: {
    method: "GET",
    path: "/events",
    summary: "Stream the frames after a cursor",
    query: ["after"],
    responses: { 200: [STREAM] },
    handle: handlers.events,
  },
  socket: {
    method: "GET",
    path: "/ws",
    summary: "Open a WebSocket for frames and commands",
    query: ["after"],
    responses: { 101: [] },
    handle: handlers.socket,
  },
  live: {
    method: "GET",
    path: "/live",
    summary: "Open a WebSocket for a voice conversation",
    query: ["runId"],
    responses: { 101: [] },
    handle: handlers.live,
  },
  setContext: {
    method: "PUT",
    path: "/context",
    summary: "Set the context that the agent's factory gets",
    body: AnyJson,
    responses: { 204: [] },
    handle: handlers.setContext,
  },
  destroy: {
    method: "DELETE",
    path: "",
    summary: "Stop everything, and erase the session",
    query: ["forever"],
    responses: { 204: [] },
    handle: handlers.destroy,
  },
  chat: {
    method: "POST",
    path: "/chat",
    summary: "Take a message or answers from useChat, and stream the reply",
    body: ChatBody,
    responses: { 200: [STREAM] },
    handle: chat,
  },
  chatHistory: {
    method: "GET",
    path: "/chat",
    summary: "List the branch and the queue as UI messages, oldest first",
    query: ["before", "limit"],
    responses: { 200: [ChatHistory] },
    handle: chatHistory,
  },
  resumeChat: {
    method: "GET",
    path: "/chat/:chatId/stream",
    summary: "Stream the reply in progress to useChat",
    query: ["runId", "steps"],
    responses: { 200: [STREAM], 204: [] },
    handle: resumeChat,
  },
  agUi: {
    method: "POST",
    path: "/ag-ui",
    summary: "Run the agent for an AG-UI client",
    body: AgUiBody,
    responses: { 200: [STREAM] },
    handle: agUi,
  },
};
