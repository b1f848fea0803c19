import { dig } from "../../protocol/json.ts";
import { AUTHORIZE, type Authorizer, type OwnerLogins } from "../logins.ts";
import { END_SESSION, RUNTIME, type SessionHolder, type WithRuntime } from "../source-runtime.ts";
import type { SourceContext, Tools, ToolSource } from "../tool.ts";
import { ToolListCache, type Listing } from "./tool-list.ts";
import { checkSourceOptions } from "./check.ts";
import { SAFE_NAME } from "../../protocol/tool-names.ts";
import { exposedName } from "./names.ts";
import { isSecure } from "./oauth/addresses.ts";
import { authorize } from "./oauth/authorize.ts";
import { connectTool, connectToolName } from "./oauth/connect-tool.ts";
import { type Challenge, Login } from "./oauth/login.ts";
import { isIncluded, type McpSourceOptions, optionsFor } from "./options.ts";
import { remoteTool } from "./remote-tool.ts";
import { Server } from "./server.ts";

const TASK_GRACE_MS = 2000;

/** Gives an agent the tools of a Streamable HTTP MCP server. Put the result in `toolSources`. */
export function mcpSource(options: McpSourceOptions): ToolSource {
  checkSourceOptions(options);
  checkNames(options);
  const url = endpointOf(options);
  const recentSecrets: string[] = [];
  // A source may be shared by every session in the isolate, so nothing of a login outlives the step that uses it.
  const serverFor = (logins: OwnerLogins | undefined): Server =>
    new Server(options, url, recentSecrets, options.oauth ? new Login(options, logins) : undefined);
  const graceMs = options.taskGraceMs ?? TASK_GRACE_MS;
  const mayResend = new Set<string>();

  async function tools(hook: SourceContext & WithRuntime): Promise<Tools> {
    const toolList = new ToolListCache(serverFor(hook[RUNTIME]?.logins), options, hook);
    const { login } = toolList.server;
    if (!login) return serversTools(hook, toolList);

    const name = connectToolName(options.id);
    const connect = { [name]: connectTool(toolList, login) };
    if (hook.tool !== undefined) return hook.tool === name ? connect : serversTools(hook, toolList);
    try {
      const [listed, isConnected] = await Promise.all([serversTools(hook, toolList), login.exists()]);
      return isConnected ? listed : { ...listed, ...connect };
    } catch (error) {
      if (login.challengeIn(error)) return connect;
      throw error;
    }
  }

  async function serversTools(hook: SourceContext & WithRuntime, toolList: ToolListCache): Promise<Tools> {
    const listing = await listingFor(hook, toolList);
    const { instructions } = toolList;
    if (instructions && options.instructions !== false) hook[RUNTIME]?.instruct(instructions);
    const context = { toolList, link: listing.link, graceMs, mayResend };
    return Object.fromEntries(
      listing.tools
        .filter((tool) => isIncluded(tool, options))
        .map((tool) => {
          const toolOptions = optionsFor(tool, options);
          return [toolOptions.name ?? exposedName(options.id, tool.name), remoteTool(tool, toolOptions, context)];
        }),
    );
  }

  const internals: SessionHolder & Authorizer = {
    [END_SESSION]: (handle, signal, logins) => serverFor(logins).endSession(handle, signal),
    [AUTHORIZE]: (handle, request, signal) =>
      authorize(options, dig(handle, "challenge") as Challenge, request, signal).catch((error: unknown) =>
        Promise.reject(new Server(options, url, recentSecrets).explain(error)),
      ),
  };
  if (!options.oauth) delete internals[AUTHORIZE];
  return { id: options.id, tools, ...internals };
}

async function listingFor({ tool, signal }: SourceContext, toolList: ToolListCache): Promise<Listing> {
  // A call in progress uses the stored list, so a failing or changed list cannot strand its task.
  if (tool !== undefined && toolList.listing) return toolList.listing;
  return toolList.fresh(signal).catch((error: unknown) => Promise.reject(toolList.server.explain(error)));
}

function endpointOf({ id, url, oauth }: McpSourceOptions): URL {
  const parsed = URL.parse(String(url));
  // The URL itself stays out of the message, since it can hold a key.
  if (!parsed || !/^https?:$/.test(parsed.protocol))
    throw new TypeError(`mcpSource "${id}": url must be an http(s) URL.`);
  if (parsed.username || parsed.password)
    throw new TypeError(`mcpSource "${id}": put credentials in headers, not in url.`);
  if (oauth && !isSecure(parsed)) throw new TypeError(`mcpSource "${id}": with oauth, url must be https, or loopback.`);
  return parsed;
}

function checkNames({ id, overrides = {} }: McpSourceOptions): void {
  if (!id) throw new TypeError("mcpSource needs an id, which prefixes its tools' names.");
  const names = Object.values(overrides).flatMap(({ name }) => name ?? []);
  for (const [index, name] of names.entries()) {
    if (!SAFE_NAME.test(name)) {
      throw new TypeError(
        `mcpSource "${id}": the name "${name}" must be 1 to 64 letters, digits, _ or -, and start with a letter or _.`,
      );
    }
    if (names.indexOf(name) !== index) throw new TypeError(`mcpSource "${id}": two tools are named "${name}".`);
  }
}
