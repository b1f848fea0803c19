export { openRouterUsage } from "./agent/openrouter.ts";
export { subAgent } from "./agent/sub-agent.ts";
export { defineAgent } from "./durable/session.ts";
export { task, tool } from "./tools/tool.ts";
export { createWorker } from "./worker/worker.ts";

export type { AgentOptions } from "./agent/options.ts";
export type { AgentSession } from "./durable/session.ts";
export type { Scope } from "./protocol/tokens.ts";
export type { Frame, StoredEvent } from "./protocol/frames.ts";
export type { Entry, Message } from "./protocol/history.ts";
export type { Json } from "./protocol/json.ts";
export type { Call } from "./protocol/shapes/call.ts";
export type { AgentResult } from "./protocol/shapes/result.ts";
export type { Round } from "./protocol/shapes/round.ts";
export type { Run } from "./protocol/shapes/run.ts";
export type { Usage } from "./protocol/shapes/usage.ts";
export type { HookContext, ToolInvocation } from "./tools/invocation.ts";
export type { TaskStep, ToolSource } from "./tools/tool.ts";
