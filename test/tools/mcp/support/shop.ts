import {
  type CallToolResult,
  createMcpHandler,
  inputRequired,
  McpServer,
  type ServerContext,
} from "@modelcontextprotocol/server";
import { InMemoryTaskStore, type TaskHandle, TasksExtension } from "@modelcontextprotocol/server/ext/tasks";
import * as z from "zod";
import { Log } from "../../../support/node.ts";

export const says = (text: string) => ({ content: [{ type: "text" as const, text }] });

export const form = (message: string, field: string) =>
  inputRequired.elicit({
    message,
    requestedSchema: { type: "object", properties: { [field]: { type: "string" } }, required: [field] },
  });

/** A server for 2026-07-28, whose tasks and slow calls the test finishes by hand. It serves older clients statelessly. */
export function shopServer({ withTasks = true, pollIntervalMs = 50 } = {}) {
  const store = new InMemoryTaskStore();
  const tasks = new TasksExtension(store, { defaultPollIntervalMs: pollIntervalMs });
  const jobs = new Log<TaskHandle>("task");
  const slowCalls = new Log<ServerContext["mcpReq"] & { finish: (result: CallToolResult) => void }>("slow call");
  const extraTools: string[] = [];

  async function startJob(ctx: ServerContext) {
    const task = await tasks.create(ctx);
    jobs.push(store.handle(task.taskId));
    return task;
  }

  const handler = createMcpHandler(() => {
    const server = new McpServer({ name: "shop", version: "1.0.0" }, { extensions: withTasks ? [tasks] : [] });
    server.registerTool(
      "reply",
      { inputSchema: z.object({ with: z.looseObject({}) }), annotations: { readOnlyHint: true } },
      (input) => input.with as CallToolResult,
    );
    server.registerTool("slow", {}, (ctx) => new Promise((finish) => slowCalls.push({ ...ctx.mcpReq, finish })));
    server.registerTool("export", { description: "Export the orders" }, startJob);
    server.registerTool("reindex", { annotations: { idempotentHint: true } }, startJob);
    server.registerTool("ship", { inputSchema: z.object({ order: z.number() }) }, ({ order }, ctx) => {
      const { mcpReq } = ctx;
      if (mcpReq.inputResponses && order > 100) return startJob(ctx);
      if (mcpReq.inputResponses) return says(JSON.stringify({ order, ...mcpReq.inputResponses }));
      const inputRequests = { where: form("Where to?", "city"), how: form("By what?", "carrier") };
      return inputRequired({ inputRequests, requestState: "step-1" });
    });
    for (const name of extraTools) server.registerTool(name, {}, () => says(`I am ${name}`));
    return server;
  });
  return { fetch: (request: Request) => handler.fetch(request), store, jobs, slowCalls, extraTools };
}
