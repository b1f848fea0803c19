// An agent whose MCP sources come from the session's context, and whose model makes the calls that the user lists.
import { type AgentOptions, createWorker, defineAgent, subAgent } from "belay-agents";
import { mcpSource, type McpSourceOptions } from "belay-agents/mcp";
import { scriptedModel } from "belay-agents/testing";

type Context = {
  sources: McpSourceOptions[];
  tenant?: string;
  /** With `delegates`, the sources are those of a sub-agent, and of its own. */
  agent?: Partial<AgentOptions> & { delegates?: boolean };
};

let issued = 0;
const renewing: Partial<McpSourceOptions> = {
  headers: async () => ({ authorization: `Bearer ${++issued}` }),
  fetch: (url, init) => fetch(url, { ...init, headers: [...new Headers(init?.headers), ["x-signed", "yes"]] }),
};

const model = scriptedModel(({ said, round, tools = [], prompt }) => {
  const calls: [string, unknown][] = JSON.parse(said);
  if (round === 1 && calls.length > 0) return calls.map(([call, input]) => ({ call, input }));
  const answers = prompt.flatMap(({ role, content }) => (role === "tool" ? content : []));
  const read = answers.map((part) => part.type === "tool-result" && part.output);
  const system = prompt.find(({ role }) => role === "system")?.content;
  const notes = prompt
    .flatMap(({ role, content }) => (role === "user" ? JSON.stringify(content) : []))
    .filter((text) => text.includes("<app_note>"));
  return [JSON.stringify({ tools, read, system, notes })];
});

export const factory: Parameters<typeof defineAgent<{ TOKENS: Record<string, string> }>>[0] = (env, { context }) => {
  const { sources, tenant, agent } = context as unknown as Context;
  const headers = tenant ? { authorization: `Bearer ${env.TOKENS[tenant]}` } : undefined;
  const toolSources = sources.map((source) =>
    mcpSource({ headers, ...source, ...(tenant === "renewing" && renewing) }),
  );
  const helper = (tools = {}) => ({ helper: subAgent({ description: "A helper", toolSources, tools }) });
  if (agent?.delegates) return { model, tools: helper(helper()) };
  return { model, toolSources, ...agent };
};

export class Session extends defineAgent(factory) {}

export default createWorker();
