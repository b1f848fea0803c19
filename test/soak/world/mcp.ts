// A server of the official MCP package, with one plain tool and one task. Both work through the service.
import type { IncomingMessage, ServerResponse } from "node:http";
import { createMcpHandler, McpServer, type ServerContext } from "@modelcontextprotocol/server";
import { InMemoryTaskStore, TasksExtension } from "@modelcontextprotocol/server/ext/tasks";
import * as z from "zod";
import { says } from "../../tools/mcp/support/shop.ts";
import { secretsIn, type ToolRequest } from "../messages.ts";
import type { Service } from "./service.ts";

interface Message {
  method?: string;
  params?: { taskId?: string };
}

export function mcpServer(service: Service) {
  const store = new InMemoryTaskStore();
  const tasks = new TasksExtension(store, { defaultPollIntervalMs: 300 });
  const callIds = new Map<string | undefined, string>();
  const inputSchema = z.object({ text: z.string() });

  const handler = createMcpHandler(() => {
    const server = new McpServer({ name: "soak", version: "1.0.0" }, { extensions: [tasks] });
    server.registerTool("post", { inputSchema }, async ({ text }, ctx) =>
      says(await service.execute(requestOf("mcp__post", text, ctx))),
    );
    server.registerTool("build", { inputSchema }, async ({ text }, ctx) => {
      const request = requestOf("mcp__build", text, ctx);
      const task = await tasks.create(ctx);
      const handle = store.handle(task.taskId);
      callIds.set(task.taskId, request.callId);
      handle.signal.addEventListener("abort", () => {
        const account = service.accounts.get(request.callId)!;
        if (account.job === "running") account.job = "cancelled";
      });
      await service.start(request, (output) => void handle.complete(says(output)));
      return task;
    });
    return server;
  });

  return async (message: Message, incoming: IncomingMessage, outgoing: ServerResponse) => {
    const account = service.accounts.get(callIds.get(message.params?.taskId) ?? "");
    if (account && message.method === "tasks/get") account.polls++;
    if (account && message.method === "tasks/cancel") account.cancels++;
    const headers = incoming.headers as Record<string, string>;
    const init = { method: "POST", headers, body: JSON.stringify(message) };
    const response = await handler.fetch(new Request(`http://${headers.host}/mcp`, init));
    outgoing.writeHead(response.status, Object.fromEntries(response.headers));
    for await (const chunk of response.body ?? []) outgoing.write(chunk);
    outgoing.end();
  };
}

function requestOf(tool: string, text: string, { mcpReq, http }: ServerContext): ToolRequest {
  const { headers } = http!.req!;
  return {
    sessionId: headers.get("x-session")!,
    at: Number(headers.get("x-at")),
    tool,
    callId: mcpReq._meta!["belay/idempotencyKey"] as string,
    secret: secretsIn(text)[0],
  };
}
