import {
  Client,
  type ClientOptions,
  type DiscoverResult,
  METHOD_NOT_FOUND,
  ProtocolError,
  SdkError,
  SdkErrorCode,
  SdkHttpError,
  type ServerCapabilities,
  StreamableHTTPClientTransport,
  type StreamableHTTPClientTransportOptions,
} from "@modelcontextprotocol/client";
import { TasksClientExtension } from "@modelcontextprotocol/client/ext/tasks";
import { CfWorkerJsonSchemaValidator } from "@modelcontextprotocol/client/validators/cf-worker";
import type { McpSourceOptions } from "./options.ts";
import { LEGACY_INPUT_ERROR } from "./questions.ts";
import { StepTransport } from "./transport.ts";

/** What a handshake learned: enough for any later object to talk to the server. "legacy" is 2025-11-25 and before. */
export interface ServerLink {
  era: "legacy" | "modern";
  version: string;
  capabilities: ServerCapabilities;
  sessionId?: string;
}

export interface McpConnection {
  link: ServerLink;
  client: Client;
  tasks: TasksClientExtension;
  transport: StepTransport;
}

/** A failure before the request was sent, whose message is safe to show. */
class SetupError extends Error {}

/** One MCP server, and the only holder of its credentials. No connection outlives a step, so the object can hibernate. */
export class Server {
  readonly #options: McpSourceOptions;
  readonly #url: URL;
  #secrets: string[] = [];

  constructor(options: McpSourceOptions, url: URL) {
    this.#options = options;
    this.#url = url;
  }

  async handshake(signal: AbortSignal): Promise<ServerLink> {
    const transport = new StreamableHTTPClientTransport(this.#url, await this.#transportOptions());
    const client = newClient({ versionNegotiation: { mode: "auto" } });
    return withTransport(transport, signal, async () => {
      await client.connect(transport).catch((error: unknown) => Promise.reject(new SetupError(describeError(error))));
      return {
        era: client.getProtocolEra() ?? "legacy",
        version: client.getNegotiatedProtocolVersion() ?? "",
        capabilities: client.getServerCapabilities() ?? {},
        sessionId: transport.sessionId,
      };
    });
  }

  /** Connecting sends nothing. The signal drops the connection, without sending a cancellation. */
  async connect<T>(link: ServerLink, signal: AbortSignal, work: (connection: McpConnection) => Promise<T>): Promise<T> {
    const { sessionId, version, capabilities } = link;
    const options = { ...(await this.#transportOptions()), sessionId, protocolVersion: version };
    const transport = new StepTransport(this.#url, options);
    const tasks = new TasksClientExtension();
    // Elicitation is declared only to 2026-07-28 servers, so that an older one goes on without asking if it can.
    const modern = link.era === "modern";
    const client = newClient(
      modern ? { extensions: [tasks], capabilities: { elicitation: { form: {}, url: {} } } } : {},
    );
    client.fallbackRequestHandler = ({ method }) =>
      Promise.reject(
        new ProtocolError(METHOD_NOT_FOUND, method === "elicitation/create" ? LEGACY_INPUT_ERROR : "Method not found"),
      );
    const discover: DiscoverResult = { supportedVersions: [version], capabilities };
    return withTransport(transport, signal, async () => {
      await client.connect(transport, { prior: modern ? { kind: "modern", discover } : { kind: "legacy" } });
      return work({ link, client, tasks, transport });
    });
  }

  /** Says what went wrong without quoting an HTTP body or a network error, which may hold the URL or a credential. */
  explain(error: unknown): string {
    return `The MCP server "${this.#options.id}" ${this.redact(describeError(error))}`;
  }

  /** Removes credentials from a text, since servers often quote the token that they refuse. */
  redact(text: string): string {
    return this.#secrets.reduce((rest, secret) => rest.replaceAll(secret, "[redacted]"), text);
  }

  async #transportOptions(): Promise<StreamableHTTPClientTransportOptions> {
    const headers = await this.#headers();
    const values = [...headers.values(), ...this.#url.searchParams.values()];
    const words = values.flatMap((value) => value.split(" ")).filter((word) => word.length >= 8);
    this.#secrets = [...new Set([...words, ...this.#secrets])].slice(0, 32);
    const send = this.#options.fetch ?? fetch;
    return {
      requestInit: { headers },
      // Nothing listens between steps, so the stream for unprompted messages is never opened. Resuming one is allowed.
      fetch: async (url, init) =>
        init?.method === "GET" && !new Headers(init.headers).has("last-event-id")
          ? new Response(null, { status: 405 })
          : send(url, init),
    };
  }

  async #headers(): Promise<Headers> {
    const { headers } = this.#options;
    try {
      return new Headers(typeof headers === "function" ? await headers() : headers);
    } catch {
      throw new SetupError("was not asked: `headers` threw, or gave a name or value that HTTP does not allow.");
    }
  }
}

/** Whether the request is known not to be running: it was never sent, or the server answered it with an error. */
export function wasRefused(error: unknown): boolean {
  if (error instanceof SdkHttpError) return error.status < 500 && error.status !== 408;
  return error instanceof ProtocolError || error instanceof SetupError;
}

/** The specification says 404. Many servers, the reference one too, answer 400 and mention the session. */
export function sessionExpired(link: ServerLink, error: unknown): boolean {
  if (link.sessionId === undefined || !(error instanceof SdkHttpError)) return false;
  return error.status === 404 || (error.status === 400 && /session/i.test(error.message));
}

function describeError(error: unknown): string {
  if (error instanceof SetupError) return error.message;
  if (error instanceof ProtocolError) return `answered with an error: ${error.message}`;
  if (error instanceof SdkHttpError) {
    const hint = error.status === 401 || error.status === 403 ? " Check the source's `headers`." : "";
    return `answered HTTP ${error.status}.${hint}`;
  }
  switch (error instanceof SdkError && error.code) {
    case SdkErrorCode.RequestTimeout:
      return "did not answer in time.";
    case SdkErrorCode.ConnectionClosed:
      return "had not answered when the connection closed.";
    case SdkErrorCode.InvalidResult:
    case SdkErrorCode.UnsupportedResultType:
    case SdkErrorCode.ClientHttpUnexpectedContent:
      return "sent an answer that is not valid MCP.";
    case SdkErrorCode.ListPaginationExceeded:
      return "lists its tools over too many pages.";
    default:
      return "could not be reached, or does not speak MCP over Streamable HTTP.";
  }
}

function newClient(options: ClientOptions): Client {
  // Bundled without the `workerd` condition, the default validator would need `eval`.
  const jsonSchemaValidator = new CfWorkerJsonSchemaValidator();
  return new Client({ name: "belay-agents", version: "0.1.0" }, { ...options, jsonSchemaValidator });
}

async function withTransport<T>(
  transport: { close(): Promise<void> },
  signal: AbortSignal,
  work: () => Promise<T>,
): Promise<T> {
  signal.throwIfAborted();
  const close = (): void => void transport.close();
  signal.addEventListener("abort", close);
  try {
    return await work();
  } finally {
    signal.removeEventListener("abort", close);
    close();
  }
}
