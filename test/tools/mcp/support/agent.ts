// An agent whose MCP sources come from the session's context, and whose model makes the calls that the user lists.
import { createWorker, defineAgent } from "belay-agents";
import { mcpSource, type McpSourceOptions } from "belay-agents/mcp";
import { scriptedModel } from "belay-agents/testing";

type Context = { sources: McpSourceOptions[]; tenant?: string };

let issued = 0;
const renewing: Partial<McpSourceOptions> = {
  headers: async () => ({ authorization: `Bearer ${++issued}` }),
  fetch: (url, init) => fetch(url, { ...init, headers: [...new Headers(init?.headers), ["x-signed", "yes"]] }),
};

const model = scriptedModel(({ said, round, tools = [], prompt }) => {
  const calls: [string, unknown][] = JSON.parse(said);
  if (round === 1 && calls.length > 0) return calls.map(([call, input]) => ({ call, input }));
  const answers = prompt.flatMap(({ role, content }) => (role === "tool" ? content : []));
  return [JSON.stringify({ tools, read: answers.map((part) => part.type === "tool-result" && part.output) })];
});

export class Session extends defineAgent((env: { TOKENS: Record<string, string> }, { context }) => {
  const { sources, tenant } = context as unknown as Context;
  const headers = tenant ? { authorization: `Bearer ${env.TOKENS[tenant]}` } : undefined;
  return {
    model,
    toolSources: sources.map((source) => mcpSource({ headers, ...source, ...(tenant === "renewing" && renewing) })),
  };
}) {}

export default createWorker();
