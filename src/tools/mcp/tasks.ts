import { INTERNAL_ERROR, INVALID_PARAMS, ProtocolError, specTypeSchemas } from "@modelcontextprotocol/client";
import * as z from "zod";
import type { Json } from "../../protocol/json.ts";
import type { TaskStep } from "../tool.ts";
import { type FinalStep, type McpOutput, readResult } from "./output.ts";
import {
  type KeyedQuestion,
  LEGACY_INPUT_ERROR,
  UNSUPPORTED_INPUT_ERROR,
  questionsIn,
  readAnswer,
} from "./questions.ts";
import type { McpConnection, ServerLink } from "./server.ts";

/** All that a new object needs to poll, answer and cancel a server's task. */
export interface TaskHandle {
  kind: "task";
  link: ServerLink;
  taskId: string;
  asked?: KeyedQuestion;
  /** A server may go on listing a request for a while after its answer. */
  answered?: string[];
}

type ServerTaskStep = TaskStep<TaskHandle, McpOutput>;

interface TaskHints {
  statusMessage?: string;
  pollIntervalMs?: number;
}

type Unfinished = TaskHints &
  ({ status: "working" } | { status: "input_required"; inputRequests?: Record<string, unknown> });

/** A server that asks for 0 would keep the object spinning. */
const MIN_POLL_MS = 50;
/** After a cancel that was only acknowledged, the task is polled after each of these delays. */
const CANCEL_POLL_DELAYS_MS = [0, 100, 400, 1000, 1500];

export function waiting(handle: TaskHandle, task: TaskHints): ServerTaskStep {
  return {
    status: "pending",
    handle,
    retryInMs: task.pollIntervalMs === undefined ? undefined : Math.max(task.pollIntervalMs, MIN_POLL_MS),
    progress: task.statusMessage === undefined ? undefined : { message: task.statusMessage },
    question: handle.asked?.question,
  };
}

export async function pollTask(
  connection: McpConnection,
  stored: TaskHandle,
  answer: Json | undefined,
): Promise<ServerTaskStep> {
  const handle = { ...(await sendAnswer(connection, stored, answer)), link: connection.link };
  const task = await getTask(connection, handle.taskId);
  if (task.status === "working") return waiting({ ...handle, asked: undefined }, task);
  if (task.status !== "input_required") return task;

  const legacy = connection.link.era === "legacy";
  const questions = legacy ? undefined : questionsIn(task.inputRequests);
  if (!questions) {
    // The runtime sends no cancel for a failed call, and the task would wait for its answer until it expired.
    await requestCancel(connection, handle.taskId).catch(() => false);
    return { status: "failed", error: legacy ? LEGACY_INPUT_ERROR : UNSUPPORTED_INPUT_ERROR };
  }
  const open = questions.filter(({ key }) => !handle.answered?.includes(key));
  const asked = open.some(({ key }) => key === handle.asked?.key) ? handle.asked : open[0];
  return waiting({ ...handle, asked }, task);
}

/** Sends `tasks/cancel` once. `done` if the task had finished, `lost` if it may still run, else it has stopped. */
export async function cancelTask(
  connection: McpConnection,
  taskId: string,
): Promise<FinalStep | { status: "lost" } | undefined> {
  if (!(await requestCancel(connection, taskId))) {
    const task = await getTask(connection, taskId);
    return task.status === "done" || task.status === "failed" ? task : { status: "lost" };
  }
  if (connection.link.era === "legacy") return undefined;
  // In 2026-07-28 the answer is only an acknowledgement, the same for a task that has finished or will.
  for (const pause of CANCEL_POLL_DELAYS_MS) {
    await new Promise((resolve) => setTimeout(resolve, pause));
    // A throw from here on would have the cancel sent again.
    const task = await getTask(connection, taskId).catch(() => undefined);
    if (task?.status === "lost") return undefined;
    if (task?.status === "done" || task?.status === "failed") return task;
  }
  return { status: "lost" };
}

/** False if the server cannot cancel this task: it has finished, is unknown, or the server cancels none. */
async function requestCancel({ link, client, tasks }: McpConnection, taskId: string): Promise<boolean> {
  try {
    if (link.era === "modern") await tasks.cancel(taskId);
    else if (!link.capabilities.tasks?.cancel) return false;
    else await client.request({ method: "tasks/cancel", params: { taskId } }, z.looseObject({}));
    return true;
  } catch (error) {
    if (error instanceof ProtocolError && error.code !== INTERNAL_ERROR) return false;
    throw error;
  }
}

async function sendAnswer({ tasks }: McpConnection, handle: TaskHandle, answer: Json | undefined): Promise<TaskHandle> {
  const { asked, answered = [] } = handle;
  if (!asked || answer === undefined) return handle;
  const read = readAnswer(asked, answer);
  if ("again" in read) return { ...handle, asked: read.again };
  try {
    await tasks.update(handle.taskId, { [asked.key]: read.reply });
    return { ...handle, asked: undefined, answered: [...answered, asked.key] };
  } catch (error) {
    if (!isInvalidParams(error)) throw error;
    // The same code means that the task is gone, which the poll that follows will show.
    return {
      ...handle,
      asked: { ...asked, question: { ...asked.question, error: "The server refused this answer." } },
    };
  }
}

/** The task as it stands, in the same terms for both revisions. */
async function getTask(
  connection: McpConnection,
  taskId: string,
): Promise<Unfinished | FinalStep | { status: "lost" }> {
  try {
    return await (connection.link.era === "modern" ? getModernTask : getLegacyTask)(connection, taskId);
  } catch (error) {
    if (isInvalidParams(error)) return { status: "lost" };
    throw error;
  }
}

async function getModernTask({ tasks }: McpConnection, taskId: string): Promise<Unfinished | FinalStep> {
  const task = await tasks.get(taskId);
  switch (task.status) {
    case "completed":
      return readResult(task.result);
    case "failed":
      return failed(task.error.message);
    case "cancelled":
      return cancelled(task);
    default:
      return task;
  }
}

async function getLegacyTask({ client }: McpConnection, taskId: string): Promise<Unfinished | FinalStep> {
  const task = await client.request({ method: "tasks/get", params: { taskId } }, specTypeSchemas.GetTaskResult);
  const { status, statusMessage } = task;
  if (status === "working" || status === "input_required")
    return { status, statusMessage, pollIntervalMs: task.pollInterval };
  if (status === "cancelled") return cancelled(task);
  try {
    const result = await client.request({ method: "tasks/result", params: { taskId } }, z.looseObject({}));
    return readResult(status === "failed" ? { ...result, isError: true } : result);
  } catch (error) {
    // A failed task's result is the error that it failed with.
    if (status === "failed" && error instanceof ProtocolError) return failed(statusMessage ?? error.message);
    throw error;
  }
}

function failed(error: string): FinalStep {
  return { status: "failed", error };
}

function cancelled({ statusMessage = "" }: { statusMessage?: string }): FinalStep {
  return failed(`The task was cancelled on the server. ${statusMessage}`.trim());
}

function isInvalidParams(error: unknown): boolean {
  return error instanceof ProtocolError && error.code === INVALID_PARAMS;
}
