import type { JSONSchema7 } from "@ai-sdk/provider";
import { jsonSchema, type Schema } from "@ai-sdk/provider-utils";
import { dig } from "../../protocol/json.ts";
import type { ToolInvocation } from "../invocation.ts";
import { POLL_MS, type SlowPoller } from "../source-runtime.ts";
import type { Task, TaskStep, ToolOptions } from "../tool.ts";
import { type CallConfig, sendCall, taskModeOf } from "./call.ts";
import { wasRefused } from "./errors.ts";
import type { ToolListCache } from "./tool-list.ts";
import { askNextQuestion, type InputRequiredHandle, withAnswer } from "./input-required.ts";
import { awaitLogin, type LoginHandle, pollLogin } from "./oauth/wait.ts";
import type { McpToolInfo, McpToolOptions } from "./options.ts";
import { type McpOutput, toModelOutput } from "./output.ts";
import type { ServerLink } from "./server.ts";
import { cancelTask, pollTask, type TaskHandle } from "./tasks.ts";

type ToolArguments = Record<string, unknown>;
/** `resending` is a call whose questions are all answered, and which may have been sent again already. */
type WorkHandle = TaskHandle | InputRequiredHandle | (Omit<InputRequiredHandle, "kind"> & { kind: "resending" });
type Handle = WorkHandle | LoginHandle<WorkHandle>;
type RemoteToolStep = TaskStep<Handle, McpOutput>;

export type RemoteTool = Omit<Task<ToolArguments, Handle>, "toModelOutput" | "verify" | "undo"> &
  ToolOptions<ToolArguments, McpOutput> &
  SlowPoller;

export interface RemoteToolContext {
  toolList: ToolListCache;
  link: ServerLink;
  graceMs: number;
  /** The calls that this object may send again with their answers. */
  mayResend: Set<string>;
}

const CALL_TIMEOUT_MS = 5 * 60_000;
const TASK_TIMEOUT_MS = 24 * 60 * 60_000;
const MAX_TIMER_MS = 2 ** 31 - 1;
const NO_OAUTH = "The call was waiting for a login, and its source no longer has `oauth`.";
const LOST = { status: "lost" } as const;

/** One of the server's tools as a task, whether or not the server makes one of it. */
export function remoteTool(tool: McpToolInfo, toolOptions: McpToolOptions, context: RemoteToolContext): RemoteTool {
  const { toolList, link, graceMs, mayResend } = context;
  const { server } = toolList;
  const { login } = server;
  const { name: _name, task, ...options } = toolOptions;
  const taskMode = taskModeOf(tool, link, task);
  // In 2026-07-28 even a plain call may wait for a person's answer.
  const timeoutMs =
    options.timeoutMs ?? (link.era === "legacy" && taskMode === "never" ? CALL_TIMEOUT_MS : TASK_TIMEOUT_MS);
  // The extra second lets the call's own timeout come first, where the two are the same.
  const requestMs = Math.min((options.timeoutMs ?? CALL_TIMEOUT_MS) + 1000, MAX_TIMER_MS);
  const config: CallConfig = { tool, taskMode, requestMs, ttlMs: timeoutMs, graceMs };

  /** The wait for a login, if that is what the error calls for. `paused` is the handle to go on with afterwards. */
  function waitAfter(error: unknown, call: ToolInvocation, paused?: WorkHandle): Promise<RemoteToolStep> | undefined {
    const challenge = login?.challengeIn(error);
    return login && challenge && awaitLogin(toolList, login, call.callId, challenge, paused);
  }

  async function send(
    request: Parameters<typeof sendCall>[2],
    call: ToolInvocation,
    paused?: WorkHandle,
  ): Promise<RemoteToolStep> {
    // A stop must not just drop this connection, so `sendCall` alone acts on it.
    const neverAborted = new AbortController().signal;
    try {
      return await toolList.connect(
        toolList.listing?.link ?? link,
        neverAborted,
        (connection) => {
          connection.client.setNotificationHandler("notifications/tools/list_changed", () => toolList.markStale());
          return sendCall(connection, config, request, call);
        },
        { once: true },
      );
    } catch (error) {
      const wait = waitAfter(error, call, paused);
      if (wait) return wait;
      // The tool may have changed or gone, or the server may be down.
      toolList.markStale();
      if (wasRefused(error)) return { status: "failed", error: server.explain(error).message };
      throw error;
    }
  }

  async function poll(handle: Handle, call: ToolInvocation): Promise<RemoteToolStep> {
    switch (handle.kind) {
      case "task":
        return toolList
          .connect(handle.link, call.signal, (connection) => pollTask(connection, handle, call.answer))
          .catch((error: unknown) => waitAfter(error, call, handle) ?? Promise.reject(error));
      case "login":
        if (!login) return handle.paused ? poll(handle.paused, call) : { status: "failed", error: NO_OAUTH };
        return pollLogin(toolList, login, call.callId, handle);
      case "interview": {
        const updated = withAnswer(handle, call.answer);
        if (updated.open.length > 0) return askNextQuestion(updated);
        // A poll may repeat and a call must not. So the handle is saved first, and only this object may act on it, once.
        mayResend.add(call.callId);
        return { status: "pending", handle: { ...updated, kind: "resending" }, retryInMs: 0 };
      }
      case "resending":
        return mayResend.delete(call.callId) ? send(handle, call, { ...handle, kind: "interview" }) : LOST;
    }
  }

  async function cancel(handle: Handle | undefined, call: ToolInvocation): Promise<RemoteToolStep | undefined> {
    switch (handle?.kind) {
      case "task":
        return toolList.connect(handle.link, call.signal, (connection) => cancelTask(connection, handle.taskId));
      case "interview":
        return undefined;
      case "resending":
        return mayResend.delete(call.callId) ? undefined : LOST;
      case "login":
        // With nothing paused, a cancel is asked for only after an earlier start that was lost.
        return cancel(handle.paused, call);
      case undefined:
        // The request's connection is gone, and MCP cannot find a call by its idempotency key.
        return LOST;
    }
  }

  /** Every step leaves through here, so that no error holds a credential. */
  async function finishStep<Result extends RemoteToolStep | undefined>(work: Promise<Result>): Promise<Result> {
    const step = await work.catch((error: unknown) => Promise.reject(server.explain(error)));
    if (step?.status === "done" || step?.status === "failed") toolList.callEnded();
    return step?.status === "failed" ? { ...step, error: server.redact(step.error) } : step;
  }

  return {
    description: tool.description ?? tool.title ?? tool.name,
    inputSchema: schemaOf(tool),
    toModelOutput,
    ...options,
    timeoutMs,
    signalStart: taskMode !== "always",
    start: (input, call) => finishStep(send({ input }, call)),
    poll: (handle, call) => finishStep(poll(handle, call)),
    [POLL_MS]: (handle) => (dig(handle, "kind") === "resending" ? requestMs : 0),
    cancel: (handle, call) => finishStep(cancel(handle, call)),
  };
}

/** The server validates its own input, since only it knows how to read its schema's patterns and formats. */
function schemaOf({ inputSchema }: McpToolInfo): Schema<ToolArguments> {
  // Some providers refuse an object schema with no `properties`.
  return jsonSchema({ properties: {}, ...inputSchema } as JSONSchema7, {
    validate: (value) =>
      typeof value === "object" && value !== null && !Array.isArray(value)
        ? { success: true, value: value as ToolArguments }
        : { success: false, error: new Error("input: Expected an object") },
  });
}
