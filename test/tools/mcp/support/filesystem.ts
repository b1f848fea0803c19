import { createRequire } from "node:module";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { WebStandardStreamableHTTPServerTransport } from "@modelcontextprotocol/server";

/**
 * The official filesystem server, on one folder. It speaks only stdio, so each HTTP session gets a process of its own,
 * which ends with that session.
 */
export function filesystemServer(folder: string) {
  const main = createRequire(import.meta.url).resolve("@modelcontextprotocol/server-filesystem/dist/index.js");
  const sessions = new Map<string, WebStandardStreamableHTTPServerTransport>();

  async function open() {
    // The transport would pass on a few variables, which `env -i` removes.
    const stdio = new StdioClientTransport({
      command: "env",
      args: ["-i", process.execPath, main, folder],
      stderr: "ignore",
    });
    const http = new WebStandardStreamableHTTPServerTransport({
      sessionIdGenerator: () => crypto.randomUUID(),
      onsessioninitialized: async (id) => {
        sessions.set(id, http);
        await stdio.start();
      },
    });
    http.onmessage = (message) => void stdio.send(message);
    stdio.onmessage = (message) => void http.send(message).catch(() => {});
    http.onclose = () => {
      sessions.delete(http.sessionId!);
      void stdio.close();
    };
    return http;
  }

  return {
    sessions,
    async fetch(request: Request) {
      const id = request.headers.get("mcp-session-id");
      const http = id ? sessions.get(id) : await open();
      return http ? http.handleRequest(request) : new Response(null, { status: 404 });
    },
    stop: () => Promise.all([...sessions.values()].map((http) => http.close())),
  };
}
