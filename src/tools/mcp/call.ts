import {
  type CallToolRequestParams,
  isInputRequiredResult,
  isSpecType,
  type Progress,
  type RequestOptions,
} from "@modelcontextprotocol/client";
import { TASKS_EXTENSION_ID } from "@modelcontextprotocol/client/ext/tasks";
import * as z from "zod";
import { messageOf } from "../../protocol/errors.ts";
import type { ToolInvocation } from "../invocation.ts";
import { RELEASE_SLOT, type SlotHolder } from "../slot.ts";
import type { TaskStep } from "../tool.ts";
import { awaitInput, type InputRequiredHandle } from "./input-required.ts";
import type { McpToolInfo } from "./options.ts";
import { type McpOutput, readResult } from "./output.ts";
import type { McpConnection, ServerLink } from "./server.ts";
import { type TaskHandle, waiting } from "./tasks.ts";

/** Whether a call becomes a task. In 2026-07-28 the server decides, call by call. */
export type TaskMode = "never" | "always" | "maybe";

/** How one tool is called. */
export interface CallConfig {
  tool: McpToolInfo;
  taskMode: TaskMode;
  /** The timeout of one request. */
  requestMs: number;
  /** How long the server should keep a task. */
  ttlMs: number;
  /** How long a stopped call waits for the id of a task that the server may be creating. */
  graceMs: number;
}

type SendStep = TaskStep<TaskHandle | InputRequiredHandle, McpOutput>;
type CallRequest = Pick<InputRequiredHandle, "input"> & Partial<Pick<InputRequiredHandle, "requestState" | "replies">>;

const IDEMPOTENCY_KEY = "belay/idempotencyKey";
/** How long a stopped call's connection is kept for its cancellation to get through. */
const CANCEL_MS = 5000;
/** Giving up a slot takes a write, which an answer that comes this soon after its headers is spared. */
const QUICK_ANSWER_MS = 100;

export function taskModeOf(
  tool: McpToolInfo,
  { era, capabilities }: ServerLink,
  override: boolean | undefined,
): TaskMode {
  if (era === "modern") {
    if (override !== undefined) return override ? "always" : "never";
    return capabilities.extensions?.[TASKS_EXTENSION_ID] ? "maybe" : "never";
  }
  const support = capabilities.tasks?.requests?.tools?.call && tool.execution?.taskSupport;
  return support === "required" || (support === "optional" && override !== false) ? "always" : "never";
}

/** Sends `tools/call`, and passes a stop on to the server as its protocol revision requires. */
export async function sendCall(
  connection: McpConnection,
  config: CallConfig,
  request: CallRequest,
  call: ToolInvocation & SlotHolder,
): Promise<SendStep> {
  const stopped = (): SendStep => ({ status: "failed", error: messageOf(call.signal.reason) });
  if (call.signal.aborted) return stopped();
  const cancel = new AbortController();
  let timer: ReturnType<typeof setTimeout> | undefined;
  // Cancelling the request would lose the id of a task that the server is creating. A call that reports progress is
  // doing the work itself.
  let mayBeTask = config.taskMode === "maybe";
  const onStop = (): void => {
    timer = setTimeout(() => cancel.abort("The call was stopped."), mayBeTask ? config.graceMs : 0);
  };
  const onprogress = ({ progress, total, message }: Progress): void => {
    mayBeTask = false;
    call.progress({ progress, total, message });
  };
  const params = {
    name: config.tool.name,
    arguments: request.input,
    _meta: { [IDEMPOTENCY_KEY]: call.idempotencyKey },
  };
  const options = { signal: cancel.signal, timeout: config.requestMs, onprogress };
  let release: ReturnType<typeof setTimeout> | undefined;
  connection.transport.onstream = () => {
    release ??= setTimeout(() => call[RELEASE_SLOT]?.(), QUICK_ANSWER_MS);
  };
  call.signal.addEventListener("abort", onStop);
  try {
    return await (connection.link.era === "modern"
      ? sendModern(connection, config, params, request, options)
      : sendLegacy(connection, config, params, options));
  } catch (error) {
    const giveUp = setTimeout(() => void connection.transport.close(), CANCEL_MS);
    const delivered = await connection.transport.cancelled();
    clearTimeout(giveUp);
    if (delivered && cancel.signal.aborted) return stopped();
    throw error;
  } finally {
    call.signal.removeEventListener("abort", onStop);
    clearTimeout(timer ?? null);
    connection.transport.onstream = undefined;
    clearTimeout(release ?? null);
  }
}

async function sendModern(
  { link, tasks }: McpConnection,
  { tool }: CallConfig,
  params: CallToolRequestParams,
  { input, requestState, replies }: CallRequest,
  options: RequestOptions,
): Promise<SendStep> {
  const withAnswers = { ...params, requestState, inputResponses: replies };
  const outcome = await tasks.callTool(withAnswers, { ...options, toolDefinition: tool, allowInputRequired: true });
  if (outcome.kind === "task") return waiting({ kind: "task", link, taskId: outcome.task.taskId }, outcome.task);
  return isInputRequiredResult(outcome.result) ? awaitInput(input, outcome.result) : readResult(outcome.result);
}

async function sendLegacy(
  { link, client }: McpConnection,
  { taskMode, ttlMs }: CallConfig,
  params: CallToolRequestParams,
  options: RequestOptions,
): Promise<SendStep> {
  const task = taskMode === "always" ? { ttl: ttlMs } : undefined;
  const result = await client.request({ method: "tools/call", params: { ...params, task } }, z.unknown(), options);
  if (!isSpecType.CreateTaskResult(result)) return readResult(result);
  const { taskId, statusMessage, pollInterval } = result.task;
  return waiting({ kind: "task", link, taskId }, { statusMessage, pollIntervalMs: pollInterval });
}
