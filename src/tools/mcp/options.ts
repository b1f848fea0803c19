import type { Tool } from "@modelcontextprotocol/client";
import { withoutUndefined } from "../../protocol/json.ts";
import type { Awaitable, ToolOptions } from "../tool.ts";
import type { McpOutput } from "./output.ts";

/** A tool as the server listed it. */
export type McpToolInfo = Pick<Tool, "name" | "title" | "description" | "inputSchema" | "annotations" | "execution">;

/** The options of one MCP tool. They are those of `tool()`, and take precedence over what the server lists. */
export interface McpToolOptions extends Partial<ToolOptions<Record<string, unknown>, McpOutput>> {
  /**
   * The name that the model sees: 1 to 64 letters, digits, `_` or `-`, starting with a letter or `_`.
   * @default `<source id>__<the server's name>`
   */
  name?: string;
  /**
   * Whether the server runs the tool as a task. Set it when you know better than the server's listing.
   * @default What the server's capabilities and its listing say
   */
  task?: boolean;
}

/** How an agent presents itself to an MCP server's authorization server. Most servers need none of this. */
export interface McpOAuthOptions {
  /**
   * The app's name, which the authorization server shows to the user.
   * @default "Belay agent"
   */
  clientName?: string;
  /**
   * Scopes to ask for, besides those that the server demands.
   * @default Those that the server demands, or else all that it lists
   */
  scopes?: string[];
  /**
   * A client that you have registered yourself, with the redirect URI `<the Worker's URL>/v1/logins/callback`.
   * @default One is registered for each login
   */
  client?: {
    /** Its `client_id`. */
    id: string;
    /** Its `client_secret`, unless it is a public client. */
    secret?: string;
    /** The issuer URL of the authorization server that knows it. No other is sent its secret. */
    issuer: string;
  };
  /** The https URL of a Client ID Metadata Document that you host. It replaces registration where that is supported. */
  clientMetadataUrl?: string;
}

/** The options of `mcpSource`. */
export interface McpSourceOptions {
  /** The prefix of the tools' names. Stored calls find their source by it, so keep it the same across deploys. */
  id: string;
  /** The server's Streamable HTTP endpoint. */
  url: string | URL;
  /**
   * Headers for every request, such as `authorization`. They are never stored. A function is called for each
   * connection, so it can renew a token.
   */
  headers?: Record<string, string> | (() => Awaitable<Record<string, string>>);
  /**
   * Has each session's owner log in to the server, with OAuth. It needs the directory, and the secret `BELAY_LOGIN_KEY`.
   * @default false
   */
  oauth?: boolean | McpOAuthOptions;
  /**
   * Makes the HTTP requests, such as through a service binding.
   * @default globalThis.fetch
   */
  fetch?: (url: string | URL, init?: RequestInit) => Promise<Response>;
  /**
   * The tools that the model gets: a list of the server's names, or a filter.
   * @default Every tool
   */
  include?: string[] | ((tool: McpToolInfo) => boolean);
  /** Options for every tool. Unless they or the annotations say otherwise, each call needs approval. */
  defaults?: Omit<McpToolOptions, "name" | "description" | "inputSchema">;
  /** Options for single tools, by the server's names. */
  overrides?: Record<string, McpToolOptions>;
  /**
   * Whether to trust the server's annotations. A tool with `readOnlyHint` then needs no approval and is `readOnly`, and
   * one with `idempotentHint` is idempotent.
   * @default false
   */
  trustAnnotations?: boolean;
  /**
   * Whether the model gets the server's `instructions`, after the agent's own and marked as the server's.
   * @default true
   */
  instructions?: boolean;
  /**
   * How long the stored list of tools is used before it is fetched again, in milliseconds.
   * @default The server's `ttlMs`, or 300_000 (5 minutes)
   */
  maxAgeMs?: number;
  /**
   * How long a model request waits for the list of tools, in milliseconds.
   * @default 10_000
   */
  listTimeoutMs?: number;
  /**
   * How long a stopped call waits for the id of a task that the server may be creating, so that the task can be
   * cancelled. In milliseconds.
   * @default 2000
   */
  taskGraceMs?: number;
}

/** A tool's options: its own override first, then the source's defaults, then the annotations if they are trusted. */
export function optionsFor(tool: McpToolInfo, source: McpSourceOptions): McpToolOptions {
  const hints = source.trustAnnotations ? tool.annotations : undefined;
  const readOnly = hints?.readOnlyHint === true;
  // An option set to `undefined` must not waive an approval.
  const chosen = { ...withoutUndefined(source.defaults), ...withoutUndefined(source.overrides?.[tool.name]) };
  return {
    needsApproval: !readOnly,
    // A read-only tool is always repeated, so a hint must not make one of a tool that the user says is not idempotent.
    readOnly: readOnly && !!(chosen.idempotent ?? true),
    idempotent: readOnly || hints?.idempotentHint === true,
    ...chosen,
  };
}

export function isIncluded(tool: McpToolInfo, { include }: McpSourceOptions): boolean {
  return typeof include === "function" ? include(tool) : (include?.includes(tool.name) ?? true);
}
