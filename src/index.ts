export { openRouterUsage } from "./agent/openrouter.ts";
export { subAgent } from "./agent/sub-agent.ts";
export { defineAgent } from "./durable/session.ts";
export { task, tool } from "./tools/tool.ts";
export { createWorker } from "./worker/worker.ts";

export type { AgentOptions } from "./agent/options.ts";
export type { AgentSession } from "./durable/session.ts";
export type { Scope } from "./protocol/commands.ts";
export type { Frame, StoredEvent } from "./protocol/frames.ts";
export type { Entry, Message } from "./protocol/history.ts";
export type { Json } from "./protocol/json.ts";
export type { Schedule } from "./protocol/schedules.ts";
export type { AgentResult, Call, Round, Run, Usage } from "./protocol/shapes.ts";
export type { HookContext, ToolInvocation } from "./tools/invocation.ts";
export type { TaskStep, ToolSource } from "./tools/tool.ts";
