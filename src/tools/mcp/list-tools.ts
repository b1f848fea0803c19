// Fetching a server's tools. The client refuses a whole list over one bad tool, so each is checked before it sees them.
import { isSpecType, type ListToolsResult, SdkError, SdkErrorCode } from "@modelcontextprotocol/client";
import { isRecord } from "../../protocol/json.ts";
import type { McpToolInfo } from "./options.ts";
import type { McpConnection } from "./server.ts";

const MAX_PAGES = 64;
const OPTIONAL_FIELDS = ["title", "description", "annotations", "execution"] as const;

export interface ListedTools {
  tools: McpToolInfo[];
  ttlMs?: number;
  /** Some entry of the list could not be used as a tool. */
  isPartial: boolean;
}

export async function listTools(connection: McpConnection): Promise<ListedTools> {
  let isPartial = false;
  connection.transport.mapResult = (result) => {
    if (!Array.isArray(result.tools)) return result;
    const tools = result.tools.flatMap((listed) => usableTool(listed) ?? []);
    isPartial ||= tools.length < result.tools.length;
    return { ...result, tools, nextCursor: result.nextCursor ?? undefined };
  };
  const { tools, ttlMs } = await allPages(connection);
  return { tools, ttlMs: typeof ttlMs === "number" ? ttlMs : undefined, isPartial };
}

async function allPages({ link, client }: McpConnection): Promise<ListToolsResult> {
  if (link.era === "modern") return link.capabilities.tools ? client.listTools() : { tools: [] };
  // On a restored session `listTools()` answers empty without asking.
  const tools: ListToolsResult["tools"] = [];
  let cursor: string | undefined;
  for (let pages = 0; pages < MAX_PAGES; pages++) {
    const page = await client.request({ method: "tools/list", params: { cursor } });
    tools.push(...page.tools);
    cursor = page.nextCursor;
    if (!cursor) return { tools };
  }
  throw new SdkError(SdkErrorCode.ListPaginationExceeded, "The list of tools has too many pages");
}

/** The fields that we use, without any optional one that is malformed. Arguments are an object, whether or not it says so. */
function usableTool(listed: unknown): McpToolInfo | undefined {
  if (!isRecord(listed)) return undefined;
  const tool = { name: listed.name, inputSchema: { type: "object", ...withoutNulls(listed.inputSchema) } };
  if (!isSpecType.Tool(tool)) return undefined;
  const optional = OPTIONAL_FIELDS.map((field) => {
    const value = listed[field];
    return { [field]: isRecord(value) ? withoutNulls(value) : value };
  });
  return Object.assign(tool, ...optional.filter((field) => isSpecType.Tool({ ...tool, ...field }))) as McpToolInfo;
}

/** Servers in many languages write `null` for a field that is not set. */
function withoutNulls(value: unknown): Record<string, unknown> {
  return Object.fromEntries(Object.entries(isRecord(value) ? value : {}).filter(([, field]) => field !== null));
}
